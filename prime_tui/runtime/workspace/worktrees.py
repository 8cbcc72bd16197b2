"""A child's own git worktree: making it, and telling the child's work from all else that is in it."""

import asyncio
import contextlib
import os
import re
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from prime_tui.runtime.base.git import GitError
from prime_tui.runtime.workspace.repository import DIFF, GITLINK, Repository, Snapshot, scratch_folder
from prime_tui.runtime.workspace.three_way import three_way
from prime_tui.store.sessions import Worktree
from prime_tui.support.errors import UsageError
from prime_tui.support.paths import private_dir

_PATCH = (*DIFF, "-p", "--ignore-submodules=all", "--src-prefix=a/", "--dst-prefix=b/")
_CACHES = re.compile(
    r"__pycache__|node_modules|\.(\w+_cache|hypothesis|tox|nox|coverage|DS_Store)|.*\.(egg-info|py[co])"
)


@dataclass(frozen=True)
class Made:
    worktree: Worktree
    cwd: str
    """The directory in it that matches the parent's."""
    filled: list[str]
    """Submodules."""
    missing: list[str]
    """Other repositories in the parent's files, and submodules that the parent has not checked out."""


async def create(cwd: str, folder: Path, branch: str, within: Worktree | None) -> Made:
    """A worktree with the files around `cwd` as they are now. If that fails, nothing is left of it.

    `within` is the worktree that `cwd` is in. What its set-up made is left out, since the set-up runs again.
    """
    try:
        source = Repository(await Repository(cwd).text("rev-parse", "--show-toplevel"))
    except GitError as error:
        raise UsageError(f"worktree=True needs a git repository, and {cwd} is not in one ({error})") from None
    path = folder.resolve() / Path(source.path).name
    try:
        snapshot, head = await source.snapshot(), await source.resolve("HEAD")
        if within and within.path == source.path:
            snapshot = replace(snapshot, tree=(await work_in(within)).tree)
        is_clean = head and snapshot.tree == await source.resolve("HEAD^{tree}")
        message = "Uncommitted changes at the start of a child's work"
        base = head if head and is_clean else await source.commit(snapshot.tree, message, head)
        private_dir(folder)
        await source.run("-c", "submodule.recurse=false", "worktree", "add", "--quiet", "-b", branch, str(path), base)
        filled, missing = await _fill_submodules(source, snapshot, path)
        inside = path / os.path.relpath(os.path.realpath(cwd), source.path)
        inside.mkdir(parents=True, exist_ok=True)
    except (GitError, OSError) as error:
        await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)
        await forget(source, str(path), branch, keeps_branch=False)
        raise GitError(f"The worktree could not be made: {error}") from error
    worktree = Worktree(str(path), branch, source.path, base, ready_at=await _now())
    return Made(worktree, os.path.normpath(inside), filled, missing)


def branch_name(name: str, session_id: str) -> str:
    return f"prime/{re.sub(r'[^A-Za-z0-9]+', '-', name).strip('-')[:30] or 'child'}-{session_id[:6]}"


async def forget(source: Repository, path: str, branch: str, *, keeps_branch: bool) -> None:
    """Have git forget a worktree whose folder has gone. What it does not know of is no failure."""
    with contextlib.suppress(GitError):
        await source.run("worktree", "remove", "--force", "--force", path)
    for ref in (_kept_ref(branch), *([] if keeps_branch else [f"refs/heads/{branch}"])):
        with contextlib.suppress(GitError):
            await source.run("update-ref", "-d", ref)


async def keep(worktree: Worktree, tree: str, message: str, parent: str) -> str:
    """A commit on no branch, which git's garbage collection leaves alone for as long as the worktree lasts."""
    source, ref = Repository(worktree.source), _kept_ref(worktree.branch)
    commit = await source.commit(tree, message, parent, await source.resolve(ref))
    await source.run("update-ref", ref, commit)
    return commit


async def after_set_up(worktree: Worktree, *, has_succeeded: bool) -> Worktree:
    """Note what the set-up command has made, which is not the child's work."""
    tree = (await Repository(worktree.path).snapshot()).tree
    set_up = await keep(worktree, tree, "Made by the worktree's set-up", worktree.base)
    return replace(worktree, is_set_up=has_succeeded, set_up=set_up, ready_at=await _now())


async def work_in(worktree: Worktree) -> Snapshot:
    """Its files without what the set-up made, and those repositories in it that have changed since."""
    checkout = Repository(worktree.path)
    snapshot = await checkout.snapshot()
    tree, mixed = snapshot.tree, list[str]()
    if worktree.set_up and (undone := await checkout.differences(worktree.set_up, f"{worktree.set_up}^")):
        merged = await three_way(checkout, worktree.set_up, tree, undone, ("child", "start"), markers=False)
        tree, mixed = await checkout.tree_with(tree, merged.changes), [each.path for each in merged.conflicts]
    changed = await asyncio.to_thread(
        lambda: [
            each for each in snapshot.repositories if any(written_since(Path(worktree.path, each), worktree.ready_at))
        ]
    )
    rows = await checkout.names(*DIFF, "-z", "--raw", "--no-renames", "--diff-filter=DT", worktree.base, tree)
    # A submodule that has gone, or a repository that has taken a file's place.
    swapped = [path for facts, path in zip(rows[::2], rows[1::2], strict=True) if GITLINK in facts[1:].split()[:2]]
    return Snapshot(tree, (*changed, *swapped), tuple(mixed))


