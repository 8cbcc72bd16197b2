"""Commands for whichever process owns a session. They travel through the inbox, at once or queued."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from prime_tui.core.events import RunEnded
from prime_tui.core.lessons import Scope
from prime_tui.core.thinking import ThinkingLevel


@dataclass(frozen=True)
class Interrupt:
    """End the agent's run. Its children and jobs go on."""

    tag: ClassVar[str] = "interrupt"

    def __str__(self) -> str:
        return "/interrupt"


@dataclass(frozen=True)
class Stop:
    """End the run and the jobs of an agent and its descendants. They stay asleep until they are spoken to."""

    tag: ClassVar[str] = "stop"

    def __str__(self) -> str:
        return "/stop"


@dataclass(frozen=True)
class Delete:
    """Remove the agent and its descendants. Its row goes with the session, so a crash cannot lose it."""

    tag: ClassVar[str] = "delete"


@dataclass(frozen=True)
class SetModel:
    tag: ClassVar[str] = "set_model"
    model: str

    def __str__(self) -> str:
        return f"/model {self.model}"


@dataclass(frozen=True)
class SetThinking:
    tag: ClassVar[str] = "set_thinking"
    level: ThinkingLevel

    def __str__(self) -> str:
        return f"/thinking {self.level}"


@dataclass(frozen=True)
class RestartKernel:
    tag: ClassVar[str] = "restart_kernel"

    def __str__(self) -> str:
        return "/kernel restart"


@dataclass(frozen=True)
class KillJob:
    tag: ClassVar[str] = "kill_job"
    job: int

    def __str__(self) -> str:
        return f"/jobs kill {self.job}"


@dataclass(frozen=True)
class RunShell:
    tag: ClassVar[str] = "run_shell"
    command: str

    def __str__(self) -> str:
        return f"!{self.command}"


@dataclass(frozen=True)
class Btw:
    tag: ClassVar[str] = "btw"
    question: str

    def __str__(self) -> str:
        return f"/btw {self.question}"


@dataclass(frozen=True)
class MoveTo:
    """Go on from another event of the session's tree. For a prompt, from just before it."""

    tag: ClassVar[str] = "move_to"
    event: int
    files: bool = False
    variables: bool = False
    summarises: bool = False
    plan: str | None = None
    """The digest of the plan for the files that the user was shown. No other is then applied."""
    left_at: int | None = None
    """Set once the conversation and the files have moved, so that a crash cannot have that done twice."""

    def __str__(self) -> str:
        return "/tree"


@dataclass(frozen=True)
class Refine:
    tag: ClassVar[str] = "refine"
    instructions: str = ""
    scope: Scope = "session"

    def __str__(self) -> str:
        return " ".join(
            filter(None, ["/refine", "" if self.scope == "session" else f"--{self.scope}", self.instructions])
        )


@dataclass(frozen=True)
class Halt:
    """From a limit, not a person: end the jobs that the agent waits for and, given `end`, its run."""

    tag: ClassVar[str] = "halt"
    end: RunEnded | None = None


@dataclass(frozen=True)
class Approve:
    """The answer for the cell that is waiting. With `asked`, only if it is still the one of that event."""

    tag: ClassVar[str] = "approve"
    verdict: Literal["allow", "allow_all", "deny"]
    reason: str = ""
    asked: int | None = None

    def __str__(self) -> str:
        return f"/{self.verdict.replace('_', ' ')} {self.reason}".strip()


@dataclass(frozen=True)
class FeatureCommand:
    """A slash command for the feature that offers its name, so that a feature can add one without a new type."""

    tag: ClassVar[str] = "feature_command"
    name: str
    arguments: str = ""

    def __str__(self) -> str:
        return f"/{self.name} {self.arguments}".strip()


Command = (
    Approve
    | FeatureCommand
    | Halt
    | Refine
    | Btw
    | MoveTo
    | Interrupt
    | Stop
    | Delete
    | SetModel
    | SetThinking
    | RestartKernel
    | KillJob
    | RunShell
)
