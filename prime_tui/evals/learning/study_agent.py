"""The agent of a study, and its budget."""

import asyncio
from collections.abc import Iterable, Mapping
from dataclasses import replace

from prime_tui.api import Client, Options, Result, Session
from prime_tui.api.evaluation import end_tree
from prime_tui.api.studies import Studies
from prime_tui.core.events import CellResult
from prime_tui.core.studies import Study
from prime_tui.evals.failures import OUT_OF_BUDGET, Halt, is_beyond_the_model
from prime_tui.evals.learning.selection import Drafts
from prime_tui.evals.results_file import Run
from prime_tui.evals.trial import TrialStopped

_FOR_READING = 0.8
"""Of its budget. The rest is kept for the guard, so that drafts are not lost when the agent runs out."""


class StudyAgent:
    def __init__(self, client: Client, studies: Studies, study: Study, session: Session, options: Options) -> None:
        self.study = study
        self.session = session
        self.is_out_of_budget = False
        self._client = client
        self._studies = studies
        self._options = options

    async def drafts(self, number: int, results: Mapping[str, str], report: str = "", *, may_fail: bool) -> Drafts:
        """After its round of that number, counted from 0. A round that is done is not done again."""
        if number < len(self.study.rounds):
            return self.study.rounds[number]
        await self._allow(_FOR_READING)
        if self.study.asked == number:
            self.study = await self._studies.ask(self.study, results, report)
        result = await self._until_settled()
        drafts = await self._studies.drafts(self.study)
        if result.outcome == "limit" and drafts:
            self.is_out_of_budget = True
            await self.session.tree.stop()
            await self.session.tree.until_stopped()
        elif may_fail and is_beyond_the_model(result):
            self.study = replace(self.study, has_agent_failed=True)
        elif result.outcome == "done" and not drafts and not await self._has_run_code():
            # Its data can only be read by code, so finding nothing says nothing of the history.
            self.study = replace(self.study, has_agent_failed=True)
        elif result.outcome not in ("done", "blocked"):
            halt = Halt(f"The study has not finished. {result.text}", result.exit_code)
            raise TrialStopped(OUT_OF_BUDGET if result.outcome == "limit" else halt)
        self.study = await self._studies.save(self.study, rounds=(*self.study.rounds, drafts))
        return drafts

    async def reflect(self, question: str) -> str:
        """Raises TrialStopped rather than wait for a budget."""
        call = asyncio.ensure_future(self._studies.side_call(self.study, self.session, question))
        try:
            while not call.done():
                if pause := (await self.session.view(limit=0)).pause:
                    raise TrialStopped(Halt(pause.text, 3))
                await asyncio.wait([call], timeout=1)
        finally:
            call.cancel()
        self.study, reply = call.result()
        return reply

    async def until_reviewed(self) -> None:
        await self._allow(1)
        await self.session.tree.unpause()
        await self.session.attach()
        if (result := await self.session.result()).outcome == "limit" and (await self.session.view(limit=0)).pause:
            raise TrialStopped(Halt(result.text, 3))

    async def remove_copies(self, runs: Iterable[Run]) -> None:
        await self._studies.remove_copies([each.session for each in runs])

    async def end(self) -> None:
        """Merely letting go would list it as stopped."""
        await end_tree(self._client, self.session, ended_well=True)

    async def let_go(self) -> None:
        await self.session.let_go()

    async def _has_run_code(self) -> bool:
        return any(isinstance(each.body, CellResult) for each in (await self.session.view()).events)

    async def _until_settled(self) -> Result:
        self.session = self._client.session(await self.session.info())
        await self.session.carry_on()
        await self.session.attach()
        return await self.session.result()

    async def _allow(self, share: float) -> None:
        tokens, dollars = self._options.budget_tokens, self._options.budget_usd
        limits = (await self.session.view(limit=0)).limits
        wanted = replace(
            limits, budget_tokens=tokens and max(1, int(share * tokens)), budget_usd=dollars and share * dollars
        )
        if wanted != limits:
            await self.session.tree.set_limits(wanted)
