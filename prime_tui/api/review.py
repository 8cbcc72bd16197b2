"""One review of changed files: reading them, choosing among them and commenting on them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from prime_tui.api.descriptions import Reply, describe
from prime_tui.api.session import Session
from prime_tui.core.diffs import MAX_COMMENT, MAX_QUOTE, ChangedFile, Comment, Hunk, Left
from prime_tui.core.events import AssistantMessage, CellResult, Event, Task, UserMessage
from prime_tui.core.moments import REVIEWED
from prime_tui.runtime.base.services import Services
from prime_tui.runtime.workspace import recorded_edits
from prime_tui.runtime.workspace.checkpoints import Checkpoints
from prime_tui.runtime.workspace.comparison import Comparison as Comparison
from prime_tui.runtime.workspace.plan import parents_of, shown
from prime_tui.store import Tables
from prime_tui.store.reviews import ReviewState
from prime_tui.store.sessions import SessionInfo
from prime_tui.support.errors import UsageError, suggest
from prime_tui.support.text import one_line, plural

Kind = Literal["worktree", "directory", "lesson", "preview"]
"""What is taken from a worktree is merged. What is left in a directory is reverted. A preview is only read."""


@dataclass(frozen=True)
class Subject:
    """Whose changes they are, and where."""

    kind: Kind
    title: str
    agents: Sequence[SessionInfo]
    """All that made them. The first gets the comments."""
    folder: Path
    scope: str
    """With the first agent, it names what is stored of the review."""
    checkpoints: Checkpoints | None = None
    prompts: Sequence[int] = ()
    """Those that the changes were made under, and that have a checkpoint."""
    notes: Sequence[str] = ()
    is_past: bool = False
    """The changes end at a checkpoint, so they stay the same whatever is done to the files."""
    mixed: Sequence[str] = ()
    """Files in which a child's changes cannot be told from those of its worktree's set-up."""


@dataclass(frozen=True)
class Origin:
    """The cell that made a hunk, or else the prompt or task under which it was made."""

    event: Event
    text: str
    output: str | None
    """None unless it is a cell."""


class Review:
    def __init__(
        self, services: Services, session: Session, subject: Subject, whole: Comparison, state: ReviewState
    ) -> None:
        self.services = services
        self.session = session
        self.subject = subject
        self.whole = whole
        self.recent: Comparison | None = None
        """What has changed since the last review, if there was one and anything has."""
        self.left: Left = {path: keys for path, keys in state.left.items() if path in whole.differences}
        self.comments: list[Comment] = []
        self.has_uncommitted_merge = bool(state.uncommitted)
        self.message = state.message
        """Of a commit that was tried and not made."""
        self._store = services.store
        self._reviewed = state.reviewed

    async def load(self) -> "Review":
        git, reviewed = self.whole.repository, self._reviewed
        if reviewed and reviewed != self.whole.new and await git.has(reviewed):
            # A file that the agent has put back as it was has changed too. One that a merge brought in has not.
            earlier = await git.differences(self.whole.old, reviewed)
            recent = await Comparison.of(
                git, reviewed, self.whole.new, {*self.whole.differences, *(e.path for e in earlier)}
            )
            self.recent = recent if recent.files else None
        for file in self.whole.files:
            if keys := self.left.get(file.path):
                self._leave_hunks(file, await self.whole.hunks(file), set(keys))
        self.comments = await self._store.read(lambda db: db.reviews.comments(self.session.id))
        return self

    @property
    def unsent(self) -> list[Comment]:
        return [each for each in self.comments if not each.is_sent]

    @property
    def left_in_words(self) -> list[str]:
        return [
            f"{plural(len(keys), 'hunk')} of {shown(path)}" if keys else shown(path) for path, keys in self.left.items()
        ]

    def files_at(self, paths: Sequence[str]) -> list[ChangedFile]:
        """Files or folders, named from the top of the project or from this directory. None names all."""
        worktree, names = self.subject.agents[0].worktree, set[str]()
        known = [name for each in self.whole.files for name in (each.path, each.old_path)]
        for path in paths:
            forms = (
                os.path.relpath(os.path.realpath(path), worktree.source if worktree else self.subject.folder),
                path,
            )
            matches = (
                [name for name in known if os.path.normpath(form) in (".", name, *parents_of(name))] for form in forms
            )
            if not (found := next(filter(None, matches), None)):
                raise UsageError(f"There is no change to {path}.{suggest(path, map(shown, known))}")
            names.update(found)
        return [each for each in self.whole.files if not paths or names & {each.path, each.old_path}]

    def take_only(self, files: Sequence[ChangedFile]) -> None:
        """For this once: it is not stored."""
        self.left = dict.fromkeys(self.whole.differences.keys() - {each.path for each in files}, ())

    def is_left(self, file: ChangedFile, hunk: Hunk) -> bool:
        return file.path in self.left and hunk.key in (self.left[file.path] or (hunk.key,))

    async def only(self, file: ChangedFile, hunk: Hunk | None) -> Left:
        """What would be left if only that file or hunk were."""
        return {file.path: (hunk.key,) if hunk and len(await self.whole.hunks(file)) > 1 else ()}

    async def toggle(self, file: ChangedFile, hunk: Hunk | None = None) -> None:
        """Take what is left, or leave what is taken. A file that is partly left is taken."""
        if hunk:
            hunks = await self.whole.hunks(file)
            self._leave_hunks(file, hunks, {each.key for each in hunks if self.is_left(file, each)} ^ {hunk.key})
        elif self.left.pop(file.path, None) is None:
            self.left[file.path] = ()
        await self._save(left=dict(self.left))

    async def toggle_all(self, files: Sequence[ChangedFile]) -> None:
        paths = {each.path for each in files}
        others = {path: keys for path, keys in self.left.items() if path not in paths}
        self.left = others if others != self.left else others | dict.fromkeys(sorted(paths), ())
        await self._save(left=dict(self.left))

    async def mark_reviewed(self) -> None:
        await self._save(reviewed=self.whole.new)

    async def note_reverted(self, reverted: Left, tree: str) -> None:
        """The user's own revert is not news at the next review. Where it still shows, it stays out of a commit."""
        self.left = reverted if self.subject.is_past else {}
        await self._save(reviewed=self.whole.new if self.subject.is_past else tree, left=dict(self.left))

    async def keep_message(self, message: str) -> None:
        self.message = message
        await self._save(message=message)

    async def comment(self, comment: Comment, replacing: Comment | None = None) -> None:
        """One with no text only removes the one that it replaces."""
        if len(comment.text) > MAX_COMMENT:
            raise UsageError(f"A comment can have {MAX_COMMENT:,} characters.")

        def write(db: Tables) -> list[Comment]:
            if replacing:
                db.reviews.remove_comment(self.session.id, replacing)
            if comment.text:
                db.reviews.add_comment(self.session.id, replace(comment, quote=comment.quote[:MAX_QUOTE]))
            return db.reviews.comments(self.session.id)

        self.comments = await self._store.write(write)

    async def send_comments(self, mode: Literal["steer", "follow_up"]) -> None:
        """As one prompt. Being the user's words in the transcript, they are evidence for lessons."""
        if not self.unsent:
            raise UsageError("There are no comments to send.")
        parts = [REVIEWED]
        for each in self.unsent:
            place = f"{shown(each.path)}:{each.line}" if each.line else shown(each.path)
            removed = " (a line that you removed)" if each.quote[:1] == "-" else ""
            quote = f"\n> {one_line(each.quote[1:], 300)}" if each.quote[1:].strip() else ""
            parts.append(f"{place}{removed}{quote}\n{each.text}")
        if self.left and self.subject.kind == "worktree":
            parts.append(f"So far I am not taking: {', '.join(self.left_in_words[:50])}.")
        await self.session.prompt(UserMessage("\n\n".join(parts)), mode)

        def record(db: Tables) -> list[Comment]:
            db.reviews.mark_sent(self.session.id, db.events.latest_id())
            return db.reviews.comments(self.session.id)

        self.comments = await self._store.write(record)
        await self.mark_reviewed()

    async def origin(self, file: ChangedFile, hunk: Hunk) -> Origin:
        def cell(db: Tables) -> Origin | None:
            agents = {each.id: each for agent in self.subject.agents for each in db.sessions.subtree(agent)}
            edits = [edit for each in agents.values() for edit in recorded_edits.edits_of(db, each)]
            event = recorded_edits.maker_of(hunk, file.path, edits)
            return _cell_of(db, event, event.body) if event and isinstance(event.body, CellResult) else None

        def said(db: Tables) -> Origin:
            event_id = prompt or max(db.events.last_id(self.session.id, kind) for kind in (Task, UserMessage))
            event = db.events.get(event_id)
            return Origin(event, event.body.text if isinstance(event.body, Task | UserMessage) else "", None)

        if found := await self._store.read(cell):
            return found
        prompt = await self._prompt_that_changed(file, hunk)
        return await self._store.read(said)

    async def _prompt_that_changed(self, file: ChangedFile, hunk: Hunk) -> int | None:
        prompts, after = self.subject.prompts, self.whole.new
        for prompt in reversed(prompts[1:]):
            assert self.subject.checkpoints
            before = await self.subject.checkpoints.tree_at(prompt)
            step = await Comparison.of(self.whole.repository, before, after, {file.path})
            if step.files and any(hunk.changed_lines & each.changed_lines for each in await step.hunks(step.files[0])):
                return prompt
            after = before
        return prompts[0] if prompts else None

    def _leave_hunks(self, file: ChangedFile, hunks: list[Hunk], keys: set[str]) -> None:
        if left := tuple(each.key for each in hunks if each.key in keys):
            self.left[file.path] = left if len(left) < len(hunks) else ()
        else:
            self.left.pop(file.path, None)

    async def _save(self, **changes: object) -> None:
        if self.subject.kind != "preview":
            await self._store.write(lambda db: db.reviews.update(self.session.id, self.subject.scope, **changes))


def _cell_of(db: Tables, event: Event, result: CellResult) -> Origin:
    earlier = event
    while earlier.parent_id and not isinstance(earlier.body, AssistantMessage):
        earlier = db.events.get(earlier.parent_id)
    shown_reply = describe(earlier.body)
    cells = shown_reply.cells if isinstance(shown_reply, Reply) else ()
    return Origin(earlier, next((each.text for each in cells if each.call_id == result.call_id), ""), result.output)
