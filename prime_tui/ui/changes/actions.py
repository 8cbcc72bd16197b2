"""What the Changes screen can do, with the questions that this takes."""

from functools import partial

from rich.text import Text

from prime_tui.api.review import Review
from prime_tui.api.review_actions import Commit, FilesRewritten, ReviewActions
from prime_tui.core.diffs import MAX_COMMENT, ChangedFile, Comment, Hunk, Side
from prime_tui.support.errors import PrimeError, UsageError
from prime_tui.support.text import first_lines, listed, plural
from prime_tui.ui.context import Navigation, UiContext
from prime_tui.ui.dialogs.basic import ChoiceDialog, ConfirmDialog, EditDialog, InputDialog, WaitDialog
from prime_tui.ui.style import MUTED, WARNING, literal
from prime_tui.ui.transcript.markdown import highlighted

_SIDES: dict[str, Side] = {"p": "parent", "c": "child", "m": "markers"}
_MOST_SHOWN = 20_000


class ChangesActions:
    """A method that returns True has changed the files."""

    def __init__(self, ui: UiContext, navigation: Navigation, review: Review) -> None:
        self._ui = ui
        self._navigation = navigation
        self._review = review
        self._actions = ReviewActions(review)
        self._name = review.subject.agents[0].name

    async def comment(self, path: str, line: int, quote: str, old: Comment | None) -> None:
        title, text, error = f"Comment on {path}:{line}" if line else f"Comment on {path}", old.text if old else "", ""
        verb = "save; empty deletes it" if old else "save"
        while True:
            typed = await InputDialog(self._ui, title, quote[1:300].strip(), verb=verb, value=text, error=error).ask()
            if typed is None or len(typed) <= MAX_COMMENT:
                break
            text, error = typed, f"A comment can have {MAX_COMMENT:,} characters."
        if typed is not None:
            await self._review.comment(Comment(path, line, quote, typed), old)

    async def send_comments(self) -> None:
        if not (unsent := self._review.unsent):
            raise UsageError("There are no comments to send.")
        count, chosen = plural(len(unsent), "comment"), "s"
        if (await self._review.session.info()).state == "running":
            title, choices = f"Send {count} to {self._name}, which is at work", {"s": "steer it now", "q": "queue them"}
            parts = (literal(f"{each.path}:{each.line}  {each.text}") for each in unsent)
            chosen = await ChoiceDialog(self._ui, title, choices, *parts).ask() or ""
        if chosen:
            await self._review.send_comments("steer" if chosen == "s" else "follow_up")
            self._navigation.announce_agents_of(self._review.session.root_id)
            self._ui.notices.post(f"Sent {count} to {self._name}.")

    async def merge(self) -> bool:
        preview = await self._actions.merge_preview({})
        if not preview.has_work:
            nothing = (
                "Nothing is taken. Space takes a file." if self._review.left else f"{self._name} has nothing to merge."
            )
            self._ui.notices.post(nothing)
            return False
        sides: dict[str, Side] = {}
        for number, conflict in enumerate(preview.conflicts, 1):
            title = f"Conflict {number} of {len(preview.conflicts)}: {conflict.path}"
            choices = {"p": "keep the parent's", "c": "keep the child's", "m": "markers", "r": "have the child resolve"}
            if not conflict.marked:
                del choices["m"]
            if not (chosen := await ChoiceDialog(self._ui, title, choices, _conflict_text(conflict.description)).ask()):
                return False
            if chosen == "r":
                await self._review.session.tree.resolve()
                self._ui.notices.post(f"{self._name} has its parent's changes, and is settling the conflicts.")
                return True
            sides[conflict.path] = _SIDES[chosen]
        if sides:
            preview = await self._actions.merge_preview(sides)
        lines = [f"Changes to {plural(len(preview.changes), 'file')} go into its parent's files, uncommitted."]
        lines += first_lines(preview.changes)
        if left := self._review.left_in_words:
            lines.append(f"Left with {self._name}: {listed(left)}.")
        for path, others in list((await self._actions.overlaps()).items())[:3]:
            lines.append(f"{listed(others)} changed the same lines of {path}, and may conflict afterwards.")
        lines += self._review.subject.notes
        lines.append("/undo in its parent's chat takes the merge back.")
        if not await ConfirmDialog(self._ui, f"Merge {self._name}?", "\n".join(lines), "merge").ask():
            return False
        report = await self._actions.merge(sides, preview.digest)
        self._ui.notices.post("Merged. " + report.rpartition("\n")[2].strip())
        return True

    async def revert(self, file: ChangedFile, hunk: Hunk | None) -> bool:
        """What is left. If nothing is, the file or the hunk at the cursor."""
        review, is_implied = self._review, not self._review.left
        what = [f"this hunk of {file.path}" if hunk else file.path] if is_implied else review.left_in_words
        note = "\n".join(
            [*first_lines(what), f"Later edits stay. {self._name} is told, and /undo in its chat goes back."]
        )
        if not await ConfirmDialog(self._ui, "Revert these changes?", note, "revert").ask():
            return False
        count = await self._actions.revert(await review.only(file, hunk) if is_implied else None)
        self._ui.notices.post(f"Reverted changes to {plural(count, 'file')}." if count else "They were gone already.")
        return True

    async def ask_to_put_right(self) -> None:
        which = listed(self._review.left_in_words) or "all of these changes"
        note = f"It gets the diff of {which}, and is asked to check it without the lesson and to mend what is wrong."
        if await ConfirmDialog(self._ui, f"Ask {self._name} to put it right?", note, "ask").ask():
            await self._actions.ask_to_put_right()
            self._navigation.announce_agents_of(self._review.session.root_id)
            self._ui.notices.post(f"Asked {self._name}.")

    async def commit(self) -> bool:
        commit = await self._actions.prepare_commit()
        message, error = await self._draft(commit)
        title, was_tried = f"Commit {plural(len(commit.paths), 'file')}: {listed(commit.paths, 3)}", False
        while True:
            notes = "\n".join(filter(None, [error, *commit.warnings]))
            if (typed := await EditDialog(self._ui, title, message, "commit", notes).ask()) is None:
                return was_tried
            message, was_tried = typed, True
            outcome = await WaitDialog(self._ui, "Committing…", partial(self._actions.commit, commit, message)).ask()
            if isinstance(outcome, tuple):
                self._ui.notices.post(outcome[0])
                return True
            if isinstance(outcome, FilesRewritten):
                advice = "Commit again to include its changes. Your message is kept."
                title = "A hook changed the files, and nothing was committed"
                await ChoiceDialog(
                    self._ui, title, {"enter": "go on"}, literal(advice), literal(str(outcome), MUTED)
                ).ask()
                return True
            if outcome and not isinstance(outcome, PrimeError):
                raise outcome
            error = str(outcome or "The commit was cancelled. Check with `git log` whether git had already made it.")

    async def show_origin(self, file: ChangedFile, hunk: Hunk) -> None:
        origin = await self._review.origin(file, hunk)
        agent = await self._ui.client.resume(origin.event.session_id)
        name, text = (await agent.info()).name, origin.text[:_MOST_SHOWN]
        if origin.output is None:
            title, parts = f"No recorded edit made this change. {name} had been asked:", [literal(text)]
        else:
            title = f"This cell of {name} made it"
            parts = [highlighted(text, "python"), literal(origin.output[:_MOST_SHOWN], MUTED)]
        if await ChoiceDialog(self._ui, title, {"enter": "open it in the chat"}, *parts).ask():
            await self._navigation.open_chat(agent, origin.event.id)

    async def _draft(self, commit: Commit) -> tuple[str, str]:
        """The message, and a remark on it."""
        if self._review.message:
            return self._review.message, "This is the message of your last try."
        title = "Drafting a message… Escape lets you write your own."
        outcome = await WaitDialog(self._ui, title, lambda: self._actions.draft_message(commit)).ask()
        if isinstance(outcome, PrimeError):
            return "", f"No message was drafted. {outcome}"
        if isinstance(outcome, Exception):
            raise outcome
        return outcome[0] if outcome else "", ""


def _conflict_text(description: str) -> Text:
    text = literal(description)
    text.highlight_regex(r"(?m)^\d+\|", MUTED)
    text.highlight_regex(r"(?m)(?<=\|)(<{7} .*|={7}|>{7} .*)$", WARNING)
    return text
