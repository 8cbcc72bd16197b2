"""Where a study of a project's history stands. This is stored, so that it can go on after a kill."""

from dataclasses import dataclass, field
from typing import Literal

from prime_tui.core.lessons import Edit

Role = Literal["study", "validation", "held_out", "spent"]
"""Of a session with its forks, or of a group of tasks from a file. What is held out judges once, and is then spent."""


@dataclass(frozen=True)
class Study:
    id: int
    project: str
    source: str
    """The task file and the lesson to remove, if any. Only a command with the same ones goes on with it."""
    lessons: tuple[int, ...]
    """Those in force that it may know of."""
    roles: dict[str, Role]
    """Of the groups that it uses."""
    session_id: str | None = None
    read_to: dict[str, int] = field(default_factory=dict)
    """The last event of each agent that it was given."""
    asked: int = 0
    rounds: tuple[tuple[Edit, ...], ...] = ()
    """Its agent's drafts after each time that it was asked."""
    has_agent_failed: bool = False
    """Its model could not do an agent's work, so plain requests take its place."""
    replies: dict[str, str] = field(default_factory=dict)
    """Of its side calls, by a digest of the question."""
    refinements: tuple[int, ...] | None = None
    """What it has proposed, once it has."""
    tested: tuple[Edit, ...] = ()
    """The lessons of the first of those, if it is to have a trial."""
    refused: tuple[str, ...] = ()
    """A sentence for each draft that it has dropped."""
