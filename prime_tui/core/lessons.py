"""What the agent learns, and the record of each change to it. These classes are stored: add, never rename."""

import re
from dataclasses import dataclass, field
from typing import Literal, get_args

from prime_tui.support.errors import UsageError
from prime_tui.support.text import one_line, plural

Kind = Literal["prompt_note", "memory", "skill", "subagent"]
FileKind = Literal["command", "extension", "hooks", "script"]
"""A person's files, which are versioned and reviewed as lessons are, but are never shown to an agent as lessons."""
_FILE_KINDS = frozenset(get_args(FileKind))
Scope = Literal["session", "project", "global"]
Author = Literal["user", "agent", "refine"]
LEARNED = "learn"
"""The trigger of a refinement that a study has proposed."""
NO_HARNESS = "This tree was started with --no-harness, so it learns nothing."
Status = Literal["pending", "held", "applied", "rejected", "rolled_back", "superseded"]
"""A superseded edit is one that a person rewrote before approving it, or whose folder changed again."""
Check = Literal[
    "conflict",
    "gaming",
    "safeguards",
    "unread_code",
    "secret",
    "refused_before",
    "override",
    "overreach",
    "thin_evidence",
    "missing_evidence",
    "scope",
    "review",
    "stale",
    "untrusted",
    "untried",
    "sends_data",
    "destructive",
    "outside_text",
    "agent_changed",
]


@dataclass(frozen=True)
class Finding:
    """A reason for a person to look before a lesson takes effect."""

    check: Check
    text: str
    event_id: int | None = None
    """The event that it quotes."""


@dataclass(frozen=True)
class Lesson:
    kind: Literal[Kind, FileKind]
    title: str
    content: str
    code: str = ""
    """A learned skill's module."""
    test: str = ""
    """Python that exercised the code, and passed."""
    reference: str = ""
    dependencies: tuple[str, ...] = ()
    model: str | None = None
    """A subagent's."""
    description: str = ""
    folder: str | None = None
    """The folder or the file that it was read from, if it was not learned."""
    files: dict[str, str] = field(default_factory=dict)
    """That folder's other files: a digest for each path."""
    is_manual: bool = False
    """Only the user can call on this skill."""
    caveats: tuple[str, ...] = ()
    """What its file asks for that cannot be honoured."""

    @property
    def is_file(self) -> bool:
        return self.kind in _FILE_KINDS

    @property
    def label(self) -> str:
        return {"prompt_note": "note", "hooks": "hook list", "script": "hook script"}.get(self.kind, self.kind)

    @property
    def name(self) -> str:
        """The title as a Python name, however it was spelt."""
        return python_name(self.title)

    @property
    def summary(self) -> str:
        return self.description or one_line(self.content.strip().partition("\n\n")[0], 300)


