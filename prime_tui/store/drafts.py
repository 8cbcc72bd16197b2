"""One overwritten row for whatever an agent is in the middle of."""

from prime_tui.core.events import Draft
from prime_tui.store.table import Table
from prime_tui.support.codec import from_json, to_json


class Drafts(Table):
    def save(self, session_id: str, draft: Draft) -> None:
        self._db.execute("replace into drafts select id, ? from sessions where id = ?", (to_json(draft), session_id))
        self._touch(session_id, "draft")

    def clear(self, session_id: str) -> None:
        if self._db.execute("delete from drafts where session_id = ?", (session_id,)).rowcount:
            self._touch(session_id, "draft")

    def get(self, session_id: str) -> Draft | None:
        row = self._db.execute("select body from drafts where session_id = ?", (session_id,)).fetchone()
        return from_json(Draft, row[0]) if row else None
