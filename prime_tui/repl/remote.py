"""Fitting out a stock ipykernel on another machine, which has been sent this package."""

from __future__ import annotations

import atexit
import os
import shutil
import sys
from typing import Any

from . import namespace, snapshot, transfer

_folder = ""


def install(folder: str, cwd: str | None) -> None:
    from IPython.core.getipython import get_ipython

    global _folder
    _folder, transfer.is_remote = folder, True
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    if cwd:
        os.chdir(os.path.expanduser(cwd))
    os.environ.update(PAGER="cat", GIT_PAGER="cat", GIT_EDITOR="true", GIT_TERMINAL_PROMPT="0")
    for forces_colour in ("CLICOLOR", "CLICOLOR_FORCE", "FORCE_COLOR"):
        os.environ.pop(forces_colour, None)
    ipython: Any = get_ipython()
    ipython.displayhook.cache_size = 0
    ipython.displayhook.update_user_ns = lambda _: None  # It would keep every result.
    sys.path.append(packages := os.path.join(folder, "packages"))
    namespace.install(ipython, {"project": os.getcwd(), "packages": packages, "uv": "", "folder": folder})
    print(folder, flush=True)


def save(key: int, max_bytes: int, seconds: float) -> None:
    folder = os.path.join(_folder, "snapshots")
    snapshot.save(folder, key, max_bytes, seconds, wait=True)
    transfer.send(os.path.join(folder, f"{key}{snapshot.SUFFIX}"), "snapshot")
