"""A list of agents. A row says how the work stands, and what is waiting to be taken."""

import statistics
import time
from collections.abc import Container

from rich.cells import cell_len
from rich.text import Text

from prime_tui.api import SessionInfo
from prime_tui.api.types import AgentRow
from prime_tui.core.agent_states import STATES, AgentState
from prime_tui.support.summaries import plain_sentence, plain_text
from prime_tui.support.text import dollars, duration, plural, tokens
from prime_tui.ui.style import ACCENT, ERROR, MUTED, STATE_COLORS, SUCCESS, WARNING, line, spread
from prime_tui.ui.widgets.rows import Rows

UNREAD, PINNED, MARKED = "•", "★", "▌"
SIGNS = [
    (UNREAD, "unread: you have not seen its outcome"),
    (PINNED, "pinned to the top"),
    (MARKED, "marked"),
    ("↓", "an agent below this one needs you"),
]
_SHORTEST_SUMMARY, _SHORTEST_NEED, _LONGEST_SUMMARY = 20, 45, 60
_NAME_SLACK = 12
_AROUND_COLUMNS = 14
"""The margins, the age, and the gaps between the columns."""
_ROWS_MEASURED = 300


def glyph_of(row: AgentRow) -> tuple[str, str]:
    state = _shown_state(row)
    return STATES[state].glyph, STATE_COLORS[state]


def activity_of(row: AgentRow) -> str:
    info = row.info
    if row.hit:
        return row.hit.line
    if row.below and not (row.needs_user and _shown_state(row) == row.state):
        need, below = row.below.need, row.below.info
        return f"↓ {below.name}: {STATES[need].meaning if need in ('unmerged', 'conflict') else _outcome(below)}"
    if info.attention:
        return _outcome(info)
    if row.is_cut_short and not info.paused:
        return "cut short: open it, and Enter carries on"
    if row.state in ("paused", "stopped"):
        # Stopping a tree reaches children that had finished, and must not hide what they answered.
        has_answered = info.outcome == "done" and info.state != "running" and not info.cut_short
        return f"{row.state} · {_outcome(info)}" if has_answered else info.paused or "interrupted"
    if row.state == "running":
        return row.activity or "working"
    return f"{row.running_below} running below" if row.running_below else _outcome(info)


def _shown_state(row: AgentRow) -> AgentState:
    """Its own, unless a descendant needs the user more."""
    if row.below is None:
        return row.state
    return min(row.state, row.below.need, key=list(STATES).index) if row.needs_user else row.below.need


def _outcome(info: SessionInfo) -> str:
    if info.needs_user:
        return plain_text(info.needs_user) if info.attention[0].kind == "blocked" else info.needs_user
    return info.summary or plain_sentence(info.last_words or info.task)


