"""Slash commands. To add one, write a function in the module it belongs to, under `@slash`."""

from prime_tui.ui.slash import appearance, automation, branches, learning, models, sessions, usage, work
from prime_tui.ui.slash.registry import COMMANDS, SlashCommand, find_command

__all__ = [
    "COMMANDS",
    "SlashCommand",
    "appearance",
    "automation",
    "branches",
    "find_command",
    "learning",
    "models",
    "sessions",
    "usage",
    "work",
]
