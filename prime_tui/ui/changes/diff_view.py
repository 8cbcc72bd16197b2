"""One file's diff, with a cursor. Only the rows on screen are drawn."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import ClassVar

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from prime_tui.core.diffs import ChangedFile, Comment, Hunk
from prime_tui.support.text import plural, revealed
from prime_tui.ui.changes.layout import DiffLayout, Line, Row
from prime_tui.ui.changes.painter import Painter
from prime_tui.ui.style import ACCENT, MUTED, WARNING, line, literal, spread

_SPLIT_WIDTH = 140
_MARGIN_ROWS = 3


@dataclass(frozen=True)
class ShownFile:
    file: ChangedFile
    hunks: Sequence[Hunk]
    """Empty while it is folded."""
    is_left: Callable[[Hunk], bool] | None
    """None where there is nothing to choose."""
    warning: str = ""


class DiffView(Widget, can_focus=True):
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)", priority=True),
        Binding("down,j", "move(1)", priority=True),
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
        Binding("home", "move(-1000000000)", priority=True),
        Binding("end", "move(1000000000)", priority=True),
    ]

    class Moved(Message):
        pass

    def __init__(self) -> None:
        super().__init__()
        self.shown: ShownFile | None = None
        self.rows = DiffLayout((), is_split=False)
        self.cursor = 0
        self.sought = ""
        self._top = 0
        self._comments: Sequence[Comment] = ()
        self._anchors: dict[int | None, list[Comment]] = {}
        """By row. None has those on the whole file, and those whose line is gone."""
        self._painter: Painter | None = None
        self._drawn: dict[int, list[Strip]] = {}
        self._frame: list[tuple[int | None, Strip]] | None = None

    @property
    def row(self) -> Row | None:
        return self.rows[self.cursor] if len(self.rows) else None

    @property
    def hunk(self) -> Hunk | None:
        return self.rows.hunks[self.row.hunk] if self.row else None

    @property
    def line_in_new_file(self) -> int:
        """The cursor's, or for a removed line the next that is still there."""
        for index in range(self.cursor, len(self.rows)):
            if self.hunk is not self.rows.hunks[(row := self.rows[index]).hunk]:
                break
            if row.new:
                return row.new.number
        return max(1, self.hunk.new.stop) if self.hunk else 1

    def comments_at(self, row: int | None) -> list[Comment]:
        return self._anchors.get(row, [])

    def show(self, shown: ShownFile | None, comments: Sequence[Comment]) -> None:
        """The cursor stays if the hunks are the same ones."""
        is_same = shown and self.shown and shown.hunks is self.shown.hunks and shown.file == self.shown.file
        self.shown, self._comments = shown, comments
        if not is_same:
            self._painter, self._top = None, 0
            self.rows = DiffLayout(shown.hunks if shown else (), is_split=self._should_split())
            self.cursor = next(iter(self.rows.first_changes), 0)
        self._anchor_comments()
        self.redraw()

    def redraw(self) -> None:
        self._drawn, self._frame = {}, None
        self.refresh()

    def go_to(self, row: int) -> None:
        """A jump, after which a little of what comes before the row is in view."""
        self._top = max(0, row - _MARGIN_ROWS - 1)
        self._place_cursor(row)

    def action_move(self, step: int) -> None:
        self._place_cursor(self.cursor + step)

    def action_page(self, direction: int) -> None:
        step = direction * max(1, len({row for row, _ in self._current_frame()}) - 2)
        self._top = max(0, min(self._top + step, self._top_to_show(len(self.rows) - 1)))
        self._place_cursor(self.cursor + step)

    def on_mouse_scroll_down(self) -> None:
        self._scroll(3)

    def on_mouse_scroll_up(self) -> None:
        self._scroll(-3)

    def on_click(self, click: events.Click) -> None:
        offset, frame = click.get_content_offset(self), self._current_frame()
        if offset and offset.y < len(frame) and (row := frame[offset.y][0]) is not None:
            self._place_cursor(row)

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self._repaint())

    def on_resize(self) -> None:
        if self._should_split() != self.rows.is_split:
            row, self.rows = self.row, DiffLayout(self.rows.hunks, is_split=self._should_split())
            self._anchor_comments()
            self._drawn = {}
            self.go_to(self.rows.first_changes[row.hunk] if row else 0)
        self.redraw()

    def watch_has_focus(self, _has_focus: bool) -> None:
        self._frame = None
        self.refresh()

    def render_line(self, y: int) -> Strip:
        frame, width = self._current_frame(), self.size.width
        strip = frame[y][1] if y < len(frame) else Strip([])
        return strip.apply_style(self.rich_style).adjust_cell_length(width, self.rich_style)

    def _repaint(self) -> None:
        self._painter = None
        self.redraw()

    def _should_split(self) -> bool:
        return self.size.width >= _SPLIT_WIDTH and self.shown is not None and self.shown.file.status in "MR"

    def _anchor_comments(self) -> None:
        self._anchors = {}
        for each in self._comments:
            row = self.rows.row_nearest(each.quote, each.line) if each.quote else None
            self._anchors.setdefault(row, []).append(each)

    def _place_cursor(self, row: int) -> None:
        self.cursor, self._frame = max(0, min(row, len(self.rows) - 1)), None
        self.post_message(self.Moved())
        self.refresh()

    def _scroll(self, step: int) -> None:
        self._top = max(0, min(self._top + step, self._top_to_show(len(self.rows) - 1)))
        self._place_cursor(self.cursor + step)

    def _top_to_show(self, row: int) -> int:
        """The first row of a screen that ends with this one."""
        room = self.size.height - len(self._title())
        for top in range(row, -1, -1):
            if (room := room - len(self._strips(top))) < 0:
                return min(row, top + 1)
        return 0

    def _current_frame(self) -> list[tuple[int | None, Strip]]:
        if self._frame is None:
            self._frame = [(None, strip) for strip in self._title()]
            if len(self.rows):
                last = min(self.cursor + 1, len(self.rows) - 1)
                self._top = min(max(self._top, self._top_to_show(last)), self.cursor)
                self._top = min(self._top, max(self.cursor - 1, self._top_to_show(self.cursor)))
            for row in range(self._top, len(self.rows)):
                if len(self._frame) >= self.size.height:
                    break
                for index, strip in enumerate(self._strips(row)):
                    mark = "▸" if row == self.cursor and self.has_focus and not index else " "
                    self._frame.append((row, Strip.join([Strip([Segment(mark, Style(color=ACCENT))]), strip])))
        return self._frame

    def _title(self) -> list[Strip]:
        if not (shown := self.shown):
            return []
        file, width = shown.file, self.size.width - 1
        name = f"{file.old_path} → {file.path}" if file.status == "R" else file.path
        place = f"hunk {self.row.hunk + 1} of {len(shown.hunks)}" if self.row and len(shown.hunks) > 1 else ""
        title = Text.assemble(line(revealed(name), "bold"), (f"  {file.remark}", WARNING))
        texts = [spread(title, Text(place, MUTED), width), *([line(shown.warning, WARNING)] if shown.warning else [])]
        if not shown.hunks:
            texts.append(Text(_why_empty(file), MUTED))
        strips = [strip for text in texts for strip in self._wrapped(text, width)] + self._comment_strips(None, width)
        return [Strip.join([Strip.blank(1), strip]) for strip in strips]

    def _strips(self, index: int) -> list[Strip]:
        if index not in self._drawn:
            if len(self._drawn) > 1000:
                self._drawn = {}
            width = max(2, self.size.width - 1)
            self._drawn[index] = self._draw(self.rows[index], width) + self._comment_strips(index, width)
        return self._drawn[index]

    def _draw(self, row: Row, width: int) -> list[Strip]:
        assert self.shown
        hunk, is_left = self.rows.hunks[row.hunk], self.shown.is_left
        if row.line is None:
            box = "" if is_left is None else "[ ] " if is_left(hunk) else "[x] "
            ending = " · changes the newline at the end of the file" if hunk.changes_final_newline else ""
            place = hunk.heading or f"line {hunk.new.start + 1}"
            heading = Text.assemble((box, ACCENT), line(f"@@ {place}{ending}", MUTED))
            heading.truncate(width, overflow="ellipsis")
            return self._wrapped(heading, width)
        painter = self._painter or Painter(
            self.app.console, self.app.current_theme, self.shown.file.path, self.rows.hunks
        )
        self._painter = painter

        def paint(each: Line | None, room: int, is_old: bool) -> list[Strip]:
            left = bool(is_left and is_left(hunk))
            return painter.paint(row.hunk, each, room, is_old=is_old, is_left=left, sought=self.sought)

        if not self.rows.is_split:
            return paint(row.line, width, row.new is None)
        half, rule = (width - 1) // 2, Strip([Segment("│", Style(color=MUTED))])
        sides = zip_longest(paint(row.old, half, True), paint(row.new, half, False))
        return [Strip.join([old or Strip.blank(half), rule, new]) for old, new in sides]

    def _comment_strips(self, row: int | None, width: int) -> list[Strip]:
        strips = []
        for each in self.comments_at(row):
            place = f"line {each.line}: " if row is None and each.line else ""
            text = literal(f"› {'sent: ' if each.is_sent else ''}{place}{each.text}", MUTED if each.is_sent else ACCENT)
            strips += [Strip.join([Strip.blank(4), strip]) for strip in self._wrapped(text, width - 4)]
        return strips

    def _wrapped(self, text: Text, width: int) -> list[Strip]:
        console = self.app.console
        return list(map(Strip, console.render_lines(text, console.options.update(width=max(1, width)), pad=False)))


def _why_empty(file: ChangedFile) -> str:
    if file.fold == "binary":
        return "It is not text."
    if file.fold and file.added + file.removed:
        return f"It is {file.fold}. Enter shows its {plural(file.added + file.removed, 'changed line')}."
    return "It is empty." if file.status in "AD" else "No line has changed."
