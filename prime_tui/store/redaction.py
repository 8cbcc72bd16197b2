"""Keeping provider keys out of the store. Every table's free text passes through here as it is written."""

import json
from typing import Any

from prime_tui.core.credentials import Secrets

_TEXT_COLUMNS = frozenset({"text", "task", "last_words", "summary", "command", "instructions", "reason", "verdict"})
_JSON_COLUMNS = frozenset({"body", "lesson"})
# A local server's key can be an ordinary word such as "lm-studio", which must stay in the names of models and files.
# A provider checks that the blocks of its own replies come back unchanged.
_VERBATIM_FIELDS = frozenset({"type", "model", "api", "path", "spill", "log", "branch", "folder", "blocks", "images"})


def redact_column(secrets: Secrets, column: str, value: object) -> object:
    if not isinstance(value, str) or secrets.redact(value) == value:
        return value
    if column in _JSON_COLUMNS:
        return json.dumps(_redact_fields(secrets, json.loads(value)), ensure_ascii=False)
    return secrets.redact(value) if column in _TEXT_COLUMNS else value


def _redact_fields(secrets: Secrets, value: Any) -> Any:
    match value:
        case {"type": "run_shell"}:  # The user's command has yet to run, and must run as it was typed.
            return value
        case dict():
            return {
                key: each if key in _VERBATIM_FIELDS else _redact_fields(secrets, each) for key, each in value.items()
            }
        case list():
            return [_redact_fields(secrets, each) for each in value]
        case str():
            return secrets.redact(value)
    return value
