"""Each session's goal, if it has one."""

from collections.abc import Iterable

from prime_tui.codec import from_json, to_json
from prime_tui.pursuits import Goal
from prime_tui.store.table import Table


class Goals(Table):
    def get(self, session_id: str) -> Goal | None:
        row = self._db.execute("select body from goals where session_id = ?", (session_id,)).fetchone()
        return from_json(Goal, row[0]) if row else None

    def active(self, session_ids: Iterable[str]) -> dict[str, Goal]:
        rows = self._db.execute(
            "select session_id, body from goals"
            " where session_id in (select value from json_each(?)) and status = 'active'",
            (to_json(list(session_ids)),),
        )
        return {row[0]: from_json(Goal, row[1]) for row in rows}

    def save(self, session_id: str, goal: Goal | None) -> None:
        if goal:
            self._db.execute("replace into goals values (?, ?, ?)", (session_id, goal.status, to_json(goal)))
        else:
            self._db.execute("delete from goals where session_id = ?", (session_id,))
        self._touch(session_id, "session")
