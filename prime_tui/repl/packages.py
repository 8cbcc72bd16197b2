"""`%pip install`, into a folder of the kernel's own: neither the project's environment nor prime-tui's changes."""

from __future__ import annotations

import importlib
import shlex
import sys
from typing import Any

from .shell import run_and_print


def pip_command(uv: str, verb: str, folder: str) -> list[str]:
    """Another machine may have no uv."""
    if uv:
        return [uv, "pip", verb, "--python", sys.executable, "--target", folder, "--no-progress"]
    return [sys.executable, "-m", "pip", verb, *(["--target", folder] if verb == "install" else [])]


def install(ipython: Any, uv: str, folder: str) -> None:
    def pip(line: str) -> None:
        """%pip install, uninstall or list packages for this project's kernels."""
        words = shlex.split(line)
        if words[:1] == ["pip"]:
            del words[0]
        if not words or words[0] not in ("install", "uninstall", "list", "freeze", "show"):
            raise ValueError("Use %pip install, uninstall, list, freeze or show.")
        run_and_print(shlex.join([*pip_command(uv, words[0], folder), *(word for word in words[1:] if word != "-y")]))
        sys.path_importer_cache.pop(folder, None)
        importlib.invalidate_caches()

    for name in ("pip", "uv"):
        ipython.register_magic_function(pip, "line", name)
