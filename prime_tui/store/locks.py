"""File locks, which the OS frees when their holder dies. Lock files are never unlinked or inherited."""

import fcntl
import os
import weakref
from pathlib import Path

from prime_tui.support.paths import open_private


class FileLock:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._descriptor: int | None = None

    @property
    def is_held(self) -> bool:
        return self._descriptor is not None

    def acquire(self, *, shared: bool = False, wait: bool = False) -> bool:
        """Take the lock, or change its mode. False if someone else holds it."""
        if self._descriptor is None:
            self._descriptor = open_private(self._path, os.O_RDWR)
        mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        try:
            fcntl.flock(self._descriptor, mode if wait else mode | fcntl.LOCK_NB)
        except BlockingIOError:
            self.release()
            return False
        return True

    def release(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None


class TreeLocks:
    """One lock per tree of agents. Whoever holds it runs that tree."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._taken: weakref.WeakValueDictionary[str, FileLock] = weakref.WeakValueDictionary()

    def take(self, root_id: str) -> FileLock | None:
        lock = FileLock(self._folder / root_id)
        if not lock.acquire():
            return None
        self._taken[root_id] = lock
        return lock

    def is_owned(self, root_id: str) -> bool:
        """The probe holds the lock for an instant, so whoever wants it must try more than once."""
        if (ours := self._taken.get(root_id)) and ours.is_held:
            return True
        probe = FileLock(self._folder / root_id)
        try:
            return not probe.acquire(shared=True)
        finally:
            probe.release()
