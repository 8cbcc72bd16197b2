"""Taking edits back. A rollback is a refinement too, whose versions restore what was there before."""

import itertools
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from prime_tui.errors import PrimeError, UsageError
from prime_tui.events import Refined
from prime_tui.harness.writes import checked
from prime_tui.lessons import Lesson, Refinement, Version
from prime_tui.store import Tables

Settlement = Literal["keep", "restore"] | Lesson
"""Leave the entry as the later edits have it, take those back as well, or put this in its place."""


@dataclass(frozen=True)
class Step:
    """What a rollback does to one entry."""

    undone: tuple[Version, ...]
    head: Version
    target: Version | None
    """None where the entry did not exist."""
    later: tuple[Version, ...]
    """Edits that were not asked for, and would be lost."""


class Conflict(PrimeError):
    def __init__(self, steps: Sequence[Step]) -> None:
        lines = (
            f"{step.head.lesson.title!r} was changed later by {', '.join(f'r{each.refinement}' for each in step.later)}"
            for step in steps
        )
        super().__init__(f"Nothing was rolled back, because {'; '.join(lines)}.")


def plan(db: Tables, versions: Sequence[Version]) -> list[Step]:
    steps = []
    ordered = sorted({each.id: each for each in versions}.values(), key=lambda each: (each.entry, each.sequence or 0))
    for entry, group in itertools.groupby(ordered, key=lambda each: each.entry):
        chosen = list(group)
        ids, first = {each.id for each in chosen}, chosen[0]
        # A rollback of something that is itself among the chosen is already what is wanted.
        undone = tuple(e for e in chosen if e.status == "applied" and not (e.undoes and ids.issuperset(e.undoes)))
        if not undone:
            continue
        applied = sorted(
            (e for e in db.refinements.of_entry(entry) if e.status == "applied"), key=lambda e: e.sequence or 0
        )
        later = tuple(
            each
            for each in applied
            if (each.sequence or 0) > (first.sequence or 0) and each.id not in ids and not _is_plain_rollback(each)
        )
        steps.append(Step(undone, applied[-1], _before(db, first), later))
    return steps


def roll_back(
    db: Tables, project: str, steps: Sequence[Step], reason: str, settlements: Mapping[int, Settlement]
) -> Refinement:
    """`settlements` are by entry, and every step with later edits needs one."""
    if unsettled := [step for step in steps if step.later and step.head.entry not in settlements]:
        raise Conflict(unsettled)
    steps = [step for step in steps if not (step.later and settlements[step.head.entry] == "keep")]
    if not steps:
        raise UsageError("There is nothing to roll back.")
    names = ", ".join(f"r{each}" for each in sorted({edit.refinement for step in steps for edit in step.undone}))
    refinement = db.refinements.open("user", f"rollback of {names}", project, reason=reason)
    for step in steps:
        settlement = settlements[step.head.entry] if step.later else None
        undone = (*step.undone, *step.later) if settlement == "restore" else step.undone
        for version in undone:
            _flip(db, version, "rolled_back", reason)
            line = Refined(
                version.refinement, "rolled_back", f"{version.lesson.label} rolled back: {version.lesson.title}", reason
            )
            for session in db.sessions.some(filter(None, [version.session_id])):
                db.events.append(session.id, line)
        db.refinements.add(
            replace(
                _replacement(step, settlement),
                refinement=refinement.id,
                author="user",
                base=step.head.id,
                undoes=tuple(each.id for each in undone),
                created=refinement.time,
                decided=refinement.time,
                status="applied",
                sequence=db.refinements.next_sequence(),
                effect="",
                evidence=(),
                findings=(),
                works_in=None,
                verdict="",
            )
        )
    return db.refinements.get(refinement.id)


def _replacement(step: Step, settlement: Settlement | None) -> Version:
    if isinstance(settlement, Lesson):
        return replace(step.head, lesson=checked(settlement), is_deletion=False, origin=0)
    first = step.undone[0]
    if step.target is None:
        return replace(first, is_deletion=True, origin=0)
    if first.anchor and step.target.anchor:  # It reaches exactly the branches that the edit reached.
        return replace(step.target, anchor=first.anchor, session_id=first.session_id)
    return step.target


def _before(db: Tables, version: Version) -> Version | None:
    """An edit may have been written on top of others that never took effect."""
    base = db.refinements.version(version.base)
    while base and base.status != "applied" and not (base.status == "rolled_back" and version.undoes):
        base = db.refinements.version(base.base)
    return base


def _is_plain_rollback(version: Version) -> bool:
    return bool(version.undoes) and (version.is_deletion or version.origin != version.id)


def _flip(db: Tables, version: Version, status: Literal["applied", "rolled_back"], reason: str) -> None:
    """Undoing a rollback brings back what it undid, and so on down."""
    db.refinements.save(replace(version, status=status, verdict=reason, decided=version.decided or time.time()))
    for earlier in db.refinements.versions(version.undoes):
        _flip(db, earlier, "applied" if status == "rolled_back" else "rolled_back", "")
