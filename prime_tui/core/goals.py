"""What keeps an agent working unattended: goals, autonomous runs and schedules. These classes are stored."""

from dataclasses import dataclass, field
from typing import Literal

from prime_tui.core.config import AutonomyConfig
from prime_tui.core.when import When

GoalStatus = Literal["active", "paused", "interrupted", "blocked", "limited", "completed"]
"""An interrupted or blocked goal goes on when its agent is next spoken to. A limited one has spent its budget."""
Delivery = Literal["steer", "follow_up"]


@dataclass(frozen=True, kw_only=True)
class Goal:
    objective: str
    token_budget: int | None = None
    tokens_before: int = 0
    """What the agent and its descendants had spent when it was set."""
    tokens_at_end: int | None = None
    status: GoalStatus = "active"
    why: str = ""
    is_implied: bool = False
    """An autonomous run that was given no goal pursues its prompt."""
    is_claimed: bool = False
    """The agent says that it is met, and the gates have yet to agree."""
    continuations: int = 0
    idle: int = 0
    """Continuations in a row that made no progress."""
    judged_to: int = 0
    """The last event that was looked at for progress."""
    recent_cells: tuple[int, ...] = ()
    """Checksums of code that it has already run."""
    files: str | None = None
    """The workspace's fingerprint at the end of its last run."""
    files_changed_at: int = 0
    """The last event of the latest run that changed that."""

    @property
    def is_charged(self) -> bool:
        """Neither blocking nor completing it lifts its budget from the run that does so."""
        return self.status not in ("paused", "limited") and self.tokens_at_end is None


@dataclass(frozen=True, kw_only=True)
class Round:
    """One autonomous run, from a prompt until its gates pass or it is stopped."""

    started: float
    tokens_before: int
    turns_before: int
    continuations: int = 0
    failures: int = 0


@dataclass(frozen=True, kw_only=True)
class Autonomy:
    config: AutonomyConfig
    protected: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each pattern, a digest of each of its files. A new pattern gets them as the next run begins."""
    round: Round | None = None
    failed_in: str | None = None
    """The workspace's fingerprint when a gate last failed."""
    gates_from: int = 0
    """The gate results after this event are the latest."""


@dataclass(frozen=True, kw_only=True)
class Schedule:
    id: int = 0
    session_id: str
    instruction: str
    when: When
    next_run: float | None
    """None while it is paused."""
    label: str = ""
    delivery: Delivery = "steer"
    is_users: bool = False
    runs: int = 0
    tokens: int = 0
    cost: float | None = 0.0
