"""The scrolling conversation. Only a window of events is laid out, and it slides as the user scrolls."""

import bisect
import contextlib
import re
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from typing import ClassVar

from rich.style import Style
from textual import events as textual_events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.selection import Selection
from textual.strip import Strip

from prime_tui.api.descriptions import Remark, Said
from prime_tui.core.events import Draft, Event
from prime_tui.ui.transcript import highlights
from prime_tui.ui.transcript.entries import DRAFT, Cell, Entry, Key, LeftOff, Lessons, Prose, Thought, entries_of
from prime_tui.ui.transcript.lines import can_expand, lines_of, needs_space

PAGE = 60
WINDOW = 4 * PAGE
Anchor = tuple[Key, float]
"""The entry at the top of the screen, and the line within it."""


@dataclass(frozen=True)
class _Rendered:
    entry: Entry
    width: int
    is_expanded: bool
    lines: list[Strip]


@dataclass(frozen=True)
class Bookmark:
    """Where a transcript was scrolled to, and what was expanded."""

    events: list[Event]
    end: int
    anchor: Anchor | None
    expands_all: bool
    toggled: set[Key]

    @classmethod
    def at(cls, events: list[Event], event_id: int) -> "Bookmark":
        """With that event at the top, expanded. A cell's result is shown by the reply that made the call."""
        index = next(place for place, event in enumerate(events) if event.id == event_id)
        keys = list(entries_of(events[max(0, index - PAGE) : index + 1], [], None)) or [(event_id, 0)]
        own = {key for key in keys if key[0] == keys[-1][0]}
        return cls(events, min(len(events), index + PAGE), (min(own), 0), False, own)


