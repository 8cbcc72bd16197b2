"""Commands about the agent's work."""

from __future__ import annotations

from typing import TYPE_CHECKING, get_args

from prime_tui.core.commands import Approve, Interrupt, Stop
from prime_tui.core.config import Approval
from prime_tui.core.events import AssistantMessage
from prime_tui.support.errors import UsageError
from prime_tui.ui.dialogs.jobs import JobsDialog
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


@slash("/approval MODE", "which cells wait for you: all, risky or off", lambda _: list(get_args(Approval)))
async def approval(chat: ChatScreen, mode: str) -> None:
    if (chosen := next((each for each in get_args(Approval) if each == mode), None)) is None:
        raise UsageError("Write it as /approval all, /approval risky or /approval off")
    await chat.session.tree.set_approval(chosen)


@slash("/allow [all]", "run the cell that waits for approval, or all from now on", lambda _: ["all"])
async def allow(chat: ChatScreen, _: str) -> None:
    raise UsageError("Write it as /allow, or /allow all")


@slash("/deny [REASON]", "refuse the cell that waits for approval")
async def deny(chat: ChatScreen, reason: str) -> None:
    await chat.session.command(Approve("deny", reason))


@slash("/jobs [kill ID]", "list, tail and kill background jobs")
async def jobs(chat: ChatScreen, argument: str) -> None:
    if argument:
        raise UsageError("Write it as /jobs, or /jobs kill ID")
    await chat.app.push_screen(JobsDialog(chat.session, chat.setup))


@slash("/kernel restart", "start a new kernel; jobs go on", lambda _: ["restart"])
async def kernel(chat: ChatScreen, _: str) -> None:
    raise UsageError("Write it as /kernel restart")


@slash("/copy", "copy the last answer")
async def copy(chat: ChatScreen, _: str) -> None:
    replies = (event.body for event in reversed(chat.transcript.events) if isinstance(event.body, AssistantMessage))
    if not (text := next((reply.text for reply in replies if reply.text.strip()), "")):
        raise UsageError("There is no answer to copy yet.")
    await chat.app.copy(text)
