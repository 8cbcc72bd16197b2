"""`?`: every key and command."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich.console import Group
from rich.table import Table
from rich.text import Text
from textual.binding import Binding
from textual.screen import Screen

from prime_tui.api.slash_commands import COMMANDS
from prime_tui.ui.context import UiContext
from prime_tui.ui.dialogs.basic import Page
from prime_tui.ui.key_rebinding import Rebinding
from prime_tui.ui.style import ACCENT
from prime_tui.ui.widgets.key_hints import Hint

_Sections = Mapping[str, Sequence[Hint]]
_CHAT_KEYS: _Sections = {
    "Prompt": [
        ("enter", "send; while the agent works, steer it when its cell ends"),
        ("tab", "complete; else, while it works, queue for afterwards"),
        ("ctrl+s", "interrupt and send now; if empty, send the queue now"),
        ("ctrl+j, \\ enter", "new line (shift+enter too, in terminals that support it)"),
        ("esc", "close what is open; else interrupt, and hold the queue"),
        ("ctrl+c", "copy a selection, clear, or interrupt; twice to leave"),
        ("↑", "on an empty prompt: edit the queue, else earlier prompts"),
        ("←, ↓", "on an empty prompt: the list of agents, or of children"),
        ("alt+←, alt+↓", "the same, whatever is in the prompt"),
        ("alt+↑", "the parent's chat"),
        ("alt+pgup", "the previous sibling's chat"),
        ("alt+pgdn", "the next sibling's chat"),
        ("ctrl+r", "search earlier prompts"),
        ("ctrl+g", "write the prompt in $EDITOR"),
        ("@path", "attach a file or an image"),
        ("ctrl+v", "paste an image from the clipboard"),
        ("!command", "run it in your shell; the agent sees the output"),
        ("/skill:NAME", "have the agent follow a skill"),
        ("ctrl+n", "the Inbox: all that needs you"),
        ("ctrl+]", "open the next agent that needs you"),
        ("ctrl+l", "review, approve and roll back refinements"),
        ("ctrl+p", "command palette"),
        ("ctrl+q, ctrl+d", "leave; running work goes on"),
    ],
    "Queue": [
        ("enter", "edit the item"),
        ("shift+↑↓", "move it (or ctrl+k, ctrl+j)"),
        ("tab", "make it a steer, or a follow-up"),
        ("→", "move it to another agent"),
        ("delete, backspace", "drop it; ctrl+r still finds it"),
    ],
    "Conversation": [
        ("pgup, pgdn", "scroll; ctrl+end returns to the latest"),
        ("ctrl+o", "expand or fold all cells"),
        ("ctrl+f", "find; enter or ↑ goes to an earlier match, ↓ to a later"),
        ("ctrl+↑, ctrl+↓", "the previous or next prompt, or where you left off"),
        ("f8, shift+f8", "the previous or the next failure"),
        ("f3", "open the marked output, or the last one, in the pager"),
        ("ctrl+t", "the checklist and the goal in full"),
        ("shift+tab", "walk through cells: ↑↓ move, enter expands, c copies"),
        ("o, /", "while walking: the pager; find"),
        ("p, P, f, F", "while walking: previous or next prompt, or failure"),
        ("mouse", "click a cell to expand it; drag, then ctrl+c, to copy"),
    ],
}


def described_bindings(screen: Screen[Any]) -> list[Binding]:
    return [each for each in screen.BINDINGS if isinstance(each, Binding) and each.description]


def chat_help(ui: UiContext) -> Page:
    return keys_page(ui, ui.keys["chat"], _CHAT_KEYS, {"Commands": [(c.usage, c.summary) for c in COMMANDS.values()]})


def keys_page(ui: UiContext, keys: Rebinding, bound: _Sections, others: _Sections) -> Page:
    """The sections in `bound` list keys, and show the user's own."""
    sections = {heading: [(keys.label(key), does) for key, does in hints] for heading, hints in bound.items()}
    width = max(len(key) for hints in sections.values() for key, _ in hints)
    parts: list[Text | Table] = []
    for heading, hints in (sections | dict(others)).items():
        table = Table.grid(padding=(0, 2))
        table.add_column(no_wrap=True)
        for key, does in hints:
            table.add_row(Text(key.ljust(width), ACCENT), Text(does))
        parts += [Text(f"\n{heading}" if parts else heading, "bold"), table]
    return Page(ui, "Keys and commands", Group(*parts))
