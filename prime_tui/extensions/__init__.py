"""What a Python extension imports. These names are public, and keep working in every later release.

from prime_tui.extensions import BeforeCell, Refuse, on

@on(BeforeCell)
def no_force_push(event: BeforeCell) -> None:
    if "push --force" in event.code:
        raise Refuse("Never force a push.")
"""

from prime_tui.extensions.decorators import Prompt, Refuse, command, kernel_call, on, status
from prime_tui.extensions.events import (
    AfterCell,
    AfterEdit,
    BeforeCell,
    BeforeFinish,
    BeforePrompt,
    NeedsUser,
    Ran,
    Session,
    SessionStart,
)

__all__ = [
    "AfterCell",
    "AfterEdit",
    "BeforeCell",
    "BeforeFinish",
    "BeforePrompt",
    "NeedsUser",
    "Prompt",
    "Ran",
    "Refuse",
    "Session",
    "SessionStart",
    "command",
    "kernel_call",
    "on",
    "status",
]
