"""Taking refinements back. A rollback is a refinement too, whose versions restore what was there before."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from prime_tui.core.events import Refined
from prime_tui.core.lessons import Lesson, Refinement, Status, Version
from prime_tui.harness.writes import checked
from prime_tui.store import Tables
from prime_tui.support.errors import PrimeError

Settlement = Literal["keep", "restore"] | Lesson
"""Leave the lesson as the later changes have it, take those back as well, or put this in its place."""


@dataclass(frozen=True)
class Step:
    """What a rollback does to one lesson."""

    chosen: tuple[Version, ...]
    head: Version
    target: Version | None
    """None where the lesson did not exist."""
    later: tuple[Version, ...]
    """Changes that were not asked for, and would be lost."""


class Conflict(PrimeError):
    def __init__(self, steps: Sequence[Step]) -> None:
        lines = (
            f"{step.head.lesson.title!r} was changed later by {', '.join(f'r{each.refinement}' for each in step.later)}"
            for step in steps
        )
        super().__init__(f"Nothing was rolled back, because {'; '.join(lines)}.")


def plan(db: Tables, versions: Sequence[Version]) -> list[Step]:
    """With all of a lesson's versions since some moment, rolled back or not, it returns to how it was then."""
    steps = []
    for lesson_id in sorted({each.entry for each in versions}):
        history = sorted((e for e in db.refinements.of_entry(lesson_id) if e.sequence), key=lambda e: e.sequence or 0)
        ids = {each.id for each in versions}
        chosen = tuple(each for each in history if each.id in ids)
        applied = [each for each in history if each.status == "applied"]
        if not any(each.status == "applied" for each in chosen):
            continue
        since = history[history.index(chosen[0]) :]
        later = tuple(e for e in applied if e in since and e.id not in ids and not _is_plain_rollback(e))
        statuses = {each.id: each.status for each in history} | _statuses_without([*chosen, *later])
        target = db.refinements.version(chosen[0].base)
        while target and statuses.get(target.origin) != "applied":
            target = db.refinements.version(target.base)
        if later or len(chosen) == 1 or _content(target) != _content(applied[-1]):
            steps.append(Step(chosen, applied[-1], target, later))
    return steps


def roll_back(
    db: Tables, project: str, steps: Sequence[Step], reason: str, settlements: Mapping[int, Settlement]
) -> Refinement:
    """`settlements` are by lesson id, and every step with later changes needs one."""
    if unsettled := [step for step in steps if step.later and step.head.entry not in settlements]:
        raise Conflict(unsettled)
    steps = [step for step in steps if not (step.later and settlements[step.head.entry] == "keep")]
    if not steps:
        raise PrimeError("Nothing was rolled back: every lesson was changed later, and is kept as it is.")
    names = ", ".join(f"r{each}" for each in sorted({edit.refinement for step in steps for edit in step.chosen}))
    refinement = db.refinements.open("user", f"rollback of {names}", project, reason=reason)
    for step in steps:
        settlement = settlements[step.head.entry] if step.later else None
        wanted = _statuses_without([*step.chosen, *step.later] if settlement == "restore" else step.chosen)
        changed = [each for each in db.refinements.versions(wanted) if each.status != wanted[each.id]]
        for version in changed:
            _set_status(db, version, wanted[version.id], reason)
        db.refinements.add(
            replace(
                _replacement(step, settlement),
                refinement=refinement.id,
                base=step.head.id,
                undoes=tuple(each.id for each in changed if each.status == "applied"),
                revives=tuple(each.id for each in changed if each.status != "applied"),
                decided=refinement.time,
                status="applied",
                sequence=db.refinements.next_sequence(),
                effect="",
                evidence=(),
                works_in=None,
                verdict="",
            )
        )
    return db.refinements.get(refinement.id)


def _statuses_without(versions: Sequence[Version]) -> dict[int, Status]:
    """What each of them did to the statuses of others is reversed, newest first."""
    statuses: dict[int, Status] = {}
    for version in sorted(versions, key=lambda each: -(each.sequence or 0)):
        statuses.update(dict.fromkeys(version.undoes, "applied"))
        statuses.update(dict.fromkeys((*version.revives, version.id), "rolled_back"))
    return statuses


def _set_status(db: Tables, version: Version, status: Status, reason: str) -> None:
    db.refinements.save(replace(version, status=status, verdict=reason if status == "rolled_back" else ""))
    if status == "rolled_back" and not version.undoes:
        text = f"{version.lesson.label} rolled back: {version.lesson.title}"
        for session in db.sessions.some(filter(None, [version.session_id])):
            db.events.append(session.id, Refined(version.refinement, "rolled_back", text, reason))


def _replacement(step: Step, settlement: Settlement | None) -> Version:
    """What is brought back keeps its author, and so whatever protection that gives it."""
    first = step.chosen[0]
    if isinstance(settlement, Lesson):
        return replace(step.head, lesson=checked(settlement), is_deletion=False, origin=0, author="user", findings=())
    if step.target is None:
        return replace(first, is_deletion=True, origin=0, author="user", findings=())
    if first.anchor and step.target.anchor:  # It reaches exactly the branches that the change reached.
        return replace(step.target, anchor=first.anchor, session_id=first.session_id)
    return step.target


def _content(version: Version | None) -> int | None:
    return None if version is None or version.is_deletion else version.origin


def _is_plain_rollback(version: Version) -> bool:
    return bool(version.undoes) and (version.is_deletion or version.origin != version.id)
