"""Commands that move between sessions."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from prime_tui.support.paths import shorten
from prime_tui.support.text import duration
from prime_tui.ui.dialogs.basic import Item, Picker
from prime_tui.ui.slash.registry import slash

if TYPE_CHECKING:
    from prime_tui.ui.screens.chat import ChatScreen


@slash("/new [NAME]", "start another session here")
async def new(chat: ChatScreen, name: str) -> None:
    await chat.app.open_new(name or None)


@slash("/resume [SESSION]", "open an earlier session")
async def resume(chat: ChatScreen, reference: str) -> None:
    client, project = chat.app.client, chat.view.info.project
    if not reference:
        items = [
            Item(
                each.id,
                each.name or each.id,
                f"{duration(time.time() - (each.updated or 0))} ago · "
                + (each.last_words if each.project == project else shorten(each.cwd)),
            )
            for each in sorted(await client.sessions(), key=lambda each: each.project != project)
            if each.id != chat.session.id
        ]
        reference = (
            await Picker("Resume", items, empty="There is no other session yet. /new starts one.").ask(chat.app) or ""
        )
    if reference:
        session = await client.resume(reference)
        await chat.app.open_chat(session)
        await session.attach()


@slash("/agents", "list the agents beside this one")
async def agents(chat: ChatScreen, _: str) -> None:
    chat.action_agents()


@slash("/name NAME", "rename this session")
async def rename(chat: ChatScreen, name: str) -> None:
    await chat.session.rename(name)


@slash("/quit", "leave; running work goes on")
async def leave(chat: ChatScreen, _: str) -> None:
    chat.app.exit()
