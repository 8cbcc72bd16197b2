"""When the user last saw each session, and what has happened in it and below it since."""

import time
from dataclasses import dataclass

from prime_tui.store.ledger import Spend
from prime_tui.store.sessions import SessionInfo
from prime_tui.store.table import Table
from prime_tui.support.codec import from_json, to_json

_BELOW = (
    "sessions s cross join events e on e.session_id = s.id"
    " where s.lineage >= ?1 and s.lineage < ?1 || 'g' and e.id > ?2"
)


@dataclass(frozen=True)
class Visit:
    time: float
    event_id: int = 0
    spend: Spend = Spend()


class Visits(Table):
    def record(self, session_id: str, event_id: int, spend: Spend) -> None:
        query = "replace into visits select id, ?, ?, ? from sessions where id = ?"
        self._db.execute(query, (time.time(), event_id, to_json(spend), session_id))
        if self._db.execute("update sessions set is_unread = 0 where id = ? and is_unread", (session_id,)).rowcount:
            self._touch_session(session_id)

    def last(self, session: SessionInfo) -> Visit:
        row = self._db.execute(
            "select time, event_id, spend from visits where session_id = ?", (session.id,)
        ).fetchone()
        return Visit(row[0], row[1], from_json(Spend, row[2])) if row else Visit(session.created)

    def counts_since(self, session: SessionInfo, visit: Visit) -> dict[str, int]:
        """By type of event."""
        rows = self._db.execute(f"select e.type, count(*) from {_BELOW} group by 1", (session.lineage, visit.event_id))
        return {row[0]: row[1] for row in rows}

    def failures_since(self, session: SessionInfo, visit: Visit) -> list[tuple[str, str]]:
        """The agent's name and what went wrong, newest first."""
        rows = self._db.execute(
            f"""
            select s.name, case e.type
                when 'run_ended' then json_extract(body, '$.text')
                when 'cell_result' then 'a cell was cut short (' || json_extract(body, '$.status') || ')'
                else 'job ' || json_extract(body, '$.job') || ' failed: ' || json_extract(body, '$.command') end
            from {_BELOW} and e.type in ('run_ended', 'cell_result', 'job_ended') and case e.type
                when 'run_ended' then json_extract(body, '$.outcome') not in ('done', 'interrupted')
                when 'cell_result' then json_extract(body, '$.status') in ('died', 'lost', 'timeout')
                else json_extract(body, '$.exit_code') is not 0 end
            order by e.id desc
            """,
            (session.lineage, visit.event_id),
        )
        return [(row[0], row[1]) for row in rows]
