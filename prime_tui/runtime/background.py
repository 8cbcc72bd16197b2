"""Starting an owner in the background, for a process that should not run a tree itself."""

import subprocess
import sys

from prime_tui.paths import Home

_started: dict[tuple[Home, str], subprocess.Popen[bytes]] = {}


def ensure_background_owner(home: Home, root_id: str) -> None:
    """Does nothing while the last one that we started for this tree is still coming up or running."""
    last = _started.get((home, root_id))
    if last is None or last.poll() is not None:
        folders = (home.config_dir, home.data_dir, home.cache_dir)
        _started[home, root_id] = subprocess.Popen(
            [sys.executable, "-P", "-m", "prime_tui.runtime", *map(str, folders), root_id],
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
