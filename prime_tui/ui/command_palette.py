"""The command palette: every slash command and key of the open screen, by name."""

from prime_tui.ui.context import UiContext
from prime_tui.ui.dialogs.basic import Item, Picker
from prime_tui.ui.dialogs.help import described_bindings
from prime_tui.ui.key_rebinding import key_label
from prime_tui.ui.screens.chat import ChatScreen

_KEY = "key:"


def open_palette(ui: UiContext) -> None:
    screen = ui.app.screen
    chat, keys = screen if isinstance(screen, ChatScreen) else None, ui.keys[screen.name or "dialogs"]
    commands = dict(chat.offered.choices) if chat else {}
    items = [Item(name, command.text, command.note) for name, command in commands.items()]
    for each in described_bindings(screen):
        items.append(Item(f"{_KEY}{each.action}", keys.label(key_label(each.key)), each.description))
    if chat:
        items.append(Item(f"{_KEY}transfer", keys.label("↑ →"), "Move a queued prompt to another agent"))

    items.append(Item(f"{_KEY}app.inbox", keys.label("ctrl+n"), "Open the Inbox: all that needs you"))
    items.append(Item(f"{_KEY}app.next_in_need", keys.label("ctrl+]"), "Open the next agent that needs you"))

    async def run(chosen: str | None) -> None:
        if chat and chosen in commands:
            if not commands[chosen].is_whole:
                chat.composer.restore_text(f"/{chosen} ")
            else:
                ui.tasks.in_order(chat.send(f"/{chosen}"))
        elif chosen:
            await ui.app.run_action(chosen.removeprefix(_KEY), screen)

    def choose(chosen: str | None) -> None:
        ui.app.call_later(run, chosen)  # Once the palette has gone.

    ui.app.push_screen(Picker(ui, "Commands", items), choose)
