"""Reading a TOML file into a dataclass, and changing some of its keys."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from prime_tui.support.codec import ShapeError, from_plain
from prime_tui.support.errors import UsageError
from prime_tui.support.paths import write_private
from prime_tui.support.syntax import BadSyntax, line_at, parse_toml
from prime_tui.support.text_files import mistake, read_text

T = TypeVar("T")
Values = dict[str, Any]


def load_toml(kind: type[T], path: Path) -> T:
    """Read a TOML file into a dataclass. An error names the file, the line and the cause."""
    return read_over(kind, path, {})[0]


def save_toml_values(path: Path, values: Mapping[tuple[str, ...], object]) -> None:
    """Set some keys of a TOML file, keeping the user's comments and layout."""
    import tomlkit

    text = read_text(path) if path.exists() else ""
    try:
        parse_toml(text)
        document = tomlkit.parse(text)
    except (BadSyntax, tomlkit.exceptions.ParseError) as error:
        raise mistake(path, error.line, error) from None
    for (*parents, key), value in values.items():
        table: Any = document
        for parent in parents:
            table = table.setdefault(parent, {})
            if not isinstance(table, dict):
                raise mistake(path, _line_of(parents, text), f"{parent} must be a table.")
        table[key] = value
    try:
        write_private(path, tomlkit.dumps(document))
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None


def read_over(
    kind: type[T], path: Path, base: Values, with_defaults: Callable[[Values], Values] = dict
) -> tuple[T, Values]:
    text = read_text(path)
    try:
        values = merged(base, parse_toml(text))
        return from_plain(kind, with_defaults(values)), values
    except BadSyntax as error:
        raise mistake(path, error.line, error) from None
    except ShapeError as error:
        raise mistake(path, _line_of(error.path, text), error) from None


def merged(base: Values, over: Values) -> Values:
    both = dict(base)
    for key, value in over.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        both[key] = merged(base[key], value) if both_tables else value
    return both


def _line_of(path: list[str], text: str) -> int | None:
    """Where a key is written: tomllib keeps no positions, so find each part of its path in turn."""
    position = None
    for key in (each for each in path if not each.isdigit()):  # A place in a list is not written anywhere.
        pattern = re.compile(rf"""^[^#\n]*?(?<![\w-])["']?{re.escape(key)}["']?\s*[=.\]]""", re.MULTILINE)
        if found := pattern.search(text, position or 0):
            position = found.start()
    return None if position is None else line_at(text, position)
