"""What /tree, /rewind, /fork, /undo and /diff show and ask."""

from prime_tui.core.commands import MoveTo
from prime_tui.core.events import UserMessage
from prime_tui.support.errors import UsageError
from prime_tui.support.text import first_lines, listed, one_line
from prime_tui.ui.context import ChatContext
from prime_tui.ui.dialogs.basic import ConfirmDialog, InputDialog, WaitDialog, diff_page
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
                await diff_page(chat.ui, "What that prompt changed", await past.diff(at)).ask()
            case "fork":
                await chat.navigation.open_chat(chat.ui.client.session(await past.fork(at)), draft=prompt)
                return
            case "move":
                if await _move(chat, f"Go to: {one_line(glyph_and_text(body)[1], 60)}", MoveTo(at)):
                    if prompt:
                        chat.restore_text(prompt)
                    return


async def _move(chat: ChatContext, title: str, proposal: MoveTo) -> bool:
    past = chat.session.past
    move = await MoveDialog(chat.ui, title, proposal, await past.preview(proposal.event)).ask()
    if move is None:
        return False
    outcome = await WaitDialog(chat.ui, "Moving…", lambda: past.move(move)).ask()
    if outcome is None:
        await chat.session.interrupt()
    if isinstance(outcome, Exception):
        raise outcome
    return outcome is not None


async def undo(chat: ChatContext, merge: bool) -> None:
    past = chat.session.past
    if (preview := await past.undo_preview(merge=merge)) is None:
        await _move(chat, "Undo the last move", await past.way_back())
        return
    lines = first_lines(preview.changes) or ["No file changes."]
    if preview.edited_since:
        lines.append(f"Later edits to {listed(preview.edited_since)} go too. Another /undo brings them back.")
    if await ConfirmDialog(chat.ui, f"{preview.title}?", "\n".join(lines), "go").ask():
        await past.undo(preview.digest, merge=merge)
        chat.ui.notices.post("Done. Another /undo reverses that.")


async def show_diff(chat: ChatContext, whole: bool) -> None:
    """A child in a worktree works without prompts from the user, and so may have no checkpoint to start from."""
    has_worktree, diff = chat.view.info.worktree is not None, None
    try:
        if not (has_worktree and whole):
            diff = await chat.session.past.diff(whole=whole)
    except UsageError:
        if not has_worktree:
            raise
    if diff is None:
        await diff_page(chat.ui, "Its unmerged changes", await chat.session.tree.diff()).open()
    else:
        await diff_page(chat.ui, f"Changes since the {'first' if whole else 'last'} prompt", diff).open()
