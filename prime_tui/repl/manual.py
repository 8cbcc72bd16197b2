"""`help`, without pydoc's headings, inherited members and data descriptors."""

from __future__ import annotations

import inspect
import pydoc
from typing import Any

_MAX_MEMBERS = 80


def help(thing: Any = None) -> None:
    """Print how to use a function, an object or a module. With no argument, list the kernel's own names."""
    from IPython.core.getipython import get_ipython

    ipython: Any = get_ipython()
    ours = {name: each for name, each in ipython.user_ns_hidden.items() if _is_ours(each)}
    if thing is None:
        print("\n".join(f"{name}: {_first_line(each)}" for name, each in ours.items()))
        return
    if type(thing) is str:
        name = thing.lstrip("%")
        magic = ipython.find_cell_magic(name) or ipython.find_line_magic(name) if thing.startswith("%") else None
        if magic:
            print(inspect.getdoc(magic))
            return
        if (thing := ours.get(name) or pydoc.locate(name)) is None:
            raise NameError(f"There is nothing named {name!r}. help() lists the kernel's own names.")
    if not (callable(thing) or inspect.ismodule(thing) or _is_ours(thing)):
        thing = type(thing)
    print("\n\n".join(filter(None, [_heading(thing), inspect.getdoc(thing), _members(thing)])))


def _is_ours(thing: object) -> bool:
    return str(getattr(thing, "__module__", "")).startswith("prime_repl")


def _heading(thing: Any) -> str:
    name = getattr(thing, "__name__", None) if inspect.isroutine(thing) or inspect.isclass(thing) else None
    return _call(name, thing) if name else ""


def _call(name: str, function: Any) -> str:
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return f"{name}(...)"
    if _is_ours(function):
        parameters = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
        signature = inspect.Signature(parameters)
    return f"{'await ' if inspect.iscoroutinefunction(function) else ''}{name}{signature}"


def _members(thing: Any) -> str:
    """A line for each public method, or for each function and class of a module."""
    if inspect.isroutine(thing):
        return ""
    holder = thing if inspect.ismodule(thing) or inspect.isclass(thing) else type(thing)
    names = getattr(holder, "__all__", None) or [name for name in dir(holder) if not name.startswith("_")]
    if _is_ours(holder):
        names = [name for name in names if _is_ours(getattr(holder, name))]
    members = {name: getattr(thing, name) for name in names if callable(getattr(holder, name, None))}
    lines = [f"{_call(f'.{name}', each)}  {_first_line(each)}".rstrip() for name, each in members.items()]
    if len(lines) > _MAX_MEMBERS:
        return f"Members: {', '.join(members)}"
    return "\n".join(lines)


def _first_line(thing: object) -> str:
    return (inspect.getdoc(thing) or "").partition("\n")[0]
