"""Recording the moments worth learning from as each run ends, and refining from them when the tree goes idle."""

from prime_tui.core.commands import Refine
from prime_tui.core.events import BranchLeft, GateRan, RunEnded
from prime_tui.core.moments import Moment, moments_in, summary
from prime_tui.harness.in_force import Viewer
from prime_tui.runtime.feature import Feature
from prime_tui.runtime.learning.refiner import NOTICED, ask_to_refine, tokens_left_today
from prime_tui.runtime.state import outcomes, pending_work
from prime_tui.store import Tables
from prime_tui.store.sessions import SessionInfo

_EVENTS_READ = 2000
_LEAST_TOKENS = 5000


class Noticing(Feature):
    def record_run_end(self, db: Tables, session: SessionInfo, end: RunEnded) -> RunEnded:
        if not self._context.is_set_up or self._context.setup.settings.no_harness:
            return end
        if self._context.setup.settings.lessons is not None:  # An evaluation, or a study.
            return end
        for moment in _of_this_run(db, session, end):
            db.moments.add(session.root_id, moment)
        config = self._context.config.refine
        is_wanted = config.when_idle and end.outcome == "done"
        if is_wanted and _leaves_tree_idle(db, session) and tokens_left_today(db, config) >= _LEAST_TOKENS:
            refine_from_moments(db, Viewer.of_session(db, self._services.home, session.root_id), NOTICED)
        return end


def refine_from_moments(db: Tables, root: Viewer, trigger: str) -> None:
    """For the project, since a lesson for a session that has finished would reach nobody."""
    if moments := db.moments.of_tree(root.line[0].id):
        ask_to_refine(db, root, Refine(scope="project"), f"{trigger}: {summary(moments)}")


def _of_this_run(db: Tables, session: SessionInfo, end: RunEnded) -> list[Moment]:
    since = db.events.last_id(session.id, RunEnded)
    # A branch that was left is no longer among the branch's own events.
    events = [each for each, _ in db.events.of_type(session.id, BranchLeft, after=since)]
    events += [e for e in db.events.branch(session.id, after=since, limit=_EVENTS_READ) if e.session_id == session.id]
    gates = {}
    if any(isinstance(each.body, GateRan) for each in events):
        gates = {ran.command: ran for e, ran in db.events.of_type(session.id, GateRan, after=0) if e.id < since}
    failing = [command for command, ran in gates.items() if not ran.passed]
    found = list(moments_in({e.id: e for e in events}.values(), has_answered=bool(since), failing_gates=failing))
    if end.outcome == "interrupted" and session.paused != "stopped" and session.state == "running" and events:
        found.append(Moment("interrupt", session.id, events[-1].id))
    return found


def _leaves_tree_idle(db: Tables, session: SessionInfo) -> bool:
    """The session itself still counts as running."""
    if session.owes_outcome or outcomes.is_waiting(db, session) or pending_work.has_input(db, session):
        return False
    others = (each for each in db.sessions.active() if each.root_id == session.root_id and each.id != session.id)
    return not db.goals.active([session.id, session.root_id]) and all(each.state != "running" for each in others)
