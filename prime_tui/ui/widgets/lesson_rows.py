"""The left of the Refinements screen: refinements with their lessons, or the lessons in force."""

import time
from dataclasses import dataclass

from rich.text import Text

from prime_tui.api import lesson_text
from prime_tui.api.lesson_text import redact
from prime_tui.core.lessons import Refinement, Status, Version
from prime_tui.support.text import duration, plural
from prime_tui.ui.style import ACCENT, MUTED, SUCCESS, WARNING, line, spread
from prime_tui.ui.widgets.rows import Rows

GLYPHS: dict[Status, tuple[str, str]] = {
    "pending": ("…", ACCENT),
    "held": ("!", WARNING),
    "applied": ("✓", SUCCESS),
    "rejected": ("✗", MUTED),
    "rolled_back": ("↶", MUTED),
    "superseded": ("·", MUTED),
}


@dataclass(frozen=True)
class LessonRow:
    id: str
    """As the command line takes it."""
    status: Status
    kind: str
    title: str
    note: str
    refinement: int
    versions: tuple[Version, ...]
    is_new: bool = False
    is_inner: bool = False


def history_rows(refinements: list[Refinement], turns: dict[int, int], trials: dict[int, str]) -> list[LessonRow]:
    rows = []
    for each in refinements:
        shaped, is_undo = turns.get(each.id), any(edit.undoes for edit in each.edits)
        kind = (
            "undo" if is_undo else each.edits[0].lesson.label if len(each.edits) == 1 else f"{len(each.edits)} lessons"
        )
        is_in_use = each.status == "applied" and not is_undo
        note = f"used in {plural(shaped, 'turn')}" if shaped and is_in_use else _word(each.status)
        note = trials.get(each.id) or (f"{each.trial.verdict} · {note}" if each.trial else note)
        title = lesson_text.headline(each).removeprefix("rollback of " if is_undo else "")
        if len(each.edits) == 1 and each.edits[0].is_deletion and not is_undo:
            title = f"remove {title}"
        is_new = each.status == "applied" and not each.is_seen
        rows.append(LessonRow(each.name, each.status, kind, title, note, each.id, each.edits, is_new))
        if len(each.edits) > 1:
            rows += [_edit_row(f"{each.name}.{place}", edit) for place, edit in enumerate(each.edits, 1)]
    return rows


def _edit_row(name: str, edit: Version) -> LessonRow:
    title = redact(f"remove {edit.lesson.title}" if edit.is_deletion else edit.lesson.title)
    note = _word(edit.status)
    return LessonRow(name, edit.status, edit.lesson.label, title, note, edit.refinement, (edit,), is_inner=True)


def entry_rows(entries: list[Version]) -> list[LessonRow]:
    return [
        LessonRow(
            each.entry_id,
            each.status,
            each.lesson.label,
            redact(each.lesson.title),
            f"{each.scope} {duration(time.time() - each.created):>3}",
            each.refinement,
            (each,),
        )
        for each in sorted(entries, key=lambda each: -each.entry)
    ]


class LessonRows(Rows[LessonRow]):
    def __init__(self, selected: str | None) -> None:
        super().__init__(selected)
        self.marked: set[str] = set()

    def _key(self, row: LessonRow) -> str:
        return row.id

    def _mark(self, row: LessonRow) -> str:
        return "●" if row.id in self.marked else " "

    def _line(self, row: LessonRow, is_selected: bool, width: int) -> Text:
        name = f" {row.id[row.id.index('.') :]}" if row.is_inner else row.id
        title = line(row.title, "bold" if is_selected else "")
        left = Text.assemble(GLYPHS[row.status], (f" {name:<5} {row.kind:<9} ", MUTED), title)
        new = "new · " if row.is_new else ""
        note = Text.assemble((new, ACCENT), (row.note, WARNING if row.status == "held" else MUTED))
        return spread(left, note, width)


def _word(status: Status) -> str:
    return {"pending": "in review"}.get(status, status.replace("_", " "))
