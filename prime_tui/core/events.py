"""What happens in a session. These classes are the stored format and the JSON output: add, never rename."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from prime_tui.core.questions import Answer, Asked
from prime_tui.core.thinking import ThinkingLevel

RUNNING_A_CELL = "running a cell"

StopReason = Literal["end", "length", "refusal", "interrupted"]
CellStatus = Literal["ok", "error", "timeout", "interrupted", "died", "lost", "skipped", "invalid"]
Outcome = Literal["done", "failed", "misconfigured", "limit", "interrupted", "blocked", "gate_failed"]
Role = Literal["parent", "child", "sibling"]


@dataclass(frozen=True)
class Text:
    tag: ClassVar[str] = "text"
    text: str
    phase: str | None = None
    """OpenAI's label for commentary or a final answer, which it wants back."""


@dataclass(frozen=True)
class Thinking:
    tag: ClassVar[str] = "thinking"
    text: str
    replay: dict[str, Any] | None = None
    """The block as the provider sent it. None if it never finished, and so cannot be sent back."""


@dataclass(frozen=True)
class ToolCall:
    tag: ClassVar[str] = "tool_call"
    id: str
    name: str
    arguments: str
    """JSON as the model wrote it, which may be broken."""
    extra: dict[str, Any] | None = None
    """Fields that only its provider knows, and wants back."""


@dataclass(frozen=True)
class Image:
    media_type: str
    data: str
    """Base64."""
    name: str = ""


Block = Text | Thinking | ToolCall


@dataclass(frozen=True)
class Usage:
    """Tokens of one request or many. `input` is all input, including what the cache read or wrote."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    @property
    def total(self) -> int:
        return self.input + self.output


@dataclass(frozen=True)
class Attachment:
    path: str
    text: str


@dataclass(frozen=True)
class Action:
    """Something that a cell did through a kernel call, for the user to see at a glance."""

    kind: str
    target: str
    summary: str = ""
    detail: str = ""
    """An edit's diff, or the end of a command's output."""
    failed: bool = False


@dataclass(frozen=True)
class UserMessage:
    tag: ClassVar[str] = "user_message"
    text: str
    files: tuple[Attachment, ...] = ()
    images: tuple[Image, ...] = ()


@dataclass(frozen=True)
class AssistantMessage:
    tag: ClassVar[str] = "assistant_message"
    blocks: tuple[Block, ...]
    model: str
    api: str = ""
    stop: StopReason = "end"
    usage: Usage | None = None

    @property
    def text(self) -> str:
        return "\n\n".join(block.text for block in self.blocks if isinstance(block, Text))

    @property
    def calls(self) -> list[ToolCall]:
        return [block for block in self.blocks if isinstance(block, ToolCall)]


@dataclass(frozen=True)
class CellResult:
    tag: ClassVar[str] = "cell_result"
    call_id: str
    status: CellStatus
    output: str
    images: tuple[Image, ...] = ()
    actions: tuple[Action, ...] = ()
    seconds: float = 0.0
    spill: str | None = None
    """The file with the whole output, where `output` is only its head and tail."""


@dataclass(frozen=True)
class Note:
    """What the harness tells the model. The chat shows only `caption`, if there is one."""

    tag: ClassVar[str] = "note"
    topic: str
    text: str
    caption: str = ""
    wants_reply: bool = False


@dataclass(frozen=True)
class JobEnded:
    tag: ClassVar[str] = "job_ended"
    job: int
    command: str
    exit_code: int | None
    tail: str
    log: str


@dataclass(frozen=True)
class Task:
    """What a child was started to do."""

    tag: ClassVar[str] = "task"
    parent: str
    name: str
    text: str
    surroundings: str = ""
    """What else the child is told: the variables it was given, its worktree, its limits."""
    spec: int | None = None
    """The subagent lesson that it follows."""


@dataclass(frozen=True)
class AgentMessage:
    tag: ClassVar[str] = "agent_message"
    sender: str
    sender_name: str
    role: Role
    """What the sender is to the receiver."""
    text: str


@dataclass(frozen=True)
class ChildEnded:
    """The one outcome of a child's task. `text` is its answer, or what went wrong."""

    tag: ClassVar[str] = "child_ended"
    child: str
    name: str
    outcome: Outcome
    text: str
    branch: str | None = None
    is_waiting: bool = False
    """It has a heartbeat of its own, and reports again once it has none."""


@dataclass(frozen=True)
class Beat:
    """A schedule that has fallen due."""

    tag: ClassVar[str] = "beat"
    schedule: int
    label: str
    instruction: str
    count: int = 1
    """More than one where it fell due again before it could be delivered."""


@dataclass(frozen=True)
class GateRan:
    """The model hears of a failure through a Note."""

    tag: ClassVar[str] = "gate_ran"
    command: str
    passed: bool
    summary: str
    output: str = ""
    exit_code: int | None = None
    seconds: float = 0.0
    is_skipped: bool = False


@dataclass(frozen=True)
class Compact:
    """A request for a compaction at the next turn."""

    tag: ClassVar[str] = "compact"
    instructions: str = ""

    def __str__(self) -> str:
        return f"/compact {self.instructions}".strip()


@dataclass(frozen=True)
class Quote:
    event_id: int
    text: str


