"""The left of the Refinements screen: what is held and the history, or the lessons in force."""

import time
from dataclasses import dataclass

from rich.cells import cell_len
from rich.text import Text

from prime_tui.api.lesson_list import LessonRow, State
from prime_tui.core.lesson_triage import Stake
from prime_tui.support.text import duration
from prime_tui.ui.style import ACCENT, ERROR, MUTED, SUCCESS, WARNING, line
from prime_tui.ui.widgets.rows import Rows


@dataclass(frozen=True)
class Sign:
    glyph: str
    color: str
    meaning: str

    @property
    def mark(self) -> tuple[str, str]:
        return self.glyph, self.color


STAKES: dict[Stake, Sign] = {
    "serious": Sign("‼", ERROR, "held: it has a secret, goes against your words, or is unsafe"),
    "doubtful": Sign("!", WARNING, "held: the guard has a doubt"),
    "wide": Sign("◆", ACCENT, "held: the guard found nothing, but it has a wide scope or code"),
    "in_use": Sign("·", MUTED, "held: the guard found nothing, and its own agents use it already"),
}
STATES: dict[State, Sign] = {
    "pending": Sign("…", ACCENT, "the guard is checking it"),
    "applied": Sign("✓", SUCCESS, "applied"),
    "rejected": Sign("✗", MUTED, "rejected"),
    "rolled_back": Sign("↶", MUTED, "rolled back"),
    "replaced": Sign("→", MUTED, "replaced by a later refinement"),
    "removed": Sign("−", MUTED, "removed by a later refinement"),
}
_GONE: tuple[State, ...] = ("rejected", "rolled_back", "replaced", "removed")
_MARGINS = 7
"""The cursor, the mark, the glyph, the list's padding and its scrollbar."""
_TITLE_WIDTHS = 20, 40
_AGENT_WIDTHS = 6, 20
_GAPS = {"id": 1, "kind": 1, "title": 1, "note": 2, "scope": 2, "agent": 2, "age": 1}
"""The spaces before each column. With only one, a column of words would read on into the next."""


def sign_of(row: LessonRow) -> Sign:
    return STAKES[row.stake or "in_use"] if row.state == "held" else STATES[row.state]


class LessonRows(Rows[LessonRow]):
    def __init__(self, selected: str | None) -> None:
        super().__init__(selected)
        self.marked: set[str] = set()
        self._widths: dict[str, int] = {}

    def show(self, rows: list[LessonRow]) -> None:
        self._widths = {}
        for row in rows:
            for column, text in _columns(row).items():
                self._widths[column] = max(self._widths.get(column, 0), cell_len(text))
        self._widths["agent"] = min(self._widths.get("agent", 0), _AGENT_WIDTHS[1])
        needed = self._widths | {"title": min(self._widths.get("title", 0), _TITLE_WIDTHS[1])}
        self.needed_width = _MARGINS + sum(width + _GAPS[column] for column, width in needed.items())
        super().show(rows)

    def _key(self, row: LessonRow) -> str:
        return row.id

    def _mark(self, row: LessonRow) -> str:
        return "●" if row.id in self.marked else " "

    def _line(self, row: LessonRow, is_selected: bool, width: int) -> Text:
        sign, columns = sign_of(row), _columns(row)
        title_style = f"strike {MUTED}" if row.state in _GONE else "bold" if is_selected else ""
        note_style = sign.color if row.stake in ("serious", "doubtful", "wide") else ACCENT if row.is_new else MUTED
        text = Text.assemble(sign.mark)
        for column, room in self._fitted(width - 1).items():
            cell = Text.assemble(line(columns[column], {"title": title_style, "note": note_style}.get(column, MUTED)))
            cell.truncate(room, overflow="ellipsis")
            is_right = column == "age" or (column == "id" and row.is_inner)
            cell.align("right" if is_right else "left", room)
            text.append(" " * _GAPS[column]).append(cell)
        return text

    def _fitted(self, width: int) -> dict[str, int]:
        """Where the title would get too little, other columns give way, and the reason never does."""
        widths = {column: each for column, each in self._widths.items() if each}
        least = min(self._widths["title"], _TITLE_WIDTHS[0])

        def shortfall() -> int:
            others = sum(each + _GAPS[column] for column, each in widths.items() if column != "title")
            return least - (width - others - _GAPS["title"])

        if "agent" in widths and shortfall() > 0:
            widths["agent"] = max(min(widths["agent"], _AGENT_WIDTHS[0]), widths["agent"] - shortfall())
        for column in ("kind", "agent", "scope", "age"):
            if shortfall() > 0:
                widths.pop(column, None)
        widths["title"] = max(1, min(self._widths["title"], least - shortfall()))
        return widths


def _columns(row: LessonRow) -> dict[str, str]:
    return {
        "id": row.id[row.id.index(".") :] if row.is_inner else row.id,
        "kind": row.kind,
        "title": row.title,
        "note": "new" if row.is_new else row.note,
        "scope": row.scope,
        "agent": "" if row.is_inner else row.agent,
        "age": "" if row.is_inner else duration(time.time() - row.time).rjust(3),
    }
