"""Dataclasses to and from plain JSON or TOML values, checked against their annotations.

A dataclass with a `tag` is written with that tag under "type", which is how a union is told apart.

No library does this, because every launch decodes events and the config: pydantic and cattrs are slow to load, and
msgspec takes no union of dataclasses. docs/performance.md has the figures.
"""

import dataclasses
import functools
import json
import sys
import types
from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from prime_tui.support.errors import suggest

T = TypeVar("T")
_Loader = Callable[[Any], Any]
_TYPE_NAMES = {
    str: "a string",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "a table",
}


@dataclasses.dataclass(frozen=True)
class Rule:
    """A condition for `Annotated`, with the words that complete "must be ..."."""

    holds: Callable[[Any], object]
    wording: str


class ShapeError(ValueError):
    """A value does not fit its annotation. `path` leads to it from the top."""

    def __init__(self, problem: str) -> None:
        self.problem = problem
        self.path: list[str] = []

    def __str__(self) -> str:
        return f"{'.'.join(self.path)} {self.problem}".strip()


def to_plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        plain = {"type": tag} if (tag := getattr(value, "tag", None)) else {}
        return plain | {field.name: to_plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, list | tuple):
        return [to_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: to_plain(item) for key, item in value.items()}
    return value


def to_json(value: Any) -> str:
    """JSON that is valid UTF-8: a lone surrogate would fail every later request that repeats it."""
    return json.dumps(to_plain(value), ensure_ascii=False, separators=(",", ":")).encode(errors="replace").decode()


def from_plain(kind: type[T] | Any, value: Any) -> T:
    annotation: Any = kind
    loaded: T = _loader(annotation)(value)
    return loaded


def from_json(kind: type[T] | Any, text: str) -> T:
    return from_plain(kind, json.loads(text))


@functools.cache
def _loader(kind: Any) -> _Loader:
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is Any:
        return lambda value: value
    if origin is Annotated:
        return functools.partial(_load_checked, _loader(arguments[0]), arguments[1])
    if origin is Literal:
        return functools.partial(_load_choice, arguments)
    if origin in (Union, types.UnionType):
        return _union_loader(arguments)
    if origin is tuple:
        item = _loader(arguments[0])
        return lambda value: tuple(_at(str(i), item, each) for i, each in enumerate(_expect(list, value), 1))
    if origin is dict:
        item = _loader(arguments[1])
        return lambda value: {key: _at(key, item, each) for key, each in _expect(dict, value).items()}
    if dataclasses.is_dataclass(kind):
        return _dataclass_loader(kind)
    return functools.partial(_expect, kind)


def _union_loader(members: tuple[Any, ...]) -> _Loader:
    present = [member for member in members if member is not type(None)]
    if len(present) == 1:
        load = _loader(present[0])
    else:
        by_tag = {member.tag: _loader(member) for member in present}
        load_tag = functools.partial(_load_choice, tuple(by_tag))

        def load(value: Any) -> Any:
            return by_tag[_at("type", load_tag, _expect(dict, value).get("type"))](value)

    return load if len(present) == len(members) else lambda value: None if value is None else load(value)


def _dataclass_loader(kind: Any) -> _Loader:
    hints = get_type_hints(kind, include_extras=True)
    fields = dataclasses.fields(kind)
    loaders = {field.name: _loader(hints[field.name]) for field in fields}
    required = [f.name for f in fields if f.default is f.default_factory is dataclasses.MISSING]
    is_tagged = hasattr(kind, "tag")

    def load(value: Any) -> Any:
        values = {}
        for key, item in _expect(dict, value).items():
            if key in loaders:
                values[key] = _at(key, loaders[key], item)
            elif not (is_tagged and key == "type"):
                error = ShapeError(f"is not a known key.{suggest(key, loaders)}")
                error.path.append(key)
                raise error
        if missing := [name for name in required if name not in values]:
            raise ShapeError(f"needs {' and '.join(missing)}.")
        return kind(**values)

    return load


def _at(key: str, load: _Loader, value: Any) -> Any:
    try:
        return load(value)
    except ShapeError as error:
        error.path.insert(0, key)
        raise


def _expect(kind: type, value: Any) -> Any:
    if kind is float and type(value) in (int, float) and abs(value) <= sys.float_info.max:
        return float(value)
    if kind is float or type(value) is not kind:
        raise ShapeError(f"must be {_TYPE_NAMES[kind]}, not {value!r:.60}.")
    return value


def _load_choice(choices: tuple[str, ...], value: Any) -> Any:
    if value in choices:
        return value
    if isinstance(value, str) and (folded := value.strip().lower()) in choices:
        return folded
    raise ShapeError(f"cannot be {value!r:.60}.{suggest(str(value)[:60], choices)}")


def _load_checked(load: _Loader, rule: Rule, value: Any) -> Any:
    loaded = load(value)
    if not rule.holds(loaded):
        raise ShapeError(f"must be {rule.wording}, not {value!r:.60}.")
    return loaded
