"""Lists of refinements and lessons, as both the Refinements screen and `prime-tui harness` show them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from prime_tui.core.lesson_search import search_terms
from prime_tui.core.lesson_triage import Stake, Waiting, by_stake, waiting_in
from prime_tui.core.lessons import Refinement, Version
from prime_tui.harness.guard.secrets import redact
from prime_tui.store import Tables
from prime_tui.support.text import plural

State = Literal["pending", "held", "applied", "rejected", "rolled_back", "replaced", "removed"]
_ATTENTION_ORDER: tuple[State, ...] = ("pending", "applied", "rolled_back", "rejected", "replaced", "removed")


@dataclass(frozen=True)
class LessonRow:
    id: str
    """As the command line takes it."""
    state: State
    kind: str
    title: str
    note: str
    """Why it is held, or what became of it."""
    scope: str
    agent: str
    time: float
    refinement: int
    versions: tuple[Version, ...]
    stake: Stake | None = None
    is_routine: bool = False
    is_new: bool = False
    is_inner: bool = False
    """One of the lessons of the refinement above it."""


def held_lessons(db: Tables, project: str | None, text: str = "") -> list[Waiting]:
    waiting = waiting_in(db.refinements.held(project))
    agents = _agent_names(db, (each.refinement for each in waiting)) if text else {}
    return [each for each in waiting if not text or _matches(_held_row(each, agents), text, each.refinement.reason)]


def refinements(db: Tables, project: str | None, limit: int, text: str) -> list[Refinement]:
    held = [each.refinement for each in held_lessons(db, project, text)]
    found = by_stake([*held, *db.refinements.log(project, limit, text)])
    return found if limit < 0 else found[:limit]


def history_rows(db: Tables, project: str | None, limit: int, text: str) -> list[LessonRow]:
    """A row for every held lesson, by what is at stake. Then up to `limit` other refinements, newest first."""
    waiting = held_lessons(db, project, text)
    log = db.refinements.log(project, limit if limit < 0 else limit + db.refinements.attention(project).held, text)
    agents = _agent_names(db, [*log, *(each.refinement for each in waiting)])
    applied: dict[int, list[Version]] = {}
    for version in db.refinements.applied_of({edit.entry for each in log for edit in each.edits}):
        applied.setdefault(version.entry, []).append(version)
    rows = [_held_row(each, agents) for each in waiting]
    for refinement in sorted(log, key=lambda each: -each.id):
        rows += _decided_rows(db, refinement, agents, applied)
    return rows


def in_force_rows(db: Tables, lessons: Sequence[Version], text: str) -> list[LessonRow]:
    names = {each.id: each.name for each in db.sessions.some({each.session_id or "" for each in lessons})}
    rows = (
        LessonRow(
            each.entry_id,
            "held" if each.status == "held" else "applied",
            each.lesson.label,
            redact(each.lesson.title),
            "held" if each.status == "held" else "",
            each.scope,
            "you" if each.author == "user" else names.get(each.session_id or "", ""),
            each.created,
            each.refinement,
            (each,),
        )
        for each in sorted(lessons, key=lambda each: -each.entry)
    )
    return [row for row in rows if _matches(row, text)]


def _held_row(waiting: Waiting, agents: dict[int, str]) -> LessonRow:
    row, triage = _row(waiting.refinement, waiting.version, agents), waiting.triage
    return replace(row, state="held", note=triage.reason, stake=triage.stake, is_routine=not waiting.needs_own_look)


def _decided_rows(
    db: Tables, refinement: Refinement, agents: dict[int, str], applied: dict[int, list[Version]]
) -> list[LessonRow]:
    # A lesson that the user edited before approving it is one row, not two.
    lessons = list({each.entry: each for each in refinement.edits}.values())
    rows = []
    for version in (each for each in lessons if each.status != "held"):
        state, note = _fate(version, applied.get(version.entry, []))
        if state == "applied" and not version.undoes and (turns := db.exposures.count_turns({version.origin})):
            note = f"used in {plural(turns, 'turn')}"
        rows.append(replace(_row(refinement, version, agents), state=state, note=note))
    if not rows:
        return []
    first = min(rows, key=lambda each: _ATTENTION_ORDER.index(each.state))
    top = replace(first, id=refinement.name) if len(lessons) == 1 else first
    if len(rows) > 1:
        top = replace(
            first,
            id=refinement.name,
            kind=plural(len(rows), "lesson"),
            title=", ".join(each.title for each in rows),
            note=first.note if all(each.note == first.note for each in rows) else _tally(rows, first.state),
            scope=first.scope if all(each.scope == first.scope for each in rows) else "",
            versions=tuple(version for each in rows for version in each.versions),
        )
    if any(each.undoes for each in refinement.edits):
        titles = ", ".join(each.lesson.title for each in top.versions)
        top = replace(top, kind="undo", title=redact(f"{refinement.trigger.removeprefix('rollback of ')}: {titles}"))
    if refinement.trial:
        top = replace(top, note=f"tested: {refinement.trial.verdict}" if top.state == "applied" else top.note)
    top = replace(top, is_new=not refinement.is_seen and any(each.status == "applied" for each in top.versions))
    return [top, *(replace(each, is_inner=True) for each in rows if len(rows) > 1)]


def _row(refinement: Refinement, version: Version, agents: dict[int, str]) -> LessonRow:
    title = redact(f"remove {version.lesson.title}" if version.is_deletion else version.lesson.title)
    return LessonRow(
        refinement.id_of(version),
        "pending",
        version.lesson.label,
        title,
        "",
        version.scope,
        agents.get(refinement.id, ""),
        refinement.time,
        refinement.id,
        (version,),
    )


def _fate(version: Version, applied: list[Version]) -> tuple[State, str]:
    """`applied` is its lesson's history."""
    if version.status == "superseded":
        return "replaced", "replaced"
    if version.status != "applied":
        return version.status, "being checked" if version.status == "pending" else version.status.replace("_", " ")
    if later := successor(version, applied):
        state: State = "removed" if later.is_deletion else "replaced"
        return state, f"{state} by r{later.refinement}"
    return "applied", "applied" if version.is_deletion or version.undoes else "in force"


