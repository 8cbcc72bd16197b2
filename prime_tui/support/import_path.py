"""Keeps a project's files from being imported in place of the modules that prime-tui needs."""

import os
import sys


def prefer_installed_modules() -> None:
    """Move PYTHONPATH behind the standard library and site-packages. The variable stays as it is, for kernels."""
    # The entries are kept, because `pip install --target` puts prime-tui's own dependencies there.
    archive = f"python{sys.version_info.major}{sys.version_info.minor}"
    for position, entry in enumerate(sys.path):
        if os.path.basename(entry) in (f"{archive}.zip", f"{archive}t.zip"):  # The standard library starts here.
            sys.path[:] = sys.path[position:] + sys.path[:position]
            return
