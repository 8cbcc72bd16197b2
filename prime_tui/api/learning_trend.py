"""How a project's sessions have gone over time, and when lessons took effect."""

from dataclasses import dataclass
from statistics import fmean

from prime_tui.api.lesson_text import headline
from prime_tui.core.lessons import Trial
from prime_tui.runtime.learning.past_prompts import tests_run_by
from prime_tui.runtime.learning.traces import studiable_roots
from prime_tui.store import Tables
from prime_tui.store.ledger import Spend
from prime_tui.store.sessions import SessionInfo
from prime_tui.support.paths import repository_of


@dataclass(frozen=True)
class SessionFigures:
    """Of a whole tree."""

    started: float
    pass_rate: float | None
    """The share of its runs of gates and test commands that passed. None if it had none."""
    spend: Spend
    corrections: int


@dataclass(frozen=True)
class Mark:
    name: str
    title: str
    time: float
    trial: Trial | None


@dataclass(frozen=True)
class Trend:
    """Both are oldest first."""

    sessions: list[SessionFigures]
    refinements: list[Mark]


def read_trend(db: Tables, project: str, limit: int) -> Trend:
    roots = sorted(studiable_roots(db, project), key=lambda each: each.created)[-limit:]
    versions = db.refinements.applied_since(roots[0].created, repository_of(project)) if roots else []
    times = {each.refinement: each.decided or each.created for each in versions if each.scope != "session"}
    refinements = map(db.refinements.get, sorted(times, key=times.__getitem__))
    marks = [Mark(each.name, headline(each), times[each.id], each.trial) for each in refinements]
    return Trend([_figures(db, root) for root in roots], marks)


def _figures(db: Tables, root: SessionInfo) -> SessionFigures:
    checks = [passed for words, passed in db.events.commands_in_tree(root.id) if words is None or tests_run_by(words)]
    rate = fmean(checks) if checks else None
    return SessionFigures(root.created, rate, db.usage.of_tree(root.id), db.moments.count_corrections(root.id))
