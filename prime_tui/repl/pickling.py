"""Pickling a namespace so that it behaves the same when it comes back."""

from __future__ import annotations

import contextlib
import functools
import io
import marshal
import pickle
import re
import sys
import types
from typing import IO, Any

import cloudpickle

# By name, so that none of these modules has to be imported. Restored, each would claim something it no longer has.
_LIVE_RESOURCES = frozenset(
    {
        "_socket.socket",
        "subprocess.Popen",
        "asyncio.subprocess.Process",
        "multiprocessing.process.BaseProcess",
        "multiprocessing.connection._ConnectionBase",
        "psutil.Process",
        "threading.Thread",
        "mmap.mmap",
        "numpy.memmap",
        "tempfile.TemporaryDirectory",
        "tempfile._TemporaryFileWrapper",
        "tempfile.SpooledTemporaryFile",
        "zipfile.ZipFile",
    }
)
_IPYTHON_NAME = re.compile(r"_+|_i+|_i?\d+|_[iod]h|__\w+__|_exit_code")
_CACHED_FUNCTION = type(functools.lru_cache(print))
_FUNCTION_FIELDS = ("__qualname__", "__module__", "__doc__", "__defaults__", "__kwdefaults__", "__annotations__")


def namespace() -> dict[str, Any]:
    return vars(sys.modules["__main__"])


def own_variables() -> dict[str, Any]:
    """What cells have defined: not IPython's names, nor ours."""
    from IPython.core.getipython import get_ipython

    ipython: Any = get_ipython()
    hidden = ipython.user_ns_hidden
    return {
        name: value
        for name, value in namespace().items()
        if not _IPYTHON_NAME.fullmatch(name) and not (name in hidden and hidden[name] is value)
    }


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: Any) -> None:
        super().__init__(file, protocol=5)
        self.cells_used: set[str] = set()
        self._harmless: set[type] = set()

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if kind not in self._harmless:
            _refuse_if_live(kind)
            self._harmless.add(kind)
        if kind is types.FunctionType and value.__globals__ is namespace():
            # cloudpickle would give it a frozen copy of the globals that it uses.
            self.cells_used.add(value.__code__.co_filename)
            fields = {name: getattr(value, name) for name in _FUNCTION_FIELDS}
            arguments = (marshal.dumps(value.__code__), value.__name__, value.__closure__)
            return _function, arguments, (fields, vars(value)), None, None, _fill_function
        if kind is _CACHED_FUNCTION and value.__module__ == "__main__":
            return _cached, (value.__wrapped__, value.cache_parameters())
        if kind is functools.cached_property:  # Before Python 3.12 it holds a lock.
            return functools.cached_property, (value.func,), {"attrname": value.attrname}
        if kind is types.CellType:
            # As objects of their own, so that closures which share a variable still do.
            with contextlib.suppress(ValueError):
                return _empty_cell, (), (value.cell_contents,), None, None, _fill_cell
            return _empty_cell, ()
        return super().reducer_override(value)


def _refuse_if_live(kind: type) -> None:
    is_file = issubclass(kind, io.IOBase) and not issubclass(kind, (io.BytesIO, io.StringIO))
    if is_file or any(f"{base.__module__}.{base.__qualname__}" in _LIVE_RESOURCES for base in kind.__mro__):
        raise TypeError(f"it holds a {'file' if is_file else kind.__name__}")


def _function(code: bytes, name: str, closure: Any) -> types.FunctionType:
    return types.FunctionType(marshal.loads(code), namespace(), name, None, closure)


def _fill_function(function: types.FunctionType, state: tuple[dict[str, Any], dict[str, Any]]) -> None:
    for name, value in state[0].items():
        setattr(function, name, value)
    vars(function).update(state[1])


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _empty_cell() -> types.CellType:
    return types.CellType()


def _fill_cell(cell: types.CellType, state: tuple[Any]) -> None:
    cell.cell_contents = state[0]


class Broken:
    """Stands for an object that could not be rebuilt."""

    def __init__(self, reason: str) -> None:
        self.reason = reason

    def _ignore(self, *_: object) -> None:
        pass

    append = extend = add = __setitem__ = _ignore


class TolerantUnpickler(pickle._Unpickler):
    """Carries on past an object that fails, with a Broken in its place.

    Variables share one memo, to keep their shared identity, so an unpickler that stopped could read none of the rest.
    """

    dispatch = dict(pickle._Unpickler.dispatch)  # noqa: RUF012
    stack: list[Any]

    def __init__(self, file: IO[bytes], is_same_python: bool) -> None:
        super().__init__(file)
        self.spoiled: dict[int, tuple[object, str]] = {}
        """Objects whose state could not be set, by id."""
        self._is_same_python = is_same_python

    def find_class(self, module: str, name: str) -> Any:
        if not self._is_same_python and name in ("_function", "_make_function"):
            return Broken("its code was compiled by another version of Python")
        try:
            return super().find_class(module, name)
        except (Exception, SystemExit) as error:
            return Broken(reason_for(error))

    @classmethod
    def tolerate(cls, opcode: bytes, operands: int) -> None:
        original = cls.dispatch[opcode[0]]

        def load(self: Any) -> None:
            stack, taken = self.stack, self.stack[-operands:]
            height = len(stack) - operands
            inputs = [*taken, *(taken[1] if type(taken[1]) is tuple else ())]
            broken = next((each for each in inputs if isinstance(each, Broken)), None)
            if broken is None:
                try:
                    original(self)
                    return
                except (Exception, SystemExit) as error:
                    broken = Broken(reason_for(error))
            # The object that BUILD fills, or a state setter's first argument, is in the memo already.
            for target in taken[:1] if opcode == pickle.BUILD else inputs[2:3] if _is_setter(taken[0]) else ():
                self.spoiled[id(target)] = (target, broken.reason)
            stack[height:] = [taken[0] if opcode == pickle.BUILD else broken]

        cls.dispatch[opcode[0]] = load

    @classmethod
    def tolerate_filling(cls, opcode: bytes) -> None:
        """These run an item's `__hash__`, which fails in a cycle, where the item has no state yet."""
        original = cls.dispatch[opcode[0]]

        def load(self: Any) -> None:
            try:
                original(self)
            except Exception as error:
                if opcode == pickle.FROZENSET:
                    self.stack.append(Broken(reason_for(error)))
                else:
                    self.spoiled[id(self.stack[-1])] = (self.stack[-1], reason_for(error))

        cls.dispatch[opcode[0]] = load


def _is_setter(function: object) -> bool:
    return getattr(function, "__name__", "").endswith(("_setstate", "_fill_function", "_fill_cell"))


def reason_for(error: BaseException) -> str:
    return f"{error}"[:150] if isinstance(error, TypeError) else f"{type(error).__name__}: {error}"[:150]


for _opcode, _operands in ((pickle.REDUCE, 2), (pickle.NEWOBJ, 2), (pickle.NEWOBJ_EX, 3), (pickle.BUILD, 2)):
    TolerantUnpickler.tolerate(_opcode, _operands)
for _opcode in (pickle.ADDITEMS, pickle.FROZENSET, pickle.SETITEM, pickle.SETITEMS, pickle.APPEND, pickle.APPENDS):
    TolerantUnpickler.tolerate_filling(_opcode)
