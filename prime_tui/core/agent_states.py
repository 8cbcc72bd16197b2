"""How an agent stands, in one word and one glyph, and the ways to filter and sort a list of agents."""

from dataclasses import dataclass
from typing import Literal

Need = Literal["asking", "failed", "blocked", "conflict", "unmerged"]
"""Why an agent can need the user. The worst comes first."""
AgentState = Need | Literal["running", "waiting", "paused", "stopped", "done", "idle"]
AgentFilter = Literal[
    "all", "needs you", "running", "asking", "failed", "blocked", "unmerged", "unread", "done", "stopped", "archived"
]
AgentOrder = Literal["attention", "recent", "name", "cost"]
"""These are stored: add, never rename."""


@dataclass(frozen=True)
class StateSign:
    glyph: str
    meaning: str


STATES: dict[AgentState, StateSign] = {
    "asking": StateSign("?", "has a question, a plan or a cell for you to decide on"),
    "failed": StateSign("✗", "its last run ended in an error"),
    "blocked": StateSign("!", "cannot go on: a limit, a blocked goal, or a run cut short"),
    "conflict": StateSign("≠", "its work conflicts with its parent's files"),
    "unmerged": StateSign("±", "its work waits to be merged"),
    "running": StateSign("●", "at work"),
    "waiting": StateSign("◐", "waits for its children or jobs"),
    "paused": StateSign("‖", "sends no request until you resume it"),
    "stopped": StateSign("■", "was stopped or interrupted"),
    "done": StateSign("✓", "has answered"),
    "idle": StateSign("○", "has not run yet"),
}
