"""What extensions show in a session's status line."""

from prime_tui.store.table import Table


class StatusItems(Table):
    def get(self, session_id: str) -> str:
        row = self._db.execute("select text from status_items where session_id = ?", (session_id,)).fetchone()
        return str(row[0]) if row else ""

    def set(self, session_id: str, text: str) -> None:
        query = "replace into status_items select id, ? from sessions where id = ?"
        self._db.execute(query, (text, session_id))
        self._touch(session_id, "session")
