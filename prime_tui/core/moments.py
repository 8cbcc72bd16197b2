"""The moments of a session that are worth learning from. Finding them takes no model."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from prime_tui.core.events import (
    AssistantMessage,
    BranchLeft,
    CellResult,
    Event,
    GateRan,
    UserMessage,
)
from prime_tui.support.text import plural

MomentKind = Literal["steer", "interrupt", "rewind", "denial", "comment", "revert", "recovery", "gate"]
"""These are stored: add, never rename."""

DENIED = "Not run: the user denied it."
REVIEWED = "I have reviewed your changes. Please deal with these comments."
_STREAK = 3
# A prompt that comes after an answer is only taken for a correction if it opens as one.
_CORRECTS = re.compile(r"(no|nope|wrong|don['’]?t|do not|never|stop|actually|that['’]?s (not|wrong))\b[ ,.!:]", re.I)
_NAMES: dict[MomentKind, tuple[str, str]] = {
    "steer": ("correction", ""),
    "interrupt": ("interrupt", ""),
    "rewind": ("rewind", ""),
    "denial": ("denied cell", ""),
    "comment": ("review", ""),
    "revert": ("revert", ""),
    "recovery": ("recovery from failures", "recoveries from failures"),
    "gate": ("gate turned green", "gates turned green"),
}
_HAPPENED: dict[MomentKind, str] = {
    "steer": "The user stepped in",
    "interrupt": "The user interrupted the agent",
    "rewind": "The user went back, abandoning this",
    "denial": "The user denied a cell",
    "comment": "The user commented on the agent's code",
    "revert": "The user reverted changes",
    "recovery": "A cell worked after several had failed",
    "gate": "A gate passed after failing",
}


@dataclass(frozen=True)
class Moment:
    kind: MomentKind
    session_id: str
    event_id: int
    text: str = ""
    """What its events do not say."""

    @property
    def happened(self) -> str:
        return _HAPPENED[self.kind]


def has_failed(result: CellResult) -> bool:
    return result.status in ("error", "timeout", "died") or any(each.failed for each in result.actions)


def moments_in(events: Iterable[Event], *, has_answered: bool, failing_gates: Iterable[str] = ()) -> Iterator[Moment]:
    """In one run, and what came since the run before it. The other arguments say how things stood until then."""
    failures, failing, is_at_work = 0, set(failing_gates), False
    for event in events:
        kind: MomentKind | None = None
        match body := event.body:
            case AssistantMessage():
                is_at_work = bool(body.calls)
                has_answered |= not is_at_work
            case UserMessage() if body.text.startswith(REVIEWED):
                kind = "comment"
            case UserMessage() if is_at_work or (has_answered and _CORRECTS.match(f"{body.text[:50]} ")):
                kind = "steer"
            case CellResult() if body.output.startswith(DENIED):
                kind = "denial"
            case CellResult() if has_failed(body):
                failures += 1
            case CellResult(status="ok"):
                kind, failures = "recovery" if failures >= _STREAK else None, 0
            case GateRan(passed=False, is_skipped=False):
                failing.add(body.command)
            case GateRan(passed=True) if body.command in failing:
                kind = "gate"
                failing.remove(body.command)
            case BranchLeft():
                kind = "rewind"
        if kind:
            yield Moment(kind, event.session_id, event.id)


def summary(moments: Iterable[Moment]) -> str:
    """Such as "2 corrections, 1 rewind"."""
    counts = Counter(each.kind for each in moments)
    return ", ".join(plural(count, *_NAMES[kind]) for kind, count in counts.most_common())
