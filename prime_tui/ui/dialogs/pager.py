"""One output on the whole screen. It is part of the app, so agents and notices go on meanwhile."""

import bisect
from collections.abc import Sequence
from typing import ClassVar

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.selection import Selection
from textual.strip import Strip

from prime_tui.ui.context import UiContext
from prime_tui.ui.dialogs.basic import Dialog
from prime_tui.ui.notices import NoticeLines
from prime_tui.ui.style import MUTED, line, spread
from prime_tui.ui.transcript import highlights
from prime_tui.ui.transcript.document import Document
from prime_tui.ui.transcript.search import pattern_in_text
from prime_tui.ui.widgets.bar import Bar
from prime_tui.ui.widgets.find_box import FindBox
from prime_tui.ui.widgets.key_hints import Hint

MAX_MATCHES = 10_000


class DocumentView(ScrollView, can_focus=True):
    """Draws only the rows that are in sight."""

    ALLOW_SELECT = True

    def __init__(self, document: Document) -> None:
        super().__init__()
        self.matches: list[tuple[int, int]] = []
        self.current = 0
        self._document = document
        self._starts: list[int] = []
        self._width = 0

    @property
    def top(self) -> int:
        """The offset in the text of the first character in sight."""
        return self._starts[min(int(self.scroll_y), len(self._starts) - 1)] if self._starts else 0

    @property
    def position(self) -> str:
        first, count = int(self.scroll_y), len(self._starts)
        return f"{first + 1:,}–{min(first + self.size.height, count):,} of {count:,}" if count else ""

    def show_match(self, number: int) -> None:
        self.current = number % len(self.matches) if self.matches else 0
        if self.matches and self._starts:
            row = self._row_at(self.matches[self.current][0])
            if not self.scroll_y <= row < self.scroll_y + self.size.height:
                self.scroll_target_y = self.scroll_y = row - self.size.height // 3
        self.refresh()

    def on_resize(self) -> None:
        width = max(2, self.size.width - self.styles.scrollbar_size_vertical)
        if width != self._width:
            top, is_first = self.top, not self._width
            self._width, self._starts = width, self._document.row_starts(width)
            self.virtual_size = Size(width, len(self._starts))
            self._refresh_scrollbars()
            self.scroll_target_y = self.scroll_y = self._row_at(top)
            if is_first:  # A match may have been found before there were rows to scroll to.
                self.show_match(self.current)

    def render_line(self, y: int) -> Strip:
        row, base = y + self.scroll_offset.y, self.visual_style.rich_style
        strip = self._strip(row) if row < len(self._starts) else Strip([])
        if (selection := self.text_selection) and (span := selection.get_span(row)):
            strip = highlights.highlight(strip, span, Style(reverse=True), margin=0)
        return strip.apply_style(base).adjust_cell_length(self.size.width, base).apply_offsets(0, row)

    def get_selection(self, selection: Selection) -> tuple[str, str] | None:
        """A line that was wrapped is copied as one."""
        start, end = (
            min(self._starts[place.y] + place.x, self._end_of(place.y))
            if place and place.y < len(self._starts)
            else None
            for place in (selection.start, selection.end)
        )
        return "" if selection.start and start is None else self._document.text[start:end], "\n"

    def selection_updated(self, selection: Selection | None) -> None:
        self.refresh()

    def _strip(self, row: int) -> Strip:
        start, end = self._starts[row], self._end_of(row)
        style = Style.parse(self._document.style_at(start) or "none")
        strip = Strip([Segment(self._document.text[start:end].rstrip("\n"), style)])
        first = bisect.bisect_right(self.matches, start, key=lambda match: match[1])
        for number in range(first, bisect.bisect_left(self.matches, (end, 0))):
            left, right = self.matches[number]
            mark = highlights.CURRENT if number == self.current else highlights.FOUND
            strip = highlights.highlight(strip, (max(0, left - start), right - start), mark, margin=0)
        return strip

    def _end_of(self, row: int) -> int:
        return self._starts[row + 1] if row + 1 < len(self._starts) else len(self._document.text)

    def _row_at(self, offset: int) -> int:
        return bisect.bisect_right(self._starts, offset) - 1


class Pager(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("q", "close"),
        Binding("slash,ctrl+f", "find"),
        Binding("n", "step(1)"),
        Binding("N", "step(-1)"),
        Binding("j", "scroll('down')"),
        Binding("k", "scroll('up')"),
        Binding("space", "scroll('page_down')"),
        Binding("b", "scroll('page_up')"),
        Binding("g", "scroll('home')"),
        Binding("G", "scroll('end')"),
        Binding("c", "copy"),
    ]

    def __init__(self, ui: UiContext, document: Document, query: str = "") -> None:
        """With a query, it opens at the first match."""
        super().__init__(ui, document.title)
        self._document = document
        self._view = DocumentView(document)
        self._box = FindBox()
        self._header = Bar(self._header_line, id="header")
        self._query, self._first_query = "", query

    def compose(self) -> ComposeResult:
        yield self._header
        yield self._view
        yield NoticeLines(self._ui.notices)
        yield self._box
        yield self.hint_bar

    def hints(self) -> Sequence[Hint | None]:
        if self._box.display:
            return [("↑↓", "previous, next"), ("enter", "keep"), ("esc", "clear")]
        steps = ("n N", "next, previous") if self._view.matches else None
        return [steps, ("pgup pgdn", "scroll"), ("g G", "start, end"), ("/", "find"), ("c", "copy"), ("esc", "close")]

    def on_mount(self) -> None:
        self.set_focus(self._view)
        self._box.value = self._first_query
        self.watch(self._view, "scroll_y", self._header.redraw, init=False)
        self.watch(self._view, "virtual_size", self._header.redraw, init=False)

    def on_input_changed(self) -> None:
        view, self._query = self._view, self._box.value.strip()
        view.matches = self._document.find(pattern_in_text(self._query), MAX_MATCHES) if self._query else []
        view.show_match(bisect.bisect_left(view.matches, (view.top, 0)))
        self._header.redraw()

    def on_input_submitted(self) -> None:
        self._box.display = False
        self.set_focus(self._view)
        self.hint_bar.redraw()

    def on_find_box_stepped(self, event: FindBox.Stepped) -> None:
        self.action_step(event.step)

    def action_find(self) -> None:
        self._box.open()
        self.hint_bar.redraw()

    def action_step(self, step: int) -> None:
        self._view.show_match(self._view.current + step)
        self._header.redraw()

    def action_scroll(self, where: str) -> None:
        getattr(self._view, f"scroll_{where}")(animate=False)

    def action_copy(self) -> None:
        self._ui.tasks.start(self._ui.copy(self._document.text))

    def action_close(self) -> None:
        if self._box.display:
            self._box.clear()
            self.on_input_submitted()
        else:
            super().action_close()

    def _header_line(self, width: int) -> Text:
        count = len(self._view.matches)
        tally = f"match {self._view.current + 1:,} of {count:,}{'+' if count == MAX_MATCHES else ''} · "
        found = tally if count else "not found · " if self._query else ""
        return spread(line(self._document.title, "bold"), line(found + self._view.position, MUTED), width)
