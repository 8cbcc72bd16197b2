"""Commands that choose the model."""

from __future__ import annotations

from typing import TYPE_CHECKING

from prime_tui.core.commands import SetModel, SetThinking
from prime_tui.core.dialects import PRESETS
from prime_tui.core.thinking import THINKING_LEVELS, thinking_level
from prime_tui.ui.dialogs.basic import Item, Picker
from prime_tui.ui.dialogs.login import Login, offer_item
from prime_tui.ui.slash.registry import slash

if TYPE_CHECKING:
    from prime_tui.ui.screens.chat import ChatScreen


@slash("/model [PROVIDER/ID]", "change this session's model", lambda chat: chat.setup.config.named_models())
async def model(chat: ChatScreen, name: str) -> None:
    setup, current = await chat.session.setup(), chat.view.info.model

    async def listed() -> list[Item]:
        items = [offer_item(each, each.name) for each in await chat.app.client.models.offers(setup)]
        offered = {item.value.partition("/")[0] for item in items}
        others = [each for each in PRESETS if each not in offered and setup.config.providers[each].dialect == each]
        return items + [Item(each, f"{each}/…", f"connect {PRESETS[each].title}") for each in others]

    known = [Item(each) for each in dict.fromkeys([current, *setup.config.named_models()])]
    picker = Picker("Model", known, more=listed, current=current, takes_any_text=True)
    chosen = name or await picker.ask(chat.app)
    if chosen in PRESETS:
        chosen = await Login(chat.app, chat.app.client).connect(chosen)
    if chosen:
        await chat.session.command(SetModel(chosen))


@slash("/thinking [LEVEL]", "change how hard the model thinks", lambda _: list(THINKING_LEVELS))
async def thinking(chat: ChatScreen, level: str) -> None:
    picker = Picker("Thinking", [Item(each) for each in THINKING_LEVELS], current=chat.view.info.thinking)
    if chosen := level or await picker.ask(chat.app):
        await chat.session.command(SetThinking(thinking_level(chosen)))


@slash("/login", "add a key or a local server")
async def login(chat: ChatScreen, _: str) -> None:
    if name := await Login(chat.app, chat.app.client).run("Connect a model"):
        await chat.session.command(SetModel(name))
