"""Each agent's checklist, as `plan.set` and `plan.done` have left it."""

from prime_tui.core.plans import Checklist
from prime_tui.store.table import Table
from prime_tui.support.codec import from_json, to_json


class Checklists(Table):
    def get(self, session_id: str) -> Checklist | None:
        row = self._db.execute("select body from checklists where session_id = ?", (session_id,)).fetchone()
        return from_json(Checklist, row[0]) if row else None

    def save(self, session_id: str, checklist: Checklist) -> None:
        """One with no steps removes it."""
        self._db.execute("delete from checklists where session_id = ?", (session_id,))
        if checklist.steps:
            self._insert("checklists", session_id=session_id, body=to_json(checklist))
        self._touch_session(session_id)
