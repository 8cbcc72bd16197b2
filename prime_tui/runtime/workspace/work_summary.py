"""Keeps the stored summary of each worktree child's work current, so that a list of agents never runs git."""

import itertools
import logging
from dataclasses import replace

from prime_tui.runtime.base.git import GitError
from prime_tui.runtime.workspace import worktrees
from prime_tui.runtime.workspace.repository import DIFF, Repository
from prime_tui.store import Store, Tables
from prime_tui.store.sessions import SessionInfo, WorkSummary, Worktree

log = logging.getLogger(__name__)

MERGE_MESSAGE = "Merged by prime-tui"
"""Of the commit that a merge makes the child's new base."""
_MERGES_LOOKED_AT = 50


async def recount(store: Store, child: SessionInfo, *, conflicts: bool | None = None) -> None:
    """`conflicts` is what a merge or its preview has just found. Otherwise a conflict stands until the work changes."""
    if child.worktree is None:
        return
    try:
        work = await _measure(child.worktree)
    except GitError as error:
        log.warning("The work of %s could not be counted: %s", child.name, error)
        work = child.work

    def save(db: Tables) -> None:
        for now in db.sessions.some([child.id]):
            if now.worktree != child.worktree:
                return  # Whatever has moved its base counts it again.
            was_in_conflict = bool(work and now.work and now.work.state == "conflict" and now.work.mark == work.mark)
            is_in_conflict = was_in_conflict if conflicts is None else conflicts
            if work and work.state == "unmerged" and is_in_conflict:
                db.sessions.set_work(now.id, replace(work, state="conflict"))
            else:
                db.sessions.set_work(now.id, work)

    await store.write(save, durable=False)


async def recount_outdated(store: Store) -> None:
    """After a change to files, a crash or an upgrade. A child that is running is counted when its run ends."""
    for child in await store.read(lambda db: db.sessions.with_uncounted_work()):
        if child.state != "running":
            await recount(store, child)


async def _measure(worktree: Worktree) -> WorkSummary | None:
    checkout, work = Repository(worktree.path), await worktrees.work_in(worktree)
    mark = f"{worktree.base[:12]}-{work.tree[:12]}"
    files, added, removed = await _count(checkout, worktree.base, work.tree)
    if files or work.repositories:
        return WorkSummary("unmerged", files + len(work.repositories), added, removed, mark)
    if merged := await _last_merged(checkout, worktree.base):
        return WorkSummary("merged", *await _count(checkout, *merged), mark)
    return None


async def _count(checkout: Repository, old: str, new: str) -> tuple[int, int, int]:
    """Files, lines added and lines removed. A binary file has no lines."""
    listing = await checkout.text(*DIFF, "--numstat", "-M", "--ignore-submodules=all", old, new)
    rows = [row.split("\t", 2) for row in listing.split("\n") if row]
    added, removed = (sum(int(row[column]) for row in rows if row[column].isdigit()) for column in (0, 1))
    return len(rows), added, removed


async def _last_merged(checkout: Repository, base: str) -> tuple[str, str] | None:
    """The commits before and after its latest merges in a row. A child's work can be merged a few files at a time."""
    words = ("rev-list", "--first-parent", f"--max-count={_MERGES_LOOKED_AT}", "--format=%s", base, "--")
    lines = (await checkout.text(*words)).split("\n")
    commits = [(line.removeprefix("commit "), subject) for line, subject in zip(lines[::2], lines[1::2], strict=False)]
    for is_merge, group in itertools.groupby(commits, lambda commit: commit[1] == MERGE_MESSAGE):
        if is_merge:
            merges = [commit for commit, _ in group]
            return f"{merges[-1]}^", merges[0]
    return None
