"""Answering an agent's question or its plan, and plan mode."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from prime_tui.api.addressing import Address
from prime_tui.core.plans import MAX_PLAN
from prime_tui.core.questions import Answer, Asked, PlanProposed, PlanReviewed, QuestionAnswered, QuestionAsked
from prime_tui.runtime.base.location import best_plan_mode
from prime_tui.runtime.base.services import Services
from prime_tui.runtime.state import lifecycle, questions, settings
from prime_tui.store import Tables
from prime_tui.store.sessions import SessionInfo
from prime_tui.support.errors import UsageError

_APPROVING = ("approve", "approved", "yes", "y", "ok")


class OpenQuestion(NamedTuple):
    agent: SessionInfo
    event_id: int
    asked: Asked


class QuestionControls:
    """Each method that takes `asked` acts only if the question of that event is still the open one."""

    def __init__(self, services: Services, info: SessionInfo, address: Address) -> None:
        self._services = services
        self._info = info
        self._address = address

    async def waiting(self) -> list[OpenQuestion]:
        """Its own, and those of its descendants."""
        found = await self._services.store.read(lambda db: open_in_tree(db, self._info.root_id))
        return [each for each in found if each.agent.lineage.startswith(self._info.lineage)]

    async def answer(self, answer: str | Sequence[str], asked: int | None = None) -> Answer:
        """An option's text or number, several of them, or any words. A plan takes "approve", or what to change."""
        info, found = await self._services.store.read(
            lambda db: (info := db.sessions.get(self._info.id), questions.open_question(db, info))
        )
        if found is None:
            raise UsageError(f"{info.name} has no open question. `prime-tui inbox` lists those that do.")
        given = _read_answer(found[1], answer)
        await self._give(given, asked or found[0])
        return given

    async def decline(self, asked: int | None = None) -> None:
        """The agent is told to decide for itself."""
        await self._give(QuestionAnswered((), "declined"), asked)

    async def take_default(self, question: QuestionAsked, asked: int) -> None:
        await self._give(QuestionAnswered(question.default or (), "default"), asked)

    async def approve_plan(self, edited: str | None = None, asked: int | None = None) -> None:
        if edited is not None and not 0 < len(edited.strip()) <= MAX_PLAN:
            raise UsageError(f"A plan needs 1 to {MAX_PLAN:,} characters.")
        await self._give(PlanReviewed("edited", edited.strip()) if edited else PlanReviewed("approved"), asked)

    async def send_plan_back(self, feedback: str, asked: int | None = None) -> None:
        await self._give(_sent_back(feedback), asked)

    async def set_plan_mode(self, is_on: bool) -> None:
        """For the whole tree."""
        store, info = self._services.store, self._info
        gateway = (await store.read(lambda db: db.trees.settings(info.root_id))).gateway
        mode = await asyncio.to_thread(best_plan_mode, self._services.home, info.project, gateway) if is_on else None
        await store.write(lambda db: settings.set_plan_mode(db, info, mode))

    async def _give(self, given: Answer, asked: int | None) -> None:
        def write(db: Tables) -> None:
            session = db.sessions.get(self._info.id)
            questions.answer(db, session, given, asked)
            if session.paused == "stopped":
                lifecycle.unpause(db, session)

        await self._address(write)


def is_an_answer(asked: Asked, line: str) -> bool:
    """Whether a line that is sent to a waiting agent answers it. Any other is a steer, which ends the wait."""
    return isinstance(asked, QuestionAsked) and (not asked.options or asked.chosen_by(line) is not None)


def open_in_tree(db: Tables, root_id: str) -> list[OpenQuestion]:
    waiting = (each for each in db.sessions.active() if each.root_id == root_id)
    return [OpenQuestion(each, *found) for each in waiting if (found := questions.open_question(db, each))]


def blocked_text(session: SessionInfo, asked: Asked) -> str:
    """For a result: what waits, and how to settle it later."""
    if isinstance(asked, PlanProposed):
        how = f"Approve it with: prime-tui answer {session.id} approve\nOr give what to change in place of `approve`."
        return f"{session.name} proposes this plan:\n\n{asked.text}\n\n{how}"
    options = "".join(f"\n  {number}  {option}" for number, option in enumerate(asked.options, 1))
    return f"{session.name} asks: {asked.text}{options}\nAnswer with: prime-tui answer {session.id} TEXT"


def _read_answer(asked: Asked, answer: str | Sequence[str]) -> Answer:
    if isinstance(asked, PlanProposed):
        text = answer if isinstance(answer, str) else "\n".join(answer)
        return PlanReviewed("approved") if text.strip(" .!\n").lower() in _APPROVING else _sent_back(text)
    if isinstance(answer, str):
        return QuestionAnswered(asked.answer_in(answer))
    if len(answer) != 1 and not asked.multiple:
        raise UsageError("This question takes one answer.")
    return QuestionAnswered(tuple(dict.fromkeys(choice for each in answer for choice in asked.answer_in(each))))


def _sent_back(feedback: str) -> PlanReviewed:
    if len(feedback) > MAX_PLAN:
        raise UsageError(f"That is more than the limit of {MAX_PLAN:,} characters.")
    return PlanReviewed("sent_back", feedback.strip())
