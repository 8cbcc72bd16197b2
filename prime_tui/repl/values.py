"""Results that print the way a model wants to read them."""

from __future__ import annotations

from typing import Any


class Verbatim(str):
    """A string that is shown as it is, without quotes and escapes."""

    def __repr__(self) -> str:
        return str(self)


class Record(dict[str, Any]):
    """A dict whose keys are attributes too."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"There is no {name!r} here, only {', '.join(self)}.")
        return Record(self[name]) if isinstance(self[name], dict) else self[name]


def id_of(record: Any) -> str:
    """For a call that takes either a record or its id."""
    return str(record["id"] if isinstance(record, dict) else record)
