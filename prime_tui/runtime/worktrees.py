"""A child's own git worktree. The user's index, HEAD and hooks are never touched or run."""

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import AsyncIterator
from dataclasses import replace
from pathlib import Path

from prime_tui.errors import PrimeError, UsageError
from prime_tui.paths import private_dir
from prime_tui.runtime.git import GitError, run_git
from prime_tui.store.sessions import Worktree

_RESCUED = "Unmerged work of a deleted agent"
_PLAIN_DIFF = ("diff-tree", "-r", "--no-ext-diff", "--no-color")
_WHOLE_PATCH = ("-p", "-M", "--binary", "--full-index")


class MergeConflict(PrimeError):
    pass


async def create(cwd: str, folder: Path, branch: str) -> tuple[Worktree, str]:
    """A worktree with the files around `cwd` as they are now, and the directory in it that matches `cwd`."""
    try:
        source = await _git(cwd, "rev-parse", "--show-toplevel")
    except GitError as error:
        raise UsageError(f"worktree=True needs a git repository, and {cwd} is not in one ({error})") from None
    base = await _commit_files(source, await _head(source), "Uncommitted changes at the start of a child's work")
    path = private_dir(folder).resolve() / Path(source).name
    await _git(source, "worktree", "add", "--quiet", "-b", branch, str(path), base)
    inside = path / os.path.relpath(cwd, source)
    inside.mkdir(parents=True, exist_ok=True)
    return Worktree(str(path), branch, source, base), os.path.normpath(inside)


def branch_name(name: str, session_id: str) -> str:
    return f"prime/{re.sub(r'[^A-Za-z0-9]+', '-', name).strip('-')[:30] or 'child'}-{session_id[:6]}"


async def diff(worktree: Worktree) -> str:
    async with _scratch_index(worktree.path) as (_, tree):
        return await _git(worktree.path, *_PLAIN_DIFF, "-p", "-M", worktree.base, tree)


async def patch(worktree: Worktree) -> bytes:
    """The unmerged changes, binary files too, for `git apply`."""
    async with _scratch_index(worktree.path) as (_, tree):
        return await _run(worktree.path, (*_PLAIN_DIFF, *_WHOLE_PATCH, worktree.base, tree))


async def merge(worktree: Worktree) -> tuple[Worktree, str]:
    """Merge into the source's files, as uncommitted changes. All of it is worked out before any file changes."""
    source, theirs = worktree.source, await _commit_files(worktree.path, worktree.base, "Merged by prime-tui")
    if theirs == worktree.base:
        return worktree, "There is nothing to merge."
    changes = await _run(source, (*_PLAIN_DIFF, *_WHOLE_PATCH, worktree.base, theirs))
    if re.search(rb"^(new file mode|index \S+) 160000$", changes, re.MULTILINE):
        raise MergeConflict("Nothing was merged, because the changes include another git repository or a submodule.")
    async with _scratch_index(source) as (index, ours):
        trial = shutil.copy(index, f"{index}-trial")
        try:
            await _git(source, "apply", "--cached", "--3way", "--whitespace=nowarn", index=trial, data=changes)
        except GitError as error:
            clashes = await _git(source, "diff", "--name-only", "--diff-filter=U", "--cached", index=trial)
            where = ", ".join(clashes.splitlines()) or str(error)
            raise MergeConflict(f"Nothing was merged, because of a conflict: {where}") from None
        merged = await _git(source, "write-tree", index=trial)
        added = await _git(source, *_PLAIN_DIFF, "--diff-filter=A", "--name-only", "-z", ours, merged)
        if ignored := [name for name in added.split("\0") if name and os.path.isfile(os.path.join(source, name))]:
            raise MergeConflict(f"Nothing was merged, because it would overwrite ignored files: {', '.join(ignored)}")
        await _git(source, "read-tree", "-m", "-u", ours, merged, index=index)
    # A ref, so that git's garbage collection keeps the new base.
    await _git(source, "update-ref", _base_ref(worktree), theirs)
    summary = await _git(source, *_PLAIN_DIFF, "--stat", ours, merged)
    return replace(worktree, base=theirs), summary or "Those changes were there already."


