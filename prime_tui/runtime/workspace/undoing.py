"""Undoing a merge or a revert from the kept copies of the files it replaced. An undo is undone in the same way."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from prime_tui.core.events import BranchLeft, Note
from prime_tui.runtime.base.services import Services
from prime_tui.runtime.workspace.file_changes import FileChanges
from prime_tui.runtime.workspace.plan import FilesRefused, Plan, make_plan, shown
from prime_tui.store import Tables
from prime_tui.store.file_changes import FileChange
from prime_tui.support.errors import PrimeError, UsageError

_UNDOING = "the undoing of "


@dataclass(frozen=True)
class UndoPreview:
    title: str
    changes: list[str]
    edited_since: list[str]
    """Files whose later edits are set aside too, and come back if this is undone in turn."""
    digest: str


def is_newer_than_any_move(db: Tables, session_id: str) -> bool:
    """Whether the session's last merge or undo is. A move is undone by another move."""
    change = db.file_changes.last_of(session_id)
    return bool(change and change.kind != "rewind" and change.after_event >= db.events.last_id(session_id, BranchLeft))


def _last_change(db: Tables, session_id: str) -> FileChange:
    change = db.file_changes.last_of(session_id)
    if change is None or change.kind == "rewind":
        raise UsageError(
            "There is no merge to undo since the files were last rewound." if change else "There is no merge to undo."
        )
    return change


def bases_before(changes: Iterable[FileChange]) -> dict[str, str]:
    """What children's unmerged work was counted from before any of these, which come oldest first."""
    return {child: base for change in reversed(list(changes)) for child, base in change.bases_before.items()}


async def preview(services: Services, session_id: str) -> UndoPreview:
    async with services.shared(FileChanges).exclusive():
        change = await services.store.read(lambda db: _last_change(db, session_id))
        plan, _, edited = await _plan(services, change)
    title = (
        f"Redo {change.label.removeprefix(_UNDOING)}" if change.label.startswith(_UNDOING) else f"Undo {change.label}"
    )
    return UndoPreview(title, plan.describe("bring back", "revert"), edited, plan.digest)


async def undo(services: Services, session_id: str, digest: str | None = None) -> None:
    """With a preview's `digest`, it only does what that showed."""

    def read(db: Tables) -> tuple[FileChange, dict[str, str]]:
        change = _last_change(db, session_id)
        # Another session's later merge may lose files to this, so it counts as unmerged again too.
        since = db.file_changes.since(change.root, change.after_event)
        return change, bases_before([change, *(each for each in since[since.index(change) :] if each.kind == "merge")])

    try:
        async with services.shared(FileChanges).exclusive():
            change, bases = await services.store.read(read)
            plan, contents, _ = await _plan(services, change)
            if digest not in (None, plan.digest):
                raise FilesRefused("they have changed since the preview")
            is_redo = change.label.startswith(_UNDOING)
            subject = change.label.removeprefix(_UNDOING)
            done = f"{'redone' if is_redo else 'undone'} {subject}"
            note = Note("undone", f"The user has {done}:\n" + "\n".join(plan.describe("add", "change")[:50]), done)

            def tell_agent(db: Tables) -> None:
                db.inbox.put(session_id, "quiet", note)

            label = subject if is_redo else _UNDOING + subject
            await services.shared(FileChanges).apply(
                plan, contents, session_id=session_id, kind="undo", label=label, bases=bases, commit=tell_agent
            )
    except FilesRefused as refusal:
        raise PrimeError(f"No file was changed, because {refusal}.") from refusal


async def _plan(services: Services, change: FileChange) -> tuple[Plan, Path, list[str]]:
    if (kept := services.shared(FileChanges).kept(change)) is None:
        raise UsageError(f"The files from before {change.label} are no longer kept.")
    done = {step.path: step for step in kept.plan.steps}
    wanted = {path: step.before for path, step in done.items()}
    plan = await asyncio.to_thread(make_plan, kept.plan.root, wanted, tidies=False)
    edited = [shown(step.path) for step in plan.files if step.path in done and step.before != done[step.path].after]
    return plan, kept.folder, edited
