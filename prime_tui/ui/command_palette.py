"""The command palette: every slash command and key of the open screen, by name."""

from typing import TYPE_CHECKING

from prime_tui.ui.dialogs.basic import Item, Picker
from prime_tui.ui.dialogs.help import described_bindings
from prime_tui.ui.key_rebinding import key_label
from prime_tui.ui.screens.chat import ChatScreen
from prime_tui.ui.slash import COMMANDS

if TYPE_CHECKING:
    from prime_tui.ui.app import PrimeApp

_KEY = "key:"


def open_palette(app: "PrimeApp") -> None:
    screen = app.screen
    commands = sorted(COMMANDS.items()) if isinstance(screen, ChatScreen) else []
    items = [Item(name, f"/{name}", command.summary) for name, command in commands]
    keys = app.keys_on(screen)
    items += [
        Item(f"{_KEY}{each.action}", keys.label(key_label(each.key)), each.description)
        for each in described_bindings(screen)
    ]

    async def run(chosen: str | None) -> None:
        if isinstance(screen, ChatScreen) and chosen in COMMANDS:
            if COMMANDS[chosen].needs_argument:
                screen.composer.restore_text(f"/{chosen} ")
            else:
                screen.run_line(f"/{chosen}")
        elif chosen:
            await app.run_action(chosen.removeprefix(_KEY), screen)

    def choose(chosen: str | None) -> None:
        app.call_later(run, chosen)  # Once the palette has gone.

    app.push_screen(Picker("Commands", items), choose)
