"""One run of `learn`, from the split to the verdict.

Each step's result is stored, so after a kill the same steps are taken again, and those that were done cost nothing.
"""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from prime_tui.api import Client, Options
from prime_tui.api.evaluation import can_sandbox, most_cost
from prime_tui.core.lessons import Edit, Refinement
from prime_tui.core.studies import Role, Study
from prime_tui.evals import past_tasks
from prime_tui.evals.batch import Batch
from prime_tui.evals.builtin_suite import find_suite
from prime_tui.evals.learning.search import Search
from prime_tui.evals.learning.selection import MOST_TRIED, Selection
from prime_tui.evals.learning.study_agent import StudyAgent
from prime_tui.evals.past_tasks import Consent
from prime_tui.evals.run_settings import Plan, configure, fingerprint
from prime_tui.evals.task_file import Suite
from prime_tui.evals.trial import FEWEST_TASKS, judge, run_pairs
from prime_tui.support.errors import UsageError
from prime_tui.support.file_lock import FileLock
from prime_tui.support.paths import private_dir
from prime_tui.support.text import dollars, plural, tokens

STUDY_TOKENS = 1_000_000
TOKENS_WITH_TASKS = 10_000_000
_STUDYS_SHARE = 0.2
_FATES = {"applied": "It is in force.", "held": "It waits for your review.", "pending": "It waits for your review."}
_MOST_TASKS: dict[Role, int] = {"study": 12, "validation": 12, "held_out": 40}


@dataclass(frozen=True)
class Request:
    project: Path
    options: Options = Options()
    """Its budgets are for all of the work together."""
    plan: Plan = Plan()
    tasks: Path | None = None
    """By default, the project's past work."""
    check: str | None = None
    remove: str | None = None
    """A lesson in force. Then only its removal is tested."""


@dataclass(frozen=True)
class Supervisor:
    """Whoever has started it."""

    agrees: Callable[[str], Awaitable[bool]]
    """Given what it will do and cost."""
    consents: Consent
    tell: Callable[[str], None]
    """Given what it is doing now."""


@dataclass(frozen=True)
class Report:
    lines: list[str]
    refinements: list[Refinement] = field(default_factory=list)


async def learn(client: Client, request: Request, supervisor: Supervisor) -> Report:
    """Raises TrialStopped if it cannot go on. The same request then resumes it."""
    studies = client.studies(request.project)
    with _only_one(studies.folder):
        await client.harness(studies.project).sync()
        suite = await _suite(client, request, supervisor)
        source = f"{f'remove {request.remove} ' if request.remove else ''}{suite.path if request.tasks else 'history'}"
        study, abandoned = await studies.unfinished(), None
        if study and (study.source != source or request.plan.is_fresh):
            study, abandoned = None, study
        if not (study := study or await studies.plan(source, {each.group for each in suite.tasks})):
            kept = 0 if request.tasks else await studies.count_withheld()
            why = f" The tasks of {plural(kept, 'session')} are kept unread, for a later trial."
            return Report([f"There is nothing new to learn from.{why if kept else ''}"])
        learning = _Learning(client, request, supervisor, suite, study)
        if not await learning.is_agreed(abandoned):
            return Report(["Nothing was started."])
        if abandoned:
            await studies.finish(abandoned)
        return await learning.run()


