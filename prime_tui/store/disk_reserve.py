"""A file that only takes up room. Deleting from the store takes room too, so on a full disk `prune` removes it."""

import contextlib
import os
import shutil
from pathlib import Path

from prime_tui.support.paths import open_private

RESERVE_BYTES = 4_000_000
RESERVE = "reserve"


def is_short_of_room(folder: Path) -> bool:
    return shutil.disk_usage(folder).free < 2 * RESERVE_BYTES


def keep_reserve(folder: Path) -> None:
    path = folder / RESERVE
    with contextlib.suppress(OSError):
        # The margin stops a process that starts during a prune from taking back what that has just released.
        if not path.exists() and shutil.disk_usage(folder).free > 4 * RESERVE_BYTES:
            with open(open_private(path, os.O_WRONLY), "wb") as file:
                if hasattr(os, "posix_fallocate"):
                    os.posix_fallocate(file.fileno(), 0, RESERVE_BYTES)
                else:
                    file.write(bytes(RESERVE_BYTES))


def release_reserve(folder: Path) -> None:
    (folder / RESERVE).unlink(missing_ok=True)
