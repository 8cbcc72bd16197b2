"""A job writes straight to its log file, so that it does not depend on anyone reading it."""

import contextlib
import os
from pathlib import Path

from prime_tui.store.jobs import Job
from prime_tui.support.paths import Home, open_plain
from prime_tui.support.text import printable

MAX_LOG_BYTES = 100_000_000
_KEPT_ON_TRIM = 1_000_000


def log_path(home: Home, job: Job) -> Path:
    return home.session_dir(job.session_id) / "logs" / f"job-{job.id}.log"


def read_tail(path: Path, lines: int, max_bytes: int = 64_000) -> str:
    return "\n".join(printable(_last_bytes(path, max_bytes).decode(errors="replace")).rstrip().split("\n")[-lines:])


def trim(path: Path) -> int:
    """Returns its size. The job appends, so it goes on at the new end."""
    with contextlib.suppress(OSError), open_plain(path, "r+b") as file:
        if file.seek(0, os.SEEK_END) > MAX_LOG_BYTES:
            kept = _last_bytes(path, _KEPT_ON_TRIM)
            file.truncate(file.seek(0))
            file.write(b"[... earlier output dropped ...]\n" + kept)
        return file.tell()
    return 0


def _last_bytes(path: Path, count: int) -> bytes:
    try:
        with open_plain(path) as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - count))
            return file.read(count)
    except OSError:
        return b""
