"""Lets process pools run the functions that cells have defined.

A worker that is spawned rather than forked looks for them in the script that it came from, and a kernel has none. So
they are sent along with the rest of what the worker needs to start, and put where it will look.
"""

from __future__ import annotations

import io
import os
import sys
from multiprocessing import spawn, util
from typing import Any, NoReturn

from .memory import names_in
from .pickling import Pickler, namespace, own_variables
from .restore import load_tolerantly

_START_WORKER = """
import importlib, sys, types
sys.path[:] = path
sys.modules["prime_repl"] = package = types.ModuleType("prime_repl")
package.__path__ = [folder]
importlib.import_module("prime_repl.pools").receive(definitions)
"""


class _Definitions:
    """It is packed when the worker's start-up data is pickled, and unpacks itself when that is read."""

    def __reduce__(self) -> tuple[Any, ...]:
        return exec, (_START_WORKER, {"path": sys.path, "folder": os.path.dirname(__file__), "definitions": _pack()})


def install() -> None:
    preparation_data = spawn.get_preparation_data
    vars(spawn)["get_preparation_data"] = lambda name: {**preparation_data(name), "prime_tui": _Definitions()}
    util.register_after_fork(_Definitions, lambda _: _explain_missing_names())


def receive(definitions: bytes) -> None:
    namespace().update(load_tolerantly(io.BytesIO(definitions), is_same_python=True)[0])
    _explain_missing_names()


def _pack() -> bytes:
    """Every function and class that cells have defined, and the variables that they mention."""
    variables = own_variables()
    pending = {name for name, value in variables.items() if _is_definition(value)}
    chosen = {}
    while pending:
        name = pending.pop()
        chosen[name] = variables[name]
        pending |= (names_in(chosen[name]) & variables.keys()) - chosen.keys()
    return _pickled(chosen) or _pickled({name: value for name, value in chosen.items() if _pickled(value)})


def _is_definition(value: object) -> bool:
    return callable(value) and getattr(value, "__module__", None) == "__main__"


def _pickled(value: object) -> bytes:
    """Empty if it cannot be pickled."""
    try:
        Pickler(file := io.BytesIO()).dump(value)
    except Exception:
        return b""
    return file.getvalue()


def _explain_missing_names() -> None:
    """A worker that cannot find a task's function dies, and its pool then waits for ever. Now only the task fails."""

    def stand_in(name: str) -> Any:
        def fail(*_: object, **__: object) -> NoReturn:
            raise RuntimeError(
                f"This worker has no `{name}`: it was defined after the pool started, or cannot be pickled. "
                "Start a new pool, or put it in a module and import that."
            )

        if name.startswith("__"):
            raise AttributeError(name)
        return fail

    namespace()["__getattr__"] = stand_in
