"""The reasons that an agent can need the user. The kinds are stored: add, never rename."""

from dataclasses import dataclass
from typing import Literal

AttentionKind = Literal[
    "approval", "question", "plan", "budget", "failed", "blocked", "limit", "interrupted", "message_loop", "no_owner"
]
"""A "budget" has paused the whole tree, as a used-up quota also does. A "limit" has ended one agent's run."""


@dataclass(frozen=True)
class AttentionRow:
    """A session has at most one of each kind."""

    id: int
    kind: AttentionKind
    text: str
    is_announced: bool
    since: float
