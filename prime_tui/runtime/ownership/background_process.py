"""Starting an owner in the background, for a process that should not run a tree itself."""

import os
import subprocess
import sys

import psutil

from prime_tui.support.paths import Home

_MODULE = "prime_tui.runtime"
_started: dict[tuple[Home, str], subprocess.Popen[bytes]] = {}


def ensure_background_owner(home: Home, root_id: str) -> None:
    """Does nothing while the last one that we started for this tree is still coming up or running."""
    last = _started.get((home, root_id))
    if last is None or last.poll() is not None:
        folders = (home.config_dir, home.data_dir, home.cache_dir)
        _started[home, root_id] = subprocess.Popen(
            [sys.executable, "-P", "-m", _MODULE, *map(str, folders), root_id],
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )


def background_owners(home: Home) -> list[psutil.Process]:
    """Found by their command lines, so that one that has yet to open the store is among them."""
    found = []
    for process in psutil.process_iter(["cmdline"]):
        match process.info["cmdline"]:
            case [_, "-P", "-m", module, _, data_dir, _, _] if module == _MODULE:
                if os.path.realpath(data_dir) == os.path.realpath(home.data_dir):
                    found.append(process)
    return found