async def commit_work(worktree: Worktree, message: str) -> None:
    """Put its files on its branch. No commit is lost, wherever the child has moved its HEAD."""
    checkout, ref = Repository(worktree.path), f"refs/heads/{worktree.branch}"
    tree, tip, head = (await work_in(worktree)).tree, await checkout.resolve(ref), await checkout.resolve("HEAD")
    if tip and head and tip != head and await checkout.text("merge-base", tip, head, most=1) == head:
        head = tip
    if tip and tip == head and tree == await checkout.resolve(f"{ref}^{{tree}}"):
        return
    await checkout.run("update-ref", ref, await checkout.commit(tree, message, tip, head))
    if await checkout.text("symbolic-ref", "--quiet", "HEAD", most=1) == ref:
        await checkout.run("reset", "--quiet")


async def diff(worktree: Worktree) -> str:
    """Its unmerged changes, for reading."""
    return await Repository(worktree.path).text(*_PATCH, "-M", worktree.base, (await work_in(worktree)).tree)


async def patch(worktree: Worktree) -> str:
    """Its unmerged changes, for `git apply`. A file that is not UTF-8 goes as a binary one does."""
    checkout, tree = Repository(worktree.path), (await work_in(worktree)).tree
    words = (*_PATCH, "--binary", "-M", worktree.base, tree)
    quoted = ("-c", "core.quotePath=true")

    def sections(listing: bytes) -> list[bytes]:
        return re.split(rb"(?m)^(?=diff --git )", listing)

    plain = await checkout.run(*words)
    with contextlib.suppress(UnicodeDecodeError):
        return plain.decode()
    as_text = sections(await checkout.run(*quoted, *words))
    with scratch_folder() as scratch:
        (scratch / "attributes").write_text("* -diff\n")
        as_binary = sections(await checkout.run(*quoted, "-c", f"core.attributesFile={scratch}/attributes", *words))
    chosen = (text if _is_utf8(text) else binary for text, binary in zip(as_text, as_binary, strict=True))
    return b"".join(chosen).decode(errors="replace")


async def has_unmerged_work(worktree: Worktree) -> bool:
    """Changed files or repositories, or commits that it has moved away from. Raises GitError if git cannot tell."""
    checkout, work = Repository(worktree.path), await work_in(worktree)
    left_behind = ("rev-list", "-1", "--ignore-missing", f"refs/heads/{worktree.branch}", "--not", "HEAD", "--")
    return bool(
        work.repositories or await checkout.differences(worktree.base, work.tree) or await checkout.text(*left_behind)
    )


def written_since(path: Path, moment: float, *, is_cache: bool = False) -> Iterator[Path]:
    """The files at or under a path that are newer than a moment, without caches and what git rewrites by looking."""
    if path.is_symlink() or not path.is_dir():
        is_noise = is_cache or _CACHES.fullmatch(path.name) or path.parts[-2:] == (".git", "index")
        if not is_noise and path.lstat().st_ctime > moment:
            yield path
        return
    names = os.listdir(path)
    is_cache = is_cache or bool(_CACHES.fullmatch(path.name) or {"CACHEDIR.TAG", "pyvenv.cfg"} & set(names))
    for name in names:
        yield from written_since(path / name, moment, is_cache=is_cache and ".git" not in names)


async def _fill_submodules(source: Repository, snapshot: Snapshot, target: Path) -> tuple[list[str], list[str]]:
    """From the parent's copies, uncommitted changes too, and so with no network."""
    rows = await source.names("ls-tree", "-r", "-z", snapshot.tree)
    declared = [row.split("\t", 1)[1] for row in rows if row.startswith(GITLINK)]
    filled = [name for name in declared if Path(source.path, name, ".git").exists()]
    missing = sorted({*declared, *snapshot.repositories} - set(filled))
    for name in filled:
        original, copy = Repository(Path(source.path, name)), Repository(target / name)
        files = await original.snapshot()
        await source.run(
            "-c", "protocol.file.allow=always", "clone", "--quiet", "--no-checkout", original.path, copy.path
        )
        await copy.run("update-ref", "--no-deref", "HEAD", await original.text("rev-parse", "HEAD"))
        await copy.run("read-tree", "--reset", "-u", files.tree)
        await copy.run("reset", "--quiet")
        missing += (f"{name}/{each}" for each in (await _fill_submodules(original, files, target / name))[1])
    return filled, missing


async def _now() -> float:
    """A moment that every file so far is no newer than, and every later one is. Their clock moves in coarse steps."""
    moment = time.time()
    await asyncio.sleep(0.02)
    return moment


def _kept_ref(branch: str) -> str:
    return f"refs/prime-tui/merged/{branch}"


def _is_utf8(data: bytes) -> bool:
    return data.decode(errors="replace").encode() == data
