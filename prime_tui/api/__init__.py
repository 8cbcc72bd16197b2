"""What every front end calls: open a session, prompt it, follow its events, take its result.

async with Client.open() as client:
    session = await client.create(".")
    await session.prompt("Why does the build fail?")
    print((await session.result()).text)

These names, with the members that docs/reference/python.md lists, are public and keep working in every later release.
The other members and modules here serve the screens and the command line, and may change.
"""

from prime_tui.api.client import Client, NoModel
from prime_tui.api.options import Options
from prime_tui.api.results import Result
from prime_tui.api.session import Session, View
from prime_tui.core.commands import Approve, Btw, KillJob, Refine, RestartKernel, RunShell, SetModel, SetThinking
from prime_tui.core.config import Approval, Limits
from prime_tui.core.events import (
    Action,
    AgentMessage,
    ApprovalAsked,
    AssistantMessage,
    Attachment,
    Beat,
    Body,
    BranchLeft,
    CellResult,
    ChildEnded,
    Compact,
    Compacted,
    ContextRepaired,
    Draft,
    Event,
    FeatureEvent,
    GateRan,
    Image,
    JobEnded,
    ModelChanged,
    Note,
    Notice,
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
from prime_tui.core.goals import Schedule
from prime_tui.core.lessons import Lesson, Refinement, Version
from prime_tui.core.questions import PlanProposed, PlanReviewed, QuestionAnswered, QuestionAsked
from prime_tui.harness.rollback import Conflict
from prime_tui.harness.writes import Overtaken
from prime_tui.runtime.ownership.owner import Unanswered
from prime_tui.store import StoreError
from prime_tui.store.inbox import InboxItem
from prime_tui.store.ledger import Spend
from prime_tui.store.sessions import SessionGone, SessionInfo
from prime_tui.support.errors import PrimeError, UsageError
from prime_tui.support.paths import Home

__all__ = [
    "Action",
    "AgentMessage",
    "Approval",
    "ApprovalAsked",
    "Approve",
    "AssistantMessage",
    "Attachment",
    "Beat",
    "Body",
    "BranchLeft",
    "Btw",
    "CellResult",
    "ChildEnded",
    "Client",
    "Compact",
    "Compacted",
    "Conflict",
    "ContextRepaired",
    "Draft",
    "Event",
    "FeatureEvent",
    "GateRan",
    "Home",
    "Image",
    "InboxItem",
    "JobEnded",
    "KillJob",
    "Lesson",
    "Limits",
    "ModelChanged",
    "NoModel",
    "Note",
    "Notice",
    "Options",
    "Overtaken",
    "PlanProposed",
    "PlanReviewed",
    "PrimeError",
    "QuestionAnswered",
    "QuestionAsked",
    "Recalled",
    "Refine",
    "Refined",
    "Refinement",
    "RestartKernel",
    "Result",
    "RunEnded",
    "RunShell",
    "Schedule",
    "Session",
    "SessionGone",
    "SessionInfo",
    "SetModel",
    "SetThinking",
    "ShellRan",
    "SideAnswer",
    "Spend",
    "StoreError",
    "Task",
    "Text",
    "Thinking",
    "ToolCall",
    "Unanswered",
    "Usage",
    "UsageError",
    "UserMessage",
    "Version",
    "View",
    "Withdrawn",
]
