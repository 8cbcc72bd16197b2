"""A project's `.mcp.json`, in the format that editors and other agents share."""

import json
import re
from pathlib import Path
from typing import Any

from prime_tui.core.config import McpConfig
from prime_tui.support.codec import ShapeError, from_plain
from prime_tui.support.errors import UsageError, nearest
from prime_tui.support.syntax import BadSyntax, line_at, parse_json
from prime_tui.support.text_files import mistake, read_text

PROJECT_FILE = ".mcp.json"
_TOP = "mcpServers"
# Not `timeout`, which is seconds to some programs and milliseconds to others.
_KEYS = ("command", "args", "env", "cwd", "url", "headers")
_OTHER_TRANSPORTS = ("sse", "ws", "websocket")


def read_servers(path: Path) -> dict[str, McpConfig | UsageError]:
    """A server that is written wrongly stands as its error, so that the others still work."""
    text = read_text(path)
    try:
        document = parse_json(text) if text.strip() else {}
    except BadSyntax as error:
        raise mistake(path, error.line, error) from None
    if document == {}:
        return {}
    top = _folded(document) if isinstance(document, dict) else {}
    if not isinstance(entries := top.get(_TOP.lower()), dict):
        near = top and _TOP.lower() not in top and nearest(_TOP, document)
        problem = f'the servers must be in an object named "{_TOP}"{f", not {near!r}" if near else ""}.'
        raise mistake(path, _line_of([near or _TOP], text), problem)
    servers: dict[str, McpConfig | UsageError] = {}
    for name, entry in entries.items():
        try:
            if server := _server(entry):
                servers[name] = server
        except ShapeError as error:
            error.path[:0] = [_TOP, name]
            servers[name] = mistake(path, _line_of(error.path, text), error)
    return servers


def _server(entry: Any) -> McpConfig | None:
    """None if it is disabled."""
    if not isinstance(entry, dict):
        raise ShapeError(f"must be an object, not {entry!r:.60}.")
    entry = _folded(entry)
    if str(entry.get("disabled")).lower() == "true":
        return None
    if str(entry.get("type")).lower() in _OTHER_TRANSPORTS:
        raise ShapeError(f"uses {entry['type']}, but only stdio and streamable HTTP are supported.")
    return from_plain(McpConfig, {key: _spelled(entry[key]) for key in _KEYS if entry.get(key) is not None})


def _folded(table: dict[str, Any]) -> dict[str, Any]:
    """Keys that we do not know are ignored, so "Args" would be dropped without a word."""
    return {key.strip().lower(): value for key, value in table.items()}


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
        if found := re.compile(rf'"{re.escape(key)}"\s*:', re.IGNORECASE).search(text, position):
            position = found.start()
    return line_at(text, position)
