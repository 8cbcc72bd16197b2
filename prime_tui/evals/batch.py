"""Many runs under one budget: in parallel, skipping those that an earlier command has scored."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import replace
from pathlib import Path

from prime_tui.api import Client, Options, SessionGone, UsageError
from prime_tui.api.evaluation import end_tree
from prime_tui.core.lessons import Edit
from prime_tui.evals.failures import OUT_OF_BUDGET, Halt
from prime_tui.evals.results_file import Results, Run
from prime_tui.evals.run_settings import Configuration, Plan, configure, contents_of, fingerprint, hidden_paths
from prime_tui.evals.shared_budget import NOTHING, Amount, SharedBudget
from prime_tui.evals.single_run import Attempt, PlannedRun
from prime_tui.evals.task_file import Suite, Task
from prime_tui.support.text import slug

Progress = Callable[[int, int], None]
"""Runs that have ended, of how many."""
_ERRORS_IN_A_ROW = 5


def no_progress(done: int, total: int) -> None:
    """For a caller that shows none."""


class Batch:
    def __init__(
        self,
        client: Client,
        suite: Suite,
        plan: Plan,
        configuration: Configuration,
        contents: dict[str, str],
        results: Results,
    ) -> None:
        self.suite = suite
        self.plan = plan
        self.configuration = configuration
        self.halt: Halt | None = None
        self.ended: dict[str, Run] = {}
        """By key, with the runs that were scored earlier."""
        self._client = client
        self._contents = contents
        self._twins: dict[str, list[str]] = {}
        for task_id, content in contents.items():
            self._twins.setdefault(content, []).append(task_id)
        self._results = results
        self._errors = 0
        self._fingerprints = {configuration.fingerprint}

    @classmethod
    @contextlib.asynccontextmanager
    async def open(
        cls, client: Client, suite: Suite, options: Options, plan: Plan, folder: Path
    ) -> AsyncIterator["Batch"]:
        configuration = await configure(client, options, plan)
        contents = await asyncio.to_thread(contents_of, client.home, suite)
        with Results.open(folder) as results:
            for run in results.runs:
                if run.status == "started":
                    results.add(await _after_a_crash(client, run))
            if plan.is_fresh:
                results.clear()
            yield cls(client, suite, plan, configuration, contents, results)

    @property
    def attempts(self) -> list[Run]:
        """All that count against the budget, over every command that has resumed this one."""
        return [run for run in self._results.runs if run.configuration in self._fingerprints]

    def add(self, configuration: Configuration) -> None:
        """A second one, whose runs share the budget."""
        if configuration.fingerprint in self._fingerprints:
            raise UsageError("--versus changes nothing, so there is nothing to compare.")
        self._fingerprints.add(configuration.fingerprint)

    def job(
        self,
        task: Task,
        repeat: int,
        lessons: tuple[int, ...],
        label: str,
        drafts: tuple[Edit, ...] = (),
        configuration: Configuration | None = None,
    ) -> PlannedRun:
        content, configuration = self._contents[task.id], configuration or self.configuration
        twin = self._twins[content].index(task.id)
        run = Run(
            key=fingerprint(configuration.fingerprint, content, twin, repeat, sorted(lessons), label, *drafts),
            configuration=configuration.fingerprint,
            task=task.id,
            content=content,
            repeat=repeat,
            session_name=f"{label}-{slug(task.id)}-{repeat}",
        )
        hidden = hidden_paths(self._client.home, self.suite, task)
        return PlannedRun(task, replace(configuration.options, lessons=lessons, drafts=drafts), hidden, run)

    async def run(self, jobs: Sequence[PlannedRun], on_end: Callable[[], None]) -> None:
        """Returns when all have ended or `halt` is set. Cancelling it stops every tree."""
        for job in jobs:
            if earlier := self._results.scored(job.run.key):
                self.ended[job.run.key] = replace(earlier, task=job.task.id)
        on_end()
        due = [job for job in jobs if job.run.key not in self.ended]
        queue, slots = iter(due), min(self.plan.parallel, len(due))
        spent = sum((Amount(run.tokens, run.cost or 0) for run in self.attempts), NOTHING)
        shared_budget = SharedBudget(self.configuration.budget, spent, self.configuration.per_run, slots)

        async def work() -> None:
            for job in queue:
                await self._attempt(job, shared_budget)
                on_end()
                if self.halt:
                    if self.halt.exit_code == 2:
                        raise _Misconfigured
                    return

        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(slots):
                    group.create_task(work())
        except ExceptionGroup as failures:
            if others := [each for each in failures.exceptions if not isinstance(each, _Misconfigured)]:
                raise others[0] from None

    async def _attempt(self, job: PlannedRun, shared_budget: SharedBudget) -> None:
        allowance = await shared_budget.share(job.run.key)
        if self.halt or allowance is None:
            shared_budget.settle(job.run.key, NOTHING)
            self.halt = self.halt or OUT_OF_BUDGET
            return
        attempt = Attempt(self._client, job, self.plan, shared_budget, self._results)
        halt = await attempt.make(allowance)
        run = self.ended[job.run.key] = attempt.run
        self._errors = self._errors + 1 if run.status == "error" else 0
        if self._errors >= _ERRORS_IN_A_ROW:
            halt = halt or Halt(f"Stopped after {self._errors} infrastructure failures in a row. {run.reason}", 1)
        self.halt = self.halt or halt


class _Misconfigured(Exception):
    """Ends the runs in flight too."""


async def _after_a_crash(client: Client, run: Run) -> Run:
    """Count what a run had spent when its process died, and see that nothing takes it up again."""
    run = replace(run, status="unfinished", reason="Its process ended.")
    with contextlib.suppress(SessionGone):
        session = await client.resume(run.session)
        if (await session.info()).cut_short:
            session.run_here()
            await session.tree.stop()
            await session.tree.until_stopped()
            await end_tree(client, session, ended_well=False)
        spend = await session.spend()
        run = replace(run, tokens=spend.usage.total, cost=spend.cost)
    return run
