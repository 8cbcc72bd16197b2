"""All that a person needs to judge one refinement: its changes, their evidence, and what came of them."""

from dataclasses import dataclass

from prime_tui.api import lesson_list
from prime_tui.api.lesson_evidence import Evidence, evidence_for
from prime_tui.core.lessons import Refinement, Version
from prime_tui.harness import blame, writes
from prime_tui.harness.blame import Outcome
from prime_tui.harness.in_force import Viewer
from prime_tui.store import Tables
from prime_tui.support.paths import Home


@dataclass(frozen=True)
class LessonWithFiles:
    """A lesson as one refinement left it, with the text of its files."""

    version: Version
    files: dict[str, str]


@dataclass(frozen=True)
class ChangeDetail:
    before: LessonWithFiles | None
    after: LessonWithFiles
    overtaken_by: Version | None
    """For a held lesson: the later change that approving it would replace."""
    successor: Version | None
    """For an applied one: the change that has replaced or removed it."""
    evidence: Evidence


@dataclass(frozen=True)
class RefinementDetail:
    refinement: Refinement
    session_name: str | None
    edits: list[ChangeDetail]
    outcome: Outcome


def read_detail(db: Tables, home: Home, refinement_id: int) -> RefinementDetail:
    refinement = db.refinements.get(refinement_id)
    return RefinementDetail(
        refinement,
        next((each.name for each in db.sessions.some([refinement.session_id or ""])), None),
        [_change_detail(db, home, each) for each in refinement.edits],
        blame.outcome(db, refinement),
    )


def with_files(db: Tables, version: Version) -> LessonWithFiles:
    return LessonWithFiles(version, db.projects.texts(version.lesson.files))


def _change_detail(db: Tables, home: Home, version: Version) -> ChangeDetail:
    base = db.refinements.version(version.base)
    later = writes.overtaken_by(db, Viewer.of_version(db, home, version), version) if version.is_open else None
    return ChangeDetail(
        with_files(db, base) if base else None,
        with_files(db, version),
        later,
        lesson_list.successor(version, db.refinements.applied_of([version.entry])),
        evidence_for(db, version),
    )