class _Learning:
    def __init__(self, client: Client, request: Request, supervisor: Supervisor, suite: Suite, study: Study) -> None:
        self._client = client
        self._request = request
        self._supervisor = supervisor
        self._studies = client.studies(request.project)
        self._study = study
        by_role = {role: [e for e in suite.tasks if study.roles.get(e.group) == role] for role in _MOST_TASKS}
        self._held_out_count = len(by_role["held_out"])
        self._withheld = self._held_out_count + len(by_role["validation"])
        self._can_test = self._held_out_count >= FEWEST_TASKS and bool(request.remove or by_role["validation"])
        # With no trial to come, a task is only run if there is no trace of it yet.
        self._tasks = {
            role: [e for e in by_role[role] if self._can_test or (role == "study" and not e.project)][:most]
            for role, most in _MOST_TASKS.items()
        }
        self._suite = replace(suite, tasks=tuple(task for tasks in self._tasks.values() for task in tasks))
        self._answers = {suite.path, *(file for task in suite.tasks if task.check for file in task.check.files)}
        given = request.options
        self._budget = given.budget_tokens or (TOKENS_WITH_TASKS if self._suite.tasks else STUDY_TOKENS)
        self._batch: Batch | None = None

    async def is_agreed(self, abandoned: Study | None) -> bool:
        request, held_out = self._request, len(self._tasks["held_out"])
        options = (await configure(self._client, request.options, request.plan)).options
        self._request = replace(request, options=replace(request.options, model=options.model))
        if request.remove and not self._can_test:
            raise UsageError(
                f"Testing a removal needs {FEWEST_TASKS} held-out tasks, and there are {self._held_out_count}."
            )
        if request.remove and self._study.refinements is None:
            await self._removal(request.remove)  # A wrong id must fail before anything is stored.
        lines = ["It goes on with the study that was cut short."] if self._study.id else []
        if abandoned:
            lines.append("It abandons the study that was cut short.")
        if not request.remove:
            lines.append(f"An agent of {options.model} will study what is new in this project's history.")
        if is_unconfined := not (request.remove or self._studies.can_confine):
            lines.append("There is no sandbox here, so its code runs as you, with no approvals.")
        if not request.remove and self._withheld:
            lines.append(f"{plural(self._withheld, 'task')} will be kept from it, to test lessons with.")
        if self._can_test:
            runs = 2 * held_out * request.plan.repeats
            if not request.remove:
                runs += (len(self._tasks["study"]) + len(self._tasks["validation"])) * (1 + MOST_TRIED)
            lines.append(
                f"{plural(held_out, 'held-out task')} will judge the result, once. Expect about {runs:,} runs."
            )
        else:
            lines.append(f"{self._untested} Its lessons will be marked untested.")
        cost = request.options.budget_usd or await most_cost(self._client, options, self._budget)
        lines.append(f"It stops at {tokens(self._budget)} tokens" + (f", or about {dollars(cost)}." if cost else "."))
        if not await self._supervisor.agrees("\n".join(lines)):
            return False
        needs_consent = is_unconfined and self._studies.asks_approval
        if needs_consent and not await self._supervisor.consents(["whatever the study's agent decides to run"]):
            raise past_tasks.NotAllowed
        if checks := [each.check.command if each.check else "" for each in self._suite.tasks]:
            commands = [*checks, "whatever the agent of each run decides to run"]
            await past_tasks.require_consent(self._client, request.project, commands, self._supervisor.consents)
        return True

    async def run(self) -> Report:
        study = self._study if self._study.id else await self._studies.begin(self._study)
        share, tell = _STUDYS_SHARE if self._suite.tasks else 1, self._supervisor.tell
        async with contextlib.AsyncExitStack() as stack:
            if self._suite.tasks:
                options = replace(self._part(1 - share), sandbox=can_sandbox())
                plan, folder = replace(self._request.plan, is_fresh=False), self._studies.folder / str(study.id)
                self._batch = await stack.enter_async_context(
                    Batch.open(self._client, self._suite, options, plan, folder)
                )
            study, session = await self._studies.with_agent(
                study, self._part(share), self._answers, hides_project=self._can_test
            )
            agent = StudyAgent(self._client, self._studies, study, session, self._part(share))
            stack.push_async_callback(agent.let_go)
            if study.refinements is None and self._request.remove:
                await self._propose(agent, Selection((await self._removal(self._request.remove),)))
            elif study.refinements is None:
                search = Search(agent, self._batch, self._tasks["study"], self._tasks["validation"], tell)
                await self._propose(agent, await search.best())
            tell("the guard is reading its lessons")
            await agent.until_reviewed()
            await self._gate(agent.study)
            await agent.end()
            refinements = await self._studies.refinements(agent.study)
            changed = [task for each in refinements if each.trial for task in each.trial.changed]
            shown = {session for task in changed for session in (task.without, task.with_it)}
            await agent.remove_copies(
                e for e in (self._batch.attempts if self._batch else ()) if e.session not in shown
            )
        await self._studies.finish(agent.study)
        return self._report(agent.study, refinements)

    @property
    def _untested(self) -> str:
        if self._held_out_count >= FEWEST_TASKS:
            return "A verdict also needs validation tasks, and there are none."
        return f"A verdict needs {FEWEST_TASKS} held-out tasks, and it has {self._held_out_count} so far."

    def _part(self, share: float) -> Options:
        given = self._request.options
        dollars = given.budget_usd and share * given.budget_usd
        return replace(given, budget_tokens=max(1, int(share * self._budget)), budget_usd=dollars)

    async def _removal(self, reference: str) -> Edit:
        entries = {each.entry_id: each for each in await self._client.harness(self._request.project).entries()}
        if (version := entries.get(reference.lower())) is None or version.lesson.folder:
            raise UsageError(
                f"{reference} is not a learned lesson in force here. `prime-tui harness list` has their ids."
            )
        if version.id not in self._study.lessons:
            raise UsageError(f"{reference} came from a held-out session, so those tasks cannot judge it.")
        return Edit(lesson=version.lesson, scope=version.scope, entry=version.entry, base=version.id, is_deletion=True)

    async def _propose(self, agent: StudyAgent, chosen: Selection) -> None:
        spent = {each.group for each in self._tasks["validation"] if not self._request.remove}
        spent |= {each.group for each in self._tasks["held_out"] if chosen.kept}
        reason = "" if agent.study.has_agent_failed else (await agent.session.info()).summary
        reason = "You asked whether it is needed." if self._request.remove else reason
        study = replace(agent.study, refused=tuple(chosen.refusals))
        if agent.study.has_agent_failed:
            study = replace(study, read_to={})
        if self._request.remove:  # Nothing was studied, so all that was new stays so.
            study = replace(study, roles={name: role for name, role in study.roles.items() if role != "study"})
        agent.study = await self._studies.propose(study, chosen.kept, chosen.untested, reason, spent)

    async def _gate(self, study: Study) -> None:
        if not (self._can_test and study.tested and study.refinements and (batch := self._batch)):
            return
        number, job = study.refinements[0], batch.job
        planned = [
            (
                job(task, repeat, study.lessons, f"without-r{number}"),
                job(task, repeat, study.lessons, f"with-r{number}", study.tested),
            )
            for repeat in range(1, self._request.plan.repeats + 1)
            for task in self._tasks["held_out"]
        ]
        pairs = await run_pairs(
            batch, planned, lambda done, total: self._supervisor.tell(f"held-out tasks: {done} of {total} runs")
        )
        trial = replace(judge(pairs, str(self._suite.path)), is_held_out=True)
        await self._client.harness(self._request.project).record_trial(number, trial)

    def _report(self, study: Study, refinements: list[Refinement]) -> Report:
        lines = []
        for each in refinements:
            titles = ", ".join(f"{'removing ' if e.is_deletion else ''}{e.lesson.title!r}" for e in each.edits)
            why = "No task was affected by it." if self._can_test else self._untested
            verdict = f"{each.trial.verdict_in_words}. {each.trial.story}." if each.trial else f"untested. {why}"
            fate = _FATES.get(each.status, "It is not in force.")
            lines.append(f"{each.name}, {titles}: {verdict} {fate}")
        if study.has_agent_failed:
            asked = " It was only asked about failed tasks." if study.replies else ""
            lines.append(f"The model could not work as the study's agent, so the history is still unread.{asked}")
        lines += [f"Not proposed: {each}" for each in study.refused]
        return Report(lines or ["The study found nothing to propose."], refinements)


async def _suite(client: Client, request: Request, supervisor: Supervisor) -> Suite:
    if request.tasks:
        suite = await asyncio.to_thread(find_suite, client.home, request.tasks)
        # A task with no group is one by itself, known by its words, so that renaming it does not make it new.
        tasks = (replace(e, group=e.group or fingerprint(e.prompt, e.expected, str(e.context))) for e in suite.tasks)
        return replace(suite, tasks=tuple(tasks))
    studies = client.studies(request.project)
    found = await past_tasks.find_tasks(
        client,
        studies.past,
        supervisor.consents,
        check=request.check,
        seconds=request.plan.check_seconds,
        on_progress=lambda done, total: supervisor.tell(f"checking past work: {done} of {total}"),
    )
    return Suite(studies.folder / "past work", "past work", tuple(found.tasks))


@contextlib.contextmanager
def _only_one(folder: Path) -> Iterator[None]:
    lock = FileLock(private_dir(folder) / "lock")
    try:
        if not lock.acquire():
            raise UsageError("This project is being studied already.")
        yield
    finally:
        lock.release()
