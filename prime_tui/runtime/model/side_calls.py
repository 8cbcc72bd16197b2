"""Asking the aside model for JSON, with one chance to put a malformed answer right."""

import contextlib
from collections.abc import Callable
from typing import TypeVar

from prime_tui.agent.model import Progress, Reconsider
from prime_tui.agent.prompts import prompt
from prime_tui.agent.summary import ASSUMED_WINDOW, NoAnswer, Unseen, ask_once
from prime_tui.agent.transcript import clipped
from prime_tui.harness.reply_json import Malformed
from prime_tui.providers.types import ModelSpec, Reply, Request
from prime_tui.runtime.model.client import ModelClient
from prime_tui.support.errors import PrimeError

T = TypeVar("T")

_MOST_CHARACTERS = 240_000
_QUOTED_CHARACTERS = 1500


class SideCall:
    """It is a `Model` too, which adds up what its requests cost."""

    def __init__(self, door: ModelClient, model: str, purpose: str) -> None:
        self.tokens = 0
        self.cost: float | None = 0.0
        self._door = door
        self._model = model
        self._purpose = purpose

    async def room(self) -> int:
        """The characters that a question may have, leaving space for the answer and a repair."""
        window = (await self.describe(self._model)).context_window or ASSUMED_WINDOW
        return min(window * 3 // 2, _MOST_CHARACTERS)

    async def ask(self, system: str, question: str, read: Callable[[str], T]) -> T:
        reply = await self._reply(system, question)
        try:
            return read(reply)
        except Malformed as error:
            again = prompt("repair", question=question, problem=error, reply=clipped(reply, _QUOTED_CHARACTERS))
        try:
            return read(await self._reply(system, again))
        except Malformed as error:
            raise PrimeError(f"{self._model} twice gave an answer that cannot be used: {error}") from None

    async def describe(self, name: str) -> ModelSpec:
        return await self._door.describe(name)

    def has_cached(self, model: ModelSpec) -> bool:
        return False

    async def complete(self, model: ModelSpec, request: Request, purpose: str, progress: Progress) -> Reply:
        reply = await self._door.complete(model, request, purpose, progress)
        self.tokens += reply.usage.total if reply.usage else 0
        self.cost = None if reply.cost is None or self.cost is None else self.cost + reply.cost
        return reply

    async def _reply(self, system: str, question: str) -> str:
        while True:
            model = await self.describe(self._model)
            try:
                with contextlib.suppress(Reconsider):
                    return await ask_once(self, model, system, question, purpose=self._purpose, progress=Unseen())
            except NoAnswer:
                return ""
