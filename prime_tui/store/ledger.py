"""One row per request to a model, written before it is sent and settled after."""

import time
from dataclasses import asdict, dataclass

from prime_tui.events import Usage
from prime_tui.store.table import Table
from prime_tui.text import dollars


@dataclass(frozen=True)
class Spend:
    usage: Usage = Usage()
    known_cost: float = 0.0
    """Dollars for the requests whose price is known."""
    requests: int = 0
    unpriced: int = 0
    estimated: int = 0
    """Requests that ended without the provider's own count."""
    seconds: float = 0.0

    @property
    def cost(self) -> float | None:
        return None if self.unpriced else self.known_cost

    @property
    def cost_label(self) -> str:
        if not self.unpriced:
            return dollars(self.known_cost)
        return f"{dollars(self.known_cost)} + unknown" if self.known_cost else "unknown"


class Ledger(Table):
    def open(self, root_id: str, session_id: str, model: str, purpose: str, guess: Usage, cost: float | None) -> int:
        """Record a request as an estimate, which is what stands if this process dies during it."""
        return self._insert(
            "usage",
            root_id=root_id,
            session_id=session_id,
            time=time.time(),
            model=model,
            purpose=purpose,
            cost=cost,
            estimated=True,
            seconds=0,
            **asdict(guess),
        )

    def settle(self, entry: int, usage: Usage, cost: float | None, *, estimated: bool) -> None:
        session_id, started = self._db.execute("select session_id, time from usage where id = ?", (entry,)).fetchone()
        self._update("usage", entry, cost=cost, estimated=estimated, seconds=time.time() - started, **asdict(usage))
        self._touch(session_id, "usage")

    def void(self, entry: int) -> None:
        """The provider turned the request away, so it cost nothing."""
        self._db.execute("delete from usage where id = ?", (entry,))

    def of_session(self, session_id: str) -> Spend:
        return self._sum("session_id = ?", session_id)

    def of_tree(self, root_id: str) -> Spend:
        return self._sum("root_id = ?", root_id)

    def _sum(self, where: str, *parameters: object) -> Spend:
        row = self._db.execute(
            "select total(input), total(output), total(cache_read), total(cache_write), total(cost), count(*),"
            f" count(*) - count(cost), total(estimated), total(seconds) from usage where {where}",
            parameters,
        ).fetchone()
        return Spend(Usage(*map(int, row[:4])), row[4], row[5], row[6], int(row[7]), row[8])
