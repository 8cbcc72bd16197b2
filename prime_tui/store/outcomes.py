"""The last outcome of each child, kept so that its parent can take it as a value at any time."""

from prime_tui.core.events import ChildEnded
from prime_tui.store.table import Table
from prime_tui.support.codec import from_json, to_json


class Outcomes(Table):
    def save(self, outcome: ChildEnded) -> None:
        self._db.execute(
            "replace into outcomes values (?, ?)", self._redacted({"child": outcome.child, "body": to_json(outcome)})
        )

    def get(self, session_id: str) -> ChildEnded | None:
        row = self._db.execute("select body from outcomes where session_id = ?", (session_id,)).fetchone()
        return from_json(ChildEnded, row[0]) if row else None
