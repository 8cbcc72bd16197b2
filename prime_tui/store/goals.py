"""A session's goal, and beside it the one that an autonomous run implies while that is not being pursued."""

from collections.abc import Iterable

from prime_tui.core.goals import Goal
from prime_tui.store.table import Table
from prime_tui.support.codec import from_json, to_json


class Goals(Table):
    def get(self, session_id: str) -> Goal | None:
        """The one that counts now."""
        return self._one("order by is_implied desc", session_id)

    def stated(self, session_id: str) -> Goal | None:
        return self._one("and not is_implied", session_id)

    def of(self, session_ids: Iterable[str]) -> dict[str, Goal]:
        query = "select session_id, body from goals where session_id in (select value from json_each(?))"
        rows = self._db.execute(f"{query} order by is_implied", (to_json(list(session_ids)),))
        return {row[0]: from_json(Goal, row[1]) for row in rows}

    def active(self, session_ids: Iterable[str]) -> dict[str, Goal]:
        return {session_id: goal for session_id, goal in self.of(session_ids).items() if goal.status == "active"}

    def save(self, session_id: str, goal: Goal) -> None:
        if goal.status == "active":
            self.remove(session_id, is_implied=True)
        self.remove(session_id, is_implied=goal.is_implied)
        self._insert("goals", session_id=session_id, is_implied=goal.is_implied, status=goal.status, body=to_json(goal))

    def remove(self, session_id: str, *, is_implied: bool) -> None:
        self._db.execute("delete from goals where session_id = ? and is_implied = ?", (session_id, is_implied))
        self._touch(session_id, "session")

    def _one(self, clause: str, session_id: str) -> Goal | None:
        row = self._db.execute(f"select body from goals where session_id = ? {clause}", (session_id,)).fetchone()
        return from_json(Goal, row[0]) if row else None
