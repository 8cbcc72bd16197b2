"""From a cell's text to Python, without changing a string literal or the body of a cell magic.

IPython's own transforms work on lines, and so strip prompts and indentation inside strings. Here only the start of a
statement is ever rewritten, and every line keeps its number.
"""

from __future__ import annotations

import ast
import re
import tokenize
import warnings
from collections.abc import Iterator
from typing import Any

from . import edit_blocks

MAGIC_CALL = "get_ipython().run_cell_magic("

# `str.splitlines` would also split at a form feed and at several Unicode characters, which Python does not.
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_PROMPT = re.compile(r"(?:>>>|\.\.\.|In \[\d+\]:| *\.{3,}:)(?: |$)")
_TARGET = r"""(?:[\w.,:|*()\[\] \t]|(?<=\[)(?:'[\w ]*'|"[\w ]*"))+=[ \t]*"""
_SHELL = re.compile(rf"({_TARGET})?(!!?)(?!=)")
_LINE_MAGIC = re.compile(rf"({_TARGET})?%(\w+)(?: |$)")
_CELL_MAGIC = re.compile(r"%%(\w+|!)(?:[ \t]+(.*))?$")
_HELP = re.compile(r"\?\??([%\w.*]+)$|([%\w.*]+)\?\??$")
_MAGIC_WITHOUT_PERCENT = re.compile(r"\w+(?:[ \t]+[^\s(=][^\r\n]*)?\s*")
# A command goes on past the end of a line after a backslash, or inside quotes that begin a word.
_COMMAND = re.compile(
    r"""(?:\\.|(?<=[\s=])(?:'[^']*'|"(?:\\.|[^"\\])*")|'[^'\n]*'|"(?:\\.|[^"\\\n])*"|(?<=\s)\#[^\n]*|[^\n])*""",
    re.DOTALL,
)
_HERE_DOCUMENT = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|<<<|<<-?[ \t]*(?P<end>[^\s;|&<>()]+)""")
_QUOTING = "'\"\\"


def install(ipython: Any) -> None:
    def transform_cell(cell: str) -> str:
        if _MAGIC_WITHOUT_PERCENT.fullmatch(cell):  # Such as `ls -l` or `cd src`, if no variable has that name.
            with ipython.builtin_trap:
                return str(ipython.prefilter_manager.prefilter_lines(cell.strip()))
        return to_python(cell)

    ipython.transform_cell = transform_cell


def split_lines(text: str) -> list[str]:
    """With their ends."""
    return _LINE.findall(text)


def to_python(cell: str) -> str:
    if _is_python(cell):
        return cell
    lines, python = split_lines(cell), list[str]()
    first = next((line for line in lines if line.strip() and not line.lstrip().startswith("#")), "")
    margin = first[: len(first) - len(first.lstrip(" \t"))]
    has_prompts = first.lstrip().startswith((">>>", "In ["))
    start = 0
    while start < len(lines):
        lines[start] = lines[start].removeprefix(margin)
        if has_prompts and (prompt := _PROMPT.match(lines[start])):
            lines[start] = lines[start][prompt.end() :]
        if special := _special_statement(lines, start):
            statement, count = special
            python.append(statement + "\n" * count)
        else:
            count = _length_of_statement(lines, start)
            python += lines[start : start + count]
        start += count
    return "".join(python)


def _is_python(cell: str) -> bool:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # They come again when the cell is compiled.
            ast.parse(cell)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def _special_statement(lines: list[str], start: int) -> tuple[str, int] | None:
    """The Python for a command or a magic that begins at this line, and how many lines it takes."""
    text = lines[start].strip()
    indent = lines[start][: len(lines[start]) - len(lines[start].lstrip(" \t"))]
    if magic := _CELL_MAGIC.match(text):
        body = lines[start + 1 :]
        body = body[: edit_blocks.length(body)] if magic[1] == "edit" else body
        # A cell's last line seldom has an end, and a file's should. IPython refuses a body that is quite empty.
        whole = "".join(body) + ("\n" if body and not body[-1].endswith(("\n", "\r")) else "")
        if magic[1] == "writefile" and not whole:
            return f"{indent}get_ipython().find_cell_magic('writefile')({magic[2] or ''!r}, '')", 1
        return f"{indent}{MAGIC_CALL}{magic[1]!r}, {magic[2] or ''!r}, {whole!r})", 1 + len(body)
    if shell := _SHELL.match(text):
        command = _whole_command("".join(lines[start:]).lstrip()[shell.end() :])
        function = "getoutput" if shell[1] or shell[2] == "!!" else "system"
        call = f"get_ipython().{function}({command.rstrip()!r})"
        return f"{indent}{shell[1] or ''}{call}", max(1, len(split_lines(command)))
    if magic := _LINE_MAGIC.match(text):
        count = 1
        while text.endswith("\\") and start + count < len(lines):
            text, count = f"{text[:-1]} {lines[start + count].strip()}", count + 1
        return f"{indent}{magic[1] or ''}get_ipython().run_line_magic({magic[2]!r}, {text[magic.end() :]!r})", count
    if asked := _HELP.match(text):
        magic_name = "psearch" if "*" in text else "pinfo2" if "??" in text else "pinfo"
        return f"{indent}get_ipython().run_line_magic({magic_name!r}, {asked[1] or asked[2]!r})", 1
    return None


def command_line(text: str) -> str:
    """The start of a `!command`, without its here-documents or anything after it."""
    found = _COMMAND.match(text)
    return found[0] if found else ""


def _whole_command(rest: str) -> str:
    end = len(line := command_line(rest))
    for word in filter(None, (each["end"] for each in _HERE_DOCUMENT.finditer(line))):
        last_line = re.compile(rf"^\t*{re.escape(word.strip(_QUOTING))}\r?$", re.MULTILINE)
        end = found.end() if (found := last_line.search(rest, end + 1)) else end
    return rest[:end]


def _length_of_statement(lines: list[str], start: int) -> int:
    """In lines. One that cannot be read takes the rest, which Python then reports as it was written."""
    taken = 0

    def feed() -> Iterator[str]:
        nonlocal taken
        for index in range(start, len(lines)):
            taken += 1
            yield lines[index].rstrip("\r\n") + "\n"

    if not lines[start].strip() or lines[start].lstrip().startswith("#"):
        return 1
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for token in tokenize.generate_tokens(feed().__next__):
                if token.type == tokenize.NEWLINE:
                    return taken
    except (tokenize.TokenError, SyntaxError, ValueError):
        pass
    return len(lines) - start