@dataclass(frozen=True)
class Compacted:
    """Requests start anew here, with these fields and then the events from `kept_from` on."""

    tag: ClassVar[str] = "compacted"
    summary: str
    kept_from: int | None
    standing: tuple[Note, ...] = ()
    user_words: tuple[Quote, ...] = ()
    state: str = ""
    folded: int = 0
    tokens_before: int = 0
    is_mid_run: bool = False
    """What it folded was still waiting for a reply."""


@dataclass(frozen=True)
class Shown:
    entry: int
    version: int
    text: str


@dataclass(frozen=True)
class Recalled:
    """The lessons that join the context here. After a compaction they are chosen anew."""

    tag: ClassVar[str] = "recalled"
    entries: tuple[Shown, ...]
    retired: tuple[int, ...] = ()
    """Lessons shown earlier that are no longer in force."""
    hidden: int = 0


@dataclass(frozen=True)
class Withdrawn:
    """A person has taken back lessons that this session met. Requests start a new prefix without them."""

    tag: ClassVar[str] = "withdrawn"
    names: tuple[str, ...]
    versions: tuple[int, ...]
    since: int
    """The event at which it first met one. Summaries of anything after that are written again."""
    left_out: tuple[int, ...] = ()
    """The replies whose cells wrote or read one, and the summaries of other branches."""


@dataclass(frozen=True)
class Refined:
    """What became of a refinement, for the user. The model never sees it."""

    tag: ClassVar[str] = "refined"
    refinement: int
    status: Literal["planning", "nothing", "failed", "held", "applied", "rejected", "rolled_back"]
    text: str
    detail: str = ""


@dataclass(frozen=True)
class ApprovalAsked:
    """A cell that waits for the user. `commands.Approve` answers it."""

    tag: ClassVar[str] = "approval_asked"
    call_id: str
    code: str
    why: str = ""


@dataclass(frozen=True)
class BranchLeft:
    """The end of a branch that the user moved away from, and so the point that undoes the move."""

    tag: ClassVar[str] = "branch_left"
    files: bool
    variables: bool


@dataclass(frozen=True)
class SideAnswer:
    """/btw. The agent never sees it."""

    tag: ClassVar[str] = "side_answer"
    question: str
    text: str


@dataclass(frozen=True)
class ContextRepaired:
    """The provider refused some kind of content, so requests leave it out of everything before this."""

    tag: ClassVar[str] = "context_repaired"
    without: Literal["thinking", "old_images", "images", "structure"]
    """Without its structure, the conversation goes as plain text."""
    reason: str


@dataclass(frozen=True)
class ShellRan:
    """The user's own `!command`. The model hears of it through a Note, at its next turn."""

    tag: ClassVar[str] = "shell_ran"
    command: str
    exit_code: int | None
    output: str
    seconds: float


@dataclass(frozen=True)
class ModelChanged:
    tag: ClassVar[str] = "model_changed"
    model: str
    thinking: ThinkingLevel


@dataclass(frozen=True)
class Notice:
    """What the harness tells the user. The model never sees it."""

    tag: ClassVar[str] = "notice"
    text: str
    level: Literal["info", "warning", "error"] = "info"


@dataclass(frozen=True)
class RunEnded:
    """`text` is the answer when the outcome is "done", and otherwise says what happened."""

    tag: ClassVar[str] = "run_ended"
    outcome: Outcome
    text: str = ""
    limit: str | None = None
    """Which one, for the outcome "limit"."""


@dataclass(frozen=True)
class FeatureEvent:
    """An event that describes itself, so that a feature can add one without a new type. The model never sees it."""

    tag: ClassVar[str] = "feature"
    name: str
    text: str
    detail: str = ""
    data: dict[str, Any] = field(default_factory=dict)


Spoken = UserMessage | Note | JobEnded | Task | AgentMessage | ChildEnded | Beat
"""What the model reads in the user's role."""

Message = Spoken | Compact
"""What waits in an inbox for the agent's next turn."""

Body = (
    Message
    | AssistantMessage
    | CellResult
    | ContextRepaired
    | ShellRan
    | ModelChanged
    | Notice
    | RunEnded
    | Compacted
    | BranchLeft
    | SideAnswer
    | Recalled
    | Withdrawn
    | Refined
    | GateRan
    | ApprovalAsked
    | FeatureEvent
    | Asked
    | Answer
)


@dataclass(frozen=True)
class Event:
    id: int
    parent_id: int | None
    session_id: str
    time: float
    body: Body


@dataclass
class Draft:
    """What an agent is in the middle of. It is overwritten until it becomes an event."""

    activity: str = ""
    since: float = 0.0
    until: float | None = None
    """When the wait ends, for a countdown."""
    thinking: str = ""
    text: str = ""
    arguments: str = ""
    """The tool call that the model is writing."""
    call_id: str | None = None
    """The cell that is running."""
    output: str = ""
    actions: tuple[Action, ...] = ()

    @property
    def headline(self) -> str:
        """The most telling few words, for a list of agents."""
        is_plain_cell = self.activity == RUNNING_A_CELL and self.actions
        return f"{self.actions[-1].kind} {self.actions[-1].target}" if is_plain_cell else self.activity
