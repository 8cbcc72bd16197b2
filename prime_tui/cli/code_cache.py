"""A __pycache__ for the methods that `dataclasses` generates.

It compiles them from text at every import, which took a quarter of a one-cell run. Only the command does this: a
program that imports prime_tui is left alone.
"""

import atexit
import contextlib
import dataclasses
import marshal
import os
import sys
from pathlib import Path
from types import CodeType
from typing import Any

from prime_tui.support.paths import open_private

_MOST = 5000


def install(folder: Path) -> None:
    path = folder / f"dataclasses.{sys.implementation.cache_tag}"
    compiled: dict[str, CodeType] = {}
    with contextlib.suppress(OSError, ValueError, EOFError, TypeError):
        compiled |= marshal.loads(path.read_bytes())
    known = len(compiled)

    def run(source: str, *namespaces: Any) -> None:
        if source not in compiled:
            compiled[source] = compile(source, "<string>", "exec", dont_inherit=True)
        exec(compiled[source], *namespaces)

    def save() -> None:
        if len(compiled) > known:
            temporary = path.with_suffix(f".{os.getpid()}")
            with contextlib.suppress(OSError):
                with open(open_private(temporary, os.O_WRONLY | os.O_TRUNC), "wb") as file:
                    file.write(marshal.dumps(compiled if len(compiled) < _MOST else {}))
                temporary.replace(path)

    vars(dataclasses)["exec"] = run  # A module's own name comes before the built-in one.
    atexit.register(save)
