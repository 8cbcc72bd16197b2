"""One row per request to a model, reserved before it is sent and settled after, and the running totals."""

import datetime
import json
import sqlite3
import time
from collections import defaultdict
from dataclasses import asdict, astuple, dataclass
from typing import Literal

from prime_tui.core.events import Usage
from prime_tui.store.sessions import SessionInfo
from prime_tui.store.table import Table
from prime_tui.support.text import dollars

MissCause = Literal["wait", "history", "model", "thinking", "unknown"]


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

    def figures(self) -> dict[str, object]:
        """As scripts and cells are given it."""
        totals = {"tokens": self.usage.total, "cost": self.cost, "requests": self.requests}
        return asdict(self.usage) | totals | {"seconds": round(self.seconds, 3)}

    def __sub__(self, other: "Spend") -> "Spend":
        usage = Usage(*(a - b for a, b in zip(astuple(self.usage), astuple(other.usage), strict=True)))
        return Spend(usage, *(a - b for a, b in zip(astuple(self)[1:], astuple(other)[1:], strict=True)))


@dataclass(frozen=True)
class Entry:
    time: float
    model: str
    purpose: str
    usage: Usage
    cost: float | None
    estimated: bool = False
    seconds: float = 0.0


@dataclass(frozen=True)
class Reservation:
    """The most that a request in flight can cost."""

    lineage: str
    tokens: int
    cost: float


@dataclass(frozen=True)
class Miss:
    """Tokens that the provider had cached and yet read again, and what that added to the cost."""

    cause: MissCause
    tokens: int
    cost: float | None
    requests: int = 1


