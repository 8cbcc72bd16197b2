"""What the model should hear at once about a file that it has just changed."""

from __future__ import annotations

import ast
import contextlib
import json
import re
import warnings
from collections import Counter
from collections.abc import Iterator

from . import bridge
from .text_files import TextFile

_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")
_ESCAPES = {"\0": r"\0", "\a": r"\a", "\b": r"\b", "\v": r"\v", "\f": r"\f", "\r": r"\r"}
_MAX_PARSED = 5_000_000


def warnings_for(file: TextFile, text: str) -> Iterator[str]:
    known = set(file.text.split("\n"))
    added = Counter(_CONTROL.findall(text)) - Counter(_CONTROL.findall(file.text))
    ends_lines_with_cr = "\r" in file.text and "\n" not in file.text
    if ends_lines_with_cr:
        added.clear()
    for character in added:
        lines = enumerate(text.split("\n"), 1)
        number = next((n for n, line in lines if character in line.removesuffix("\r") and line not in known), 1)
        escape = _ESCAPES.get(character, rf"\x{ord(character):02x}")
        yield (
            f"Warning: this added the control character U+{ord(character):04X} on line {number}. "
            f"If you meant the text {escape}, use a raw string or %%edit."
        )
    if "\r\n" in file.text and "\n" in text and "\r\n" not in text:
        yield "Warning: it had CRLF line ends, and now has LF."
    if problem := _syntax_error(file, text):
        if not (file.exists and _syntax_error(file, file.text)):
            yield f"Warning: {file.name} {'no longer parses' if file.exists else 'does not parse'}: {problem}"
        elif file.path.suffix != ".json":  # Many such files have comments, and are none the worse.
            yield f"Warning: {file.name} still does not parse: {problem}"


def _syntax_error(file: TextFile, text: str) -> str | None:
    if len(text) > _MAX_PARSED:
        return None
    text = text.encode(errors="replace").decode()
    try:
        if file.path.suffix in (".py", ".pyi"):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                ast.parse(text)
        elif file.path.suffix == ".json":
            json.loads(text)
        elif file.path.suffix == ".toml":
            with contextlib.suppress(bridge.HostError, TimeoutError):
                bridge.call_blocking("check_toml", text=text)  # The kernel's Python may be too old to have a parser.
    except SyntaxError as error:
        return f"line {error.lineno}: {error.msg}"
    except (ValueError, RecursionError, MemoryError) as error:
        return str(error)
    return None
