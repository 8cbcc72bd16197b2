"""Questions and plans from anywhere in a tree, put to the editor.

A choice is a permission request, which every editor can show. The protocol has no stable request for text, so words
are asked for by ending the turn, and the next prompt is the answer.
"""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

import acp
from acp import schema

from prime_tui.api import Client, Session, UsageError
from prime_tui.api.questions import OpenQuestion
from prime_tui.core.questions import Asked, PlanProposed
from prime_tui.interop.markdown_quoting import escaped
from prime_tui.support.text import one_line

_IN_WORDS = "words"


class Questions:
    def __init__(
        self,
        client: Client,
        editor: acp.Client,
        session: Session,
        say: Callable[[str], Awaitable[None]],
        cancel: Callable[[], Awaitable[None]],
    ) -> None:
        self.wants_words = asyncio.Event()
        """Set while the next prompt would be an answer."""
        self.is_unattended = False
        """Nobody is there, so a question takes its default or is left to the agent, and a plan is approved."""
        self._client = client
        self._editor = editor
        self._session = session
        self._say = say
        self._cancel = cancel
        self._requests: dict[int, asyncio.Task[None]] = {}
        self._typed_for: OpenQuestion | None = None
        self._typing = asyncio.Lock()
        """One question at a time may claim the next prompt."""

    async def sync(self) -> None:
        waiting = {each.event_id: each for each in await self._session.questions.waiting()}
        if settled := [self._requests.pop(event_id) for event_id in self._requests.keys() - waiting.keys()]:
            for request in settled:
                request.cancel()  # Answered, perhaps elsewhere. The SDK withdraws the request.
            await asyncio.wait(settled)
        for event_id in sorted(waiting.keys() - self._requests.keys()):
            self._requests[event_id] = asyncio.create_task(self._put(waiting[event_id]))

    def withdraw(self) -> None:
        for request in self._requests.values():
            request.cancel()

    async def answer(self, line: str) -> bool:
        """Returns whether a question was waiting for these words."""
        if not (question := self._typed_for):
            return False
        await self._client.session(question.agent).questions.answer(line, question.event_id)
        return True

    async def _settle(self, question: OpenQuestion) -> None:
        controls, asked = self._client.session(question.agent).questions, question.asked
        with contextlib.suppress(UsageError):  # It has been withdrawn meanwhile.
            if isinstance(asked, PlanProposed):
                await controls.approve_plan(asked=question.event_id)
            elif asked.default is None:
                await controls.decline(question.event_id)
            else:
                await controls.take_default(asked, question.event_id)

    async def _put(self, question: OpenQuestion) -> None:
        if self.is_unattended:
            await asyncio.shield(self._settle(question))
            return
        with contextlib.suppress(ConnectionError):
            if not (options := _options(question.asked)):
                await self._wait_for_words(question, f"{escaped(question.agent.name)} asks:\n\n{_text(question.asked)}")
            elif await self._choose(question, options) == _IN_WORDS:
                await self._wait_for_words(question, f"{escaped(question.agent.name)} is waiting.")

    async def _choose(self, question: OpenQuestion, options: list[schema.PermissionOption]) -> str | None:
        asked, is_plan = question.asked, isinstance(question.asked, PlanProposed)
        call = schema.ToolCallUpdate(
            tool_call_id=f"question.{question.event_id}",
            title=f"{question.agent.name} {'proposes a plan' if is_plan else f'asks: {one_line(asked.text, 100)}'}",
            kind="switch_mode" if is_plan else "other",
            status="pending",
            content=[schema.ContentToolCallContent(content=schema.TextContentBlock(text=asked.text))],
        )
        await self._editor.session_update(self._session.id, schema.ToolCallStart(**call.model_dump(exclude_none=True)))
        try:
            outcome = (await self._editor.request_permission(self._session.id, call, options)).outcome
        except acp.RequestError:
            return _IN_WORDS
        finally:
            done = schema.ToolCallProgress(tool_call_id=call.tool_call_id, status="completed")
            await asyncio.shield(self._editor.session_update(self._session.id, done))
        if not isinstance(outcome, schema.AllowedOutcome):
            await asyncio.shield(self._cancel())
            return None
        chosen = next((each for each in options[:-1] if each.option_id == outcome.option_id), None)
        if chosen is None:
            return _IN_WORDS
        with contextlib.suppress(UsageError):  # It has been answered meanwhile.
            controls = self._client.session(question.agent).questions
            await asyncio.shield(controls.answer(["approve" if is_plan else chosen.name], question.event_id))
        return chosen.option_id

    async def _wait_for_words(self, question: OpenQuestion, text: str) -> None:
        """It ends by being cancelled, once the question is no longer open."""
        async with self._typing:
            how = "say what to change" if isinstance(question.asked, PlanProposed) else "give the answer"
            await self._say(f"{text}\n\nIn your next message, {how}.")
            self._typed_for = question
            self.wants_words.set()
            try:
                await asyncio.Future()
            finally:
                self._typed_for = None
                self.wants_words.clear()


def _options(asked: Asked) -> list[schema.PermissionOption]:
    """The last one leads to an answer in words."""
    if isinstance(asked, PlanProposed):
        names: tuple[str, ...] = ("Approve",)
        other = "Say what to change"
    elif asked.options and not asked.multiple:
        names, other = asked.options, "Something else"
    else:
        return []
    choices = [
        schema.PermissionOption(option_id=str(n), name=name, kind="allow_once") for n, name in enumerate(names, 1)
    ]
    return [*choices, schema.PermissionOption(option_id=_IN_WORDS, name=other, kind="reject_once")]


def _text(asked: Asked) -> str:
    if isinstance(asked, PlanProposed) or not asked.options:
        return asked.text
    options = "\n".join(f"{number}. {escaped(option)}" for number, option in enumerate(asked.options, 1))
    return f"{asked.text}\n\n{options}\n\nYou can name several, as in `1, 2`."
