"""Filling in the text of a prompt command: its arguments, and the output of its shell commands."""

import re
import shlex
from collections.abc import Awaitable, Callable

_PLACEHOLDER = re.compile(
    r"(?:(?<!\S)!`(?P<inline>[^`\n]+)`|^```!\n(?P<block>.*?)\n```$)"
    r"|\$ARGUMENTS\[(?P<index>\d{1,2})\]|\$ARGUMENTS\b|\$(?P<number>[1-9])(?![.,]?\d)",
    re.MULTILINE | re.DOTALL,
)


def split(line: str) -> tuple[str, str]:
    """The name and the argument of `/name argument`. Both are empty for any other text."""
    found = re.fullmatch(r"/([\w:-]+)(?:\s+(.*))?", line.strip(), re.DOTALL)
    return (found[1], found[2] or "") if found else ("", "")


def words_of(argument: str) -> list[str]:
    """Quotes group words, as in a shell. An apostrophe with no partner is only a letter."""
    lexer = shlex.shlex(argument, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
    if re.search(r"\w'\w", argument):
        lexer.quotes = '"'
    try:
        return list(lexer)
    except ValueError:
        return argument.split()


async def expand(template: str, argument: str, run: Callable[[str], Awaitable[str]]) -> str:
    """In one pass, so that no argument or output is read as a placeholder.

    A numbered placeholder with no argument stays as it is, since it may belong to a script that the text quotes.
    """
    words, pieces, end = words_of(argument), [], 0
    for found in _PLACEHOLDER.finditer(template):
        if command := found["inline"] or found["block"]:
            value = await run(command)
        elif found["index"] or found["number"]:
            place = int(found["index"]) if found["index"] else int(found["number"]) - 1
            value = words[place] if place < len(words) else found[0]
        else:
            value = argument
        pieces += [template[end : found.start()], value]
        end = found.end()
    return "".join([*pieces, template[end:]])


def shell_commands_in(template: str) -> list[str]:
    return [command for found in _PLACEHOLDER.finditer(template) if (command := found["inline"] or found["block"])]
