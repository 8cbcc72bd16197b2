"""Commands that choose the model."""

from __future__ import annotations

from typing import TYPE_CHECKING

from prime_tui.commands import SetModel, SetThinking
from prime_tui.thinking import THINKING_LEVELS, thinking_level
from prime_tui.ui.screens.dialogs import Item, Picker
from prime_tui.ui.screens.login import Login
from prime_tui.ui.slash.registry import slash

if TYPE_CHECKING:
    from prime_tui.ui.screens.chat import ChatScreen


@slash("/model [PROVIDER/ID]", "change this session's model", lambda chat: chat.setup.config.named_models())
async def model(chat: ChatScreen, name: str) -> None:
    setup, current = await chat.session.setup(), chat.view.info.model

    async def listed() -> list[Item]:
        return [Item(each) for each in await chat.app.client.models.available(setup)]

    known = [Item(each) for each in dict.fromkeys([current, *setup.config.named_models()])]
    picker = Picker("Model", known, more=listed, current=current, takes_any_text=True)
    if chosen := name or await picker.ask(chat.app):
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
