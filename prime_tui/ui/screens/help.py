"""`?`: every key and command."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import Static

from prime_tui.ui.screens.dialogs import Dialog
from prime_tui.ui.style import ACCENT
from prime_tui.ui.widgets.bar import Hint

CHAT_KEYS: dict[str, Sequence[Hint]] = {
    "Prompt": [
        ("enter", "send; while the agent works, steer it when its cell ends"),
        ("tab", "complete; else, while it works, queue for afterwards"),
        ("ctrl+j, \\ enter", "new line (shift+enter too, where the terminal tells)"),
        ("esc", "close what is open; else interrupt, and hold the queue"),
        ("ctrl+c", "copy a selection, clear, or interrupt; twice to leave"),
        ("↑", "on an empty prompt: edit the queue, else earlier prompts"),
        ("ctrl+r", "search earlier prompts"),
        ("ctrl+g", "write the prompt in $EDITOR"),
        ("@path", "attach a file or an image"),
        ("!command", "run it in your shell; the agent sees the output"),
        ("ctrl+p", "command palette"),
        ("ctrl+q, ctrl+d", "leave"),
    ],
    "Queue": [
        ("enter", "edit the item"),
        ("shift+↑↓, K J", "move it"),
        ("tab", "make it a steer, or a follow-up"),
        ("d", "drop it"),
    ],
    "Conversation": [
        ("pgup, pgdn", "scroll; ctrl+end returns to the latest"),
        ("ctrl+o", "expand or fold all cells"),
        ("shift+tab", "walk through cells: ↑↓ move, enter expands, c copies"),
    ],
}


class HelpScreen(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("question_mark,q", "close")]

    def __init__(self, sections: Mapping[str, Sequence[Hint]]) -> None:
        super().__init__("Keys and commands", [("↑↓ pgup pgdn", "scroll")])
        self._sections = sections

    def body(self) -> ComposeResult:
        table = Table.grid(padding=(0, 2))
        table.add_column(no_wrap=True)
        table.add_column()
        for number, (heading, hints) in enumerate(self._sections.items()):
            table.add_row(Text("\n" * bool(number) + heading, "bold"))
            for key, action in hints:
                table.add_row(Text(key, ACCENT), Text(action))
        with VerticalScroll(id="help"):
            yield Static(table)
