"""What is on disk in a home: how much room it takes, and what belongs to no session."""

import contextlib
import os
import time
from pathlib import Path

from prime_tui.store import Store
from prime_tui.support.paths import Home

# Something this new may belong to an agent that is being started right now.
LEFTOVER_AGE_SECONDS = 600


def bytes_in(*paths: Path) -> int:
    """The room that files take, which for a file with holes is less than its length."""
    total = 0
    for path in paths:
        for file in [path] if path.is_file() else (Path(d, name) for d, _, names in os.walk(path) for name in names):
            with contextlib.suppress(OSError):
                total += file.lstat().st_blocks * 512
    return total


def is_old(path: Path) -> bool:
    with contextlib.suppress(FileNotFoundError):
        return time.time() - path.lstat().st_mtime > LEFTOVER_AGE_SECONDS
    return False


async def without_session(home: Home, store: Store, *parents: str) -> list[Path]:
    """Of the entries in these folders, which are named after sessions, those whose session has gone."""
    paths = [path for name in parents for path in home.data_dir.glob(f"{name}/*")]
    known = {each.id for each in await store.read(lambda db: db.sessions.some(path.name for path in paths))}
    return [path for path in paths if path.name not in known and is_old(path)]