@dataclass(frozen=True, kw_only=True)
class Edit:
    """One change to one lesson, as it is proposed."""

    lesson: Lesson
    scope: Scope
    entry: int | None = None
    """The lesson's id. None creates a lesson."""
    base: int | None = None
    """The version that it changes."""
    is_deletion: bool = False
    effect: str = ""
    """What it is meant to change in the agent's work."""
    evidence: tuple[int, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Version(Edit):
    """An edit in the store."""

    entry: int
    id: int
    number: int
    refinement: int
    author: Author
    created: float
    project: str
    session_id: str | None
    anchor: int | None
    """A session's lesson is in force wherever this event is on the branch."""
    origin: int
    """The version that first had this content. It is another's only when a rollback has brought that back."""
    undoes: tuple[int, ...] = ()
    revives: tuple[int, ...] = ()
    """For a rollback: the versions that it made rolled back, and those that it made applied again."""
    status: Status = "pending"
    findings: tuple[Finding, ...] = ()
    works_in: str | None = None
    """The root of the tree in which it is already in force, while it is held for its scope alone."""
    sequence: int | None = None
    """Its place in the order of taking effect."""
    decided: float | None = None
    verdict: str = ""
    """A person's reason for rejecting it or rolling it back."""

    @property
    def entry_id(self) -> str:
        return f"e{self.entry}"

    @property
    def exact_id(self) -> str:
        """It names this version, and none that comes later."""
        return f"e{self.entry}.{self.number}"

    @property
    def is_open(self) -> bool:
        return self.status in ("pending", "held")

    @property
    def verb(self) -> str:
        if self.is_deletion:
            return "removed"
        return "restored" if self.origin != self.id else "changed" if self.base else "added"


@dataclass(frozen=True)
class ChangedTask:
    """One that passed in only one run of its pair. `without` and `with_it` are the sessions of those runs."""

    task: str
    passes_now: bool
    without: str
    with_it: str


@dataclass(frozen=True, kw_only=True)
class Trial:
    """The same tasks, run in pairs with and without a refinement."""

    verdict: Literal["better", "worse", "not shown"]
    tasks: str
    """The file."""
    pairs: int
    difference: float
    """In pass rate, with less without. `low` and `high` are its 95% interval."""
    low: float
    high: float
    token_change: float
    """Per run, with less without."""
    cost_change: float | None
    time: float
    passed: tuple[int, ...] = ()
    """The runs that passed without it, and with it. Like what follows, release 0.1.0 did not store this."""
    cost_share: float | None = None
    """The change in cost as a share of the cost without it. In tokens, where the price is unknown."""
    is_held_out: bool = False
    """Whether the tasks were kept from whatever wrote the lessons."""
    changed: tuple[ChangedTask, ...] = ()
    scores: tuple[float, ...] = ()
    """The mean without it, and with it. Only where some run had partial credit; `difference` is then in these."""

    @property
    def verdict_in_words(self) -> str:
        return "no gain shown" if self.verdict == "not shown" else self.verdict

    @property
    def story(self) -> str:
        """Such as "It took 14 of 24 unseen tasks to 22, for 18% less"."""
        if not self.passed:
            return f"It changed the pass rate by {100 * self.difference:+.0f} points"
        tasks = plural(self.pairs, "unseen task" if self.is_held_out else "task")
        before, after = self.passed
        rate = f"took {before} of {tasks} to {after}" if before != after else f"left {before} of {tasks} passing"
        if self.scores:
            rate = f"took the mean score on {tasks} from {self.scores[0]:.0%} to {self.scores[1]:.0%}"
        share = round(100 * (self.cost_share or 0))
        cost = f"{abs(share)}% {'more' if share > 0 else 'less'}" if share else "the same cost"
        return f"It {rate}, for {cost}"

    def __str__(self) -> str:
        cost = f"{self.token_change:+,.0f} tokens" + (
            "" if self.cost_change is None else f", {'-' if self.cost_change < 0 else '+'}${abs(self.cost_change):.4f}"
        )
        interval = f"{100 * self.low:+.0f} to {100 * self.high:+.0f}"
        rate = f"{'score' if self.scores else 'pass rate'} {100 * self.difference:+.0f} points ({interval})"
        return f"{self.verdict}: {rate} in {plural(self.pairs, 'pair')}; {cost} a run"


@dataclass(frozen=True, kw_only=True)
class Refinement:
    """Edits that were made together, for one reason."""

    id: int
    time: float
    author: Author
    trigger: str
    project: str
    session_id: str | None
    event_id: int | None
    """Where its session stood."""
    reason: str
    instructions: str
    scope: Scope
    """What /refine was asked for."""
    phase: Literal["planning", "reviewing", "closed"]
    is_seen: bool
    tokens: int
    cost: float | None
    edits: tuple[Version, ...]
    trial: Trial | None

    @property
    def name(self) -> str:
        return f"r{self.id}"

    def id_of(self, version: Version) -> str:
        """The shortest id that names only this one of its edits."""
        place = [each.id for each in self.edits].index(version.id) + 1
        return f"{self.name}.{place}" if len(self.edits) > 1 else self.name

    @property
    def status(self) -> Status:
        """Of its edits, the one that most needs attention."""
        order: tuple[Status, ...] = ("pending", "held", "applied", "rolled_back", "rejected", "superseded")
        return next(
            (each for each in order if any(edit.status == each for edit in self.edits)),
            "pending",
        )


def skill_asked_for(prompt: str) -> str | None:
    found = re.match(r"/skill:(\S+)", prompt)
    return found[1] if found else None


def python_name(title: str) -> str:
    return re.sub(r"\W+", "_", title.strip().lower()).strip("_")


@dataclass(frozen=True)
class Reference:
    """r12 is a refinement and r12.2 its second lesson; e7 is a lesson and e7.3 its third version."""

    is_entry: bool
    number: int
    part: int | None = None

    @classmethod
    def parse(cls, word: str) -> "Reference":
        if found := re.fullmatch(r"([re]?)(\d{1,15})(?:\.(\d{1,6}))?", word.strip().lower()):
            return cls(found[1] == "e", int(found[2]), int(found[3]) if found[3] else None)
        raise UsageError(f"{word!r} is not an id such as r12 (a refinement) or e7 (a lesson).")
