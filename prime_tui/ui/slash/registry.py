"""The table of slash commands, which completion, help and the palette all read."""

import os
import re
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from prime_tui.support.errors import UsageError, suggest

if TYPE_CHECKING:
    from prime_tui.ui.screens.chat import ChatScreen

Handler = Callable[["ChatScreen", str], Coroutine[Any, Any, None]]
Choices = Callable[["ChatScreen"], list[str]]


@dataclass(frozen=True)
class SlashCommand:
    name: str
    argument: str
    """As help shows it: in brackets if it is optional."""
    summary: str
    run: Handler
    choices: Choices

    @property
    def usage(self) -> str:
        return f"/{self.name} {self.argument}".strip()

    @property
    def needs_argument(self) -> bool:
        return bool(self.argument) and not self.argument.startswith("[")


COMMANDS: dict[str, SlashCommand] = {}


def slash(usage: str, summary: str, choices: Choices = lambda _: []) -> Callable[[Handler], Handler]:
    def register(run: Handler) -> Handler:
        name, _, argument = usage.removeprefix("/").partition(" ")
        COMMANDS[name] = SlashCommand(name, argument, summary, run, choices)
        return run

    return register


def find_command(text: str) -> tuple[SlashCommand, str] | None:
    """The command and its argument. None for text that only starts with a path or names a skill, which is a prompt."""
    found = re.match(r"/([\w:-]+)(?:\s+(.*))?$", text, re.DOTALL)
    if (
        found is None
        or text.startswith("/skill:")
        or (found[1] not in COMMANDS and found[2] and os.path.exists(f"/{found[1]}"))
    ):
        return None
    if found[1] not in COMMANDS:
        hint = suggest(f"/{found[1]}", (f"/{name}" for name in COMMANDS)) or " /help lists them."
        raise UsageError(f"There is no command /{found[1]}.{hint}")
    command, argument = COMMANDS[found[1]], found[2] or ""
    if (argument and not command.argument) or (command.needs_argument and not argument):
        raise UsageError(f"Write it as {command.usage}")
    return command, argument
