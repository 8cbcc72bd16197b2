"""Committing reviewed changes, and nothing else, as the user. What they have staged stays staged."""

import asyncio
import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from prime_tui.runtime.base.git import GitError, run_git_as_user
from prime_tui.runtime.workspace.plan import inspect, shown
from prime_tui.runtime.workspace.repository import DIFF, LINK, Blob, Difference, Repository, scratch_folder
from prime_tui.runtime.workspace.three_way import Choice, Conflict, Merged, merge_file, three_way
from prime_tui.store.reviews import MergedFile
from prime_tui.support.async_tasks import shielded
from prime_tui.support.errors import UsageError
from prime_tui.support.text import listed

_UNDER_WAY = {"MERGE_HEAD": "merge", "CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert"}
_NAMES = ("committed", "taken")
_STAGED: Choice = "ours"


class FilesRewritten(GitError):
    """A hook changed the files and refused the commit, as formatters do. The same commit would be refused again."""


@dataclass(frozen=True)
class PreparedCommit:
    checkout: Repository
    head: str | None
    parent_tree: str
    tree: str
    paths: list[str]
    whole: list[str]
    """Files that go in with other uncommitted changes, because the ones that were taken build on those."""
    edited: Sequence[str] = ()
    """Files that go in with changes made since they were merged."""
    ignored: Sequence[str] = ()
    """New files that were taken, and that git would not add."""

    async def patch(self) -> str:
        return await self.checkout.text(*DIFF, "-M", "--stat=120", "-p", self.parent_tree, self.tree)

    async def recent_messages(self) -> str:
        return await self.checkout.text("log", "-8", "--no-show-signature", "--format=%s") if self.head else ""


async def open_checkout(folder: str | Path) -> Repository:
    try:
        return Repository(await Repository(folder).text("rev-parse", "--show-toplevel"))
    except GitError:
        raise UsageError(f"{folder} is not in a git repository, so there is nothing to commit to.") from None


async def of_merges(checkout: Repository, merges: Mapping[str, Sequence[MergedFile]]) -> PreparedCommit:
    """From what those paths held before the merges to what they hold now, so with conflicts as they were settled."""
    now, (_, tree) = await checkout.blobs((await checkout.snapshot()).tree), await _head(checkout)
    committed, differences, edited = await checkout.blobs(tree), [], set[str]()
    for path, of_file in merges.items():
        if pending := await _pending(checkout, path, of_file, committed.get(path), now.get(path)):
            expected = before = _blob(pending[0].before)
            for each in pending:
                result = await merge_file(checkout, path, _blob(each.before), expected, _blob(each.after), _NAMES)
                expected = expected if isinstance(result, Conflict) else result
            if expected != now.get(path) and not any(each.has_markers for each in pending):
                edited.add(path)
            if before != now.get(path):
                differences.append(Difference(path, path, before, now.get(path)))
    prepared = await _prepare(checkout, differences)
    return replace(prepared, edited=sorted(edited.intersection(prepared.paths)))


async def of_checkpoints(checkout: Repository, checkpoints: Repository, old: str, new: str) -> PreparedCommit:
    """A checkpoint holds a file's bytes. Here they get the line ends and filters that `git add` would give them."""
    differences, (_, tree) = await checkpoints.differences(old, new), await _head(checkout)
    before = await _as_added(checkout, checkpoints, tree, {each.path: each.old for each in differences})
    after = await _as_added(checkout, checkpoints, tree, {each.path: each.new for each in differences})
    # Checkpoints do not know every ignore rule, such as those in the repository's own config.
    listing = ("ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
    with scratch_folder() as scratch:
        await checkout.run("read-tree", after, index=scratch / "index")
        ignored = set(await checkout.names(*listing, index=scratch / "index")) - set(await checkout.names(*listing))
    taken = await checkout.differences(before, after)
    prepared = await _prepare(checkout, [each for each in taken if each.path not in ignored])
    return replace(prepared, ignored=[each.path for each in taken if each.path in ignored])


async def commit(prepared: PreparedCommit, message: str) -> tuple[str, list[str]]:
    """With the user's identity, hooks and signing. Returns its short id, and the files that hooks changed in it."""
    checkout = prepared.checkout
    if await checkout.resolve("HEAD") != prepared.head:
        raise UsageError("Nothing was committed, because the branch has moved meanwhile.")
    await _staged_after(prepared, prepared.tree)

    def on_disk() -> list[object]:
        return [inspect(Path(checkout.path, path)) for path in prepared.paths]

    with scratch_folder() as scratch:
        await checkout.run("read-tree", prepared.tree, index=scratch / "index")
        (scratch / "message").write_text(message, encoding="utf-8", errors="replace")
        before = await asyncio.to_thread(on_disk)
        try:
            words = ("commit", "--quiet", f"--file={scratch}/message")
            await run_git_as_user(checkout.path, *words, variables={"GIT_INDEX_FILE": str(scratch / "index")})
        except GitError as error:
            if await asyncio.to_thread(on_disk) != before:
                raise FilesRewritten(str(error)) from error
            raise
        finally:  # A hook that runs afterwards can fail, or be cancelled, with the commit made.
            await shielded(_update_index(prepared))
    by_hooks = [each.path for each in await checkout.differences(prepared.tree, "HEAD")]
    return await checkout.text("rev-parse", "--short", "HEAD"), by_hooks


def _blob(facts: Sequence[str]) -> Blob | None:
    return Blob(*facts) if facts else None


async def _pending(
    checkout: Repository, path: str, merges: Sequence[MergedFile], committed: Blob | None, now: Blob | None
) -> list[MergedFile]:
    """Those of a file's merges that have been neither committed by other means nor undone."""
    pending: list[MergedFile] = []
    for each in reversed(merges):
        before, after = _blob(each.before), _blob(each.after)
        if await merge_file(checkout, path, before, committed, after, _NAMES) == committed:
            break
        if await merge_file(checkout, path, after, now, before, _NAMES) != now:
            pending.insert(0, each)
    return pending


async def _as_added(checkout: Repository, checkpoints: Repository, tree: str, files: Mapping[str, Blob | None]) -> str:
    """The tree that `git add` would make of `tree` and these files from a checkpoint."""
    present = {path: blob for path, blob in files.items() if blob}
    filtered = await checkout.attribute("filter", (path for path, blob in present.items() if blob.mode != LINK))
    git_dir = await checkout.text("rev-parse", "--absolute-git-dir")
    with scratch_folder() as scratch:
        (folder := scratch / "files").mkdir()
        await checkpoints.check_out(present, folder)
        copy, index = Repository(folder, {"GIT_DIR": git_dir, "GIT_WORK_TREE": str(folder)}), scratch / "index"
        await copy.run("read-tree", tree, index=index)
        await copy.update_index(index, ["--force-remove"], files.keys() - present.keys())
        await copy.update_index(index, ["--add", "--replace"], present.keys() - filtered.keys())
        if not filtered:
            return await copy.write_tree(index)
        # A filter may be one of the project's own scripts, so it has to run in the checkout.
        cleaned, committed = {}, await checkout.blobs(tree)
        has_modes = await checkout.text("config", "--type=bool", "core.fileMode", most=1) != "false"
        for path in filtered:
            mode = present[path].mode if has_modes else committed[path].mode if path in committed else "100644"
            cleaned[path] = Blob(mode, await checkout.text("hash-object", "-w", f"--path={path}", str(folder / path)))
        return await checkout.tree_with(await copy.write_tree(index), cleaned)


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
