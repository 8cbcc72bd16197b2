"""A project's `.mcp.json`, in the format that editors and other agents share."""

import json
import re
from pathlib import Path
from typing import Any

from prime_tui.codec import ShapeError, from_plain
from prime_tui.config import McpConfig
from prime_tui.errors import UsageError, nearest
from prime_tui.reading import read_text

PROJECT_FILE = ".mcp.json"
_TOP = "mcpServers"
# Not `timeout`, which is seconds to some programs and milliseconds to others.
_KEYS = ("command", "args", "env", "cwd", "url", "headers")
_OTHER_TRANSPORTS = ("sse", "ws", "websocket")


def read_servers(path: Path) -> dict[str, McpConfig | UsageError]:
    """A server that is written wrongly stands as its error, so that the others still work."""
    text = read_text(path)
    try:
        document = json.loads(text) if text.strip() else {}
    except json.JSONDecodeError as error:
        cause = _cause(error)
        raise UsageError(f"{path}, line {error.lineno}: not valid JSON at column {error.colno}: {cause}.") from None
    except (RecursionError, ValueError):
        raise UsageError(f"{path} is nested too deeply, or holds too long a number.") from None
    if document == {}:
        return {}
    if not isinstance(document, dict) or not isinstance(document.get(_TOP), dict):
        near = isinstance(document, dict) and _TOP not in document and nearest(_TOP, document)
        raise UsageError(
            f"{path}, line {_line_of([near or _TOP], text)}: "
            f'the servers must be in an object named "{_TOP}"{f", not {near!r}" if near else ""}.'
        )
    servers: dict[str, McpConfig | UsageError] = {}
    for name, entry in document[_TOP].items():
        try:
            if not (isinstance(entry, dict) and entry.get("disabled") is True):
                servers[name] = _server(entry)
        except ShapeError as error:
            error.path[:0] = [_TOP, name]
            servers[name] = UsageError(f"{path}, line {_line_of(error.path, text)}: {error}")
    return servers


def _cause(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if after.startswith(("//", "/*", "#")):
        return "JSON has no comments"
    if after.startswith("```"):
        return "remove the Markdown fence"
    if before.endswith(",") and after.startswith(("}", "]")):
        return "remove the comma before this bracket"
    return error.msg.removesuffix(" at")


def _server(entry: Any) -> McpConfig:
    if not isinstance(entry, dict):
        raise ShapeError(f"must be an object, not {entry!r:.60}.")
    if entry.get("type") in _OTHER_TRANSPORTS:
        raise ShapeError(f"uses {entry['type']}, but only stdio and streamable HTTP are supported.")
    return from_plain(McpConfig, {key: _spelled(entry[key]) for key in _KEYS if entry.get(key) is not None})


def _spelled(value: Any) -> Any:
    """People leave the quotes off a port or a switch."""

    def word(item: Any) -> Any:
        return json.dumps(item) if isinstance(item, int | float) else item

    if isinstance(value, dict):
        return {key: word(item) for key, item in value.items()}
    return [word(item) for item in value] if isinstance(value, list) else value


def _line_of(path: list[str], text: str) -> int:
    """json keeps no positions, so find each key in turn."""
    position = 0
    for key in path:
        if found := re.compile(rf'"{re.escape(key)}"\s*:').search(text, position):
            position = found.start()
    return text.count("\n", 0, position) + 1
