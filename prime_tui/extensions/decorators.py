"""The decorators of an extension. Each only marks its function, so a module can be imported and tested by itself."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from prime_tui.core.hook_events import DEFAULT_SECONDS, GUARDING
from prime_tui.extensions.events import AfterEdit, Event, Session

_LONG_SECONDS = 600.0
_MARKS = "_prime_tui_marks"

E = TypeVar("E", bound=Event)
F = TypeVar("F", bound=Callable[..., object])


class Refuse(Exception):
    """Raise it to refuse a prompt, a cell, an answer, a call or a command. Its message says why."""


@dataclass(frozen=True)
class Prompt:
    """What a command returns to send text to the agent."""

    text: str


@dataclass(frozen=True)
class Mark:
    role: Literal["hook", "kernel_call", "command", "status"]
    event: str = ""
    match: str | None = None
    timeout: float = DEFAULT_SECONDS
    guard: bool = False


Hook = Callable[[E], Awaitable[str | None] | str | None]
Command = Callable[[Session, str], Awaitable[str | Prompt | None] | str | Prompt | None]
Status = Callable[[Session], Awaitable[str | None] | str | None]


def on(
    event: type[E], *, match: str | None = None, timeout: float = DEFAULT_SECONDS, guard: bool | None = None
) -> Callable[[Hook[E]], Hook[E]]:
    """Call the function at each such event. Text that it returns goes to the model."""
    if not (isinstance(event, type) and issubclass(event, Event) and event is not Event):
        raise TypeError("@on takes a class of event, as in @on(BeforeCell).")
    if match is not None and event.name != AfterEdit.name:
        raise TypeError("Only @on(AfterEdit) takes match.")
    if not timeout > 0:
        raise ValueError("timeout must be above zero.")
    mark = Mark("hook", event.name, match, timeout, event.name in GUARDING if guard is None else guard)
    return lambda function: _marked(function, mark)


def kernel_call(function: F) -> F:
    """Let cells await the function. It is given the session first, and takes and returns JSON values."""
    return _marked(function, Mark("kernel_call", timeout=_LONG_SECONDS))


def command(function: Command) -> Command:
    """Add /NAME, with dashes for underscores. The function is given the session and the rest of the line."""
    return _marked(function, Mark("command", timeout=_LONG_SECONDS))


def status(function: Status) -> Status:
    """Show the few words that the function returns in the chat's status line."""
    return _marked(function, Mark("status", timeout=5))


def marks_of(value: Any) -> tuple[Mark, ...]:
    marks: tuple[Mark, ...] = getattr(value, "__dict__", {}).get(_MARKS, ())
    return marks


def _marked(function: F, mark: Mark) -> F:
    if not callable(function):
        raise TypeError(f"@{mark.role} takes no arguments.")
    setattr(function, _MARKS, (*marks_of(function), mark))
    return function
