"""What /tree, /rewind, /fork, /undo and /diff show and ask."""

from functools import partial

from prime_tui.core.commands import MoveTo
from prime_tui.core.events import UserMessage
from prime_tui.support.text import first_lines, listed, one_line
from prime_tui.ui.context import ChatContext
from prime_tui.ui.dialogs.basic import ConfirmDialog, InputDialog, WaitDialog
from prime_tui.ui.dialogs.branch_tree import MoveDialog, TreeDialog, Verb, glyph_and_text


async def browse_tree(chat: ChatContext, at: int | None = None, verb: Verb = "move") -> None:
    past = chat.session.past
    while chosen := await TreeDialog(chat.ui, chat.session, at, verb).ask():
        at, body = chosen.event.id, chosen.event.body
        prompt = body.text if isinstance(body, UserMessage) else ""  # Going back to a prompt offers its text again.
        match chosen.verb:
            case "label":
                text = await InputDialog(chat.ui, "Label", "Empty removes it.", value=chosen.label).ask()
                if text is not None:
                    await past.label(at, text)
            case "diff":
                load = partial(chat.ui.client.reviews.of_prompts, chat.session, at)
                return await chat.navigation.open_changes(load, partial(browse_tree, chat, at, verb))
            case "fork":
                return await chat.navigation.open_chat(chat.ui.client.session(await past.fork(at)), draft=prompt)
            case "move":
                if await _move(chat, f"Go to: {one_line(glyph_and_text(body)[1], 60)}", MoveTo(at), prompt):
                    return None
    return None


async def _move(chat: ChatContext, title: str, proposal: MoveTo, prompt: str = "") -> bool:
    """False if the user called it off. `prompt` goes back in the text box after the move."""
    past = chat.session.past
    dialog = MoveDialog(chat.ui, title, proposal, await past.preview(proposal.event))
    if (move := await dialog.ask()) is None:
        return False
    if dialog.wants_diff:
        load = partial(chat.ui.client.reviews.of_rewind, chat.session, move.event)
        await chat.navigation.open_changes(load, partial(_move, chat, title, move, prompt))
        return True
    outcome = await WaitDialog(chat.ui, "Moving…", lambda: past.move(move)).ask()
    if outcome is None:
        await chat.session.interrupt()
    if isinstance(outcome, Exception):
        raise outcome
    if outcome and prompt:
        chat.restore_text(prompt)
    return outcome is not None


async def undo(chat: ChatContext, merge: bool) -> None:
    past = chat.session.past
    if (preview := await past.undo_preview(merge=merge)) is None:
        await _move(chat, "Undo the last rewind or branch change", await past.way_back())
        return
    lines = first_lines(preview.changes) or ["No file changes."]
    if preview.edited_since:
        lines.append(f"Later edits to {listed(preview.edited_since)} go too. Another /undo brings them back.")
    if await ConfirmDialog(chat.ui, f"{preview.title}?", "\n".join(lines), "go").ask():
        await past.undo(preview.digest, merge=merge)
        chat.ui.notices.post("Done. Another /undo reverses that.")


async def show_diff(chat: ChatContext, whole: bool) -> None:
    """What matters of a child in a worktree is what it has yet to merge, whichever prompt that came from."""
    reviews, is_all = chat.ui.client.reviews, whole or chat.view.info.worktree is not None
    # The prompt is fixed now, since comments that are sent from the review become a newer one.
    prompt = None if is_all else (await chat.session.past.span()).prompts[0]
    load = (
        partial(reviews.of_prompts, chat.session, prompt, whole=True)
        if prompt
        else partial(reviews.of_agent, chat.session)
    )
    await chat.navigation.open_changes(load)
