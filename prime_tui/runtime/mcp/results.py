"""A tool's result, from the shape on the wire to the one that a cell gets."""

import contextlib
import json
from dataclasses import dataclass
from typing import Any

from prime_tui.runtime.mcp.errors import McpError
from prime_tui.support.codec import to_json
from prime_tui.support.text import printable, size

MAX_RESULT_BYTES = 20_000_000
MAX_ERROR_CHARACTERS = 4000


@dataclass(frozen=True)
class Part:
    """Either text, or base64 data of some type."""

    text: str | None = None
    data: str = ""
    mime_type: str = ""


@dataclass(frozen=True)
class Result:
    parts: list[Part]
    is_structured: bool = False
    value: Any = None


def read_result(label: str, wire: dict[str, Any]) -> Result:
    parts = [_part(block) for block in wire.get("content") or ()]
    text, value = "\n".join(part.text for part in parts if part.text), wire.get("structuredContent")
    if wire.get("isError"):
        reason = text or (to_json(value) if value else "it gave no reason")
        raise McpError(f"{label} failed: {printable(reason[:MAX_ERROR_CHARACTERS])}")
    if value is None:
        result = Result(parts)
    else:  # The text only repeats the value.
        result = Result([part for part in parts if part.text is None], True, _unwrapped(value, text))
    if (length := len(to_json(result).encode())) > MAX_RESULT_BYTES:
        raise McpError(
            f"{label} ran, but its result of {size(length)} is over the limit of {size(MAX_RESULT_BYTES)}. "
            "Ask it for less at a time."
        )
    return result


def _part(block: dict[str, Any]) -> Part:
    block = block.get("resource") or block
    if block.get("text") is not None:
        return Part(block["text"])
    if (data := block.get("data") or block.get("blob")) is not None:
        return Part(data=data, mime_type=block.get("mimeType") or "application/octet-stream")
    return Part(" ".join(filter(None, [block.get("name"), block.get("uri"), block.get("description")])))


def _unwrapped(value: Any, text: str) -> Any:
    """Servers box what is not an object as {"result": ...}. A real object of that shape is in the text too."""
    if not isinstance(value, dict) or list(value) != ["result"]:
        return value
    with contextlib.suppress(ValueError, RecursionError):
        if json.loads(text) == value:
            return value
    return value["result"]
