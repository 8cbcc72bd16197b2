"""Everything addressed to an agent waits here. A row is removed by the transaction that acts on it."""

import sqlite3
from dataclasses import dataclass
from typing import Literal

from prime_tui.core.commands import Command
from prime_tui.core.events import Message
from prime_tui.store.table import Table
from prime_tui.support.codec import from_json, to_json

Lane = Literal["control", "steer", "later", "quiet"]
"""When a row is due: at once; at the next turn; when the run ends; at the next turn, but never starting one."""

Payload = Message | Command


@dataclass(frozen=True)
class InboxItem:
    id: int
    session_id: str
    lane: Lane
    from_user: bool
    body: Payload


class Inbox(Table):
    def put(self, session_id: str, lane: Lane, body: Payload, *, from_user: bool = False) -> int:
        last = self._db.execute("select max(position) from inbox where session_id = ?", (session_id,)).fetchone()[0]
        self._touch(session_id, "inbox")
        return self._insert(
            "inbox",
            session_id=session_id,
            lane=lane,
            position=(last or 0) + 1,
            from_user=from_user,
            acknowledged=True,
            body=to_json(body),
        )

    def pending(self, session_id: str) -> list[InboxItem]:
        """In the order of delivery."""
        rows = self._db.execute(
            "select * from inbox where session_id = ? order by lane = 'later', position", (session_id,)
        )
        return [_item(row) for row in rows]

    def count_from_user(self, session_id: str) -> int:
        query = "select count(*) from inbox where session_id = ? and from_user and lane != 'control'"
        return int(self._db.execute(query, (session_id,)).fetchone()[0])

    def lanes_from_user(self, session_id: str) -> list[Lane]:
        query = "select lane from inbox where session_id = ? and from_user"
        return [row[0] for row in self._db.execute(query, (session_id,))]

    def get(self, item_id: int) -> InboxItem | None:
        row = self._db.execute("select * from inbox where id = ?", (item_id,)).fetchone()
        return _item(row) if row else None

    def remove(self, item: InboxItem) -> bool:
        self._touch(item.session_id, "inbox")
        return self._db.execute("delete from inbox where id = ?", (item.id,)).rowcount > 0

    def change(self, item: InboxItem, *, lane: Lane | None = None, body: Payload | None = None) -> None:
        self._update("inbox", item.id, lane=lane or item.lane, body=to_json(body or item.body))
        self._touch(item.session_id, "inbox")

    def reorder(self, session_id: str, item_ids: list[int]) -> None:
        """Put these rows in this order, in the places that they hold between them."""
        rows = self._db.execute("select id, position from inbox where session_id = ? order by position", (session_id,))
        positions = [position for item_id, position in rows.fetchall() if item_id in item_ids]
        for item_id, position in zip(item_ids, positions, strict=True):
            self._update("inbox", item_id, position=position)
        self._touch(session_id, "inbox")

    def notify_owner(self, session_id: str, *, needs_acknowledging: bool) -> None:
        """Have the owner look at this inbox. A writer that is not the owner must then wait to hear that it has."""
        if needs_acknowledging:
            self._db.execute("update inbox set acknowledged = 0 where session_id = ?", (session_id,))
        self._touch(session_id, "inbox")

    def acknowledge(self, session_id: str) -> None:
        self._db.execute("update inbox set acknowledged = 1 where session_id = ? and not acknowledged", (session_id,))
        self._touch(session_id, "inbox")

    def is_acknowledged(self, session_id: str) -> bool:
        row = self._db.execute("select 1 from inbox where session_id = ? and not acknowledged limit 1", (session_id,))
        return row.fetchone() is None


def _item(row: sqlite3.Row) -> InboxItem:
    return InboxItem(row["id"], row["session_id"], row["lane"], bool(row["from_user"]), from_json(Payload, row["body"]))