class Ledger(Table):
    def open(
        self, session: SessionInfo, model: str, purpose: str, guess: Usage, cost: float | None, most: Reservation
    ) -> int:
        """Record a request with an estimate, which is what stands if this process dies during it."""
        return self._insert(
            "usage",
            root_id=session.root_id,
            session_id=session.id,
            lineage=session.lineage,
            time=time.time(),
            model=model,
            purpose=purpose,
            cost=cost,
            estimated=True,
            seconds=0,
            reserved_tokens=most.tokens,
            reserved_cost=most.cost,
            **asdict(guess),
        )

    def settle(self, entry: int, usage: Usage, cost: float | None, *, estimated: bool) -> None:
        started = self._db.execute("select time from usage where id = ?", (entry,)).fetchone()[0]
        self._update("usage", entry, cost=cost, estimated=estimated, seconds=time.time() - started, **asdict(usage))
        self._close(entry)

    def settle_abandoned(self, root_id: str) -> None:
        """Requests whose process died stand as their estimates."""
        rows = self._db.execute("select id from usage where root_id = ? and reserved_tokens is not null", (root_id,))
        for (entry,) in rows.fetchall():
            self._close(entry)

    def entries(self, session_id: str) -> list[Entry]:
        return list(
            map(_entry, self._db.execute("select * from usage where session_id = ? order by id", (session_id,)))
        )

    def last_turns(self, session_id: str, count: int) -> list[Entry]:
        query = (
            "select * from usage where session_id = ? and purpose = 'turn' and not estimated order by id desc limit ?"
        )
        return list(map(_entry, self._db.execute(query, (session_id, count))))[::-1]

    def note_miss(self, entry: int, miss: Miss) -> None:
        self._update("usage", entry, miss_cause=miss.cause, missed_tokens=miss.tokens, missed_cost=miss.cost)

    def misses(self, session: SessionInfo) -> list[Miss]:
        """Of an agent and its descendants, by cause, the largest first."""
        rows = self._db.execute(
            """
            select miss_cause, sum(missed_tokens), iif(count(missed_cost) = count(*), total(missed_cost), null),
                   count(*)
            from usage where root_id = ?1 and substr(lineage, 1, length(?2)) = ?2 and miss_cause is not null
            group by 1 order by 2 desc
            """,
            (session.root_id, session.lineage),
        )
        return [Miss(*row) for row in rows]

    def add_missing(self, session: SessionInfo, entries: list[Entry]) -> None:
        """Imported requests. The ledger outlives a deleted session, so it may have counted some of them already."""
        known: dict[tuple[float, str, str], list[tuple[int, str]]] = defaultdict(list)
        for row in self._db.execute("select * from usage where session_id = ?", (session.id,)).fetchall():
            known[row["time"], row["model"], row["purpose"]].append((row["id"], row["lineage"]))
        charges: dict[str, list[int]] = defaultdict(list)
        for entry in entries:
            accounts = _accounts(session.lineage, entry.time, entry.purpose)
            if same := known[entry.time, entry.model, entry.purpose]:
                row_id, lineage = same.pop()
                if lineage == session.lineage or not session.lineage.endswith(lineage):
                    continue
                # It was first imported without its ancestors, whose totals lack it.
                accounts -= _accounts(lineage, entry.time, entry.purpose)
                self._update("usage", row_id, root_id=session.root_id, lineage=session.lineage)
            else:
                values = vars(entry) | vars(entry.usage)
                del values["usage"]
                row_id = self._insert(
                    "usage", root_id=session.root_id, session_id=session.id, lineage=session.lineage, **values
                )
            for account in accounts:
                charges[account].append(row_id)
        for account, row_ids in charges.items():
            self._charge(account, row_ids)
        for session_id in session.lineage.split("/")[:-1]:
            self._touch(session_id, "usage")

    def void(self, entry: int, session: SessionInfo) -> None:
        """The provider turned the request away, so it cost nothing."""
        self._db.execute("delete from usage where id = ?", (entry,))
        self._touch(session.root_id, "usage")

    def in_flight(self) -> list[Reservation]:
        rows = self._db.execute(
            "select lineage, reserved_tokens, reserved_cost from usage indexed by usage_in_flight"
            " where reserved_tokens is not null"
        )
        return [Reservation(*row) for row in rows]

    def own(self, session_id: str) -> Spend:
        return self._total(f"own:{session_id}")

    def of_tree(self, session_id: str) -> Spend:
        """An agent and all its descendants, deleted ones included."""
        return self._total(f"tree:{session_id}")

    def turns(self, root_id: str) -> int:
        """The requests of a tree's agent loops, those in flight included."""
        row = self._db.execute(
            "select count(*) from usage indexed by usage_in_flight"
            " where root_id = ? and reserved_tokens is not null and purpose = 'turn'",
            (root_id,),
        )
        return int(row.fetchone()[0]) + self._total(f"turns:{root_id}").requests

    def since(self, session: SessionInfo, moment: float) -> tuple[int, float | None]:
        """The tokens and dollars of an agent and its descendants."""
        row = self._db.execute(
            """
            select total(input + output), iif(count(cost) = count(*), total(cost), null) from usage
            where root_id = ?1 and substr(lineage, 1, length(?2)) = ?2
              and id > coalesce((select id from usage where root_id = ?1 and time < ?3 order by id desc limit 1), 0)
            """,
            (session.root_id, session.lineage, moment),
        ).fetchone()
        return int(row[0]), row[1]

    def today(self) -> Spend:
        return self._total(f"day:{datetime.date.today()}")

    def _close(self, entry: int) -> None:
        query = "select lineage, time, purpose, reserved_tokens from usage where id = ?"
        lineage, started, purpose, reserved = self._db.execute(query, (entry,)).fetchone()
        if reserved is not None:
            for account in _accounts(lineage, started, purpose):
                self._charge(account, [entry])
        self._update("usage", entry, reserved_tokens=None, reserved_cost=None)
        for session_id in lineage.split("/")[:-1]:
            self._touch(session_id, "usage")

    def _charge(self, account: str, entries: list[int]) -> None:
        self._db.execute(
            """
            insert into totals
            select ?, sum(input), sum(output), sum(cache_read), sum(cache_write), total(cost),
                   count(*), count(*) - count(cost), sum(estimated), sum(seconds)
            from usage where id in (select value from json_each(?))
            on conflict (account) do update set
                input = input + excluded.input, output = output + excluded.output,
                cache_read = cache_read + excluded.cache_read, cache_write = cache_write + excluded.cache_write,
                cost = cost + excluded.cost, requests = requests + excluded.requests,
                unpriced = unpriced + excluded.unpriced,
                estimated = estimated + excluded.estimated, seconds = seconds + excluded.seconds
            """,
            (account, json.dumps(entries)),
        )

    def _total(self, account: str) -> Spend:
        row = self._db.execute("select * from totals where account = ?", (account,)).fetchone()
        return Spend(Usage(*row[1:5]), *row[5:]) if row else Spend()


def _entry(row: sqlite3.Row) -> Entry:
    usage = Usage(row["input"], row["output"], row["cache_read"], row["cache_write"])
    return Entry(row["time"], row["model"], row["purpose"], usage, row["cost"], bool(row["estimated"]), row["seconds"])


def _accounts(lineage: str, started: float, purpose: str) -> set[str]:
    """The totals that a request counts towards."""
    ids = lineage.split("/")[:-1]
    accounts = {f"own:{ids[-1]}", f"day:{datetime.date.fromtimestamp(started)}", *(f"tree:{each}" for each in ids)}
    if purpose == "turn":
        accounts.add(f"turns:{ids[0]}")
    return accounts
