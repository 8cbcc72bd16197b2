"""One run of one task: copy its files, let a tree work, let go of the tree, and grade what it left."""

import asyncio
import math
import shutil
import time
from dataclasses import dataclass, replace
from pathlib import Path

from prime_tui.api import Client, Options, Session
from prime_tui.api.evaluation import end_tree
from prime_tui.core.events import UserMessage
from prime_tui.evals import answer_matching, failures
from prime_tui.evals.check_commands import Grade
from prime_tui.evals.failures import OUT_OF_BUDGET, Ending, Halt
from prime_tui.evals.oolong import SCORERS
from prime_tui.evals.results_file import Results, Run
from prime_tui.evals.run_settings import Plan
from prime_tui.evals.shared_budget import Amount, SharedBudget
from prime_tui.evals.task_copy import TaskCopy, to_the_end
from prime_tui.evals.task_file import Task
from prime_tui.support.errors import PrimeError, UsageError
from prime_tui.support.text import one_line

_ANSWER_KEPT = 2000


@dataclass(frozen=True)
class PlannedRun:
    task: Task
    options: Options
    hidden: frozenset[Path]
    run: Run
    """Its record before it starts."""


class Attempt:
    def __init__(
        self, client: Client, job: PlannedRun, plan: Plan, shared_budget: SharedBudget, results: Results
    ) -> None:
        self.run = job.run
        self._client = client
        self._job = job
        self._plan = plan
        self._shared_budget = shared_budget
        self._results = results
        self._copy = TaskCopy(client, job.task, job.hidden)
        self._session: Session | None = None
        self._spent = Amount(0, 0)

    async def make(self, allowance: Amount) -> Halt | None:
        """Records the run however it ends, even when cancelled."""
        ending, started = Ending("unfinished", "Interrupted."), time.monotonic()
        try:
            ending = await self._work_and_grade(allowance)
        except UsageError as error:
            ending = failures.misconfigured(str(error))
        except (PrimeError, OSError) as error:
            ending = Ending("error", str(error))
        finally:
            self._shared_budget.settle(self.run.key, self._spent)
            seconds, reason = round(time.monotonic() - started, 2), one_line(ending.reason, 600)
            self.run = replace(self.run, status=ending.status, score=ending.score, reason=reason, seconds=seconds)
            self._results.add(self.run)
            if self._session is None:
                shutil.rmtree(self._copy.folder, ignore_errors=True)
        return ending.halt

    async def _work_and_grade(self, allowance: Amount) -> Ending:
        session = self._session = await self._open(allowance)
        outcome: Ending | str | None = None
        try:
            self._results.add(self.run)
            outcome = await self._work(session, allowance)
        finally:
            await to_the_end(self._close(session, ended_well=isinstance(outcome, str)))
        return outcome if isinstance(outcome, Ending) else await self._grade(session, outcome)

    async def _open(self, allowance: Amount) -> Session:
        tokens, dollars = _as_limits(allowance)
        name = f"{self.run.session_name}-{self._copy.folder.name[:6]}"
        session = await self._copy.open(replace(self._job.options, name=name, budget_tokens=tokens, budget_usd=dollars))
        self.run = replace(self.run, session=session.id, session_name=name)
        return session

    async def _work(self, session: Session, allowance: Amount) -> Ending | str:
        """The reply, or why there is none."""
        task, seconds, has_the_rest = self._job.task, self._plan.run_seconds, False
        session.run_here()
        # A message rather than text: an @word in a task must not attach a file.
        await session.prompt(
            UserMessage(
                f"{task.prompt}\n\n{answer_matching.INSTRUCTION}" if task.expected and not task.scorer else task.prompt
            )
        )
        while True:
            started = time.monotonic()
            try:
                async with asyncio.timeout(seconds):
                    result = await session.result()
            except TimeoutError:
                return failures.out_of_time(await session.view(), self._plan.run_seconds)
            if result.outcome == "done":
                return result.text
            seconds -= time.monotonic() - started
            view, per_run = await session.view(limit=0), self._shared_budget.per_run
            if not (result.outcome == "limit" and view.pause and view.pause.until is None):
                return failures.without_an_answer(result, view)
            is_dollars = failures.ran_out_of_dollars(view)
            if allowance.dollars >= per_run.dollars if is_dollars else allowance.tokens >= per_run.tokens:
                return Ending("failed", f"Reached the limit on {'dollars' if is_dollars else 'tokens'} for one run.")
            if has_the_rest:
                return Ending("unfinished", "The budget ran out.", OUT_OF_BUDGET)
            spent, has_the_rest = Amount(result.spend.usage.total, result.spend.known_cost), True
            allowance = await self._shared_budget.the_rest(self.run.key, spent)
            tokens, dollars = _as_limits(allowance)
            await session.tree.set_limits(replace(view.limits, budget_tokens=tokens, budget_usd=dollars))

    async def _close(self, session: Session, *, ended_well: bool) -> None:
        try:
            await end_tree(self._client, session, ended_well=ended_well)
        finally:
            spend, lessons = (
                await session.spend(),
                tuple(each.id for each in await session.harness.entries() if each.id > 0),
            )
            self._spent = Amount(spend.usage.total, spend.known_cost)
            self.run = replace(self.run, tokens=spend.usage.total, cost=spend.cost, lessons=lessons)

    async def _grade(self, session: Session, reply: str) -> Ending:
        task = self._job.task
        self.run = replace(self.run, answer=reply[-_ANSWER_KEPT:])
        grade = _grade_answer(task, reply)
        if grade.score:
            checked = await self._copy.grade(session, reply, self._plan.check_seconds)
            grade = Grade(grade.score * checked.score, f"{grade.reason} {checked.reason}".strip())
        return Ending("passed") if grade.score == 1 else Ending("failed", grade.reason, credit=grade.score)


def _grade_answer(task: Task, reply: str) -> Grade:
    if task.scorer:
        score = max(SCORERS[task.scorer](reply, each) for each in task.expected)
    else:
        score = float(not task.expected or answer_matching.matches(reply, task.expected))
    given = one_line(answer_matching.final_answer(reply), 80)
    return Grade(1) if score == 1 else Grade(score, f"Answered {given!r}, not {one_line(task.expected[0], 80)!r}.")


def _as_limits(amount: Amount) -> tuple[int, float | None]:
    """Never zero, which a tree takes for no limit."""
    return max(1, int(amount.tokens)), None if math.isinf(amount.dollars) else max(amount.dollars, 1e-9)