def successor(version: Version, applied: Sequence[Version]) -> Version | None:
    """The change that took this one's place. A fork's change to a session's lesson leaves the original in force."""
    later = [
        each
        for each in applied
        if (each.sequence or 0) > (version.sequence or 0)
        and (each.scope != "session" or each.session_id == version.session_id)
    ]
    if version.status != "applied" or not later or later[-1].origin == version.origin:
        return None
    if later[-1].is_deletion:
        return None if version.is_deletion else later[-1]
    return next(each for each in later if each.origin != version.origin and not each.is_deletion)


def _tally(rows: list[LessonRow], state: State) -> str:
    word = {"pending": "being checked"}.get(state, state.replace("_", " "))
    return f"{sum(each.state == state for each in rows)} {word}"


def _agent_names(db: Tables, among: Iterable[Refinement]) -> dict[int, str]:
    """By refinement. A session that has been deleted has no name."""
    by_id = {each.id: each for each in among}
    names = {each.id: each.name for each in db.sessions.some({each.session_id or "" for each in by_id.values()})}
    return {id: "you" if each.author == "user" else names.get(each.session_id or "", "") for id, each in by_id.items()}


def _matches(row: LessonRow, text: str, also: str = "") -> bool:
    (version,) = row.versions
    lesson = version.lesson
    facts = [row.id, version.exact_id, row.state, row.note, row.scope, row.agent, also]
    searched = " ".join([*facts, lesson.kind, lesson.title, lesson.description, lesson.content, lesson.code])
    return all(term.matches(searched, row.time) for term in search_terms(text))
