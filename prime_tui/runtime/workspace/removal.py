"""What deleting agents removes from disk. A child's work is never part of that."""

import asyncio
import contextlib
import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from prime_tui.runtime.base import ssh_agent
from prime_tui.runtime.base.git import GitError
from prime_tui.runtime.base.services import Services
from prime_tui.runtime.workspace import worktrees
from prime_tui.runtime.workspace.file_changes import FileChanges
from prime_tui.runtime.workspace.plan import parents_of, shown
from prime_tui.runtime.workspace.repository import Repository
from prime_tui.store.sessions import SessionInfo, Worktree
from prime_tui.support.errors import PrimeError
from prime_tui.support.paths import private_dir
from prime_tui.support.text import listed

_BEING_REMOVED = ".removed"


@dataclass(frozen=True)
class Remains:
    """What deleting an agent would leave of its worktree."""

    agent: str
    worktree: Worktree
    is_unmerged: bool = False
    ignored: tuple[str, ...] = ()
    """What it wrote that git ignores, apart from caches."""
    why_left: str | None = None
    """Why the whole worktree has to stay. It includes that git could not tell."""

    @property
    def has_work(self) -> bool:
        return bool(self.is_unmerged or self.ignored or self.why_left)

    @property
    def reason(self) -> str:
        if self.why_left:
            return f"in the worktree of {self.agent}, {self.why_left.rstrip('.')}"
        if self.is_unmerged:
            return f"{self.agent} has unmerged work"
        return f"{self.agent} wrote files that git ignores ({listed(list(map(shown, self.ignored)))})"


async def survey(services: Services, session_id: str) -> list[Remains]:
    """For an agent and its descendants, those with anything that must be kept."""
    agents = await services.store.read(lambda db: db.sessions.subtree(db.sessions.get(session_id)))
    found = [await _remains(agent.name, agent.worktree) for agent in agents if agent.worktree]
    return [each for each in found if each.has_work]


def describe(services: Services, remains: Remains) -> list[str]:
    """A sentence for each place where its work is kept."""
    worktree, name = remains.worktree, remains.agent
    if remains.why_left:
        return [f"The worktree of {name} is left at {worktree.path}: {remains.why_left}"]
    sentences = [f"The unmerged work of {name} is kept on the branch {worktree.branch}."] if remains.is_unmerged else []
    if remains.ignored:
        names = listed(list(map(shown, remains.ignored)))
        sentences.append(f"What {name} wrote that git ignores ({names}) is kept in {_shelf(services, worktree)}.")
    return sentences


async def remove_files(services: Services, agents: list[SessionInfo]) -> list[str]:
    """Returns a sentence for each piece of work that is kept. If it is cut short, it can be run again."""
    kept = []
    for agent in reversed(agents):
        # In a restored backup, a worktree still belongs to the home that it was made in.
        if (worktree := agent.worktree) and Path(worktree.path).is_relative_to(services.home.data_dir.resolve()):
            try:
                async with services.shared(FileChanges).exclusive():
                    kept += describe(services, await remove_worktree(services, agent.name, worktree))
            except PrimeError as error:
                kept += describe(services, Remains(agent.name, worktree, why_left=str(error)))
        await asyncio.to_thread(shutil.rmtree, services.home.session_dir(agent.id), ignore_errors=True)
        ssh_agent.forget(services.home, agent.id)
    return kept


async def remove_worktree(services: Services, name: str, worktree: Worktree) -> Remains:
    """Its work is first put where it is safe. The folder then goes in one rename, so that it is never half there."""
    path, remains = Path(worktree.path), await _remains(name, worktree)
    if remains.why_left:
        return remains
    common = Path(worktree.source)
    if path.exists():
        common = Path(path, await Repository(path).text("rev-parse", "--git-common-dir"))
        if remains.is_unmerged:
            await worktrees.commit_work(worktree, "Unmerged work of a deleted agent")
        for each in remains.ignored:
            target = _shelf(services, worktree) / each
            await asyncio.to_thread(shutil.move, path / each, private_dir(target.parent) / target.name)
        path.rename(path.with_name(_BEING_REMOVED))
    await worktrees.forget(Repository(common), worktree.path, worktree.branch, keeps_branch=remains.is_unmerged)
    await asyncio.to_thread(shutil.rmtree, path.parent, ignore_errors=True)
    shelved = sorted(each.name for each in _shelf(services, worktree).glob("*"))  # Also by an earlier try.
    return replace(remains, ignored=tuple(shelved))


def _shelf(services: Services, worktree: Worktree) -> Path:
    return services.home.data_dir / "kept" / worktree.branch.removeprefix("prime/")


async def _remains(name: str, worktree: Worktree) -> Remains:
    try:
        if not os.path.isdir(worktree.path):
            return Remains(name, worktree, await _branch_has_work(worktree))
        checkout = Repository(worktree.path)
        listing = await checkout.names("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        outermost = {each.rstrip("/") for each in listing}
        written = {
            each: await asyncio.to_thread(list, worktrees.written_since(Path(worktree.path, each), worktree.ready_at))
            for each in sorted(outermost)
            if outermost.isdisjoint(parents_of(each))
        }
        inside = (os.path.relpath(file, worktree.path) for files in written.values() for file in files)
        nested = {
            folder for file in inside for folder in parents_of(file) if Path(worktree.path, folder, ".git").exists()
        }
        if repositories := sorted({*nested, *(await worktrees.work_in(worktree)).repositories}):
            names = listed(list(map(shown, repositories)))
            return Remains(name, worktree, why_left=f"there is work in another git repository, {names}.")
        ignored = tuple(each for each, files in written.items() if files)
        return Remains(name, worktree, await worktrees.has_unmerged_work(worktree), ignored)
    except (GitError, OSError) as error:
        return Remains(name, worktree, why_left=f"git cannot tell whether there is work ({error})")


async def _branch_has_work(worktree: Worktree) -> bool:
    """For a worktree whose folder has gone. If its source has gone too, no branch can be removed either."""
    source = Repository(worktree.source)
    with contextlib.suppress(GitError):
        tip = await source.resolve(f"refs/heads/{worktree.branch}")
        return bool(tip and await source.differences(worktree.base, tip))
    return True
