"""The scrolling conversation. Only a window of events is laid out, and it slides as the user scrolls."""

import bisect
import itertools
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import ClassVar

from rich.cells import cell_len
from rich.segment import Segment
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
from prime_tui.ui.style import ACCENT
from prime_tui.ui.transcript.entries import Cell, Entry, Key, entries_of
from prime_tui.ui.transcript.lines import can_expand, lines_of

PAGE = 60
WINDOW = 4 * PAGE
Anchor = tuple[Key, float]
"""The entry at the top of the screen, and the line within it."""
_CURSOR = Strip([Segment("▸", Style.parse(f"bold {ACCENT}"))])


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
    ]

    @dataclass
    class Copy(Message):
        text: str

    def __init__(self, load_before: Callable[[Event, int], Awaitable[list[Event]]], empty: str = "") -> None:
        super().__init__()
        self.events: list[Event] = []
        self.is_following = True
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

    @property
    def text(self) -> str:
        return "\n".join(strip.text.rstrip() for strip in self._lines)

    def show(self, new_events: list[Event], draft: Draft | None) -> None:
        """Add events from the end of the branch. Any that do not follow on from those we have replace them."""
        if new_events and not (self.events and new_events[0].parent_id == self.events[-1].id):
            self.events, self._end, self.is_following = [], 0, True
        if not new_events and draft == self._draft and self._lines:
            return
        was_at_end = self._end == len(self.events)
        self.events += new_events
        self._draft = draft
        if self.is_following:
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
        self.is_following, self._end, self._overshoot = True, len(self.events), 0
        self._lay_out()

    def page(self, direction: int) -> None:
        self._scroll_by(direction * max(1, self.size.height - 2))

    def toggle_all(self) -> None:
        self._expands_all, self._toggled = not self._expands_all, set()
        self._lay_out()

    def start_walking(self) -> bool:
        """Put the cursor on the last expandable entry in sight. False if there is none."""
        bottom = self.scroll_y + self.size.height
        keys = [
            key for key, start in zip(self._keys, self._starts, strict=True) if start < bottom and self._stops_at(key)
        ]
        if keys:
            self.can_focus = True
            self.focus(scroll_visible=False)
            self._put_cursor(keys[-1])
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
        if stops:
            place = stops.index(self._cursor) + step if self._cursor in stops else len(stops) - 1
            self._put_cursor(stops[min(max(place, 0), len(stops) - 1)])

    def action_toggle_entry(self) -> None:
        if self._cursor in self._rendered:
            self._toggle(self._cursor)
            self._put_cursor(self._cursor)

    def action_copy_entry(self) -> None:
        match self._rendered[self._cursor].entry if self._cursor in self._rendered else None:
            case Cell(code=code, output=output):
                self.post_message(self.Copy(f"{code}\n\n{output}".strip()))
            case Remark(detail=text) | Said(text=text):
                self.post_message(self.Copy(text))

    def render_line(self, y: int) -> Strip:
        row, width = y + self.scroll_offset.y, self.scrollable_content_region.width
        strip = self._lines[row] if row < len(self._lines) else Strip([])
        if self._cursor in self._rendered and row == self._starts[self._keys.index(self._cursor)]:
            strip = Strip.join([_CURSOR, strip.crop(1)]).apply_style(Style(bgcolor="black"))
        if (selection := self.text_selection) and (span := selection.get_span(row)):
            shade = self.screen.get_component_rich_style("screen--selection").bgcolor
            strip = _highlight(strip, span, Style(reverse=True) if self.app.no_color else Style(bgcolor=shade))
        base = self.visual_style.rich_style  # This one is cached, and `self.rich_style` is not.
        return strip.apply_style(base).adjust_cell_length(width, base).apply_offsets(0, row)

    def get_selection(self, selection: Selection) -> tuple[str, str] | None:
        """Without the margins, so that code pastes as it was written."""
        spans = ((strip, selection.get_span(row)) for row, strip in enumerate(self._lines))
        return "\n".join(strip.text[_within(strip, span)].rstrip() for strip, span in spans if span), "\n"

    def selection_updated(self, selection: Selection | None) -> None:
        self.refresh()

    def _scroll_by(self, lines: int) -> None:
        wanted = self.scroll_y + self._overshoot + lines
        self.scroll_to(y=wanted, animate=False, immediate=True)
        self._page_if_near_an_end()
        self._overshoot = min(wanted, 0) if self._is_paging else 0

    def _stops_at(self, key: Key) -> bool:
        return can_expand(self._rendered[key].entry)

    def _toggle(self, key: Key) -> None:
        self._toggled ^= {key}
        self._lay_out()

    def _put_cursor(self, key: Key) -> None:
        self._cursor = key
        height = min(len(self._rendered[key].lines), self.size.height)
        self.scroll_to_region(Region(0, self._starts[self._keys.index(key)], 1, height), animate=False, immediate=True)
        self._page_if_near_an_end()
        self.refresh()

    def _anchor(self) -> Anchor | None:
        top = bisect.bisect_right(self._starts, self.scroll_y) - 1
        return self._wanted_anchor or ((self._keys[top], self.scroll_y - self._starts[top]) if top >= 0 else None)

    def _lay_out(self) -> None:
        """Render what has changed, and keep the line at the top of the screen where it is."""
        width = self.size.width - self.styles.scrollbar_size_vertical
        if width <= 0:
            return
        anchor, self._wanted_anchor = self._anchor(), None
        window, later = self.events[max(0, self._end - WINDOW) : self._end], self.events[self._end : self._end + PAGE]
        entries = entries_of(window, later, self._draft) or {(0, 0): Remark(" ", self._empty)}
        self._rendered = {key: self._render_entry(key, entry, width) for key, entry in entries.items()}
        self._keys = list(self._rendered)
        self._starts = [0, *itertools.accumulate(len(rendered.lines) for rendered in self._rendered.values())][:-1]
        self._lines = [strip for rendered in self._rendered.values() for strip in rendered.lines]

        self._is_adjusting, self._rendered_height = True, self.size.height
        self.virtual_size = Size(width, len(self._lines))
        self._refresh_scrollbars()
        if self.is_following:
            self.scroll_target_y = self.scroll_y = self.max_scroll_y
        elif anchor and anchor[0] in self._rendered:
            within = min(anchor[1], max(0, len(self._rendered[anchor[0]].lines) - 1))
            self.scroll_target_y = self.scroll_y = self._starts[self._keys.index(anchor[0])] + within
        self._is_adjusting = False
        self.refresh()
        if len(self._lines) < self.size.height:
            self._page_if_near_an_end()

    def _render_entry(self, key: Key, entry: Entry, width: int) -> _Rendered:
        is_expanded = can_expand(entry) and self._expands_all != (key in self._toggled)
        rendered = self._rendered.get(key)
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
            oldest = self.events[0]
            if self._end < WINDOW + PAGE and oldest.parent_id is not None:
                older = await self._load_before(oldest, PAGE)
                if self.events[0] is not oldest:
                    return
                self.events[:0] = older
                self._end += len(older)
            if not self.is_following:
                self._end = max(self._end - PAGE, min(self._end, WINDOW))
        finally:
            self._is_paging = False
        self._lay_out()
        if self._overshoot:
            self._scroll_by(0)


def _within(strip: Strip, span: tuple[int, int]) -> slice:
    """The selected characters of a line. Its first segment is its margin."""
    margin = next((len(segment.text) for segment in strip), 0)
    return slice(max(span[0], margin), None if span[1] < 0 else max(span[1], margin))


def _highlight(strip: Strip, span: tuple[int, int], style: Style) -> Strip:
    text, chosen = strip.text, _within(strip, span)
    start, end = cell_len(text[: chosen.start]), cell_len(text[: chosen.stop])
    shaded = Strip(Segment.apply_style(strip.crop(start, end), post_style=style))
    return Strip.join([strip.crop(0, start), shaded, strip.crop(end)])
