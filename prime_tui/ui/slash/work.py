"""Commands about the agent's work."""

from __future__ import annotations

from typing import TYPE_CHECKING

from prime_tui.commands import Interrupt, Stop
from prime_tui.errors import UsageError
from prime_tui.events import AssistantMessage
from prime_tui.ui.screens.jobs import JobsScreen
from prime_tui.ui.slash.registry import slash

if TYPE_CHECKING:
    from prime_tui.ui.screens.chat import ChatScreen


@slash("/interrupt", "end this run; children and jobs go on")
async def interrupt(chat: ChatScreen, _: str) -> None:
    await chat.session.command(Interrupt())


@slash("/stop", "end this run, its jobs and its descendants'")
async def stop(chat: ChatScreen, _: str) -> None:
    await chat.session.command(Stop())


@slash("/pause", "hold this agent and its descendants; enter goes on")
async def pause(chat: ChatScreen, _: str) -> None:
    await chat.session.tree.pause()


@slash("/jobs [kill ID]", "list, tail and kill background jobs")
async def jobs(chat: ChatScreen, argument: str) -> None:
    if argument:
        raise UsageError("Write it as /jobs, or /jobs kill ID")
    await chat.app.push_screen(JobsScreen(chat.session, chat.setup, chat.app.perform))


@slash("/kernel restart", "start a new kernel; jobs go on", lambda _: ["restart"])
async def kernel(chat: ChatScreen, _: str) -> None:
    raise UsageError("Write it as /kernel restart")


@slash("/copy", "copy the last answer")
async def copy(chat: ChatScreen, _: str) -> None:
    replies = (event.body for event in reversed(chat.transcript.events) if isinstance(event.body, AssistantMessage))
    if not (text := next((reply.text for reply in replies if reply.text.strip()), "")):
        raise UsageError("There is no answer to copy yet.")
    await chat.app.copy(text)
