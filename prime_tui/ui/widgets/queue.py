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

_ROWS = 5
Change = Literal["edit", "drop", "retype", "sooner", "later", "leave"]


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
        self.display = False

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
        self.refresh()

    def on_click(self, click: events.Click) -> None:
        if 0 < click.y <= len(self.items):
            self._selected = min(self._first + click.y - 1, len(self.items) - 1)
            self.focus()
            self.refresh()

    def focus_on_click(self) -> bool:
        return False  # That would scroll the items before the click has chosen one.

    @property
    def _first(self) -> int:
        is_active = self.has_focus or self.editing is not None
        return min(max(0, self._selected - _ROWS + 2), max(0, len(self.items) - _ROWS)) if is_active else 0

    def render(self) -> Text:
        width, first = self.size.width or 80, self._first
        title = Text("─ queue ", MUTED)
        if len(self.items) > _ROWS:
            title.append(f"· {first + 1}–{first + _ROWS} of {len(self.items)} ")
        if self._is_held:
            title.append("· held while you edit " if self.editing else "· held until you press enter ", WARNING)
        title.append("─" * max(0, width - title.cell_len))
        rows = [self._row(index, width) for index in range(first, min(first + _ROWS, len(self.items)))]
        return Text("\n", no_wrap=True).join([title, *rows])

    def _row(self, index: int, width: int) -> Text:
        item = self.items[index]
        is_chosen = self.has_focus and index == self._selected
        mark = "▸ " if is_chosen else "✎ " if self.editing and self.editing.id == item.id else "  "
        lane = (f"{item.lane:<8}", ACCENT if item.lane == "steer" else MUTED)
        row = spread(Text.assemble((mark, ACCENT), lane, line(typed_form(item))), Text(), width)
        if is_chosen:
            row.stylize("bold on black")
        return row
