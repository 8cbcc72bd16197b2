"""`?`: every key and command."""

from collections.abc import Mapping, Sequence

from rich.table import Table
from rich.text import Text
from textual.binding import Binding
from textual.screen import Screen

from prime_tui.ui.screens.dialogs import Page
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
        ("←, ↓", "on an empty prompt: the list of agents, or of children"),
        ("ctrl+r", "search earlier prompts"),
        ("ctrl+g", "write the prompt in $EDITOR"),
        ("@path", "attach a file or an image"),
        ("!command", "run it in your shell; the agent sees the output"),
        ("/skill:NAME", "have the agent follow a skill"),
        ("ctrl+l", "review, approve and roll back refinements"),
        ("ctrl+p", "command palette"),
        ("ctrl+q, ctrl+d", "leave; running work goes on"),
    ],
    "Queue": [
        ("enter", "edit the item"),
        ("shift+↑↓", "move it (or ctrl+k, ctrl+j)"),
        ("tab", "make it a steer, or a follow-up"),
        ("delete, backspace", "drop it; ctrl+r still finds it"),
    ],
    "Conversation": [
        ("pgup, pgdn", "scroll; ctrl+end returns to the latest"),
        ("ctrl+o", "expand or fold all cells"),
        ("shift+tab", "walk through cells: ↑↓ move, enter expands, c copies"),
    ],
}


def keys_of(screen: Screen[None]) -> list[Hint]:
    shown = (each for each in screen.BINDINGS if isinstance(each, Binding) and each.show)
    return [(screen.app.get_key_display(each.with_key(each.key.partition(",")[0])), each.description) for each in shown]


def keys_page(sections: Mapping[str, Sequence[Hint]]) -> Page:
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column()
    for number, (heading, hints) in enumerate(sections.items()):
        table.add_row(Text("\n" * bool(number) + heading, "bold"))
        for key, action in hints:
            table.add_row(Text(key, ACCENT), Text(action))
    return Page("Keys and commands", table)