async def remove(worktree: Worktree) -> bool:
    """Remove the folder. Unmerged work is first committed to the branch, which is then kept: True if so."""
    path, ref = worktree.path, f"refs/heads/{worktree.branch}"
    if not os.path.isdir(path):
        return False
    await _refuse_nested_repositories(path)
    common = os.path.join(path, await _git(path, "rev-parse", "--git-common-dir"))
    if is_unmerged := await has_unmerged_work(worktree):
        async with _scratch_index(path) as (_, tree):
            # Both as parents, so that no commit is lost wherever the child has moved its HEAD.
            tips = dict.fromkeys((await _git(path, "rev-parse", "--revs-only", ref, "HEAD")).split())
            parents = [word for tip in tips for word in ("-p", tip)]
            commit = await _git(path, "commit-tree", "--no-gpg-sign", "-m", _RESCUED, *parents, tree)
        await _git(path, "update-ref", ref, commit)
    await _git(common, "worktree", "remove", "--force", "--force", path)
    await _git(common, "update-ref", "-d", _base_ref(worktree))
    if not is_unmerged:
        await _git(common, "update-ref", "-d", ref)
    with contextlib.suppress(OSError):
        Path(path).parent.rmdir()
    return is_unmerged


async def has_unmerged_work(worktree: Worktree) -> bool:
    """Changed files, or commits on its branch that it has since moved away from."""
    left_behind = ("rev-list", "-1", "--ignore-missing", f"refs/heads/{worktree.branch}", "--not", "HEAD", "--")
    return bool(await diff(worktree) or await _git(worktree.path, *left_behind))


async def _refuse_nested_repositories(checkout: str) -> None:
    """git records only a pointer to one, so its files could be neither merged nor kept on the branch."""
    async with _scratch_index(checkout) as (_, tree):
        entries = (await _git(checkout, "ls-tree", "-r", "-z", tree)).split("\0")
    for entry in entries:
        name = entry.partition("\t")[2]
        if entry.startswith("160000") and os.path.exists(os.path.join(checkout, name, ".git")):
            raise GitError(f"it holds another git repository, {name}, which has to be moved by hand")


def import_roots(worktree: Worktree, project: str, python: str | None, python_path: str) -> list[str]:
    """The worktree's twins of the places that the project's own code is imported from.

    An editable install points at the original checkout, so a child would otherwise test its parent's files.
    """
    places = [*filter(None, python_path.split(os.pathsep))]
    for site in Path(python).parent.parent.glob("lib/python*/site-packages") if python else ():
        for listing in site.glob("*.pth"):
            places += listing.read_text(errors="replace").splitlines()
        for finder in (*site.glob("__editable__*.py"), *site.glob("_editable_impl_*.py")):
            places += map(os.path.dirname, re.findall(r"""['"](/[^'"]+)['"]""", finder.read_text(errors="replace")))
    own = (Path(place).resolve() for place in places if place.startswith("/"))
    twins = (Path(worktree.path, place.relative_to(project)) for place in own if place.is_relative_to(project))
    return list(dict.fromkeys(str(twin) for twin in twins if twin.is_dir()))


def _base_ref(worktree: Worktree) -> str:
    return f"refs/prime-tui/merged/{worktree.branch}"


async def _head(checkout: str) -> str | None:
    with contextlib.suppress(GitError):
        return await _git(checkout, "rev-parse", "--verify", "HEAD")
    return None


async def _commit_files(checkout: str, parent: str | None, message: str) -> str:
    """A commit of the files as they are, on no branch. It is `parent` itself if nothing differs."""
    async with _scratch_index(checkout) as (_, tree):
        if parent and tree == await _git(checkout, "rev-parse", f"{parent}^{{tree}}"):
            return parent
        return await _git(
            checkout, "commit-tree", "--no-gpg-sign", "-m", message, *(["-p", parent] if parent else []), tree
        )


@contextlib.asynccontextmanager
async def _scratch_index(checkout: str) -> AsyncIterator[tuple[str, str]]:
    """An index of our own with every file that is not ignored, and its tree."""
    if not os.path.isdir(checkout):
        raise GitError(f"{checkout} no longer exists.")
    with tempfile.TemporaryDirectory() as folder:
        index = os.path.join(folder, "index")
        with contextlib.suppress(FileNotFoundError):  # The copy spares git from reading unchanged files.
            shutil.copy2(os.path.join(checkout, await _git(checkout, "rev-parse", "--git-path", "index")), index)
        await _git(checkout, "add", "--all", index=index)
        yield index, await _git(checkout, "write-tree", index=index)


async def _git(cwd: str, *words: str, index: str | None = None, data: bytes = b"") -> str:
    return (await _run(cwd, words, index, data)).decode(errors="replace").rstrip("\n")


async def _run(cwd: str, words: tuple[str, ...], index: str | None = None, data: bytes = b"") -> bytes:
    return await run_git(cwd, *words, variables={"GIT_INDEX_FILE": index} if index else None, data=data)
