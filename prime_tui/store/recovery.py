"""Telling a lost store from a new one, and keeping what a lost one left behind."""

import os
import tempfile
import time
from pathlib import Path

from prime_tui.store.disk_reserve import RESERVE
from prime_tui.support.errors import PrimeError
from prime_tui.support.paths import private_dir

SET_ASIDE = "set-aside"
_HEADER_BYTES = 100
_JOURNALS = ("store.db-wal", "store.db-shm", "store.db-journal")
# These are named after a store's rows. Another store would take them for its own, or for litter.
_DEPENDENT = ("sessions", "checkpoints", "changes/kept")


class StoreError(PrimeError):
    """The store could not be read or written. What it had committed before is safe."""


def damaged(path: Path, cause: object) -> StoreError:
    return StoreError(
        f"{path} is damaged ({cause}). Run `prime-tui shutdown` and move that file away. "
        "Then `prime-tui restore FILE` brings back a backup, or any other command starts a new store."
    )


def is_blank(path: Path) -> bool:
    """SQLite would take such a file for a new database, and delete its write-ahead log."""
    return not path.exists() or path.stat().st_size < _HEADER_BYTES


def has_old_data(folder: Path) -> bool:
    return any(_holds_something(folder / name) for name in (*_JOURNALS, *_DEPENDENT, "worktrees", "locks", RESERVE))


def set_aside(folder: Path) -> Path | None:
    """Move what a lost store left into a new folder, and return that. No process may have the store open."""
    target = None
    for name in _left_behind(folder):
        if target is None:
            target = Path(tempfile.mkdtemp(dir=private_dir(folder / SET_ASIDE), prefix=time.strftime("%Y-%m-%d-")))
        private_dir((target / name).parent)
        (folder / name).rename(target / name)
    return target


def sync(path: Path) -> None:
    """Wait until a file, or a folder's list of names, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _left_behind(folder: Path) -> list[str]:
    return [name for name in ("store.db", *_JOURNALS, *_DEPENDENT) if _holds_something(folder / name)]


def _holds_something(path: Path) -> bool:
    return any(path.iterdir()) if path.is_dir() else path.exists() and path.stat().st_size > 0
