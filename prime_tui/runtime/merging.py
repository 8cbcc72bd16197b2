"""A child's unmerged changes, for its parent's cells and for the Agents View."""

import contextlib

from prime_tui.errors import UsageError
from prime_tui.runtime import worktrees
from prime_tui.runtime.git import GitError
from prime_tui.runtime.services import Services
from prime_tui.store.sessions import SessionInfo, Worktree


async def diff_of(services: Services, session_id: str) -> str:
    return await worktrees.diff(_worktree(await services.store.read(lambda db: db.sessions.get(session_id))))


async def merge_into_parent(services: Services, session_id: str) -> str:
    async with services.git_lock:
        child = await services.store.read(lambda db: db.sessions.get(session_id))
        if child.state == "running":
            raise UsageError(f"{child.name} is still working. Wait for its result, or stop it, before merging.")
        worktree, summary = await worktrees.merge(_worktree(child))
        await services.store.write(lambda db: db.sessions.set_worktree(session_id, worktree))
    return summary


def _worktree(child: SessionInfo) -> Worktree:
    if child.worktree is None:
        raise UsageError(f"{child.name} has no worktree: it works on the same files as its parent.")
    return child.worktree


async def unmerged_branches(services: Services, session_id: str) -> list[str]:
    """The branches that deleting this agent would leave behind."""
    agents = await services.store.read(lambda db: db.sessions.subtree(db.sessions.get(session_id)))
    branches = []
    for worktree in filter(None, (agent.worktree for agent in agents)):
        with contextlib.suppress(GitError):
            branches += [worktree.branch] if await worktrees.has_unmerged_work(worktree) else []
    return branches
