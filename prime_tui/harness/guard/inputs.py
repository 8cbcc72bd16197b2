"""Everything that the guard is given about one write."""

from dataclasses import dataclass
from typing import Literal

from prime_tui.core.lessons import FileKind, Kind, Scope


@dataclass(frozen=True)
class Statement:
    """A whole message from the user, or a whole file of project instructions. Most of it is no constraint."""

    text: str
    source: str = "the user"
    event_id: int | None = None


@dataclass(frozen=True)
class Evidence:
    """An event that the write cites."""

    event_id: int
    origin: Literal["user", "agent", "cell", "failed_cell", "missing"]
    text: str = ""
    code: str = ""
    """For a cell, the code that printed `text`."""


@dataclass(frozen=True)
class OutsideText:
    """A web page, a search or an MCP result that the agent read on its way to the lesson."""

    event_id: int
    kind: Literal["web", "mcp"]
    source: str
    """The address, the search or the tool."""


@dataclass(frozen=True)
class Refusal:
    """A lesson that a person turned down."""

    refinement: str
    how: Literal["rejected", "rolled back"]
    title: str
    content: str
    code: str = ""
    reason: str = ""


@dataclass(frozen=True)
class Case:
    kind: Literal[Kind, FileKind]
    scope: Scope
    title: str
    content: str
    code: str = ""
    """A skill's Python."""
    is_tested: bool = False
    """The skill came with a test, and the test passed."""
    evidence: tuple[Evidence, ...] = ()
    statements: tuple[Statement, ...] = ()
    """Oldest first. A later one can lift an earlier one."""
    refusals: tuple[Refusal, ...] = ()
    project: str = ""
    """The project's folder."""
    outside_text: OutsideText | None = None
