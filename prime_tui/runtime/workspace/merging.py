"""Bringing a child's work into its parent's files, and the parent's changes into the child's."""

import contextlib
import os
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, field

from prime_tui.core.diffs import Side
from prime_tui.core.events import AgentMessage, Note
from prime_tui.runtime.base.git import GitError
from prime_tui.runtime.base.services import Services
from prime_tui.runtime.state import outcomes
from prime_tui.runtime.workspace import work_summary, worktrees
from prime_tui.runtime.workspace.file_changes import FileChanges
from prime_tui.runtime.workspace.merge_plan import PreparedMerge, prepare_merge
from prime_tui.runtime.workspace.plan import FilesRefused, parents_of, shown
from prime_tui.runtime.workspace.repository import DIFF, Difference, Repository, Snapshot
from prime_tui.runtime.workspace.three_way import Choice, Conflict
from prime_tui.store import Tables
from prime_tui.store.reviews import WORKTREE, MergedFile
from prime_tui.store.sessions import SessionInfo, Worktree
from prime_tui.support.errors import PrimeError, UsageError, suggest
from prime_tui.support.text import listed, plural

NOTHING_TO_MERGE = "There is nothing to merge."
_PARENT, _CHILD = "parent", "child"
_SHOWN_CONFLICTS = 8000


class MergeConflict(PrimeError):
    pass


@dataclass(frozen=True)
class MergePreview:
    changes: list[str]
    """A line for each file that changes if the merge leaves conflict markers. Without conflicts, that is any merge."""
    conflicts: list[Conflict]
    digest: str
    """Give it to the merge, which then only does what was shown."""
    has_work: bool


@dataclass(frozen=True)
class Selection:
    """What the user took in a review. Whatever the child has done since then is not in it."""

    base: str
    tree: str
    left: Sequence[str] = ()
    """What they did not take, in words."""
    sides: Mapping[str, Side] = field(default_factory=dict)
    """For files that conflict."""

    @property
    def choices(self) -> dict[str, Choice]:
        return {path: "ours" if side == _PARENT else "theirs" for path, side in self.sides.items() if side != "markers"}


async def worktree_of(services: Services, session_id: str) -> Worktree:
    return _worktree(await services.store.read(lambda db: db.sessions.get(session_id)))


async def preview(services: Services, session_id: str, selection: Selection | None = None) -> MergePreview:
    async with _settled_child(services, session_id) as (child, worktree):
        theirs = await _unmerged(child, worktree, None, selection)
        async with _prepare(worktree, theirs, selection, markers=True) as prepared:
            plan, conflicts = prepared.plan, prepared.merged.conflicts
            if not (selection and (selection.left or selection.sides)):
                await work_summary.recount(services.store, child, conflicts=bool(conflicts))
            return MergePreview(plan.describe("add", "change"), conflicts, plan.digest, bool(theirs))


async def merge_into_parent(
    services: Services,
    session_id: str,
    paths: Sequence[str] | None = None,
    *,
    markers: bool = False,
    by_user: bool = False,
    digest: str | None = None,
    selection: Selection | None = None,
) -> str:
    """As uncommitted changes. `paths` are files or folders. With `markers`, conflicts in text are marked."""
    async with _settled_child(services, session_id) as (child, worktree):
        if not (theirs := await _unmerged(child, worktree, paths, selection)):
            await work_summary.recount(services.store, child)
            return NOTHING_TO_MERGE
        async with _prepare(worktree, theirs, selection, markers=markers) as prepared:
            merged, source = prepared.merged, Repository(worktree.source)
            if merged.conflicts and not markers:
                await work_summary.recount(services.store, child, conflicts=True)
                raise MergeConflict(_conflict_report(child, merged.conflicts))
            if digest not in (None, prepared.plan.digest):
                raise FilesRefused("the files have changed since the preview")
            taken = {each.old_path: None for each in merged.taken} | {each.path: each.new for each in merged.taken}
            tree = await source.tree_with(worktree.base, taken)
            base = await worktrees.keep(worktree, tree, work_summary.MERGE_MESSAGE, worktree.base)
            report = "\n".join(filter(None, [prepared.summary, _unsettled(merged.conflicts)]))

            def record(db: Tables) -> None:
                _record_for_commit(db, child, prepared)
                if by_user:
                    _tell_of_merge(db, child, report, selection)

            await services.shared(FileChanges).apply(
                prepared.plan,
                prepared.contents,
                session_id=child.parent_id or child.id,
                kind="merge",
                label=f"the merge of {child.name}",
                bases={child.id: base},
                commit=record,
            )
    return report or "Those changes were there already."


