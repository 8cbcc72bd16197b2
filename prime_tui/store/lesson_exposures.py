"""Which version of a lesson met which session, and in which turns."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from prime_tui.store.sessions import SessionInfo
from prime_tui.store.table import Table
from prime_tui.support.codec import to_json

How = Literal["context", "read", "listed", "wrote", "used", "withdrawn"]
_NO_END = 2**62
Counted = Literal["cell_result", "gate_ran"]
_FAILED = {
    "cell_result": "json_extract(body, '$.status') in ('error', 'timeout', 'died')",
    "gate_ran": "not json_extract(body, '$.passed')",
}


@dataclass(frozen=True)
class Exposure:
    version_id: int
    session_id: str
    how: How
    event_id: int
    until_id: int | None


@dataclass(frozen=True)
class Tally:
    failed: int = 0
    run: int = 0


class Exposures(Table):
    def record(self, session_id: str, how: How, event_id: int, version_ids: Collection[int]) -> None:
        self._db.executemany(
            "insert into exposures (version_id, session_id, how, event_id)"
            " select id, ?, ?, ? from versions where id = ?",
            [(session_id, how, event_id, each) for each in version_ids],
        )

    def set_context(self, session_id: str, event_id: int, version_ids: Collection[int]) -> None:
        """From this event on, exactly these are in the session's context."""
        query = "select version_id from exposures where session_id = ? and how = 'context' and until_id is null"
        present = {row[0] for row in self._db.execute(query, (session_id,))}
        self._db.executemany(
            "update exposures set until_id = (select max(id) from events)"
            " where session_id = ? and how = 'context' and until_id is null and version_id = ?",
            [(session_id, each) for each in present.difference(version_ids)],
        )
        self.record(session_id, "context", event_id, set(version_ids) - present)

    def move(self, old_version: int, new_version: int) -> None:
        self._db.execute("update exposures set version_id = ? where version_id = ?", (new_version, old_version))

    def to_the_refused(self, session: SessionInfo) -> list[Exposure]:
        """To versions that were in force and have been taken back, on any branch, oldest first."""
        return self._select(
            "version_id in (select id from versions where status = 'rolled_back'"
            " union select id from versions where status = 'rejected' and sequence is not null)"
            " and (session_id = ? or event_id <= ?) order by event_id",
            session.id,
            session.fork_point,
        )

    def of(self, version_ids: Collection[int]) -> list[Exposure]:
        return self._select("version_id in (select value from json_each(?)) order by id", to_json(list(version_ids)))

    def turns_in(self, span: Exposure) -> list[int]:
        rows = self._db.execute(
            "select id from events where session_id = ? and type = 'assistant_message' and id > ? and id <= ?",
            (span.session_id, span.event_id, span.until_id or _NO_END),
        )
        return [row[0] for row in rows]

    def count_turns(self, version_ids: Collection[int]) -> int:
        row = self._db.execute(
            "select count(distinct e.id) from exposures x cross join events e on e.session_id = x.session_id"
            " and e.type = 'assistant_message' and e.id > x.event_id and e.id <= coalesce(x.until_id, ?)"
            " where x.how = 'context' and x.version_id in (select value from json_each(?))",
            (_NO_END, to_json(list(version_ids))),
        )
        return int(row.fetchone()[0])

    def tally(self, kind: Counted, session_id: str, after: int, until: int | None, limit: int = -1) -> Tally:
        """Of the last cells or gates between two events."""
        row = self._db.execute(
            f"select total({_FAILED[kind]}), count(*) from (select body from events"
            " where session_id = ? and type = ? and id > ? and id <= ? order by id desc limit ?)",
            (session_id, kind, after, until or _NO_END, limit),
        ).fetchone()
        return Tally(int(row[0]), row[1])

    def _select(self, where: str, *parameters: object) -> list[Exposure]:
        query = f"select version_id, session_id, how, event_id, until_id from exposures where {where}"
        return [Exposure(*row) for row in self._db.execute(query, parameters)]
