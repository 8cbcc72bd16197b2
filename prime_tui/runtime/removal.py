"""What deleting agents removes from disk."""

import asyncio
import shutil
from pathlib import Path

from prime_tui.runtime import ssh_agent, worktrees
from prime_tui.runtime.git import GitError
from prime_tui.runtime.services import Services
from prime_tui.store.sessions import SessionInfo


async def remove_files(services: Services, agents: list[SessionInfo]) -> list[str]:
    """Returns a sentence for each piece of unmerged work, saying where it is kept."""
    kept = []
    for agent in reversed(agents):
        # In a restored backup, a worktree still belongs to the home that it was made in.
        if (worktree := agent.worktree) and Path(worktree.path).is_relative_to(services.home.data_dir.resolve()):
            try:
                async with services.git_lock:
                    if await worktrees.remove(worktree):
                        kept.append(f"The unmerged work of {agent.name} is kept on the branch {worktree.branch}.")
            except GitError as error:
                kept.append(f"The worktree of {agent.name} is left at {worktree.path}: {error}")
        await asyncio.to_thread(shutil.rmtree, services.home.session_dir(agent.id), ignore_errors=True)
        ssh_agent.forget(services.home, agent.id)
    return kept