async def send_parents_changes(services: Services, session_id: str) -> bool:
    """Merge the parent's files into the child's. Returns whether that left conflicts for it to settle."""
    async with _settled_child(services, session_id) as (child, worktree):
        source = Repository(worktree.source)
        tree = (await source.snapshot()).tree
        theirs = await source.differences(worktree.base, tree, renames=True)
        async with prepare_merge(worktree.path, worktree, theirs, (_CHILD, _PARENT), markers=True) as prepared:
            conflicts = prepared.merged.conflicts

            def tell_child(db: Tables) -> None:
                parent = db.sessions.get(child.parent_id or "")
                text = f"My changes have been merged into your worktree.\n{prepared.summary}"
                if conflicts:
                    task = "Settle the conflicts so that both sides' intent is kept, check your work again, and answer."
                    text += f"\n{_described(conflicts)}\n{task}"
                    outcomes.expect_outcome(db, child)
                if conflicts or prepared.summary:
                    message = AgentMessage(parent.id, parent.name, "parent", text)
                    db.inbox.put(child.id, "steer" if conflicts else "quiet", message)

            await services.shared(FileChanges).apply(
                prepared.plan,
                prepared.contents,
                session_id=child.id,
                kind="update",
                label="the update from its parent",
                bases={child.id: await worktrees.keep(worktree, tree, "The parent's files", worktree.base)},
                commit=tell_child,
            )
    return bool(conflicts)


def _prepare(
    worktree: Worktree, theirs: list[Difference], selection: Selection | None, *, markers: bool
) -> contextlib.AbstractAsyncContextManager[PreparedMerge]:
    choices = selection.choices if selection else None
    return prepare_merge(worktree.source, worktree, theirs, (_PARENT, _CHILD), markers=markers, choices=choices)


def _record_for_commit(db: Tables, child: SessionInfo, prepared: PreparedMerge) -> None:
    merges, marked = db.reviews.get(child.id, WORKTREE).uncommitted, {each.path for each in prepared.merged.conflicts}
    for each in prepared.changed:
        before, after = ((blob.mode, blob.id) if blob else () for blob in (each.old, each.new))
        merges[each.path] = (*merges.get(each.path, ()), MergedFile(before, after, each.path in marked))
    db.reviews.update(child.id, WORKTREE, uncommitted=merges)


def _tell_of_merge(db: Tables, child: SessionInfo, report: str, selection: Selection | None) -> None:
    lines = [report]
    if selection and selection.left:
        lines.append(f"They chose not to take: {listed(list(selection.left), 50)}.")
    for path, side in selection.sides.items() if selection else ():
        if side != "markers":
            lines.append(f"Where {shown(path)} conflicted, they kept the {side}'s side.")
    how = "\n".join(filter(None, lines))
    text = f"The user has merged the work of {child.name} into your files.\n{how}"
    db.inbox.put(child.parent_id or "", "quiet", Note("merged", text, f"merged {child.name}"))
    text = f"The user has merged your work into your parent's files.\n{how}"
    db.inbox.put(child.id, "quiet", Note("merged", text, "merged into its parent"))
    db.sessions.update(child.id, is_unread=False)


def _worktree(child: SessionInfo) -> Worktree:
    if child.worktree is None:
        raise UsageError(f"{child.name} has no worktree: it works on the same files as its parent.")
    return child.worktree


