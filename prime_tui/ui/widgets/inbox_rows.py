"""The Inbox's rows, and the text beside the selected one."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rich.cells import cell_len
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from prime_tui.api import View, automation_text
from prime_tui.api.user_inbox import Entry, Kind, describe_waiting
from prime_tui.core.agent_states import STATES, AgentState
from prime_tui.core.events import ApprovalAsked
from prime_tui.core.lesson_triage import headline, waiting_in
from prime_tui.core.lessons import Refinement
from prime_tui.core.questions import PlanProposed, QuestionAsked
from prime_tui.support.text import duration, plural
from prime_tui.ui.style import MUTED, STATE_COLORS, WARNING, line, literal, spread
from prime_tui.ui.transcript.markdown import Markdown
from prime_tui.ui.widgets import status_lines
from prime_tui.ui.widgets.approval_text import cell_to_approve
from prime_tui.ui.widgets.lesson_rows import STAKES
from prime_tui.ui.widgets.rows import Rows

_STATES: dict[Kind, AgentState] = {
    "question": "asking",
    "approval": "asking",
    "plan": "asking",
    "limit": "blocked",
    "blocked": "blocked",
    "failed": "failed",
    "conflict": "conflict",
    "unmerged": "unmerged",
}
_GLYPHS: dict[Kind, tuple[str, str]] = {
    **{kind: (STATES[state].glyph, STATE_COLORS[state]) for kind, state in _STATES.items()},
    "lesson": ("◆", WARNING),
}
_HEADINGS: dict[Kind, str] = {
    "question": "asks",
    "approval": "wants to run this",
    "plan": "proposes this plan",
    "limit": "has met a limit",
    "blocked": "is blocked",
    "failed": "has failed",
    "conflict": "has work in conflict",
    "unmerged": "has work to review",
}
_LESSONS_NAMED = 20
_AGE_WIDTH = 4


@dataclass(frozen=True)
class HeldLessons:
    """They share one row, since the Refinements screen is where they are reviewed."""

    refinements: list[Refinement]

    @property
    def count(self) -> int:
        return sum(edit.status == "held" for each in self.refinements for edit in each.edits)

    @property
    def text(self) -> str:
        return headline(waiting_in(self.refinements))

    @property
    def since(self) -> float:
        return min(each.time for each in self.refinements)


Row = Entry | HeldLessons


class InboxRows(Rows[Row]):
    _name_width = 0

    def show(self, rows: list[Row]) -> None:
        self._name_width = max((cell_len(_name(row)) for row in rows), default=0)
        super().show(rows)

    def _key(self, row: Row) -> str:
        return row.id if isinstance(row, Entry) else "lessons"

    def _line(self, row: Row, is_selected: bool, width: int) -> Text:
        kind, since = (row.kind, row.since) if isinstance(row, Entry) else ("lesson", row.since)
        name = line(_name(row), "bold" if is_selected else "")
        name.truncate(max(1, min(self._name_width, width // 2)), overflow="ellipsis", pad=True)
        text = Text.assemble(("run ", MUTED), line(row.text)) if kind == "approval" else line(row.text)
        age = line(duration(time.time() - since).split()[0].rjust(_AGE_WIDTH), MUTED)
        return spread(Text.assemble(_GLYPHS[kind], " ", name, "  ", text), age, width - 1)


def _name(row: Row) -> str:
    return row.agent.name if isinstance(row, Entry) else plural(row.count, "lesson")


def lessons_detail(row: HeldLessons) -> Iterator[RenderableType]:
    yield Text(f"{plural(row.count, 'lesson')} held for your review", "bold")
    for each in waiting_in(row.refinements)[:_LESSONS_NAMED]:
        parts = STAKES[each.triage.stake].mark, (f" {each.id:<5} ", MUTED), line(describe_waiting(each))
        yield Text.assemble(*parts, no_wrap=True, overflow="ellipsis")
    if (more := row.count - _LESSONS_NAMED) > 0:
        yield Text(f"and {more} more", MUTED)


def entry_detail(entry: Entry, view: View, said: str) -> Iterator[RenderableType]:
    """`said` is the agent's answer or its error, in full."""
    info = view.info
    yield Text.assemble(line(info.name, "bold"), f" {_HEADINGS[entry.kind]}")
    match entry.asked and entry.asked[1]:
        case QuestionAsked() as asked:
            yield Markdown(asked.text)
            yield _table(
                (
                    f"  {number}",
                    literal(option).append("  (suggested)" if option in (asked.default or ()) else "", MUTED),
                )
                for number, option in enumerate(asked.options, 1)
            )
        case PlanProposed(text):
            yield Markdown(text)
        case ApprovalAsked() as cell:
            yield from (Text.assemble(each) for each in cell_to_approve(cell))
        case _ if entry.cause == "work":
            yield Text.assemble(literal(entry.text))
            yield Markdown(said)
        case _:
            yield Text.assemble(literal(said if entry.cause == "unread" and said else entry.text))
    facts = [("in", status_lines.breadcrumb([Path(info.project).name, *(e.name for e in view.ancestors), info.name]))]
    facts += [(label, line(text)) for label, text in [("task", info.task), *automation_text.lines(view.automation)]]
    if entry.kind == "limit":
        facts.append(("spent", status_lines.spending(view.spend, view.limits)))
    yield Text()
    yield _table((label, text) for label, text in facts if text)


def _table(rows: Iterator[tuple[str, Text]]) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    for label, text in rows:
        table.add_row(Text(label, MUTED), Text.assemble(text))
    return table
