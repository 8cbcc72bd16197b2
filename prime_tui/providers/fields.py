"""Reading a server's JSON, in which any field may be missing or of any type."""

import json
import math
from collections.abc import Container
from typing import Any

_LARGEST_COUNT = 10**10


def table_in(parent: object, *keys: str) -> dict[str, Any]:
    for key in keys:
        parent = parent.get(key) if isinstance(parent, dict) else None
    return parent if isinstance(parent, dict) else {}


def tables_in(parent: object, key: str) -> list[dict[str, Any]]:
    found = table_in(parent).get(key)
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []


def text_in(parent: object, key: str) -> str:
    found = table_in(parent).get(key)
    return found.encode(errors="replace").decode() if isinstance(found, str) else ""


def number_in(parent: object, key: str) -> float | None:
    """Prices and counts also come as strings."""
    found: Any = table_in(parent).get(key)
    try:
        number = math.nan if isinstance(found, bool) else float(found)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if 0 <= number < _LARGEST_COUNT else None


def count_in(parent: object, *keys: str) -> int:
    """From the first of the keys that has one."""
    return next((int(number) for key in keys if (number := number_in(parent, key))), 0)


def arguments_in(parent: object, key: str) -> str:
    """A call's arguments as JSON text, though some servers send the object itself."""
    found = table_in(parent).get(key)
    return json.dumps(found) if isinstance(found, dict) and found else text_in(parent, key)


def to_send_back(table: dict[str, Any], without: Container[str] = ()) -> dict[str, Any]:
    """Its other fields, less what JSON or UTF-8 cannot hold, which would fail every later request."""
    kept = {key: value for key, value in table.items() if key not in without and value is not None}
    text = json.dumps(kept, ensure_ascii=False).encode(errors="replace")
    return dict(json.loads(text, parse_constant=lambda _: None))
