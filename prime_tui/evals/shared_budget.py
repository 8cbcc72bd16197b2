"""One budget over many trees. Each is given a part as its own budget, so together they cannot pass the whole."""

import asyncio
import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Amount:
    tokens: float = math.inf
    dollars: float = math.inf

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(self.tokens + other.tokens, self.dollars + other.dollars)

    def at_most(self, other: "Amount") -> "Amount":
        return Amount(min(self.tokens, other.tokens), min(self.dollars, other.dollars))


NOTHING = Amount(0, 0)


class SharedBudget:
    """A run starts with a share. If it needs more, it waits for the others to end, and is given all that is left."""

    def __init__(self, budget: Amount, spent: Amount, per_run: Amount, slots: int) -> None:
        self.per_run = per_run
        self._budget = budget
        self._spent = spent
        self._slots = slots
        self._held: dict[str, Amount] = {}
        self._waiting: dict[str, Amount] = {}
        """What each run that waits for more has spent."""
        self._changed = asyncio.Event()

    async def share(self, run: str) -> Amount | None:
        """None if nothing is left."""
        while self._waiting or (self._held and _is_empty(self._free())):
            await self._next_change()
        free, ways = self._free(), max(1, self._slots - len(self._held))
        if _is_empty(free):
            return None
        self._held[run] = Amount(free.tokens / ways, free.dollars / ways).at_most(self.per_run)
        return self._held[run]

    async def the_rest(self, run: str, spent: Amount) -> Amount:
        """The run's new limit, counting what it has spent."""
        del self._held[run]
        self._waiting[run] = spent
        self._changed.set()
        while self._held:
            await self._next_change()
        del self._waiting[run]
        self._held[run] = self._free().at_most(self.per_run)
        return self._held[run]

    def settle(self, run: str, spent: Amount) -> None:
        self._held.pop(run, None)
        self._waiting.pop(run, None)
        self._spent += spent
        self._changed.set()

    def _free(self) -> Amount:
        taken = sum((*self._held.values(), *self._waiting.values()), self._spent)
        dollars = self._budget.dollars if math.isinf(self._budget.dollars) else self._budget.dollars - taken.dollars
        return Amount(self._budget.tokens - taken.tokens, dollars)

    async def _next_change(self) -> None:
        self._changed.clear()
        await self._changed.wait()


def _is_empty(amount: Amount) -> bool:
    return amount.tokens < 1 or amount.dollars <= 0
