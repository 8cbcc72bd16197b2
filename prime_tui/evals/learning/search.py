"""The search for lessons that help: the study's agent drafts, tasks choose, and it hears what still fails."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from prime_tui.core.lessons import Edit, Lesson
from prime_tui.evals.batch import Batch
from prime_tui.evals.learning import rewording
from prime_tui.evals.learning.selection import Drafts, Selection, gain, select
from prime_tui.evals.learning.study_agent import StudyAgent
from prime_tui.evals.results_file import Run
from prime_tui.evals.task_file import Task
from prime_tui.evals.trial import TrialStopped
from prime_tui.support.text import one_line, plural

_ROUNDS = 3
_FAILURES_SHOWN = 6
_FIRST_LESSON = """\
An agent failed these tasks:

{}

Write a lesson of at most three sentences that would help on other tasks of this kind. Give only the lesson."""


class Search:
    """The agent reads the runs of `studied` tasks only. It is never given the held-out ones."""

    def __init__(
        self,
        agent: StudyAgent,
        batch: Batch | None,
        studied: Sequence[Task],
        validation: Sequence[Task],
        tell: Callable[[str], None],
    ) -> None:
        self._agent = agent
        self._batch = batch
        self._studied = studied
        self._validation = validation
        self._tell = tell

    async def best(self) -> Selection:
        agent, unseen, seen = self._agent, partial(self._try, self._validation), partial(self._try, self._studied)
        first = await self._try([each for each in self._studied if not each.project], ())  # Past work has its traces.
        self._tell("studying")
        drafts = await agent.drafts(0, _results(first), may_fail=bool(self._validation))
        if agent.study.has_agent_failed and not drafts:
            drafts = await self._draft_from_failures()
        if not (self._validation and drafts):
            return Selection(untested=list(drafts))
        best = latest = await select(drafts, unseen, seen)
        for number in range(1, _ROUNDS):
            failures = [each for each in await seen(best.kept) if each.status == "failed"]
            is_done = number >= len(agent.study.rounds) and (agent.is_out_of_budget or agent.study.has_agent_failed)
            if is_done or not failures:
                break
            self._tell("studying what still fails")
            earlier, report = drafts, "\n".join(latest.report)
            drafts = await agent.drafts(number, _results(failures), report, may_fail=True)
            if drafts == earlier:
                break
            latest = await select(drafts, unseen, seen)
            if gain(await unseen(best.kept), await unseen(latest.kept)) >= 0:
                dropped = [(edit, why) for edit, why in best.refused if edit not in drafts]
                best = replace(latest, refused=latest.refused + dropped)
        can_improve = self._studied and not all(each.has_passed for each in await unseen(best.kept))
        if can_improve and rewording.is_available() and not agent.is_out_of_budget:
            best.kept = await rewording.reword(best.kept, self._studied, self._validation, self._try, agent.reflect)
        return best

    async def _draft_from_failures(self) -> Drafts:
        """One request with no tool, which a small model can answer."""
        runs = zip(self._studied, await self._try(self._studied, ()), strict=True)
        failures = [
            f"Task: {one_line(task.prompt, 1000)}\n{run.reason}" for task, run in runs if run.status == "failed"
        ]
        if not failures:
            return ()
        reply = await self._agent.reflect(_FIRST_LESSON.format("\n\n".join(failures[:_FAILURES_SHOWN])))
        text = one_line(reply, rewording.LONGEST_LESSON)
        return (Edit(lesson=Lesson("prompt_note", "For tasks like these", text), scope="project"),) if text else ()

    async def _try(self, tasks: Sequence[Task], drafts: Drafts) -> list[Run]:
        if not (tasks and (batch := self._batch)):
            return []
        # What a draft cites makes no difference to a run, and so none to whether it has been made already.
        bare = tuple(replace(each, evidence=(), effect="") for each in drafts)
        jobs = [batch.job(task, 1, self._agent.study.lessons, "learn", bare) for task in tasks]
        await batch.run(
            list({job.run.key: job for job in jobs}.values()),
            lambda: self._tell(f"trying tasks: {plural(len(batch.ended), 'run')} so far"),
        )
        await self._agent.remove_copies(batch.ended[job.run.key] for job in jobs if job.run.key in batch.ended)
        if batch.halt:
            raise TrialStopped(batch.halt)
        return [batch.ended[job.run.key] for job in jobs]


def _results(runs: Sequence[Run]) -> dict[str, str]:
    return {each.session: f"{each.status}. {each.reason}".strip() for each in runs if each.is_scored}
