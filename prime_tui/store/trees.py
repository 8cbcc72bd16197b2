"""What a whole tree of agents shares: the settings that every owner uses, and who the owner is."""

import sqlite3
from dataclasses import dataclass, field

from prime_tui.codec import from_json, to_json
from prime_tui.store.locks import TreeLocks
from prime_tui.store.table import Changes, Table


@dataclass(frozen=True)
class TreeSettings:
    python: str | None = None
    """The project's interpreter. None where it has none."""
    environment: dict[str, str] = field(default_factory=dict)
    """The user's variables, without any that look secret."""
    trust_project: bool = False


class Trees(Table):
    def __init__(self, connection: sqlite3.Connection, changes: Changes, locks: TreeLocks) -> None:
        super().__init__(connection, changes)
        self._locks = locks
        self._owners: dict[str, int | None] = {}

    def save_settings(self, root_id: str, settings: TreeSettings) -> None:
        self._db.execute(
            "insert into trees (root_id, settings) values (?1, ?2) on conflict (root_id) do update set settings = ?2",
            (root_id, to_json(settings)),
        )
        self._touch(root_id, "session")

    def settings(self, root_id: str) -> TreeSettings:
        row = self._db.execute("select settings from trees where root_id = ?", (root_id,)).fetchone()
        return from_json(TreeSettings, row[0]) if row else TreeSettings()

    def set_owner(self, root_id: str, pid: int | None) -> None:
        self._db.execute("update trees set owner_pid = ? where root_id = ?", (pid, root_id))
        self._owners.pop(root_id, None)
        self._touch(root_id, "session")

    def owner(self, root_id: str) -> int | None:
        """The pid of the living process that runs this tree."""
        if root_id not in self._owners:
            row = self._db.execute("select owner_pid from trees where root_id = ?", (root_id,)).fetchone()
            self._owners[root_id] = row[0] if row and row[0] and self._locks.is_owned(root_id) else None
        return self._owners[root_id]

    def is_settled(self, root_id: str) -> bool:
        """No run, no input that could be delivered, and no job that an agent waits to hear of."""
        row = self._db.execute(
            """
            select 1 from sessions s where root_id = ? and (
                state = 'running'
                or exists (select 1 from inbox where session_id = s.id and lane != 'quiet'
                           and (lane = 'control' or not (from_user and s.queue_held)))
                or exists (select 1 from jobs where session_id = s.id and ended is null and kind in ('task', 'user'))
            ) limit 1
            """,
            (root_id,),
        )
        return row.fetchone() is None
