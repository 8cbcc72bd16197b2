"""Commands about a session's past."""

from __future__ import annotations

from typing import TYPE_CHECKING

from prime_tui.core.commands import Btw, MoveTo
from prime_tui.core.events import Compact, Event, UserMessage
from prime_tui.support.errors import UsageError
from prime_tui.support.text import first_lines, listed, one_line
from prime_tui.ui.dialogs.basic import ConfirmDialog, InputDialog, WaitDialog, diff_page
from prime_tui.ui.dialogs.branch_tree import MoveDialog, TreeDialog, Verb, glyph_and_text
from prime_tui.ui.slash.registry import slash

if TYPE_CHECKING:
    from prime_tui.ui.screens.chat import ChatScreen


async def browse_tree(chat: ChatScreen, at: int | None = None, verb: Verb = "move") -> None:
    past, app = chat.session.past, chat.app
    while chosen := await TreeDialog(chat.session, at, verb).ask(app):
        at = chosen.event.id
        match chosen.verb:
            case "label":
                if (text := await InputDialog("Label", "Empty removes it.", value=chosen.label).ask(app)) is not None:
                    await past.label(at, text)
            case "diff":
                await diff_page("What that prompt changed", await past.diff(at)).ask(app)
            case "fork":
                await app.open_chat(app.client.session(await past.fork(at)))
                return _offer_again(app.chat, chosen.event)
            case "move":
                if await _move(chat, f"Go to: {one_line(glyph_and_text(chosen.event.body)[1], 60)}", MoveTo(at)):
                    return _offer_again(chat, chosen.event)
    return None


def _offer_again(chat: ChatScreen | None, event: Event) -> None:
    if chat and isinstance(event.body, UserMessage):
        chat.composer.restore_text(event.body.text)


async def _move(chat: ChatScreen, title: str, proposal: MoveTo) -> bool:
    past = chat.session.past
    move = await MoveDialog(title, proposal, await past.preview(proposal.event)).ask(chat.app)
    if move is None:
        return False
    outcome = await WaitDialog("Moving…", lambda: past.move(move)).ask(chat.app)
    if outcome is None:
        await chat.session.interrupt()
    if isinstance(outcome, Exception):
        raise outcome
    return outcome is not None


@slash("/tree", "browse every branch, and go on from any point")
async def tree(chat: ChatScreen, _: str) -> None:
    await browse_tree(chat)


@slash("/rewind", "go back to a prompt, with its files and variables")
async def rewind(chat: ChatScreen, _: str) -> None:
    prompts = (event.id for event in reversed(chat.transcript.events) if isinstance(event.body, UserMessage))
    await browse_tree(chat, next(prompts, None))


@slash("/undo [merge]", "undo the last merge, rewind or move", lambda _: ["merge"])
async def undo(chat: ChatScreen, what: str) -> None:
    if what not in ("", "merge"):
        raise UsageError("Write it as /undo, or /undo merge")
    past = chat.session.past
    if (preview := await past.undo_preview(merge=bool(what))) is None:
        await _move(chat, "Undo the last move", await past.way_back())
        return
    lines = first_lines(preview.changes) or ["No file changes."]
    if preview.edited_since:
        lines.append(f"Later edits to {listed(preview.edited_since)} go too. Another /undo brings them back.")
    if await ConfirmDialog(f"{preview.title}?", "\n".join(lines), "go").ask(chat.app):
        await past.undo(preview.digest, merge=bool(what))
        chat.app.tell("Done. Another /undo reverses that.")


@slash("/fork", "start a new session from an earlier point")
async def fork(chat: ChatScreen, _: str) -> None:
    await browse_tree(chat, verb="fork")


@slash("/clone [NAME]", "start a new session from here")
async def clone(chat: ChatScreen, name: str) -> None:
    await chat.app.open_chat(chat.app.client.session(await chat.session.past.fork(name=name or None)))


@slash("/diff [all]", "what the last prompt, or the session, changed", lambda _: ["all"])
async def diff(chat: ChatScreen, scope: str) -> None:
    if scope not in ("", "all"):
        raise UsageError("Write it as /diff, or /diff all")
    changes = await chat.session.past.diff(whole=bool(scope))
    await chat.app.push_screen(diff_page(f"Changes since the {'first' if scope else 'last'} prompt", changes))


@slash("/compact [INSTRUCTIONS]", "fold the older conversation into a summary")
async def compact(chat: ChatScreen, instructions: str) -> None:
    await chat.session.command(Compact(instructions))


@slash("/btw QUESTION", "ask on the side, without disturbing the agent")
async def btw(chat: ChatScreen, question: str) -> None:
    await chat.session.command(Btw(question))
