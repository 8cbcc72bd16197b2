"""Values that reach a kernel without passing through any prompt."""

from __future__ import annotations

import keyword
import os
import pickle
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sized
from pathlib import Path
from typing import Any

from . import decoding, transfer

MAX_FILE_BYTES = 1 << 30
MAX_FILES = 200_000
MAX_DEPTH = 100
_SKIPPED_FOLDERS = frozenset({".git", ".hg", ".svn", ".venv", "node_modules", "__pycache__"})
_RESERVED = frozenset({"bash", "edit", "attach_image", "rlm", "agent_message", "agent_observe", "compact", "recall"})
_from_path: tuple[int, type, int] | None = None


class Folder(Mapping[str, Any]):
    """A folder's files by relative path. Each is read when asked for: as str, or as bytes if it is not text."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._names = dict.fromkeys(list_files(path))

    def __getitem__(self, name: str) -> str | bytes:
        if name not in self._names:
            raise KeyError(name)
        return read(os.path.join(self.path, name))

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"<{len(self):,} files of {self.path}, by relative path>"


def list_files(folder: str) -> list[str]:
    """Raises ValueError past a limit. A link to a folder is followed, unless it would list any file twice."""
    found: list[str] = []
    roots = [Path(folder).resolve()]
    for parent, folders, names in os.walk(folder, followlinks=True):
        within = Path(parent).relative_to(folder)
        folders[:] = [name for name in sorted(set(folders) - _SKIPPED_FOLDERS) if _enters(Path(parent, name), roots)]
        found += (str(within / name) for name in sorted(names) if os.path.isfile(os.path.join(parent, name)))
        if len(found) > MAX_FILES:
            raise ValueError(f"{folder} has more than {MAX_FILES:,} files.")
        if len(within.parts) > MAX_DEPTH:
            raise ValueError(f"{folder} has folders more than {MAX_DEPTH} levels deep.")
    return found


def _enters(folder: Path, roots: list[Path]) -> bool:
    """`roots` are the trees that are being listed. A link that is followed joins them."""
    if not folder.is_symlink():
        return True
    target = folder.resolve()
    if any(target.is_relative_to(root) or root.is_relative_to(target) for root in roots):
        return False
    roots.append(target)
    return True


def read(path: str) -> str | bytes:
    if os.path.getsize(path) > MAX_FILE_BYTES:
        raise ValueError(f"{path} is over 1 GB. Open it and read it in parts.")
    with open(path, "rb") as file:
        data = file.read()
    try:
        return decoding.decode(data)
    except decoding.NotText:
        return data


def bind_path(path: str) -> None:
    global _from_path
    value = Folder(path) if os.path.isdir(path) else read(path)
    _from_path = (id(value), type(value), len(value))
    _bind({"context": value})


def is_from_path(value: Any) -> bool:
    """Such a value is read again rather than saved. No reference to it is kept, so that `del` frees it."""
    return _from_path is not None and _from_path[:2] == (id(value), type(value)) and _from_path[2] == len(value)


def bind_values(path: str) -> None:
    """Those that can be rebuilt here are bound, and the error names the others."""
    from .restore import load_tolerantly

    with open(path, "rb") as file:
        is_same_python = pickle.load(file) == sys.implementation.cache_tag
        values, failed = load_tolerantly(file, is_same_python)
    _bind(values)
    if failed:
        raise ValueError("; ".join(f"`{name}` is missing, because {why}" for name, why in failed.items()))


def pack(values: Mapping[str, Any], folder: str) -> tuple[str, str]:
    """Write values for a child's kernel. Returns the file, and all that the child's model is told of them."""
    import cloudpickle

    if not isinstance(values, Mapping):
        raise TypeError('context must map variable names to values, as in context={"data": value}.')
    for name in values:
        if not (isinstance(name, str) and name.isidentifier()) or keyword.iskeyword(name) or name in _RESERVED:
            raise ValueError(f"{name!r} cannot be a variable in the child's kernel. Choose another key.")
    os.makedirs(folder := os.path.join(folder, "scratch"), mode=0o700, exist_ok=True)
    descriptor, path = tempfile.mkstemp(dir=folder, prefix="for-child-")
    try:
        with open(descriptor, "wb") as file:
            pickle.dump(sys.implementation.cache_tag, file, protocol=5)
            cloudpickle.dump(dict(values), file, protocol=5)
    except Exception as error:
        os.unlink(path)
        culprit = next((name for name, value in values.items() if not _can_pickle(value)), None)
        if culprit is None:
            raise
        raise TypeError(f"context[{culprit!r}] cannot be sent to another kernel: {error}. Send plain data.") from None
    if transfer.is_remote:
        transfer.send(path, os.path.basename(path))
    return path, ", ".join(f"`{name}` ({describe(value)})" for name, value in values.items())


def describe(value: object) -> str:
    kind, shape = type(value).__name__, getattr(value, "shape", None)
    if isinstance(shape, tuple):
        return f"{kind}, shape {shape}"
    return f"{kind}, length {len(value):,}" if isinstance(value, Sized) else kind


def _can_pickle(value: object) -> bool:
    import cloudpickle

    try:
        cloudpickle.dumps(value)
    except Exception:
        return False
    return True


def _bind(values: dict[str, Any]) -> None:
    from IPython.core.getipython import get_ipython

    ipython: Any = get_ipython()
    ipython.user_ns.update(values)
