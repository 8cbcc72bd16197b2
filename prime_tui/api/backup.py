"""One archive with a live store and the files that it refers to. Keys and the config are not in it."""

import asyncio
import contextlib
import io
import os
import shutil
import tarfile
import tempfile
import zlib
from collections.abc import Iterable
from pathlib import Path

from prime_tui.api.client import Client
from prime_tui.runtime.base.clock import Clock
from prime_tui.runtime.base.git import GitError
from prime_tui.runtime.base.services import Services
from prime_tui.runtime.workspace import removal, worktrees
from prime_tui.runtime.workspace.plan import shown
from prime_tui.runtime.workspace.repository import Repository
from prime_tui.store import Store, recovery, schema
from prime_tui.store.sessions import SessionGone, Worktree
from prime_tui.support.errors import PrimeError, UsageError
from prime_tui.support.paths import Home, missing_path, private_dir
from prime_tui.support.text import listed

_STORE = "store.db"


async def back_up(home: Home, target: Path) -> list[str]:
    async with Store.open(home.data_dir) as store:
        return await write_backup(home, store, target)


async def forget_job_processes(client: Client) -> None:
    """For a store that was just restored: the processes of its live jobs are the original's."""
    await client.store.write(lambda db: db.jobs.forget_processes())


async def write_backup(home: Home, store: Store, target: Path) -> list[str]:
    """Returns a sentence for each piece of work that is not in it, or may not be."""
    if target.exists():
        raise UsageError(f"{target} exists already.")
    if not target.parent.is_dir():
        raise missing_path("The directory", target.parent)
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".backup-") as scratch:
            staged, sessions = Path(scratch, "staged"), home.data_dir / "sessions"
            # A snapshot must not be newer than the events, and a file that an event names must not be older.
            await asyncio.to_thread(_copy, sessions.glob("*/snapshots/*.snapshot"), home.data_dir, staged)
            await store.copy_to(private_dir(staged) / _STORE)
            await asyncio.to_thread(
                _copy,
                filter(
                    Path.is_file, [*sessions.glob("*/*"), *sessions.glob("*/dropped/*"), *sessions.glob("*/logs/*")]
                ),
                home.data_dir,
                staged,
            )
            left_out = await _save_worktrees(home, store, staged)
            await asyncio.to_thread(_pack, staged, Path(scratch, "archive"))
            Path(scratch, "archive").rename(target)
    except OSError as error:
        raise PrimeError(f"Cannot write {target}: {error.strerror}.") from error
    if any(home.data_dir.glob("kept/*")):
        left_out.append(f"The files of deleted agents in {home.data_dir / 'kept'}.")
    return left_out


def restore_backup(home: Home, archive: Path) -> Path | None:
    """Nothing is overwritten. Returns the folder to which the files of an earlier store were moved, if it left any."""
    if not archive.is_file():
        raise missing_path("The backup", archive)
    store = home.data_dir / _STORE
    try:
        _require_no_store(store)
        with tempfile.TemporaryDirectory(dir=private_dir(home.data_dir), prefix=".restore-") as scratch:
            _unpack(archive, Path(scratch))
            with schema.alone(store) as only_user:
                _require_no_store(store)
                if not only_user:
                    raise UsageError("Other processes still use the earlier store. Run `prime-tui shutdown` first.")
                earlier = recovery.set_aside(home.data_dir)
                for folder in Path(scratch).glob("sessions/*"):
                    folder.rename(private_dir(home.data_dir / "sessions") / folder.name)
                # The store comes last, so that a restore which is cut short can be run again.
                Path(scratch, _STORE).rename(store)
                recovery.sync(home.data_dir)
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise UsageError(f"{archive} is not a complete backup of prime-tui: {str(error).splitlines()[0]}") from None
    except OSError as error:
        raise PrimeError(f"Cannot restore {archive}: {error}.") from error
    return earlier


def _require_no_store(store: Path) -> None:
    if not recovery.is_blank(store):
        raise UsageError(f"{store} exists. Run `prime-tui shutdown` and move that file away, or set PRIME_TUI_HOME.")


def _unpack(archive: Path, folder: Path) -> None:
    with tarfile.open(archive) as tar:
        for member in filter(tarfile.TarInfo.isfile, tar):
            if Path(member.name).is_absolute() or ".." in Path(member.name).parts:
                raise tarfile.TarError(f"it names {member.name}")
            path = folder / member.name
            private_dir(path.parent)
            with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                shutil.copyfileobj(tar.extractfile(member) or io.BytesIO(), file)
    if not (folder / _STORE).exists():
        raise tarfile.TarError("it holds no store")
    if damage := schema.find_damage(folder / _STORE):
        raise tarfile.TarError(f"its store is damaged ({damage})")
    recovery.sync(folder / _STORE)


async def _save_worktrees(home: Home, store: Store, staged: Path) -> list[str]:
    agents = await store.read(lambda db: db.sessions.with_worktrees())
    ids = {agent.worktree.path: agent.id for agent in agents if agent.worktree}
    found: list[removal.Remains] = []
    services = Services(home, store, Clock())
    try:
        for root_id in dict.fromkeys(agent.root_id for agent in agents):
            with contextlib.suppress(SessionGone):
                found += await removal.survey(services, root_id)
    finally:
        await services.close()
    left_out = []
    for remains in found:
        if session_id := ids.get(remains.worktree.path):
            left_out += await _save_worktree(remains, staged / "sessions" / session_id)
    return left_out


async def _save_worktree(remains: removal.Remains, folder: Path) -> list[str]:
    name, worktree = remains.agent, remains.worktree
    try:
        patch = await worktrees.patch(worktree)
    except (GitError, OSError) as error:
        cause = str(error).rstrip(".")
        return [f"Any work of {name}, in {worktree.path} or on the branch {worktree.branch}. Git failed: {cause}."]
    if patch:
        (private_dir(folder) / "unmerged.patch").write_bytes(patch.encode())
    left_out = []
    if remains.why_left:
        left_out.append(f"Some of what {name} has in {worktree.path}: {remains.why_left.rstrip('.')}.")
    if remains.ignored:
        left_out.append(
            f"What {name} wrote that git ignores, in {worktree.path}: {listed([*map(shown, remains.ignored)])}."
        )
    if remains.is_unmerged and (not patch or await _has_left_commits(worktree)):
        left_out.append(f"The commits of {name} on the branch {worktree.branch}.")
    return left_out


async def _has_left_commits(worktree: Worktree) -> bool:
    """A patch holds the files as they are, and so nothing of commits that the child has moved away from."""
    words = ("rev-list", "-1", "--ignore-missing", f"refs/heads/{worktree.branch}", "--not", "HEAD", "--")
    with contextlib.suppress(GitError):
        return bool(await Repository(worktree.path).text(*words))
    return True


def _copy(files: Iterable[Path], base: Path, staged: Path) -> None:
    """A log can grow or be trimmed while it is read, which an archive's entry cannot."""
    for file in files:
        if not file.is_symlink():
            with contextlib.suppress(FileNotFoundError):
                shutil.copy(file, private_dir(staged / file.parent.relative_to(base)), follow_symlinks=False)


def _pack(folder: Path, archive: Path) -> None:
    with open(os.open(archive, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
        with tarfile.open(fileobj=file, mode="w:gz", compresslevel=1) as tar:
            for path in sorted(folder.iterdir()):
                tar.add(path, path.name)
        file.flush()
        os.fsync(file.fileno())
