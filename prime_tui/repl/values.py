"""Results that print the way a model wants to read them."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any


class Finished:
    """The result of a call that may have run without `await`, which can be awaited all the same."""

    def __await__(self) -> Generator[Any, None, Any]:
        yield from ()
        return self


class Verbatim(Finished, str):
    """A string that is shown as it is, without quotes and escapes."""

    def __repr__(self) -> str:
        return str(self)


class Record(Finished, dict[str, Any]):
    """A dict whose keys are attributes too."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"There is no {name!r} here, only {', '.join(self)}.")
        return Record(self[name]) if isinstance(self[name], dict) else self[name]


def id_of(record: Any) -> str:
    """For a call that takes either a record or its id."""
    return str(record["id"] if isinstance(record, dict) else record)


class _Text(Finished, str):
    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


class _Items(Finished, list[Any]):
    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


def awaitable(result: Any) -> Any:
    return _Text(result) if type(result) is str else _Items(result) if type(result) is list else result
