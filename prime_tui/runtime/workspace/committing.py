"""Committing reviewed changes, and nothing else, as the user. What they have staged stays staged."""

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from prime_tui.runtime.base.git import GitError, run_git_as_user
from prime_tui.runtime.workspace.plan import shown
from prime_tui.runtime.workspace.repository import DIFF, Blob, Difference, Repository, scratch_folder
from prime_tui.runtime.workspace.three_way import Choice, Merged, three_way
from prime_tui.support.async_tasks import shielded
from prime_tui.support.errors import UsageError
from prime_tui.support.text import listed

_UNDER_WAY = {"MERGE_HEAD": "merge", "CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert"}
_NAMES = ("committed", "taken")
_STAGED: Choice = "ours"


@dataclass(frozen=True)
class PreparedCommit:
    checkout: Repository
    head: str | None
    parent_tree: str
    tree: str
    paths: list[str]
    whole: list[str]
    """Files that go in with other uncommitted changes, because the ones that were taken build on those."""

    async def patch(self) -> str:
        return await self.checkout.text(*DIFF, "-M", "--stat=120", "-p", self.parent_tree, self.tree)

    async def recent_messages(self) -> str:
        return await self.checkout.text("log", "-8", "--no-show-signature", "--format=%s") if self.head else ""


async def open_checkout(folder: str | Path) -> Repository:
    try:
        return Repository(await Repository(folder).text("rev-parse", "--show-toplevel"))
    except GitError:
        raise UsageError(f"{folder} is not in a git repository, so there is nothing to commit to.") from None


async def of_merges(checkout: Repository, before: Mapping[str, Sequence[str]]) -> PreparedCommit:
    """From what those paths held before the merges to what they hold now, so with conflicts as they were settled."""
    now = (await checkout.snapshot()).tree
    earlier = await checkout.tree_with(now, {path: Blob(*facts) if facts else None for path, facts in before.items()})
    return await _prepare(checkout, await checkout.differences(earlier, now))


async def of_checkpoints(checkout: Repository, checkpoints: Repository, old: str, new: str) -> PreparedCommit:
    """A checkpoint holds a file's bytes. Here they get the line ends and filters that `git add` would give them."""
    differences, (_, tree) = await checkpoints.differences(old, new), await _head(checkout)
    git_dir, sides = await checkout.text("rev-parse", "--absolute-git-dir"), []
    for files in ({e.path: e.old for e in differences if e.old}, {e.path: e.new for e in differences if e.new}):
        with scratch_folder() as scratch:
            (folder := scratch / "files").mkdir()
            await checkpoints.check_out(files, folder)
            copy, index = Repository(folder, {"GIT_DIR": git_dir, "GIT_WORK_TREE": str(folder)}), scratch / "index"
            await copy.run("read-tree", tree, index=index)
            await copy.update_index(index, ["--force-remove"], {each.path for each in differences} - files.keys())
            await copy.update_index(index, ["--add", "--replace"], files)
            sides.append(await copy.write_tree(index))
    return await _prepare(checkout, await checkout.differences(*sides))


async def commit(prepared: PreparedCommit, message: str) -> str:
    """With the user's identity, hooks and signing. Returns the new commit's short id."""
    checkout = prepared.checkout
    if await checkout.resolve("HEAD") != prepared.head:
        raise UsageError("Nothing was committed, because the branch has moved meanwhile.")
    await _staged_after(prepared, prepared.tree)
    with scratch_folder() as scratch:
        await checkout.run("read-tree", prepared.tree, index=scratch / "index")
        (scratch / "message").write_text(message, encoding="utf-8", errors="replace")
        try:
            words = ("commit", "--quiet", f"--file={scratch}/message")
            await run_git_as_user(checkout.path, *words, variables={"GIT_INDEX_FILE": str(scratch / "index")})
        finally:  # A hook that runs afterwards can fail, or be cancelled, with the commit made.
            await shielded(_update_index(prepared))
    return await checkout.text("rev-parse", "--short", "HEAD")


async def _prepare(checkout: Repository, differences: list[Difference]) -> PreparedCommit:
    for name, what in _UNDER_WAY.items():
        if await checkout.resolve(name):
            raise UsageError(f"Finish or abort the {what} that git is in the middle of, and then commit.")
    head, parent_tree = await _head(checkout)
    base = await checkout.tree_with(parent_tree, {each.path: each.old for each in differences})
    merged = await three_way(checkout, base, parent_tree, differences, _NAMES, markers=False)
    whole = {each.path for each in merged.conflicts}
    changes = merged.changes | {each.path: each.new for each in differences if each.path in whole}
    tree = await checkout.tree_with(parent_tree, changes)
    if not (paths := [each.path for each in await checkout.differences(parent_tree, tree)]):
        raise UsageError("There is nothing to commit: what was taken is committed already, or has been undone.")
    marker = ("-G", "^<<<<<<< (parent|child)", "--diff-filter=d")
    if marked := await checkout.names(*DIFF, "-z", "--name-only", *marker, parent_tree, tree):
        raise UsageError(f"Settle the conflict markers in {listed(list(map(shown, marked)))} first.")
    prepared = PreparedCommit(checkout, head, parent_tree, tree, paths, sorted(whole.intersection(paths)))
    await _staged_after(prepared, tree)
    return prepared


async def _head(checkout: Repository) -> tuple[str | None, str]:
    """The commit, unless the branch has none yet, and its tree."""
    head = await checkout.resolve("HEAD")
    return head, await (checkout.text("rev-parse", f"{head}^{{tree}}") if head else checkout.text("mktree"))


async def _staged_after(prepared: PreparedCommit, committed: str, *, must_fit: bool = True) -> Merged:
    """How the index has to change for the same things to be staged on top of the new commit."""
    checkout = prepared.checkout
    with scratch_folder() as scratch:
        if os.path.exists(own := await checkout.git_path("index")):
            shutil.copy2(own, scratch / "index")
        staged = await checkout.write_tree(scratch / "index")
    theirs = await checkout.differences(prepared.parent_tree, committed)
    choices = None if must_fit else dict.fromkeys((each.path for each in theirs), _STAGED)
    merged = await three_way(checkout, prepared.parent_tree, staged, theirs, _NAMES, markers=False, choices=choices)
    if must_fit and merged.conflicts:
        names = listed([shown(each.path) for each in merged.conflicts])
        raise UsageError(f"You have staged other changes to the same lines of {names}. Commit or unstage those first.")
    return merged


async def _update_index(prepared: PreparedCommit) -> None:
    """A hook may have changed what was committed, so the commit itself is read."""
    head, tree = await _head(prepared.checkout)
    if head and head != prepared.head:
        changes = (await _staged_after(prepared, tree, must_fit=False)).changes
        try:
            await prepared.checkout.set_entries(None, changes, len(head))
        except GitError as error:
            raise GitError(f"It is committed, but the index is as before. `git reset` updates it. {error}") from error
