"""Commands about the screen itself."""

from __future__ import annotations

from typing import TYPE_CHECKING

from prime_tui.support.toml_files import save_toml_values
from prime_tui.ui.dialogs.basic import Item, Picker
from prime_tui.ui.dialogs.help import CHAT_KEYS, keys_page
from prime_tui.ui.slash.registry import COMMANDS, slash

if TYPE_CHECKING:
    from prime_tui.ui.screens.chat import ChatScreen


@slash("/theme [NAME]", "change the colours", lambda chat: list(chat.app.palettes))
async def theme(chat: ChatScreen, name: str) -> None:
    app, before = chat.app, chat.app.theme_name
    picker = Picker("Theme", [Item(each) for each in app.palettes], current=before, preview=app.use_theme)
    chosen = name or await picker.ask(app)
    app.use_theme(chosen or before)
    if chosen:
        save_toml_values(app.client.home.config_file, {("theme",): chosen})


@slash("/help", "list every key and command")
async def show_help(chat: ChatScreen, _: str) -> None:
    commands = [(command.usage, command.summary) for _, command in sorted(COMMANDS.items())]
    await chat.app.push_screen(keys_page(chat.app.keys_on(chat), CHAT_KEYS, {"Commands": commands}))
