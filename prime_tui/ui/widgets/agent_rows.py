"""A list of agents."""

import time

from rich.cells import cell_len
from rich.text import Text

from prime_tui.api.types import AgentRow
from prime_tui.support.text import dollars, duration, plural, tokens
from prime_tui.ui.style import ACCENT, MUTED, WARNING, line, spread
from prime_tui.ui.widgets.rows import Rows


def glyph_of(row: AgentRow) -> tuple[str, str]:
    info = row.info
    if info.needs_user or row.needing_below:
        return "!", WARNING
    if info.paused or info.cut_short:
        return "‖" if info.paused == "paused" else "■", MUTED if info.paused == "stopped" else WARNING
    if info.state == "running":
        return "●", ACCENT
    if row.running_below or info.owes_outcome:
        return "◐", ACCENT
    return "○" if info.state == "idle" else "·", MUTED


def activity_of(row: AgentRow) -> str:
    info = row.info
    if row.hit:
        return row.hit.line
    if info.needs_user or info.paused:
        return info.needs_user or info.paused or ""
    if row.needing_below:
        return f"{row.needing_below} below {'needs' if row.needing_below == 1 else 'need'} you"
    if info.state == "running":
        return row.activity or "working"
    if info.cut_short:
        return "cut short: open it to resume"
    return f"{row.running_below} running below" if row.running_below else info.last_words or info.task


class AgentRows(Rows[AgentRow]):
    def _key(self, row: AgentRow) -> str:
        return row.info.id

    def _line(self, row: AgentRow, is_selected: bool, width: int) -> Text:
        info, spend = row.info, row.spend
        longest = max(cell_len(each.info.name) + 2 * each.indent for each in self.rows[:300])
        name_width = min(longest + 1, max(12, width // 3))
        name = line(info.name or info.id, "bold" if is_selected else "")
        name.truncate(max(4, name_width - 2 * row.indent), overflow="ellipsis", pad=True)
        activity = line(activity_of(row), WARNING if info.needs_user or row.needing_below else MUTED)
        left = Text.assemble("  " * row.indent, glyph_of(row), " ", name, " ", activity)
        extras = [
            "goal" if row.has_goal else "",
            f"♥ {duration(row.next_beat - time.time())}" if row.next_beat and info.paused != "stopped" else "",
            f"queue {row.queued}" if row.queued else "",
            plural(row.children, "child", "children") if row.children else "",
        ]
        # Without a price, tokens say more than the word "unknown" would.
        spent = f"{tokens(spend.usage.total)} tok" if spend.cost is None else dollars(spend.cost)
        cost = spent if spend.requests else ""
        age = duration(time.time() - (info.updated or info.created))
        return spread(left, Text(f"{'  '.join(filter(None, extras))} {age:>4} {cost:>9}", MUTED), width)
