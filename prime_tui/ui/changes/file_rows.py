"""The list of changed files."""

from collections.abc import Collection, Mapping
from types import MappingProxyType

from rich.cells import cell_len
from rich.text import Text

from prime_tui.core.diffs import ChangedFile, Left
from prime_tui.support.text import revealed
from prime_tui.ui.style import ACCENT, ERROR, MUTED, SUCCESS, WARNING, line, spread
from prime_tui.ui.widgets.rows import Rows

_STATUS_COLORS = {"A": SUCCESS, "D": ERROR}
_AROUND_PATH = 26
_WIDEST = 52


class FileRows(Rows[ChangedFile]):
    left: Left | None = None
    """None where there is nothing to choose."""
    comments: Mapping[str, int] = MappingProxyType({})
    overlapping: Collection[str] = ()

    def show(self, rows: list[ChangedFile]) -> None:
        self.needed_width = min(_WIDEST, _AROUND_PATH + max((cell_len(each.path) for each in rows), default=12))
        super().show(rows)

    def _key(self, row: ChangedFile) -> str:
        return row.path

    def _line(self, row: ChangedFile, is_selected: bool, width: int) -> Text:
        box = (
            ""
            if self.left is None
            else "[x] "
            if row.path not in self.left
            else "[~] "
            if self.left[row.path]
            else "[ ] "
        )
        start = Text.assemble((box, ACCENT), (f"{row.status} ", _STATUS_COLORS.get(row.status, MUTED)))
        notes = [
            Text("≠", WARNING) if row.path in self.overlapping else None,
            Text(f"›{self.comments[row.path]}", ACCENT) if self.comments.get(row.path) else None,
            Text(row.fold, MUTED) if row.fold in ("generated", "binary") else None,
            counts(row.added, row.removed),
        ]
        end = Text(" ").join(filter(None, notes))
        # The end of a path says more than its start.
        path, room = revealed(row.path), max(2, width - 3 - start.cell_len - end.cell_len)
        name = line(path if cell_len(path) <= room else f"…{path[1 - room :]}", MUTED if row.fold else "")
        name.stylize("bold" if is_selected else "")
        return spread(start + name, end, width - 1)


def counts(added: int, removed: int) -> Text:
    parts = (Text(f"+{added:,}", SUCCESS) if added else None, Text(f"−{removed:,}", ERROR) if removed else None)
    return Text(" ").join(filter(None, parts))
