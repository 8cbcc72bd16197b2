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

from prime_tui.errors import PrimeError, UsageError
from prime_tui.paths import Home, missing_path, private_dir
from prime_tui.runtime.git import GitError
from prime_tui.runtime.workspace import worktrees
from prime_tui.store import Store

_STORE = "store.db"


async def write_backup(home: Home, store: Store, target: Path) -> None:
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
            for session in await store.read(lambda db: db.sessions.with_worktrees()):
                with contextlib.suppress(GitError):
                    if session.worktree and (patch := await worktrees.patch(session.worktree)):
                        (private_dir(staged / "sessions" / session.id) / "unmerged.patch").write_bytes(patch.encode())
            await asyncio.to_thread(_pack, staged, Path(scratch, "archive"))
            Path(scratch, "archive").rename(target)
    except OSError as error:
        raise PrimeError(f"Cannot write {target}: {error.strerror}.") from error


def restore_backup(home: Home, archive: Path) -> None:
    """Only into a home with no store, so that nothing is ever overwritten."""
    if not archive.is_file():
        raise missing_path("The backup", archive)
    if (home.data_dir / _STORE).exists():
        raise UsageError(f"{home.data_dir / _STORE} exists. Move that folder away first, or set PRIME_TUI_HOME.")
    try:
        with tempfile.TemporaryDirectory(dir=private_dir(home.data_dir)) as scratch, tarfile.open(archive) as tar:
            for member in filter(tarfile.TarInfo.isfile, tar):
                if Path(member.name).is_absolute() or ".." in Path(member.name).parts:
                    raise tarfile.TarError(f"it names {member.name}")
                path = Path(scratch, member.name)
                private_dir(path.parent)
                with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                    shutil.copyfileobj(tar.extractfile(member) or io.BytesIO(), file)
            if not Path(scratch, _STORE).exists():
                raise tarfile.TarError("it holds no store")
            for folder in Path(scratch).glob("sessions/*"):
                folder.rename(private_dir(home.data_dir / "sessions") / folder.name)
            Path(scratch, _STORE).rename(home.data_dir / _STORE)
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise UsageError(f"{archive} is not a whole backup of prime-tui: {str(error).splitlines()[0]}") from None
    except OSError as error:
        raise PrimeError(f"Cannot restore {archive}: {error}.") from error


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
