"""How a long job shares the write lock, and a nearly full disk, with everyone else."""

import shutil
import time
from pathlib import Path

MOST_STEP_BYTES = 1_000_000
_LEAST_STEP_BYTES = 16_000
_WORK_SECONDS = 0.4
# A writer that waits for SQLite's lock tries again every 0.1 s, so it could miss a shorter gap.
_GAP_SECONDS = 0.12


class Pacer:
    def __init__(self, path: Path) -> None:
        self._folder = path.parent
        self._since = time.monotonic()

    def budget(self) -> int:
        """How many bytes the next step may change. The journal needs several times that."""
        return max(_LEAST_STEP_BYTES, min(MOST_STEP_BYTES, shutil.disk_usage(self._folder).free // 16))

    def pause(self) -> float:
        """How many seconds to leave the lock alone before the next step."""
        if time.monotonic() - self._since < _WORK_SECONDS:
            return 0
        self._since = time.monotonic() + _GAP_SECONDS
        return _GAP_SECONDS
