"""Python values in a `!command` or a magic's line, as `{name}` or `$name`.

Braces and dollars usually belong to the shell, awk or a regular expression. So a field is filled only if it starts
with a variable that a cell has set, and all else is left as it was written.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping
from typing import Any

from .pickling import namespace, own_variables
from .source import command_line

_FIELD = re.compile(r"\{\{.*?\}\}|\$\{[^}]*\}|\$\$|\\.|['\"]|\{(?P<braced>[^{}\n]+)\}|\$(?P<bare>\w+(?:\.\w+)*)")
_HAS_OWN_BRACES = re.compile(r"\b(sed|[gm]?awk|jq|perl)\b")
_SET_BY_SHELL = re.compile(r"\b(?:for|select)\s+(\w+)\s+in\b|(?<![\w-])(\w+)\+?=(?!\"?\$\2\b)|\bread\s([\w\s-]+)")


def expand(command: str, local_variables: Mapping[str, Any], *, dollars: bool = True) -> str:
    line = command_line(command)
    variables = {**own_variables(), **({} if local_variables is namespace() else local_variables)}
    shell_names = {name for groups in _SET_BY_SHELL.findall(line) for name in " ".join(groups).split()}
    quote = ""

    def fill(field: re.Match[str]) -> str:
        nonlocal quote
        if field[0] in ("'", '"'):
            quote = "" if quote == field[0] else quote or field[0]
        elif field["braced"] and not (quote == "'" and _HAS_OWN_BRACES.search(line, 0, field.start())):
            names = re.findall(r"\w+", field["braced"])
            # Outside quotes a call, as in {len(rows)}, would be a syntax error to the shell.
            is_call = not quote and "(" in field["braced"] and not variables.keys().isdisjoint(names)
            if is_call or (names and field["braced"].startswith(names[0]) and names[0] in variables):
                value = _formatted(field["braced"], variables)
                return field[0] if value is None else value
        elif field["bare"] and dollars and quote != "'":
            name, *attributes = field["bare"].split(".")
            if name in variables and name not in shell_names:
                return _followed(variables[name], attributes)
        return field[0]

    return _FIELD.sub(fill, line) + command[len(line) :]


def _formatted(field: str, variables: dict[str, Any]) -> str | None:
    """As in an f-string, or None if it is not such a field."""
    try:
        tree: Any = ast.parse(f'f"""{{{field}}}"""', mode="eval")
        if isinstance(tree.body.values[0].value, ast.Tuple):
            return None  # The shell's own {a,b}.
        return str(eval(compile(tree, "<field>", "eval"), {**namespace(), **variables}))
    except Exception:
        return None


def _followed(value: Any, attributes: list[str]) -> str:
    """`$path.name` is an attribute, and `$stem.txt` is not."""
    while attributes and not callable(getattr(value, attributes[0], print)):
        value = getattr(value, attributes.pop(0))
    return ".".join([str(value), *attributes])
