"""Which sessions and later refinements a lesson has affected, and how their work went."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from prime_tui.core.lessons import Refinement, Version
from prime_tui.store import Tables
from prime_tui.store.lesson_exposures import Counted, Exposure, Tally
from prime_tui.store.sessions import SessionInfo

_COUNTED_BEFORE = 100


@dataclass(frozen=True)
class AffectedSession:
    session: SessionInfo
    first_event: int
    turns: list[int]
    """The replies that were written with it in context."""
    uses: int
    spans: list[tuple[int, int | None]]
    """The events after which and until which it was in context. What an agent has read stays there."""


@dataclass(frozen=True)
class Blame:
    sessions: list[AffectedSession]
    refinements: list[Refinement]
    """Those that agents made under its influence, or under that of one of these."""


@dataclass(frozen=True)
class Outcome:
    """What happened alongside a refinement, which is not to say because of it."""

    sessions: int
    turns: int
    uses: int
    before: Tally
    after: Tally
    """Cells."""
    gates_before: Tally
    gates_after: Tally


def blame(db: Tables, versions: Sequence[Version]) -> Blame:
    later: dict[int, Refinement] = {}
    own, fresh = {each.refinement for each in versions}, list(versions)
    while fresh:
        first_met: dict[str, list[Exposure]] = {}
        for exposure in _influences(db, fresh):
            first_met.setdefault(exposure.session_id, []).append(exposure)
        found = [
            refinement
            for session_id, exposures in first_met.items()
            for refinement in db.refinements.of_session(session_id)
            if refinement.author != "user" and refinement.edits and refinement.id not in own | later.keys()
            if any(_spans(exposure, refinement.event_id or 0) for exposure in exposures)
        ]
        later |= {each.id: each for each in found}
        fresh = [edit for each in found for edit in each.edits]
    return Blame(_sessions(db, _influences(db, versions)), [later[each] for each in sorted(later)])


def outcome(db: Tables, refinement: Refinement) -> Outcome:
    exposures = _influences(db, refinement.edits)
    sessions = _sessions(db, exposures)
    spans = _merged([each for each in exposures if each.how == "context"])

    def before(kind: Counted) -> Tally:
        if not (refinement.session_id and refinement.event_id):
            return Tally()
        return db.exposures.tally(kind, refinement.session_id, 0, refinement.event_id, _COUNTED_BEFORE)

    def after(kind: Counted) -> Tally:
        tallies = [db.exposures.tally(kind, *span) for span in spans]
        return Tally(sum(each.failed for each in tallies), sum(each.run for each in tallies))

    return Outcome(
        len(sessions),
        sum(len(each.turns) for each in sessions),
        sum(each.uses for each in sessions),
        before("cell_result"),
        after("cell_result"),
        before("gate_ran"),
        after("gate_ran"),
    )


def _influences(db: Tables, versions: Sequence[Version]) -> list[Exposure]:
    exposures = db.exposures.of({each.origin for each in versions})
    return [each for each in exposures if each.how in ("context", "read", "used")]


def _spans(exposure: Exposure, event_id: int) -> bool:
    return exposure.event_id <= event_id <= (exposure.until_id or event_id)


def _sessions(db: Tables, exposures: list[Exposure]) -> list[AffectedSession]:
    by_session: dict[str, list[Exposure]] = {}
    for exposure in exposures:
        by_session.setdefault(exposure.session_id, []).append(exposure)

    def affected(session: SessionInfo) -> AffectedSession:
        own = by_session[session.id]
        turns = {turn for each in own if each.how == "context" for turn in db.exposures.turns_in(each)}
        turns |= {each.event_id for each in own if each.how != "context"}
        uses = {each.event_id for each in own if each.how != "context"}
        spans = _merged([each if each.how == "context" else replace(each, until_id=None) for each in own])
        first = min(turns, default=own[0].event_id)
        return AffectedSession(session, first, sorted(turns), len(uses), [(start, end) for _, start, end in spans])

    return sorted(map(affected, db.sessions.some(by_session)), key=lambda each: each.first_event)


def _merged(spans: list[Exposure]) -> list[tuple[str, int, int | None]]:
    """So that a cell under two lessons of one refinement counts once."""
    merged: list[tuple[str, int, int | None]] = []
    for span in sorted(spans, key=lambda each: (each.session_id, each.event_id)):
        session_id, start, end = merged[-1] if merged else ("", 0, None)
        if session_id == span.session_id and (end is None or span.event_id <= end):
            merged[-1] = (session_id, start, end and span.until_id and max(end, span.until_id))
        else:
            merged.append((span.session_id, span.event_id, span.until_id))
    return merged
