"""The files in surface/, and which changes to their facts would break a program.

The first release's files are at the top, and each later one has a folder with what it added.
A line is `NAME: FACT`. New names are always allowed. No name may go, and its fact must stay as it is, except that:

    one of A B      may gain words
    only A B        may lose words
    present         may become anything: it was null where it was looked at
    (a, b=1)        may gain parameters that have defaults, after the positional ones
"""

import ast
import os
from importlib.metadata import version
from pathlib import Path

SURFACE = Path(__file__).parent / "surface"


def pinned(section):
    return dict(pin for path in _files(section) for pin in _read(path))


def breaches(section, facts):
    """With PIN=1, the folder of the version in the making is rewritten to hold what is new since the one before."""
    own = SURFACE / version("prime-tui").split(".dev")[0] / f"{section}.txt" if os.environ.get("PIN") else None
    pins = [pin for path in _files(section) if path != own for pin in _read(path)]
    found = [
        f"{name} was `{old}`, and is {f'`{facts[name]}`' if name in facts else 'gone'}"
        for name, old in pins
        if name not in facts or not is_kept(old, facts[name])
    ]
    if own and not found and (new := sorted(facts.items() - set(pins))):
        own.parent.mkdir(exist_ok=True)
        own.write_text("".join(f"{name}: {fact}\n" for name, fact in new))
    return found


def _files(section):
    """The oldest first."""
    later = sorted(SURFACE.glob(f"*/{section}.txt"), key=lambda path: tuple(map(int, path.parent.name.split("."))))
    return [*SURFACE.glob(f"{section}.txt"), *later]


def _read(path):
    return [tuple(line.split(": ", 1)) for line in path.read_text().splitlines()]


def is_kept(old, new):
    if old.startswith("one of ") and new.startswith("one of "):
        return set(old.split()) <= set(new.split())
    if old.startswith("only ") and new.startswith("only "):
        return set(new.split()) - {"nothing"} <= set(old.split())
    if old.startswith(("(", "async (")) and new.startswith(("(", "async (")):
        return _takes_the_same_calls(old, new)
    return old in (new, "present")


def _takes_the_same_calls(old, new):
    (old_ends, old_order, old_defaults), (new_ends, new_order, new_defaults) = _parse(old), _parse(new)
    return (
        old_ends == new_ends
        and new_order[: len(old_order)] == old_order
        and all(name in new_defaults and value in (None, new_defaults[name]) for name, value in old_defaults.items())
        and all(value is not None or name in old_defaults for name, value in new_defaults.items())
    )


def _parse(fact):
    """Whether it is async and what it returns; the positional names; and each name's default, or None."""
    call, _, returns = fact.partition(" -> ")
    arguments = ast.parse(f"def f{call.removeprefix('async ')}: pass").body[0].args
    order = [each.arg for each in arguments.args]
    values = [*[None] * (len(order) - len(arguments.defaults)), *arguments.defaults, *arguments.kw_defaults]
    names = [*order, *(each.arg for each in arguments.kwonlyargs)]
    defaults = {name: value and ast.unparse(value) for name, value in zip(names, values, strict=True)}
    defaults |= {stars: "" for stars, each in (("*", arguments.vararg), ("**", arguments.kwarg)) if each}
    return (call.startswith("async"), returns), order, defaults
