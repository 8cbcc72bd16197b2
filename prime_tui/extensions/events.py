"""What a hook is given. A shell hook gets the same fields as JSON, so add fields and never rename them."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from prime_tui.core.hook_events import EventName


@dataclass(frozen=True)
class Ran:
    exit_code: int
    stdout: str
    stderr: str


@dataclass(frozen=True, kw_only=True)
class Session:
    """The agent that an event, a call or a command belongs to."""

    id: str
    name: str
    parent_id: str | None
    cwd: Path
    project: Path
    """The top folder of its project, or of its worktree."""
    _run: Callable[[Sequence[str]], Awaitable[Ran]] = field(repr=False, compare=False)

    async def run(self, *argv: str | Path) -> Ran:
        """Run a program in `project`, with the agent's environment and inside its sandbox. A missing one gives 127."""
        return await self._run([str(each) for each in argv])


@dataclass(frozen=True)
class Event:
    name: ClassVar[EventName]
    session: Session


@dataclass(frozen=True)
class SessionStart(Event):
    """An agent is about to take its first turn."""

    name: ClassVar[EventName] = "session_start"


@dataclass(frozen=True)
class BeforePrompt(Event):
    """A prompt of the user's is about to reach the agent."""

    name: ClassVar[EventName] = "before_prompt"
    text: str


@dataclass(frozen=True)
class BeforeCell(Event):
    name: ClassVar[EventName] = "before_cell"
    code: str


@dataclass(frozen=True)
class AfterCell(Event):
    name: ClassVar[EventName] = "after_cell"
    code: str
    status: str
    output: str


@dataclass(frozen=True)
class AfterEdit(Event):
    """Files have changed, by any means. The paths are relative to `session.project`."""

    name: ClassVar[EventName] = "after_edit"
    files: tuple[str, ...]
    deleted: tuple[str, ...]


@dataclass(frozen=True)
class BeforeFinish(Event):
    """A root agent has answered, and waits for no child or job."""

    name: ClassVar[EventName] = "before_finish"
    answer: str


@dataclass(frozen=True)
class NeedsUser(Event):
    name: ClassVar[EventName] = "needs_user"
    kind: str
    text: str
