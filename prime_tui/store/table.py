"""What every table shares: the connection, and reporting its changes to the feed."""

import sqlite3

from prime_tui.core.credentials import Secrets
from prime_tui.store.change_feed import Change, Topic
from prime_tui.store.redaction import redact_column

ANCESTRY = """
    with recursive path (id, parent_id) as (
        select id, parent_id from events where id = ?1
        union all select e.id, e.parent_id from events e join path on e.id = path.parent_id
    )
"""
"""The start of a query in which `path` is the event ?1 and all before it."""


class Changes:
    def __init__(self, connection: sqlite3.Connection, secrets: Secrets) -> None:
        self._db = connection
        self.secrets = secrets
        self._touched: set[Change] = set()

    def touch(self, session_id: str, topic: Topic) -> None:
        self._touched.add(Change(session_id, topic))

    def save(self) -> set[Change]:
        if self._touched:
            sequence = self.latest() + 1
            self._db.executemany("replace into changes values (?, ?, ?)", [(*c, sequence) for c in self._touched])
        return self._touched

    def latest(self) -> int:
        return int(self._db.execute("select coalesce(max(sequence), 0) from changes").fetchone()[0])

    def since(self, sequence: int) -> set[Change]:
        rows = self._db.execute("select session_id, topic from changes where sequence > ?", (sequence,))
        return {Change(*row) for row in rows}


class Table:
    def __init__(self, connection: sqlite3.Connection, changes: Changes) -> None:
        self._db = connection
        self._touch = changes.touch
        self._secrets = changes.secrets

    def _insert(self, table: str, **values: object) -> int:
        columns, slots = ", ".join(values), ", ".join("?" * len(values))
        row_id = self._db.execute(f"insert into {table} ({columns}) values ({slots})", self._redacted(values)).lastrowid
        assert row_id is not None
        return row_id

    def _update(self, table: str, row_id: int | str, **values: object) -> None:
        assignments = ", ".join(f"{column} = ?" for column in values)
        self._db.execute(f"update {table} set {assignments} where id = ?", (*self._redacted(values), row_id))

    def _redacted(self, values: dict[str, object]) -> list[object]:
        return [redact_column(self._secrets, column, value) for column, value in values.items()]

    def _touch_session(self, session_id: str) -> None:
        """Its parent's screens show it too."""
        self._touch(session_id, "session")
        row = self._db.execute("select parent_id from sessions where id = ?", (session_id,)).fetchone()
        if row and row[0]:
            self._touch(row[0], "children")


def stored_size(connection: sqlite3.Connection, event_id: int) -> int:
    """About how many bytes an event takes. Even an empty one has a row and index entries."""
    query = "select length(cast(body as blob)) + 200 from events where id = ?"
    return int(connection.execute(query, (event_id,)).fetchone()[0])
