"""A server's prompts, as the command /mcp:SERVER:PROMPT."""

import re
from dataclasses import dataclass

from prime_tui.core.prompt_commands import words_of
from prime_tui.repl.mcp_tools import identifier
from prime_tui.support.errors import UsageError


@dataclass(frozen=True)
class Prompt:
    name: str
    description: str
    arguments: dict[str, bool]
    """Whether each is required."""


def asked_for(command: str) -> tuple[str, str] | None:
    """The server and the prompt in a command's name. Claude Code's spelling works too."""
    found = re.fullmatch(r"mcp:([^:]+):(.+)|mcp__(.+?)__(.+)", command)
    return (found[1] or found[3], found[2] or found[4]) if found else None


def usage_of(server: str, prompt: Prompt) -> str:
    arguments = (name.upper() if is_required else f"[{name.upper()}]" for name, is_required in prompt.arguments.items())
    return " ".join([f"/mcp:{identifier(server)}:{identifier(prompt.name)}", *arguments])


def bind(server: str, prompt: Prompt, argument: str) -> dict[str, str]:
    """In order. The last takes the rest of the line."""
    names, words = list(prompt.arguments), words_of(argument)
    given = dict(zip(names, words, strict=False))
    if names and len(words) > len(names):
        given[names[-1]] = " ".join(words[len(names) - 1 :])
    if any(is_required and name not in given for name, is_required in prompt.arguments.items()):
        raise UsageError(f"Write it as {usage_of(server, prompt)}")
    return given
