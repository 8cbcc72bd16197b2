"""A list of agents. The selection belongs to an agent, not to a line, so it never jumps as rows move."""

import time
from dataclasses import dataclass
from typing import ClassVar

from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from prime_tui.store.roster import AgentRow
from prime_tui.text import dollars, duration, plural, tokens
from prime_tui.ui.style import ACCENT, MUTED, WARNING, line, spread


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


class AgentRows(ScrollView, can_focus=True):
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)", priority=True),
        Binding("down,j", "move(1)", priority=True),
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
        Binding("home", "move(-1000000)", priority=True),
        Binding("end", "move(1000000)", priority=True),
    ]

    @dataclass
    class Selected(Message):
        is_near_end: bool

    def __init__(self, selected: str | None) -> None:
        super().__init__()
        self.rows: list[AgentRow] = []
        self.empty_text = ""
        self.selected_id = selected
        self._index = 0

    @property
    def selected(self) -> AgentRow | None:
        return self.rows[self._index] if self.rows else None

    def show(self, rows: list[AgentRow]) -> None:
        line_on_screen, ids = self._index - self.scroll_offset.y, [row.info.id for row in rows]
        self.rows = rows
        self.virtual_size = Size(0, len(rows))
        self._refresh_scrollbars()
        index = ids.index(self.selected_id) if self.selected_id in ids else self._index
        if index != self._index:
            self.scroll_target_y = self.scroll_y = max(0, index - max(0, line_on_screen))
        if index != self._index or self.selected_id not in ids:
            self._select(index)
        self.refresh()

    def select_first(self) -> None:
        self.selected_id, self._index = None, 0

    def action_move(self, step: int) -> None:
        self._select(self._index + step)

    def action_page(self, direction: int) -> None:
        self._select(self._index + direction * max(1, self.size.height - 1))

    async def on_click(self, click: events.Click) -> None:
        if (offset := click.get_content_offset(self)) and offset.y + self.scroll_offset.y < len(self.rows):
            self._select(offset.y + self.scroll_offset.y)
            if click.chain == 2:
                await self.run_action("screen.open")

    def render_line(self, y: int) -> Strip:
        index, width = y + self.scroll_offset.y, self.scrollable_content_region.width
        if index < len(self.rows):
            text = self._line(self.rows[index], index == self._index, width)
        else:
            text = Text(f"  {self.empty_text}" if index == 0 else "", MUTED)
        style = self.rich_style + Style(bgcolor="black" if self.rows and index == self._index else None)
        strip = Strip(
            self.app.console.render_lines(text, self.app.console.options.update(width=width, no_wrap=True), pad=False)[
                0
            ]
        )
        return strip.apply_style(style).adjust_cell_length(width, style)

    def _select(self, index: int) -> None:
        self._index = max(0, min(index, len(self.rows) - 1))
        if self.rows:
            self.selected_id = self.rows[self._index].info.id
        self.scroll_to_region(Region(0, self._index, 1, 1), animate=False, immediate=True)
        self.post_message(self.Selected(self._index > len(self.rows) - 2 * max(10, self.size.height)))
        self.refresh()

    def _line(self, row: AgentRow, is_selected: bool, width: int) -> Text:
        info, spend = row.info, row.spend
        name_width = min(
            max(len(each.info.name) + 2 * each.indent for each in self.rows[:300]) + 1, max(12, width // 3)
        )
        name = line(info.name or info.id, "bold" if is_selected else "")
        name.truncate(max(4, name_width - 2 * row.indent), overflow="ellipsis", pad=True)
        activity = line(activity_of(row), WARNING if info.needs_user or row.needing_below else MUTED)
        left = Text.assemble(
            ("▸ " if is_selected else "  ", ACCENT), "  " * row.indent, glyph_of(row), " ", name, " ", activity
        )
        extras = [
            f"queue {row.queued}" * bool(row.queued),
            plural(row.children, "child", "children") * bool(row.children),
        ]
        # Without a price, tokens say more than the word "unknown" would.
        cost = (
            ""
            if not spend.requests
            else f"{tokens(spend.usage.total)} tok"
            if spend.cost is None
            else dollars(spend.cost)
        )
        age = duration(time.time() - (info.updated or info.created))
        return spread(left, Text(f"{'  '.join(filter(None, extras))} {age:>4} {cost:>9}", MUTED), width)