class Transcript(ScrollView, can_focus=False):
    """Takes the focus only while the user walks through its cells."""

    ALLOW_SELECT = True
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)", "previous"),
        Binding("down,j", "move(1)", "next"),
        Binding("enter,space", "toggle_entry", "expand"),
        Binding("c", "copy_entry", "copy"),
        Binding("o", "screen.pager", "pager"),
        Binding("slash", "screen.find", "find"),
        Binding("p", "screen.to_prompt(-1)"),
        Binding("P", "screen.to_prompt(1)"),
        Binding("f", "screen.to_failure(-1)"),
        Binding("F", "screen.to_failure(1)"),
    ]

    @dataclass
    class Copy(Message):
        text: str

    def __init__(self, load_before: Callable[[Event, int], Awaitable[list[Event]]], empty: str = "") -> None:
        super().__init__()
        self.events: list[Event] = []
        self.is_following = True
        self._left_off: int | None = None
        self._load_before = load_before
        self._empty = empty
        self._end = 0
        """The window is the WINDOW events before this index."""
        self._draft: Draft | None = None
        self._rendered: dict[Key, _Rendered] = {}
        self._keys: list[Key] = []
        self._starts: list[int] = []
        self._lines: list[Strip] = []
        self._expands_all = False
        self._toggled: set[Key] = set()
        self._cursor: Key | None = None
        self._wanted_anchor: Anchor | None = None
        self._rendered_height = 0
        self._is_paging = False
        self._overshoot = 0.0
        """How far the user has asked to go past the top, while older events load."""
        self._is_adjusting = False
        self._keepers = 0
        self._pattern: re.Pattern[str] | None = None
        self._current_match: int | None = None
        """Which occurrence of the pattern, within the entry at the cursor."""
        self._match_spans: list[highlights.Span] = []
        self._opened_for_match: Key | None = None

    @property
    def text(self) -> str:
        return "\n".join(strip.text.rstrip() for strip in self._lines)

    @property
    def left_off(self) -> int | None:
        """The newest event that there was when the user went away. A line is drawn below it."""
        return self._left_off

    @left_off.setter
    def left_off(self, event_id: int) -> None:
        self._left_off = event_id
        self._lay_out()

    def show(self, new_events: list[Event], draft: Draft | None) -> None:
        """Add events from the end of the branch. Any that do not follow on from those we have replace them."""
        if new_events and not (self.events and new_events[0].parent_id == self.events[-1].id):
            self.events, self._end, self.is_following = [], 0, True
        if not new_events and draft == self._draft and self._lines:
            return
        was_at_end = self._end == len(self.events)
        self.events += new_events
        self._draft = draft
        if self.is_following and not self._keepers and not self._pattern:
            del self.events[:-WINDOW]
        if self.is_following or (was_at_end and len(self.events) <= WINDOW):
            self._end = len(self.events)
        self._lay_out()

    def bookmark(self) -> Bookmark:
        anchor = None if self.is_following else self._anchor()
        return Bookmark(
            self.events if anchor else [], self._end if anchor else 0, anchor, self._expands_all, self._toggled
        )

    def go_to(self, mark: Bookmark) -> None:
        self.events, self._end, self._wanted_anchor = list(mark.events), mark.end, mark.anchor
        self._expands_all, self._toggled, self.is_following = mark.expands_all, mark.toggled, mark.anchor is None

    def clear(self) -> None:
        self.events, self._draft = [], None
        self.follow()

    def follow(self) -> None:
        self.is_following, self._end, self._overshoot, self._cursor = True, len(self.events), 0, None
        self._fold_what_a_match_opened()
        self._lay_out()

    @contextlib.contextmanager
    def keeping_events(self) -> Iterator[None]:
        """Meanwhile, old events are not dropped as new ones come."""
        self._keepers += 1
        try:
            yield
        finally:
            self._keepers -= 1

    async def load_older(self, count: int) -> bool:
        """The window stays where it is. False if there is nothing older."""
        if not self.events or (oldest := self.events[0]).parent_id is None:
            return False
        older = await self._load_before(oldest, count)
        if self.events and self.events[0] is oldest:
            self.events[:0] = older
            self._end += len(older)
        return bool(older)

    def place(self, step: int) -> tuple[Key | None, bool]:
        """Where a move back (-1) or forward (1) starts from, and whether it may end on that very entry."""
        keys = self._keys_in_sight()
        if self._cursor in keys or not keys:
            return self._cursor, False
        return keys[-1 if step < 0 else 0], True

    def mark(self, pattern: re.Pattern[str] | None) -> None:
        """Highlight its occurrences."""
        self._pattern, self._current_match, self._match_spans = pattern, None, []
        self.refresh()

    def reveal(self, key: Key, match: int | None = None) -> None:
        """Put the cursor on an entry of any loaded event. With `match`, show that occurrence of the marked pattern."""
        self._fold_what_a_match_opened()
        if match is not None and self._expands_all == (key in self._toggled):
            self._opened_for_match = key
            self._toggled ^= {key}
        was_in_sight = key in self._keys_in_sight()
        if key not in self._rendered:
            index = bisect.bisect_left(self.events, key[0], key=lambda event: event.id)
            self._end = min(len(self.events), max(index + WINDOW // 2, WINDOW))
        self._cursor, self._current_match, self.is_following = key, match, False
        self._lay_out()
        if key not in self._rendered:
            return
        row, height = self._starts[self._keys.index(key)], self.size.height
        if self._match_spans:
            row += self._match_spans[0].row
        is_visible = was_in_sight and self.scroll_y <= row < self.scroll_y + height - 2
        if match is None or not is_visible:
            self.scroll_to(y=row - (0 if match is None else height // 3), animate=False, immediate=True)
        self.is_following = self.scroll_y >= self.max_scroll_y and self._end == len(self.events) and match is None

    def chosen(self) -> tuple[Key, Entry] | None:
        """The entry at the cursor, or else the last one in sight that has an output, or else the last reply."""
        in_sight = [key for key in self._keys_in_sight() if not isinstance(self._rendered[key].entry, LeftOff)]
        outputs = [
            key for key in in_sight if self._stops_at(key) and not isinstance(self._rendered[key].entry, Thought)
        ]
        replies = [key for key in in_sight if isinstance(self._rendered[key].entry, Prose)]
        key = self._cursor if self._cursor in in_sight else next(reversed(outputs or replies or in_sight), None)
        return (key, self._rendered[key].entry) if key and self.events else None

    def page(self, direction: int) -> None:
        self._scroll_by(direction * max(1, self.size.height - 2))

    def toggle_all(self) -> None:
        self._expands_all, self._toggled = not self._expands_all, set()
        self._opened_for_match = None
        self._lay_out()

    def start_walking(self) -> bool:
        """From the cursor if it is in sight, or else from the last expandable entry. False if there is none."""
        bottom = self.scroll_y + self.size.height
        keys = [
            key for key, start in zip(self._keys, self._starts, strict=True) if start < bottom and self._stops_at(key)
        ]
        if keys:
            self.can_focus = True
            self.focus(scroll_visible=False)
            self._put_cursor(self._cursor if self._cursor in keys else keys[-1])
        return bool(keys)

    def on_blur(self) -> None:
        self.can_focus, self._cursor = False, None
        self.refresh()

    def on_resize(self) -> None:
        self._lay_out()

    def on_click(self, click: textual_events.Click) -> None:
        offset = click.get_content_offset(self)
        row = offset.y + self.scroll_offset.y if offset else -1
        if row in self._starts and not self.text_selection:
            self._toggle(self._keys[bisect.bisect_right(self._starts, row) - 1])

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        if not self._is_adjusting and self._rendered_height == self.size.height:
            self.is_following = new_value >= self.max_scroll_y and self._end == len(self.events)
            self._page_if_near_an_end()

    def action_move(self, step: int) -> None:
        stops = [key for key in self._keys if self._stops_at(key)]
        if not self._cursor:
            ahead = stops[-1:]
        elif step < 0:
            ahead = [key for key in reversed(stops) if key < self._cursor]
        else:
            ahead = [key for key in stops if key > self._cursor]
        if ahead:
            self._put_cursor(ahead[0])

    def action_toggle_entry(self) -> None:
        if self._cursor in self._rendered:
            self._toggle(self._cursor)
            self._put_cursor(self._cursor)

    def action_copy_entry(self) -> None:
        match self._rendered[self._cursor].entry if self._cursor in self._rendered else None:
            case Cell(code=code, output=output):
                self.post_message(self.Copy(f"{code}\n\n{output}".strip()))
            case Remark(detail=text) | Said(text=text) | Thought(text=text):
                self.post_message(self.Copy(text))
            case Lessons(remarks=remarks):
                self.post_message(self.Copy("\n".join(each.text for each in remarks)))

    def render_line(self, y: int) -> Strip:
        row, width = y + self.scroll_offset.y, self.scrollable_content_region.width
        strip = self._lines[row] if row < len(self._lines) else Strip([])
        if self._pattern:
            for (each,) in highlights.occurrences([strip], self._pattern):
                strip = highlights.highlight(strip, (each.start, each.end), highlights.FOUND)
        if self._cursor in self._rendered:
            below = row - self._starts[self._keys.index(self._cursor)]
            for each in self._match_spans:
                if each.row == below:
                    strip = highlights.highlight(strip, (each.start, each.end), highlights.CURRENT)
            if below == 0 and not self._pattern:
                strip = highlights.with_cursor(strip)
        if (selection := self.text_selection) and (span := selection.get_span(row)):
            shade = self.screen.get_component_rich_style("screen--selection").bgcolor
            strip = highlights.highlight(
                strip, span, Style(reverse=True) if self.app.no_color else Style(bgcolor=shade)
            )
        base = self.visual_style.rich_style  # This one is cached, and `self.rich_style` is not.
        return strip.apply_style(base).adjust_cell_length(width, base).apply_offsets(0, row)

    def get_selection(self, selection: Selection) -> tuple[str, str] | None:
        """Without the margins, so that code pastes as it was written."""
        spans = ((strip, selection.get_span(row)) for row, strip in enumerate(self._lines))
        return "\n".join(strip.text[highlights.within(strip, span)].rstrip() for strip, span in spans if span), "\n"

    def selection_updated(self, selection: Selection | None) -> None:
        self.refresh()

    def _scroll_by(self, lines: int) -> None:
        wanted = self.scroll_y + self._overshoot + lines
        self.scroll_to(y=wanted, animate=False, immediate=True)
        self._page_if_near_an_end()
        self._overshoot = min(wanted, 0) if self._is_paging else 0

    def _stops_at(self, key: Key) -> bool:
        return can_expand(self._rendered[key].entry)

    def _keys_in_sight(self) -> list[Key]:
        first = max(0, bisect.bisect_right(self._starts, self.scroll_y) - 1)
        return self._keys[first : bisect.bisect_left(self._starts, self.scroll_y + self.size.height)]

    def _toggle(self, key: Key) -> None:
        if key == self._opened_for_match:
            self._opened_for_match = None
        self._toggled ^= {key}
        self._lay_out()

    def _fold_what_a_match_opened(self) -> None:
        if self._opened_for_match:
            self._toggled ^= {self._opened_for_match}
            self._opened_for_match = None

    def _put_cursor(self, key: Key) -> None:
        self._cursor = key
        height = min(len(self._rendered[key].lines), self.size.height)
        self.scroll_to_region(Region(0, self._starts[self._keys.index(key)], 1, height), animate=False, immediate=True)
        self._page_if_near_an_end()
        self.refresh()

    def _anchor(self) -> Anchor | None:
        top = max(0, bisect.bisect_right(self._starts, self.scroll_y) - 1)
        return self._wanted_anchor or ((self._keys[top], self.scroll_y - self._starts[top]) if self._keys else None)

    def _lay_out(self) -> None:
        """Render what has changed, and keep the line at the top of the screen where it is."""
        width = self.size.width - self.styles.scrollbar_size_vertical
        if width <= 0:
            return
        anchor, self._wanted_anchor = self._anchor(), None
        window, later = self.events[max(0, self._end - WINDOW) : self._end], self.events[self._end : self._end + PAGE]
        entries = entries_of(window, later, self._draft, self._left_off) or {(DRAFT, 0): Remark(" ", self._empty)}
        self._rendered = {key: self._render_entry(key, entry, width) for key, entry in entries.items()}
        self._keys = list(self._rendered)
        self._stack_lines()
        self._find_current_match()

        self._is_adjusting, self._rendered_height = True, self.size.height
        self.virtual_size = Size(width, len(self._lines))
        self._refresh_scrollbars()
        if self.is_following:
            self.scroll_target_y = self.scroll_y = self.max_scroll_y
        elif anchor and anchor[0] in self._rendered:
            within = min(anchor[1], len(self._rendered[anchor[0]].lines))
            self.scroll_target_y = self.scroll_y = self._starts[self._keys.index(anchor[0])] + within
        self._is_adjusting = False
        self.refresh()
        if len(self._lines) < self.size.height:
            self._page_if_near_an_end()

    def _stack_lines(self) -> None:
        self._starts, self._lines, above = [], [], None
        for each in self._rendered.values():
            if needs_space(above.entry, len(above.lines), each.entry) if above else isinstance(each.entry, Said):
                self._lines.append(Strip([]))
            self._starts.append(len(self._lines))
            self._lines += each.lines
            above = each

    def _find_current_match(self) -> None:
        self._match_spans = []
        if self._pattern and self._current_match is not None and self._cursor in self._rendered:
            rendered = self._rendered[self._cursor]
            found = highlights.occurrences(rendered.lines, self._pattern)
            if isinstance(rendered.entry, Cell):  # Its title only repeats what is below.
                found = [spans for spans in found if spans[0].row] or found
            self._match_spans = found[min(self._current_match, len(found) - 1)] if found else []

    def _render_entry(self, key: Key, entry: Entry, width: int) -> _Rendered:
        is_expanded = can_expand(entry) and self._expands_all != (key in self._toggled)
        rendered = self._rendered.get(key) or self._rendered.get((DRAFT, key[1]))  # A reply was its draft just now.
        if rendered and (rendered.entry, rendered.width, rendered.is_expanded) == (entry, width, is_expanded):
            return rendered
        return _Rendered(entry, width, is_expanded, lines_of(entry, width, is_expanded))

    def _page_if_near_an_end(self) -> None:
        if self._is_paging or not self.events:
            return
        margin = min(self.size.height, self.max_scroll_y // 3)
        has_older = self._end > WINDOW or self.events[0].parent_id is not None
        is_full = self.is_following and len(self.events) >= WINDOW
        if self.scroll_y <= margin and has_older and not is_full:
            self._is_paging = True
            self.run_worker(self._page_back(), exit_on_error=False)
        elif self.scroll_y >= self.max_scroll_y - margin and self._end < len(self.events):
            self._end = min(self._end + PAGE, len(self.events))
            self._lay_out()

    async def _page_back(self) -> None:
        try:
            if self._end < WINDOW + PAGE:
                await self.load_older(PAGE)
            if not self.is_following:
                self._end = max(self._end - PAGE, min(self._end, WINDOW))
        finally:
            self._is_paging = False
        self._lay_out()
        if self._overshoot:
            self._scroll_by(0)
