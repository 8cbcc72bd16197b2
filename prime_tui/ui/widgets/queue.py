"""What the user has queued for this agent. With the focus, it is the queue's editor."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widget import Widget

from prime_tui.api import InboxItem
from prime_tui.core.events import UserMessage
from prime_tui.ui.style import ACCENT, MUTED, WARNING, line, spread

MOST_ITEMS = 5
Change = Literal["edit", "drop", "retype", "sooner", "later", "transfer", "leave"]


def typed_form(item: InboxItem) -> str:
    return item.body.text if isinstance(item.body, UserMessage) else str(item.body)


class QueueList(Widget, can_focus=True):
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "select(-1)", "previous"),
        Binding("down", "select(1)", "next"),
        Binding("enter", "ask('edit')", "edit"),
        Binding("shift+up,ctrl+up,ctrl+k", "ask('sooner')", "move up"),
        Binding("shift+down,ctrl+down,ctrl+j", "ask('later')", "move down"),
        Binding("tab", "ask('retype')", "steer or later"),
        Binding("right", "ask('transfer')", "to another agent"),
        Binding("delete,backspace", "ask('drop')", "drop"),
    ]

    @dataclass
    class Asked(Message):
        change: Change
        item: InboxItem

    def __init__(self) -> None:
        super().__init__()
        self.items: list[InboxItem] = []
        self.editing: InboxItem | None = None
        self._is_held = False
        self._selected = 0
        self._rows = MOST_ITEMS + 1
        self.display = False

    def limit_to(self, rows: int) -> None:
        """While the user is not working in it."""
        if rows != self._rows:
            self._rows = rows
            self.refresh(layout=True)

    def show(self, items: list[InboxItem], is_held: bool) -> None:
        if (items, is_held) == (self.items, self._is_held):
            return
        # The selection follows its item as the others move or are delivered.
        chosen = self.items[self._selected].id if self._selected < len(self.items) else None
        ids = [item.id for item in items]
        self._selected = ids.index(chosen) if chosen in ids else max(0, min(self._selected, len(items) - 1))
        self.items, self._is_held, self.display = items, is_held, bool(items)
        self.refresh(layout=True)

    def enter(self) -> None:
        self._selected = len(self.items) - 1
        self.focus()

    def action_select(self, step: int) -> None:
        if self._selected + step >= len(self.items):
            self.action_ask("leave")
        else:
            self._selected = max(0, self._selected + step)
            self.refresh()

    def action_ask(self, change: Change) -> None:
        if self.items:
            self.post_message(self.Asked(change, self.items[self._selected]))

    def watch_has_focus(self, _has_focus: bool) -> None:
        super().watch_has_focus(_has_focus)
        self.refresh(layout=True)

    def on_click(self, click: events.Click) -> None:
        if 0 <= (row := click.y - self._has_title) < len(self.items):
            self._selected = min(self._first + row, len(self.items) - 1)
            self.focus()
            self.refresh()

    def focus_on_click(self) -> bool:
        return False  # That would scroll the items before the click has chosen one.

    @property
    def _is_active(self) -> bool:
        return self.has_focus or self.editing is not None

    @property
    def _has_title(self) -> bool:
        return self._is_active or self._rows > min(len(self.items), MOST_ITEMS)

    @property
    def _first(self) -> int:
        last_start = max(0, len(self.items) - MOST_ITEMS)
        return min(max(0, self._selected - MOST_ITEMS + 2), last_start) if self._is_active else 0

    def render(self) -> Text:
        width, first = self.size.width or 80, self._first
        if self.items and not self._has_title:
            return self._without_title(width)
        title = Text("─ queue ", MUTED)
        if len(self.items) > MOST_ITEMS:
            title.append(f"· {first + 1}–{first + MOST_ITEMS} of {len(self.items)} ")
        if self._is_held:
            title.append("· held while you edit " if self.editing else "· held until you press enter ", WARNING)
        title.append("─" * max(0, width - title.cell_len))
        rows = [self._row(index, width) for index in range(first, min(first + MOST_ITEMS, len(self.items)))]
        return Text("\n", no_wrap=True).join([title, *rows])

    def _without_title(self, width: int) -> Text:
        """The last row says what the title would have."""
        last = min(max(1, self._rows), len(self.items)) - 1
        more = len(self.items) - last - 1
        notes = [
            line(f"+{more} more" if more else "", MUTED),
            line("held until enter" if self._is_held else "", WARNING),
        ]
        rows = [self._row(index, width) for index in range(last)]
        note = Text(" · ", MUTED).join(filter(None, notes))
        return Text("\n", no_wrap=True).join([*rows, self._row(last, width, note)])

    def _row(self, index: int, width: int, note: Text | None = None) -> Text:
        item = self.items[index]
        is_chosen = self.has_focus and index == self._selected
        mark = "▸ " if is_chosen else "✎ " if self.editing and self.editing.id == item.id else "  "
        lane = (f"{item.lane:<8}", ACCENT if item.lane == "steer" else MUTED)
        row = spread(Text.assemble((mark, ACCENT), lane, line(typed_form(item))), note or Text(), width)
        if is_chosen:
            row.stylize("bold on black")
        return row
