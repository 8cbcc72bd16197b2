"""Questions for the aside model. One that asks for JSON gives it one chance to put a bad answer right."""

from collections.abc import Callable
from typing import TypeVar

from prime_tui.agent.prompts import prompt
from prime_tui.agent.summary import ASSUMED_WINDOW
from prime_tui.agent.transcript import clipped
from prime_tui.harness.reply_json import Malformed
from prime_tui.providers.types import Request
from prime_tui.runtime.model.client import ModelClient
from prime_tui.support.errors import PrimeError

T = TypeVar("T")

_MOST_CHARACTERS = 240_000
_QUOTED_CHARACTERS = 1500


class AsideModel:
    """For one purpose, adding up what its requests cost."""

    def __init__(self, client: ModelClient, model: str | None, purpose: str) -> None:
        self.tokens = 0
        self.cost: float | None = 0.0
        self._client = client
        self._model = model
        self._purpose = purpose

    async def room(self) -> int:
        """The characters that a question may have, leaving space for the answer and a repair."""
        window = (await self._client.describe(self._model)).context_window or ASSUMED_WINDOW
        return min(window * 3 // 2, _MOST_CHARACTERS)

    async def ask(self, system: str, question: str, read: Callable[[str], T]) -> T:
        reply = await self.reply_to(system, question)
        try:
            return read(reply)
        except Malformed as error:
            again = prompt("repair", question=question, problem=error, reply=clipped(reply, _QUOTED_CHARACTERS))
        try:
            return read(await self.reply_to(system, again))
        except Malformed as error:
            model = await self._client.describe(self._model)
            raise PrimeError(f"{model.name} twice gave an answer that cannot be used: {error}") from None

    async def reply_to(self, system: str, question: str) -> str:
        reply = await self._client.side_call(self._purpose, self._model, lambda _: Request.single(system, question))
        self.tokens += reply.usage.total if reply.usage else 0
        self.cost = None if reply.cost is None or self.cost is None else self.cost + reply.cost
        return reply.answer
