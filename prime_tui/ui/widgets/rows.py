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

from prime_tui.ui.style import ACCENT, MUTED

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

    class Opened(Message):
        """By the mouse."""

    def __init__(self, selected: str | None = None, *, id: str | None = None, clicks_to_open: int = 2) -> None:
        super().__init__(id=id)
        self._clicks_to_open = clicks_to_open
        self.rows: list[T] = []
        self.empty_text = ""
        self.needed_width = 0
        """For a list that measures its rows."""
        self.selected_id = selected
        self._index = 0
        self._is_new = True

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
        if index != self._index or self.selected_id not in ids or self._is_new:
            self._select(index)
        self._is_new = False
        self.refresh()

    def start_at(self, selected: str | None = None) -> None:
        """The next rows to be shown are another list: select this one of them, or else the first."""
        self.selected_id, self._index = selected, 0
        self._is_new = True

    def select(self, key: str) -> bool:
        """False if it has no such row."""
        keys = [self._key(row) for row in self.rows]
        if key in keys:
            self._select(keys.index(key))
        return key in keys

    def on_resize(self) -> None:
        self._reveal()

    def action_move(self, step: int) -> None:
        self._select(self._index + step)

    def action_page(self, direction: int) -> None:
        self._select(self._index + direction * max(1, self.size.height - 1))

    def on_click(self, click: events.Click) -> None:
        if (offset := click.get_content_offset(self)) and offset.y + self.scroll_offset.y < len(self.rows):
            self._select(offset.y + self.scroll_offset.y)
            if click.chain == self._clicks_to_open:
                self.post_message(self.Opened())

    def render_line(self, y: int) -> Strip:
        index, width = y + self.scroll_offset.y, self.scrollable_content_region.width
        if width <= 2:
            return Strip.blank(max(0, width), self.rich_style)
        if index < len(self.rows):
            row, is_selected = self.rows[index], index == self._index
            margin = ("▸" if is_selected else " ") + self._mark(row)
            text = Text.assemble((margin, ACCENT), self._line(row, is_selected, width - 2), overflow="ellipsis")
        else:
            text = Text(f"  {self.empty_text}" if index == 0 else "", MUTED)
        style = self.rich_style + Style(bgcolor="black" if self.rows and index == self._index else None)
        options = self.app.console.options.update(width=width, no_wrap=True)
        strip = Strip(self.app.console.render_lines(text, options, pad=False)[0])
        return strip.apply_style(style).adjust_cell_length(width, style)

    def _select(self, index: int) -> None:
        self._index = max(0, min(index, len(self.rows) - 1))
        if self.rows:
            self.selected_id = self._key(self.rows[self._index])
        self._reveal()
        self.post_message(self.Selected(self._index > len(self.rows) - 2 * max(10, self.size.height)))
        self.refresh()

    def _reveal(self) -> None:
        self.scroll_to_region(Region(0, self._index, 1, 1), animate=False, immediate=True)

    def _mark(self, row: T) -> str:
        return " "

    def _key(self, row: T) -> str:
        raise NotImplementedError

    def _line(self, row: T, is_selected: bool, width: int) -> Text:
        raise NotImplementedError
