"""The merges, reverts, rewinds and undos that have changed the user's files."""

import json
from dataclasses import asdict, dataclass, fields
from typing import Literal

from prime_tui.store.table import Table

ChangeKind = Literal["merge", "update", "revert", "rewind", "undo"]
"""An update brings a parent's changes into a child's worktree."""


@dataclass(frozen=True)
class FileChange:
    id: str
    session_id: str
    root: str
    kind: ChangeKind
    label: str
    after_event: int
    """The newest event of any session when it was made, which places it among the checkpoints."""
    left_at: int | None
    """For a rewind, the event that undoes it."""
    bases_before: dict[str, str]
    """For each child whose work it merged or unmerged, the commit that its work was counted from until then."""


class FileChanges(Table):
    def add(self, change: FileChange) -> None:
        self._insert("file_changes", **asdict(change) | {"bases_before": json.dumps(change.bases_before)})

    def exists(self, change_id: str) -> bool:
        return bool(self._select("id = ?", change_id))

    def last_of(self, session_id: str) -> FileChange | None:
        query = "number = (select max(number) from file_changes where session_id = ?)"
        return next(iter(self._select(query, session_id)), None)

    def undone_at(self, event_id: int) -> FileChange | None:
        return next(iter(self._select("left_at = ?", event_id)), None)

    def since(self, root: str, event_id: int) -> list[FileChange]:
        """Those made in a directory once an event existed, oldest first."""
        return self._select("root = ? and after_event >= ?", root, event_id)

    def latest_ids(self, count: int) -> set[str]:
        rows = self._db.execute(
            """
            select id from (
                select id, row_number() over (partition by session_id order by number desc) as place from file_changes
            ) where place <= ?
            """,
            (count,),
        )
        return {row[0] for row in rows}

    def _select(self, condition: str, *values: object) -> list[FileChange]:
        rows = self._db.execute(f"select * from file_changes where {condition} order by number", values)
        found = [{each.name: row[each.name] for each in fields(FileChange)} for row in rows]
        return [FileChange(**each | {"bases_before": json.loads(each["bases_before"])}) for each in found]
