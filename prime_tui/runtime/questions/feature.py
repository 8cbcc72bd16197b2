"""The host's side of `ask_user`, and waiting for the answer to a question or a plan."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from prime_tui.core.events import Note, UserMessage
from prime_tui.core.questions import MAX_OPTION, MAX_OPTIONS, MAX_QUESTION, Answer, Asked, QuestionAsked
from prime_tui.kernel.host_calls import HostCalls, caller_is_listening
from prime_tui.runtime.base.host_arguments import read_verbatim
from prime_tui.runtime.feature import Feature, SessionContext
from prime_tui.runtime.state import questions
from prime_tui.store import Tables
from prime_tui.support.errors import PrimeError, UsageError


class Questions(Feature):
    def __init__(self, context: SessionContext) -> None:
        super().__init__(context)
        self._turn = asyncio.Lock()
        """Questions that a cell gathers are asked one after another."""
        self._is_waiting = False

    @property
    def host_calls(self) -> HostCalls:
        return {"user.ask": self._ask_user}

    @property
    def waits_for_user(self) -> bool:
        return self._is_waiting

    async def before_turn(self) -> None:
        """A question outlives its cell across a crash. The agent then goes on waiting, and does not guess."""
        journal = self._context.journal
        if self._turn.locked() or not journal.session.attention:
            return
        if (found := await self._store.read(lambda db: questions.open_question(db, journal.session))) is None:
            return

        async def is_steered() -> bool:
            await journal.refresh()
            return journal.is_steered or any(
                e.id > found[0] and isinstance(e.body, UserMessage) for e in journal.events
            )

        journal.live.begin("waiting for your answer")
        await self._until_closed(is_steered)
        await self._store.write(lambda db: questions.withdraw(db, self._id))
        await journal.deliver(self._context.features.before_prompt)

    async def ask(self, asked: Asked) -> Answer:
        async with self._turn:
            try:
                asked_id = await self._store.write(lambda db: questions.ask(db, self._id, asked))
                await self._until_closed()
            except asyncio.CancelledError:
                if not self._context.journal.is_suspending:  # The next owner goes on with it.
                    await self._store.write(lambda db: questions.withdraw(db, self._id))
                raise
            is_heard = caller_is_listening()
            return await self._store.write(lambda db: self._take_answer(db, asked_id, is_heard))

    async def _ask_user(self, **given: Any) -> Answer:
        asked = read_verbatim(QuestionAsked, {"type": QuestionAsked.tag, **given})
        if not 0 < len(asked.text.strip()) <= MAX_QUESTION:
            raise UsageError(f"A question needs 1 to {MAX_QUESTION:,} characters.")
        if len(asked.options) > MAX_OPTIONS or not all(0 < len(each.strip()) <= MAX_OPTION for each in asked.options):
            raise UsageError(f"A question can have {MAX_OPTIONS} options, each of 1 to {MAX_OPTION} characters.")
        if len(set(asked.options)) < len(asked.options):
            raise UsageError("Two of the options are the same.")
        return await self.ask(asked)

    async def _until_closed(self, gives_up: Callable[[], Awaitable[bool]] | None = None) -> None:
        with self._store.feed.subscribe("session", "inbox", sessions=[self._id]) as changes:
            self._is_waiting = True
            try:
                while await self._store.read(lambda db: questions.open_question(db, db.sessions.get(self._id))):
                    if gives_up and await gives_up():
                        return
                    await changes.next()
            finally:
                self._is_waiting = False

    def _take_answer(self, db: Tables, asked_id: int, is_heard: bool) -> Answer:
        """The answer is in the inbox too, where the agent would read it a second time."""
        for item in db.inbox.pending(self._id):
            if is_heard and isinstance(item.body, Note) and item.body.topic == questions.ANSWER_TOPIC:
                db.inbox.remove(item)
        for event in db.events.branch(self._id, after=asked_id):
            if isinstance(event.body, Answer):
                return event.body
        raise PrimeError("The question was withdrawn, because the run ended.")
