"""A list of one line per row. The selection belongs to a row, not to a line, so it never jumps as rows move."""

from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from prime_tui.ui.style import MUTED

T = TypeVar("T")


class Rows(ScrollView, Generic[T], can_focus=True):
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
        self.rows: list[T] = []
        self.empty_text = ""
        self.selected_id = selected
        self._index = 0

    @property
    def selected(self) -> T | None:
        return self.rows[self._index] if self.rows else None

    def show(self, rows: list[T]) -> None:
        line_on_screen, ids = self._index - self.scroll_offset.y, [self._key(row) for row in rows]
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
            self.selected_id = self._key(self.rows[self._index])
        self.scroll_to_region(Region(0, self._index, 1, 1), animate=False, immediate=True)
        self.post_message(self.Selected(self._index > len(self.rows) - 2 * max(10, self.size.height)))
        self.refresh()

    def _key(self, row: T) -> str:
        raise NotImplementedError

    def _line(self, row: T, is_selected: bool, width: int) -> Text:
        raise NotImplementedError
