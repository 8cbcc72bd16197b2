"""What the lists remember while they are closed."""

from dataclasses import dataclass, field

from prime_tui.api.agents import Sent
from prime_tui.api.types import AgentQuery
from prime_tui.ui.widgets.prompt import Unsent


@dataclass
class AgentsState:
    """What outlasts a visit to a chat."""

    marked: set[str] = field(default_factory=set)
    sent: list[Sent] = field(default_factory=list)
    """What was sent from the list and is still undelivered to some agent, the oldest first."""
    unsent: dict[frozenset[str], Unsent] = field(default_factory=dict)
    """What was in the reply box when the list was left, by the agents that it was for."""
    way_back: tuple[str, AgentQuery] | None = None
    """An agent that was opened from a filtered list, and that list."""


@dataclass
class ReviewState:
    """What outlasts one visit to the Refinements screen."""

    trials: dict[int, str] = field(default_factory=dict)
    """How far each refinement's trial has got."""
    return_to: str | None = None
    """The row to select again, after a look at its evidence."""
    decisions: list[list[str]] = field(default_factory=list)
    """The lessons of each approval and rejection, oldest first, so that they can be undone."""
    last_notice: str = ""
    last_run: str | None = None
    """Of a trial, opened last. Its pair is next to it in the list."""
