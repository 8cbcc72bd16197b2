"""JSON and TOML from outside: parsed to a limited depth, with the usual slips named."""

import json
import re
import tomllib
from collections.abc import Iterator
from typing import Any

from prime_tui.support.codec import to_json

MAX_DEPTH = 100

_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep."
_TOO_LONG = "a number in it is too long."
# tomllib takes quadratic time over the parts of a key.
_LONG_KEY = re.compile(rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{MAX_DEPTH}}}""")
_TOML_ERROR = re.compile(r"(.*) \(at (?:line (\d+), column (\d+)|end of document)\)", re.DOTALL)
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


class BadSyntax(ValueError):
    """The message says what to put right. The caller knows in which file."""

    def __init__(self, problem: str, line: int | None = None) -> None:
        super().__init__(problem)
        self.line = line


def parse_json(text: str, **options: Any) -> Any:
    """`options` are those of `json.loads`."""
    try:
        value = json.loads(text, **options)
    except json.JSONDecodeError as error:
        cause = _slip(text[error.pos :], error.msg) or _json_slip(error)
        raise BadSyntax(f"not valid JSON at column {error.colno}: {cause}.", error.lineno) from None
    except RecursionError:
        raise BadSyntax(_TOO_DEEP) from None
    except ValueError:
        raise BadSyntax(_TOO_LONG) from None
    check_depth(value)
    # JavaScript cuts strings in the middle of an emoji, and neither SQLite nor a path can hold the half.
    return json.loads(to_json(value)) if _SURROGATE.search(text) else value


def parse_toml(text: str) -> dict[str, Any]:
    if key := _LONG_KEY.search(text):
        raise BadSyntax(_TOO_DEEP, line_at(text, key.start()))
    try:
        values = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise _toml_mistake(text, str(error)) from None
    except RecursionError:
        raise BadSyntax(_TOO_DEEP) from None
    except ValueError:
        raise BadSyntax(_TOO_LONG) from None
    check_depth(values)
    return values


def json_lines(text: str) -> Iterator[tuple[int, str]]:
    """The records of a JSON Lines file, with their line numbers. Files joined by `cat` have a mark in each part."""
    is_first = True
    for number, found in enumerate(re.finditer(r"^.*", text, re.MULTILINE), 1):
        if not (line := found[0].lstrip("\ufeff").strip()) or line.startswith(("#", "//", "```")):
            continue
        if is_first and line[0] == "[":
            raise BadSyntax("this is a JSON array. Write one object a line, as `jq -c '.[]'` does.", number)
        if is_first and line == "{":
            raise BadSyntax("this object goes on over several lines. Write one a line, as `jq -c .` does.", number)
        is_first = False
        yield number, line.removesuffix(",")


def check_depth(value: Any) -> None:
    """Python's own limit depends on its version and on the stack, and what just passes it fails in the next step."""
    level = [value]
    for _ in range(MAX_DEPTH):
        inner = (each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list))
        if not (level := [item for items in inner for item in items if isinstance(item, dict | list)]):
            return
    raise BadSyntax(_TOO_DEEP)


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def _toml_mistake(text: str, message: str) -> BadSyntax:
    """Before Python 3.14 the position is only in the message."""
    if (found := _TOML_ERROR.fullmatch(message)) is None:
        return BadSyntax(f"not valid TOML: {message}.")
    lines = text.split("\n")
    line, column = (int(found[2]), int(found[3])) if found[2] else (len(lines), len(lines[-1]) + 1)
    rest = lines[line - 1][column - 1 :]
    is_bare_word = found[1] == "Invalid value" and re.match(r"[\w./~]", rest)
    cause = _slip(rest, found[1]) or ("text needs quotes, and true and false small letters" if is_bare_word else None)
    return BadSyntax(f"not valid TOML at column {column}: {cause or found[1]}.", line)


def _slip(rest: str, message: str) -> str | None:
    """What pasting does to either format. `rest` begins where the parser stopped."""
    if rest.startswith("```"):
        return "remove the Markdown fence"
    if rest.startswith(("“", "”", "‘", "’", "„")):
        return "replace the curly quotes with straight ones"
    if rest and not rest[0].isascii() and not rest[0].isprintable():
        return f"there is an invisible character, U+{ord(rest[0]):04X}; type the line again"
    if re.search("escape|hex value", message) and "Unicode scalar" not in message:
        return "a backslash in double quotes must be doubled"
    return None


def _json_slip(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if after.startswith(("//", "/*", "#")):
        return "JSON has no comments"
    if after.startswith("'"):
        return "JSON needs double quotes"
    if (before.endswith(",") and after.startswith(("}", "]"))) or "trailing comma" in error.msg:
        return "remove the comma before the closing bracket"
    return error.msg.removesuffix(" at").removesuffix(" starting") if after else "it ends too early"
