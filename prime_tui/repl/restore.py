"""Bringing a snapshot back into a new kernel, without touching the project."""

from __future__ import annotations

import contextlib
import gc
import importlib
import json
import linecache
import os
import pickle
import sys
import threading
import types
from collections.abc import Iterator
from typing import IO, Any

from . import snapshot
from .pickling import Broken, TolerantUnpickler, namespace

_CHANGES_A_PATH = frozenset(
    {
        "os.remove",
        "os.rename",
        "os.rmdir",
        "os.mkdir",
        "os.truncate",
        "os.chmod",
        "os.link",
        "os.symlink",
        "shutil.rmtree",
        "sqlite3.connect",
    }
)
_STARTS_A_PROCESS = frozenset({"subprocess.Popen", "os.system", "os.posix_spawn", "os.exec", "os.fork"})
_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC


def restore(path: str, project: str) -> None:
    """Prints a JSON report as its last line. Raises if the file as a whole is unreadable."""
    from IPython.core.getipython import get_ipython

    with open(path, "rb") as file:
        manifest = _read_manifest(file)
        sys.path[:0] = [entry for entry in manifest["added_path"] if entry not in sys.path]
        with contextlib.suppress(OSError, TypeError):
            os.chdir(manifest["cwd"])
        with _hands_off(project):
            for name in manifest["submodules"]:
                with contextlib.suppress(Exception):
                    importlib.import_module(name)
            values, failed = _load(file, manifest)
    live = namespace()
    values.pop(snapshot.LAST_MAP, None)
    ipython: Any = get_ipython()
    ipython.user_ns_hidden["rlm"].last_map = live.pop(snapshot.LAST_MAP, [])
    live.update({name: live["context"] for name in manifest["context_aliases"] if "context" in live})
    snapshot.submodules.update(manifest["submodules"])
    for name, lines in manifest["sources"].items():
        linecache.cache[name] = (sum(map(len, lines)), None, lines, name)
    ipython.execution_count = manifest["cell_count"] + 1
    report = {"time": manifest["time"], "restored": len(values), "skipped": manifest["skipped"], "failed": failed}
    print(f"\n{json.dumps(report)}")


def _read_manifest(file: IO[bytes]) -> dict[str, Any]:
    end = file.seek(-8, os.SEEK_END)
    length = int.from_bytes(file.read(8), "big")
    if length > end:
        raise ValueError("the snapshot is damaged")
    file.seek(end - length)
    manifest: dict[str, Any] = json.loads(file.read(length))
    if manifest["format"] > snapshot.FORMAT:
        raise ValueError("the snapshot was written by a newer prime-tui")
    return manifest


def _load(file: IO[bytes], manifest: dict[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    is_same_python = manifest["python"] == sys.implementation.cache_tag
    if is_same_python:
        with contextlib.suppress(Exception, SystemExit):  # The quick way, which is all or nothing.
            file.seek(0)
            quick = pickle.Unpickler(file)
            return _bound(quick, manifest["names"]), {}
    file.seek(0)
    tolerant = TolerantUnpickler(file, is_same_python)
    values = _bound(tolerant, manifest["names"])
    failed = {name: why for name, value in values.items() if (why := _damage_in(value, tolerant.spoiled))}
    for name in failed:
        del values[name], namespace()[name]
    return values, failed


def load_tolerantly(file: IO[bytes], is_same_python: bool) -> tuple[dict[str, Any], dict[str, str]]:
    """One pickled dict: the values that could be rebuilt, and why each of the others could not."""
    start = file.tell()
    if is_same_python:
        with contextlib.suppress(Exception, SystemExit):
            return pickle.load(file), {}
    file.seek(start)
    tolerant = TolerantUnpickler(file, is_same_python)
    values = tolerant.load()
    failed = {name: why for name, value in values.items() if (why := _damage_in(value, tolerant.spoiled))}
    return {name: value for name, value in values.items() if name not in failed}, failed


def _bound(unpickler: Any, names: list[str]) -> dict[str, Any]:
    """Each is bound as it is read, because rebuilding a later one may run code that uses it."""
    for name in names:
        namespace()[name] = unpickler.load()
    return {name: namespace()[name] for name in names}


def _damage_in(value: object, spoiled: dict[int, tuple[object, str]]) -> str | None:
    seen = {id(namespace()), *(id(getattr(module, "__dict__", None)) for module in list(sys.modules.values()))}
    pending = [value]
    while pending:
        each = pending.pop()
        if isinstance(each, Broken):
            return each.reason
        if id(each) in spoiled:
            return spoiled[id(each)][1]
        is_imported = isinstance(each, types.ModuleType) or (isinstance(each, type) and each.__module__ != "__main__")
        if id(each) not in seen and not is_imported:
            seen.add(id(each))
            pending += gc.get_referents(each)
    return None


@contextlib.contextmanager
def _hands_off(project: str) -> Iterator[None]:
    """Unpickling runs code. Whatever that code is, it may not change the project's files or start a process."""
    guarded = {threading.get_ident()}
    inside = os.path.join(os.path.realpath(project), "")

    def is_ours(path: object) -> bool:
        return (
            isinstance(path, (str, bytes, os.PathLike))
            and path != ":memory:"
            and os.path.realpath(os.fsdecode(path)).startswith(inside)
        )

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if not guarded or threading.get_ident() not in guarded:
            return
        writes = event in _CHANGES_A_PATH or (event == "open" and arguments[2] & _WRITE_FLAGS)
        if (writes and any(map(is_ours, arguments[: 1 if event == "open" else 2]))) or (
            event in _STARTS_A_PROCESS and not _is_importing_a_library(inside)
        ):
            raise PermissionError("restoring it would change files or start a process")

    sys.addaudithook(audit)  # A hook cannot be removed, so afterwards it only returns.
    wrote_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        yield
    finally:
        guarded.clear()
        sys.dont_write_bytecode = wrote_bytecode


def _is_importing_a_library(project: str) -> bool:
    """Many ask the system a question as they load. One of the project's own scripts may do anything."""
    frame: types.FrameType | None = sys._getframe()
    while frame and not (frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") != "__main__"):
        frame = frame.f_back
    if frame is None:
        return False
    source = os.path.realpath(frame.f_code.co_filename)
    return "site-packages" in source or not source.startswith(project)
