"""The locks that say which trees have an owner."""

import weakref
from pathlib import Path

from prime_tui.support.file_lock import FileLock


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
