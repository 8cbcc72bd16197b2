"""The model's one tool, and reading its calls."""

import contextlib
import json
import math
import re
from dataclasses import dataclass

from prime_tui.agent.prompts import prompt
from prime_tui.core.events import ToolCall
from prime_tui.providers.types import Tool

TOOL = Tool(
    "ipython",
    prompt("tool"),
    {
        "type": "object",
        "properties": {
            "code": {"type": "string"},
            "timeout": {"type": "number", "description": "Seconds. Only for a cell that needs over ten minutes."},
        },
        "required": ["code"],
    },
)
_CODE_SO_FAR = re.compile(r'"code"\s*:\s*"((?:[^"\\]++|\\u[0-9a-fA-F]{4}|\\[^u])*+)')
_CALL_IN_TEXT = re.compile(r"""<tool_call>|<function=ipython|<invoke name="ipython"|\{\s*"name"\s*:\s*"ipython\"""")


class BadCall(ValueError):
    """The message tells the model what to send instead."""


@dataclass(frozen=True)
class CellCall:
    code: str
    timeout: float | None


def read_call(call: ToolCall) -> CellCall:
    if call.name != TOOL.name:
        raise BadCall(f"There is no tool named {call.name!r}. The only tool is ipython: write it as Python code.")
    try:
        arguments = json.loads(call.arguments, strict=False)
    except (ValueError, RecursionError) as error:
        raise BadCall(f"The arguments are not valid JSON ({error}). Nothing was run.") from None
    if not isinstance(arguments, dict) or not isinstance(arguments.get("code"), str):
        raise BadCall('The arguments must be {"code": "<Python source>"}. Nothing was run.')
    try:
        timeout = float(arguments.get("timeout") or 0)
    except (TypeError, ValueError, OverflowError):
        timeout = math.nan
    if not 0 <= timeout < math.inf:
        raise BadCall("timeout must be a number of seconds. Nothing was run.")
    return CellCall(arguments["code"].encode(errors="replace").decode(), timeout or None)


def ends_with_written_call(text: str) -> bool:
    """Small models, and servers with no parser for a model's calls, leave them in the text."""
    return text.rstrip(" \n`").endswith(("}", "]", ">")) and bool(_CALL_IN_TEXT.search(text))


def code_in(arguments: str) -> str:
    """The code in a call's JSON, for display. The JSON may still be arriving."""
    if found := _CODE_SO_FAR.search(arguments):
        with contextlib.suppress(ValueError):
            return str(json.loads(f'"{found[1]}"', strict=False))
    return "" if '{"code":"'.startswith("".join(arguments[:20].split())) else arguments
