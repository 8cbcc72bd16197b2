"""What the namespace holds, when each name was last used, and moving values to disk and back."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import pickle
import re
import sys
import types
from typing import Any

from . import context
from .pickling import Pickler, namespace, own_variables

_SAMPLE = 50
_DEPTH = 3

folder = ""
_cells = 0
_last_used: dict[str, int] = {}


def note_use(source: str) -> None:
    """A name counts as used if a cell mentions it, or mentions a function or class whose code does."""
    global _cells
    _cells += 1
    live, pending = namespace(), set(re.findall(r"[^\W\d]\w*", source))
    while pending:
        name = pending.pop()
        if _last_used.get(name) != _cells:
            _last_used[name] = _cells
            pending |= names_in(live.get(name)) & live.keys()


def inventory() -> None:
    """Prints JSON, largest first."""
    rows = [
        {
            "name": name,
            "kind": context.describe(value),
            "bytes": _size(value, _DEPTH),
            "idle": _cells - _last_used.get(name, 0),
        }
        for name, value in own_variables().items()
        if not isinstance(value, types.ModuleType)
    ]
    rows.sort(key=lambda row: -int(str(row["bytes"])))
    on_disk = sorted(name for name in os.listdir(folder) if name.isidentifier()) if os.path.isdir(folder) else []
    print(f"\n{json.dumps({'cell': _cells, 'variables': rows[:500], 'on_disk': on_disk})}")


def drop(names: list[str], unless_used_after: int) -> None:
    """Prints, as JSON, the names that are now on disk."""
    live, dropped = own_variables(), []
    os.makedirs(folder, mode=0o700, exist_ok=True)
    partial = os.path.join(folder, ".partial")
    for name in names:
        # Under a second name it would stay in memory, and come back as a copy.
        if (
            name not in live
            or _last_used.get(name, 0) > unless_used_after
            or sum(v is live[name] for v in live.values()) > 1
        ):
            continue
        with contextlib.suppress(Exception):
            with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
                Pickler(file).dump(live[name])
                file.flush()
                os.fsync(file.fileno())
            os.replace(partial, os.path.join(folder, name))
            del namespace()[name]
            dropped.append(name)
    with contextlib.suppress(OSError):
        os.unlink(partial)
    print(f"\n{json.dumps(dropped)}")


def recall(name: str) -> None:
    """Bring back a variable that was moved to disk to save memory, under its own name."""
    path = os.path.join(folder, name)
    if not (name.isidentifier() and os.path.exists(path)):
        raise NameError(f"No variable named {name!r} has been moved to disk.")
    if name in namespace():
        raise NameError(f"{name} has a newer value. `del {name}` first to get the old one.")
    with open(path, "rb") as file:
        namespace()[name] = pickle.load(file)


def names_in(value: object) -> set[str]:
    kind = value if isinstance(value, type) else type(value)
    members = [value, *vars(kind).values()] if kind.__module__ == "__main__" else [value]
    codes = [
        each.__code__ for each in members if isinstance(each, types.FunctionType) and each.__globals__ is namespace()
    ]
    names: set[str] = set()
    while codes:
        code = codes.pop()
        names.update(code.co_names)
        codes += (each for each in code.co_consts if isinstance(each, types.CodeType))
    return names


def _size(value: Any, depth: int) -> int:
    """An estimate from a sample, so that it is quick however large the value is."""
    try:
        own = max(
            sys.getsizeof(value),
            nbytes if isinstance(nbytes := getattr(type(value), "nbytes", None) and value.nbytes, int) else 0,
        )
        is_own_object = type(value).__module__ == "__main__" and not isinstance(value, type)
        inner = vars(value).values() if is_own_object else value.values() if isinstance(value, dict) else value
        if depth and (is_own_object or isinstance(value, (dict, list, tuple, set, frozenset))):
            sample = [_size(each, depth - 1) for each in itertools.islice(inner, _SAMPLE)]
            own += sum(sample) * len(inner) // max(1, len(sample))
    except Exception:
        return 0
    return own