@contextlib.asynccontextmanager
async def _settled_child(services: Services, session_id: str) -> AsyncIterator[tuple[SessionInfo, Worktree]]:
    try:
        async with services.shared(FileChanges).exclusive():
            child = await services.store.read(lambda db: db.sessions.get(session_id))
            if child.state == "running":
                raise UsageError(f"{child.name} is still working. Wait for its result, or stop it, before merging.")
            yield child, _worktree(child)
    except FilesRefused as refusal:
        raise MergeConflict(f"Nothing was merged, because {refusal}.") from refusal
    except GitError as error:
        raise GitError(f"Nothing was merged. {error}") from error


async def _unmerged(
    child: SessionInfo, worktree: Worktree, paths: Sequence[str] | None, selection: Selection | None
) -> list[Difference]:
    if selection and selection.base != worktree.base:
        raise FilesRefused(f"some of the work of {child.name} has been merged or updated since you opened it")
    checkout = Repository(worktree.path)
    work = Snapshot(selection.tree, ()) if selection else await worktrees.work_in(worktree)
    changes = await checkout.differences(worktree.base, work.tree, renames=True)
    repositories = list(work.repositories)
    if paths is not None:
        names = [*repositories, *(name for each in changes for name in (each.old_path, each.path))]
        chosen = {name for path in paths for name in _matching(path, names, child, worktree)}
        changes = [each for each in changes if chosen & {each.old_path, each.path}]
        repositories = [each for each in repositories if each in chosen]
    if repositories:
        raise FilesRefused(
            f"the changes include another git repository or a submodule: {listed(list(map(shown, repositories)))}, "
            f"in {worktree.path}. Name the other paths to merge those"
        )
    if mixed := [shown(each.path) for each in changes if each.path in work.mixed and each.path not in (paths or ())]:
        raise FilesRefused(
            f"in {listed(mixed)}, the changes of {child.name} cannot be told from what the worktree's set-up made. "
            "Name the other paths to merge those, or name these too to take both"
        )
    marker = ("-G", f"^<<<<<<< {_CHILD}")
    marked = await checkout.names(*DIFF, "-z", "--name-only", "--diff-filter=d", *marker, worktree.base, work.tree)
    if unsettled := [shown(each.path) for each in changes if each.path in marked]:
        raise FilesRefused(f"{child.name} has left conflict markers in {listed(unsettled)}")
    return changes


def _matching(path: str, names: list[str], child: SessionInfo, worktree: Worktree) -> list[str]:
    """A path may start from the top, as a diff's do, or from the working directory, or be whole in either checkout."""
    forms = [os.path.normpath(path), os.path.relpath(os.path.join(child.cwd, path), worktree.path)]
    forms += [os.path.relpath(path, worktree.source)] if os.path.isabs(path) else []
    for form in forms:
        if found := [name for name in names if form in (".", name, *parents_of(name))]:
            return found
    raise UsageError(f"{child.name} has no unmerged change to {path}.{suggest(path, map(shown, names))}")


def _described(conflicts: list[Conflict]) -> str:
    text = "\n".join(f"--- {shown(each.path)}\n{each.description}" for each in conflicts)
    return text if len(text) <= _SHOWN_CONFLICTS else f"{text[:_SHOWN_CONFLICTS]}\n[... and more]"


def _conflict_report(child: SessionInfo, conflicts: list[Conflict]) -> str:
    handle = f"rlm.child({child.name!r})"
    return "\n".join(
        [
            f"Nothing was merged, because of a conflict: {listed([shown(each.path) for each in conflicts])}",
            _described(conflicts),
            "To go on, do one of these:",
            f"- await {handle}.merge(markers=True) takes the rest and leaves those markers for you to settle. "
            "A SEARCH block of %%edit can hold them as they are.",
            f"- await {handle}.resolve() has the child settle it. Then merge again.",
            f"- await {handle}.merge(paths=[...]) takes some files only. Its own files are in {child.cwd}",
        ]
    )


def _unsettled(conflicts: list[Conflict]) -> str:
    marked = [shown(each.path) for each in conflicts if each.marked]
    lines = [f"Not merged: {shown(each.path)}. {each.description}" for each in conflicts if not each.marked]
    return "\n".join(
        [f"Conflict markers are in {plural(len(marked), 'file')}: {listed(marked)}", *lines] if marked else lines
    )
