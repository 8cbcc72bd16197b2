"""Finding out, before a merge, which other children have changed the same lines."""

import contextlib
from collections.abc import Mapping

from prime_tui.runtime.base.git import GitError
from prime_tui.runtime.workspace import worktrees
from prime_tui.runtime.workspace.repository import Difference, Repository
from prime_tui.runtime.workspace.three_way import Conflict, merge_file
from prime_tui.store import Store
from prime_tui.store.sessions import SessionInfo


async def overlaps(store: Store, child: SessionInfo, changes: Mapping[str, Difference]) -> dict[str, list[str]]:
    """For each path of `changes`, the names of the others whose unmerged work would conflict with it."""
    found: dict[str, list[str]] = {}
    by_old_path = {each.old_path: each for each in changes.values()}
    for other in await store.read(lambda db: db.sessions.with_worktrees()):
        worktree, may_have_work = other.worktree, other.has_unmerged_work or other.state == "running"
        if not (may_have_work and worktree and child.worktree) or other.id == child.id:
            continue
        if worktree.source == child.worktree.source:
            checkout = Repository(worktree.path)
            with contextlib.suppress(GitError):  # Its own review says what is wrong with its worktree.
                tree = (await worktrees.work_in(worktree)).tree
                for theirs in await checkout.differences(worktree.base, tree, renames=True):
                    if (ours := by_old_path.get(theirs.old_path)) and await _clash(checkout, ours, theirs):
                        found.setdefault(ours.path, []).append(other.name)
    return found


async def _clash(checkout: Repository, ours: Difference, theirs: Difference) -> bool:
    """The two may have started from different files. A conflict from only one of those is with the parent."""
    for base in {ours.old, theirs.old}:
        if not isinstance(await merge_file(checkout, ours.path, base, ours.new, theirs.new, ("a", "b")), Conflict):
            return False
    return True