class AgentRows(Rows[AgentRow]):
    def __init__(self, selected: str | None, marked: Container[str]) -> None:
        super().__init__(selected)
        self._marked = marked
        self._name_width = self._cost_width = 0

    def show(self, rows: list[AgentRow]) -> None:
        names = [_name(each, "").cell_len for each in rows[:_ROWS_MEASURED]] or [0]
        # One long name must not push every summary to the right.
        longest_usual = statistics.median(names) + _NAME_SLACK
        self._name_width = max(each for each in names if each <= longest_usual)
        self._cost_width = max((cell_len(_cost(each)) for each in rows), default=0)
        # It only grows while one list is shown, so that the preview does not move each time that a row changes.
        measured = zip(names, rows, strict=False)
        widths = (max(name, self._name_width) + _summary_and_facts_width(row) for name, row in measured)
        needed = max(widths, default=0) + self._cost_width + _AROUND_COLUMNS
        self.needed_width = needed if self._is_new else max(needed, self.needed_width)
        super().show(rows)

    def _key(self, row: AgentRow) -> str:
        return row.info.id

    def _mark(self, row: AgentRow) -> str:
        return MARKED if row.info.id in self._marked else " "

    def _line(self, row: AgentRow, is_selected: bool, width: int) -> Text:
        # A name that is longer than the column takes room from its own summary, and not from the other rows'.
        left = _name(row, "bold" if is_selected else "")
        name_width = left.cell_len
        left.pad_right(max(0, min(self._name_width, width // 3) - left.cell_len))
        needs_user = row.needs_user or row.below is not None
        summary = line(activity_of(row), STATE_COLORS[_shown_state(row)] if needs_user else MUTED)
        since = row.info.attention[0].since if row.info.attention else row.info.state_since
        age = duration(time.time() - (since or row.info.updated or row.info.created))
        figures = Text(f"{age:>4}  {_cost(row):>{self._cost_width}}" if self._cost_width else f"{age:>4}", MUTED)
        shortest = _SHORTEST_NEED if needs_user else _SHORTEST_SUMMARY
        room = width - left.cell_len - min(summary.cell_len, shortest) - figures.cell_len - 4
        facts = _facts(row)
        while len(facts) > 1 and sum(each.cell_len + 2 for each in facts) > room:
            facts.pop()
        if facts and name_width + facts[0].cell_len + figures.cell_len + 5 > width:
            facts = []
        return spread(Text.assemble(left, "  ", summary), Text("  ").join([*facts, figures]), width)


def _summary_and_facts_width(row: AgentRow) -> int:
    return min(cell_len(activity_of(row)), _LONGEST_SUMMARY) + sum(each.cell_len + 2 for each in _facts(row))


def _name(row: AgentRow, style: str) -> Text:
    info = row.info
    signs = (PINNED if info.is_pinned else "") + (UNREAD if info.is_unread and row.state != "running" else "")
    parent = Text.assemble(line(row.parent_name, MUTED), (" ▸ ", MUTED)) if row.parent_name else ""
    name = line(info.name or info.id, style)
    return Text.assemble("  " * row.indent, glyph_of(row), " ", parent, name, (f" {signs}" if signs else "", ACCENT))


def _facts(row: AgentRow) -> list[Text]:
    """The most important first: a narrow row drops the last."""
    info, checklist = row.info, row.checklist
    has_beat = row.next_beat is not None and info.paused != "stopped"
    facts = [
        Text(f"steer {row.steers}" if row.steers else "", ACCENT),
        _work(info),
        Text(_needs_below(row), WARNING),
        Text(f"queue {row.queued}{' held' if info.queue_held else ''}" if row.queued else "", MUTED),
        Text(checklist.progress if checklist and checklist.current else "", MUTED),
        Text("archived" if info.is_archived else "", MUTED),
        Text("goal" if row.has_goal else "", MUTED),
        Text(f"♥ {duration((row.next_beat or 0) - time.time())}" if has_beat else "", MUTED),
        Text(plural(row.children, "child", "children") if row.children else "", MUTED),
    ]
    return list(filter(None, facts))


def _needs_below(row: AgentRow) -> str:
    """The summary already names one need."""
    if row.below is None:
        return ""
    others = row.below.count - 1 + row.needs_user
    return f"and {others} more" if others else ""


def _work(info: SessionInfo) -> Text:
    if (work := info.work) is None:
        return Text()
    counts = [(f"+{work.added:,} ", SUCCESS), (f"−{work.removed:,} ", ERROR)]
    if not (work.added or work.removed):
        counts = [(f"{plural(work.files, 'file')} ", MUTED)]
    if work.state == "merged":
        return Text("".join(text for text, _ in counts) + "merged", MUTED)
    return Text.assemble(*counts, (work.state, STATE_COLORS[work.state]))


def _cost(row: AgentRow) -> str:
    """Without a price, tokens say more than the word "unknown" would."""
    if not row.spend.requests:
        return ""
    return f"{tokens(row.spend.usage.total)} tok" if row.spend.cost is None else dollars(row.spend.cost)
