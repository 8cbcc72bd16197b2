"""Reads the file that has all of a cell's or a job's output, where its event has only a part."""

import contextlib
import os
from pathlib import Path

from prime_tui.support.paths import Home, open_plain

MAX_BYTES = 20_000_000


def read_saved_output(home: Home, session_id: str, path: str) -> str:
    """Empty if the file is gone. Of a larger one than the limit, the end."""
    own = home.session_dir(session_id)
    # A fork has its own link to the file, which outlives the session that wrote it.
    for each in (Path(path), own / Path(path).name):
        with contextlib.suppress(OSError, ValueError):
            if each.resolve().is_relative_to(own.parent.resolve()):  # An imported event could name any file.
                with open_plain(each) as file:
                    skipped = file.seek(max(0, file.seek(0, os.SEEK_END) - MAX_BYTES))
                    note = f"[... the first {skipped:,} bytes are only in {each} ...]\n" if skipped else ""
                    return note + file.read(MAX_BYTES).decode(errors="replace")
    return ""
