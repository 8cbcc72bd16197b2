"""A file lock, which the OS frees when its holder dies. Its file is never unlinked or inherited."""

import fcntl
import os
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
