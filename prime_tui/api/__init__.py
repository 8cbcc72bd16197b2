"""What every front end calls: open a session, prompt it, follow its events, take its result.

async with Client.open() as client:
    session = await client.create(".")
    await session.prompt("Why does the build fail?")
    print((await session.result()).text)

docs/python.md is the reference.
"""

from typing import TYPE_CHECKING

from prime_tui.api.alerts import Alert
from prime_tui.api.client import Client, NoModel, Options
from prime_tui.api.digest import Digest
from prime_tui.api.harness import Detail, EditDetail, Harness, Side
from prime_tui.api.models import Models
from prime_tui.api.past import MovePreview, Past
from prime_tui.api.pursuit import AutonomyControls, GoalControls, Left, Pursuit, ScheduleControls
from prime_tui.api.queue import Queue
from prime_tui.api.session import Mode, Result, Session, View
from prime_tui.api.tree import TreeControls, UsageReport
from prime_tui.commands import (
    Approve,
    Btw,
    Command,
    Interrupt,
    KillJob,
    MoveTo,
    Refine,
    RestartKernel,
    RunShell,
    SetModel,
    SetThinking,
    Stop,
    parse_command,
)
from prime_tui.config import Approval, AutonomyConfig, Limits
from prime_tui.errors import PrimeError, UsageError
from prime_tui.events import (
    Action,
    AgentMessage,
    ApprovalAsked,
    AssistantMessage,
    Attachment,
    Beat,
    Block,
    Body,
    BranchLeft,
    CellResult,
    CellStatus,
    ChildEnded,
    Compact,
    Compacted,
    ContextRepaired,
    Draft,
    Event,
    GateRan,
    Image,
    JobEnded,
    ModelChanged,
    Note,
    Notice,
    Outcome,
    Recalled,
    Refined,
    RunEnded,
    ShellRan,
    SideAnswer,
    Task,
    Text,
    Thinking,
    ToolCall,
    Usage,
    UserMessage,
    Withdrawn,
)
from prime_tui.harness.blame import Blame
from prime_tui.harness.rollback import Conflict, Settlement, Step
from prime_tui.harness.skill_sync import SkillListing
from prime_tui.harness.writes import Overtaken
from prime_tui.lessons import Lesson, Refinement, Scope, Trial, Version
from prime_tui.paths import Home
from prime_tui.providers.errors import ProviderError
from prime_tui.providers.types import Endpoint, ModelSpec
from prime_tui.pursuits import Delivery, Goal, Schedule
from prime_tui.runtime.clock import Clock
from prime_tui.runtime.git import GitError
from prime_tui.runtime.owner import Unanswered
from prime_tui.runtime.setup import Setup
from prime_tui.runtime.worktrees import MergeConflict
from prime_tui.store import StoreError
from prime_tui.store.branches import EventTree
from prime_tui.store.feed import Change, Subscription, Topic
from prime_tui.store.inbox import InboxItem, Payload
from prime_tui.store.jobs import Job
from prime_tui.store.ledger import Spend
from prime_tui.store.refinements import Attention
from prime_tui.store.roster import AgentRow, Roster, RosterQuery
from prime_tui.store.search import Hit
from prime_tui.store.sessions import SessionGone, SessionInfo
from prime_tui.store.trees import Pause
from prime_tui.thinking import ThinkingLevel
from prime_tui.when import When

if TYPE_CHECKING:
    from prime_tui.api.configuration import Configuration
else:

    def __getattr__(name: str) -> type:
        """Configuration brings in importlib.metadata, which most runs never need."""
        if name != "Configuration":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from prime_tui.api.configuration import Configuration

        return Configuration


__all__ = [
    "Action",
    "AgentMessage",
    "AgentRow",
    "Alert",
    "Approval",
    "ApprovalAsked",
    "Approve",
    "AssistantMessage",
    "Attachment",
    "Attention",
    "AutonomyConfig",
    "AutonomyControls",
    "Beat",
    "Blame",
    "Block",
    "Body",
    "BranchLeft",
    "Btw",
    "CellResult",
    "CellStatus",
    "Change",
    "ChildEnded",
    "Client",
    "Clock",
    "Command",
    "Compact",
    "Compacted",
    "Configuration",
    "Conflict",
    "ContextRepaired",
    "Delivery",
    "Detail",
    "Digest",
    "Draft",
    "EditDetail",
    "Endpoint",
    "Event",
    "EventTree",
    "GateRan",
    "GitError",
    "Goal",
    "GoalControls",
    "Harness",
    "Hit",
    "Home",
    "Image",
    "InboxItem",
    "Interrupt",
    "Job",
    "JobEnded",
    "KillJob",
    "Left",
    "Lesson",
    "Limits",
    "MergeConflict",
    "Mode",
    "ModelChanged",
    "ModelSpec",
    "Models",
    "MovePreview",
    "MoveTo",
    "NoModel",
    "Note",
    "Notice",
    "Options",
    "Outcome",
    "Overtaken",
    "Past",
    "Pause",
    "Payload",
    "PrimeError",
    "ProviderError",
    "Pursuit",
    "Queue",
    "Recalled",
    "Refine",
    "Refined",
    "Refinement",
    "RestartKernel",
    "Result",
    "Roster",
    "RosterQuery",
    "RunEnded",
    "RunShell",
    "Schedule",
    "ScheduleControls",
    "Scope",
    "Session",
    "SessionGone",
    "SessionInfo",
    "SetModel",
    "SetThinking",
    "Settlement",
    "Setup",
    "ShellRan",
    "Side",
    "SideAnswer",
    "SkillListing",
    "Spend",
    "Step",
    "Stop",
    "StoreError",
    "Subscription",
    "Task",
    "Text",
    "Thinking",
    "ThinkingLevel",
    "ToolCall",
    "Topic",
    "TreeControls",
    "Trial",
    "Unanswered",
    "Usage",
    "UsageError",
    "UsageReport",
    "UserMessage",
    "Version",
    "View",
    "When",
    "Withdrawn",
    "parse_command",
]
