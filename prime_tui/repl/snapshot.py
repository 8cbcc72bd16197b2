"""Saving the namespace, from a forked copy of the kernel, so that no cell waits for it.

A snapshot is the variables' pickles, one after another and sharing a memo, then a JSON manifest and its length.
"""

from __future__ import annotations

import contextlib
import gc
import json
import linecache
import os
import re
import signal
import sys
import threading
import time
import types
import warnings
from collections.abc import Iterator
from typing import Any

from . import context
from .pickling import Pickler, own_variables, reason_for

FORMAT = 1
SUFFIX = ".snapshot"
KEPT = 2
_DEEPEST = 5000
LAST_MAP = "rlm.last_map"
_DOTTED_IMPORT = re.compile(r"\bimport\s+([\w., ]+)")

start_path: list[str] = []
"""sys.path as the kernel began, to tell what cells have added."""
submodules: set[str] = set()
_saver: threading.Thread | None = None


class _Sink:
    """Counts what a trial pickle writes, and ends one that is too large."""

    def __init__(self, limit: int) -> None:
        self.size = 0
        self._limit = limit

    def write(self, data: Any) -> None:
        self.size += memoryview(data).nbytes
        if self.size > self._limit:
            raise TypeError("it is too large to save")


def save(folder: str, key: int, max_bytes: int, seconds: float, wait: bool) -> None:
    """Prints "busy" if the last save is still going and `wait` is false."""
    global _saver
    if _saver and _saver.is_alive():
        if not wait:
            print("busy")
            return
        _saver.join()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Threads are the worry, and the copy only pickles, under a deadline.
        pid = os.fork()
    if pid == 0:
        try:
            _become_saver()
            _write(folder, key, max_bytes, seconds)
        finally:
            os._exit(0)
    _saver = threading.Thread(target=_reap, args=(pid, seconds), name="snapshot", daemon=True)
    _saver.start()
    if wait:
        _saver.join()


def keys_in(folder: str) -> list[int]:
    """Newest first."""
    names = os.listdir(folder) if os.path.isdir(folder) else []
    return sorted((int(name[: -len(SUFFIX)]) for name in names if re.fullmatch(rf"\d+{SUFFIX}", name)), reverse=True)


def _reap(pid: int, seconds: float) -> None:
    def kill() -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)

    deadline = threading.Timer(seconds, kill)
    deadline.daemon = True
    deadline.start()
    with contextlib.suppress(ChildProcessError):
        os.waitpid(pid, 0)
    deadline.cancel()


def _become_saver() -> None:
    gc.disable()  # A finaliser run here would flush or delete the kernel's files behind its back.
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for descriptor in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    os.nice(5)
    sys.setrecursionlimit(min(sys.getrecursionlimit(), _DEEPEST))  # Deeper, and the stack itself would overflow.


def _write(folder: str, key: int, max_bytes: int, seconds: float) -> None:
    from IPython.core.getipython import get_ipython

    ipython: Any = get_ipython()
    values = own_variables()
    if None in (replies := ipython.user_ns_hidden["rlm"].last_map):
        values[LAST_MAP] = replies  # They are paid for, and no variable has them yet.
    aliases = [name for name, value in values.items() if context.is_from_path(value)]
    kept, skipped = _choose({n: v for n, v in values.items() if n not in aliases}, max_bytes, seconds)

    os.makedirs(folder, mode=0o700, exist_ok=True)
    partial = os.path.join(folder, "partial")
    with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        try:
            pickler = Pickler(file)
            for name in kept:
                pickler.dump(values[name])
            manifest = {
                "format": FORMAT,
                "python": sys.implementation.cache_tag,
                "time": time.time(),
                "names": kept,
                "skipped": skipped,
                "context_aliases": aliases,
                "cwd": os.getcwd() if os.path.exists(".") else None,
                "added_path": [entry for entry in sys.path if isinstance(entry, str) and entry not in start_path],
                "submodules": _imported_submodules(),
                "cell_count": ipython.execution_count,
                "sources": {name: linecache.getlines(name) for name in pickler.cells_used if name.startswith("<cell")},
            }
            trailer = json.dumps(manifest).encode()
            file.write(trailer + len(trailer).to_bytes(8, "big"))
            file.flush()
            os.fsync(file.fileno())
        except BaseException:
            os.unlink(partial)
            raise
    os.replace(partial, os.path.join(folder, f"{key}{SUFFIX}"))
    for old in keys_in(folder)[KEPT:]:
        os.unlink(os.path.join(folder, f"{old}{SUFFIX}"))


def _choose(values: dict[str, Any], max_bytes: int, seconds: float) -> tuple[list[str], dict[str, str]]:
    """Try each value alone, so that one bad one cannot spoil the file. Then the smallest get the room."""
    sizes, skipped = {}, {}
    deadline = time.monotonic() + seconds * 0.4
    for name, value in values.items():
        sink = _Sink(max_bytes)
        try:
            with _time_limit(max(0.01, (deadline - time.monotonic()) / 2)):
                Pickler(sink).dump(value)
        except Exception as error:
            skipped[name] = reason_for(error)
        else:
            sizes[name] = sink.size
    counted: set[int] = set()
    for name in sorted(sizes, key=sizes.__getitem__):
        max_bytes -= 0 if id(values[name]) in counted else sizes[name]
        counted.add(id(values[name]))
        if max_bytes < 0:
            skipped[name] = "it is too large to save"
    # Modules and code first: rebuilding an object may need them.
    kept = (name for name in sizes if name not in skipped)
    return sorted(
        kept, key=lambda name: not isinstance(values[name], (types.ModuleType, types.FunctionType, type))
    ), skipped


@contextlib.contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    def expire(*_: object) -> None:
        raise TypeError("it is too slow to save")

    signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _imported_submodules() -> list[str]:
    """`import a.b` only binds `a`, which on its own would come back without `b`."""
    source = "".join(
        line for name in list(linecache.cache) if name.startswith("<cell") for line in linecache.getlines(name)
    )
    named = {word for names in _DOTTED_IMPORT.findall(source) for word in re.split(r"[, ]+", names) if "." in word}
    return sorted(name for name in named | submodules if name in sys.modules)
