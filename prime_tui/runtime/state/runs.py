"""The transactions that begin and end a run."""

import time

from prime_tui.agent.journal import deliverable
from prime_tui.core.events import AgentMessage, GateRan, Message, RunEnded
from prime_tui.runtime.goals import continuation, goal_state
from prime_tui.runtime.schedules import schedule_state
from prime_tui.runtime.state import lifecycle
from prime_tui.store import Tables
from prime_tui.store.inbox import InboxItem
from prime_tui.store.sessions import SessionChanges, SessionInfo
from prime_tui.support.text import one_line


def begin(db: Tables, session_id: str, now: float) -> InboxItem | bool:
    """A command to obey, or whether a run is on."""
    session = db.sessions.get(session_id)
    due = [item for item in deliverable(session, db.inbox.pending(session_id)) if item.lane != "quiet"]
    if session.state == "running" or not due:
        return session.state == "running"
    if not isinstance(due[0].body, Message):
        return due[0]
    if due[0].lane == "later" and isinstance(due[0].body, AgentMessage) and due[0].body.role == "parent":
        lifecycle.start_next_task(db, session)
    if any(isinstance(each.body, AgentMessage) and each.body.role == "parent" for each in due):
        goal_state.spoken_to(db, session, now)
    if autonomy := db.trees.autonomy(session_id):  # Also a run that a beat starts has its limits.
        goal_state.ensure_round(db, session, autonomy, now)
    db.inbox.change(due[0], lane="steer")  # A follow-up's time has come.
    pause = db.trees.pause(session_id)
    goal = db.goals.get(session_id)
    need = goal.why if goal and goal.status == "blocked" and not session.parent_id else None
    db.sessions.update(session_id, state="running", needs_user=pause.text if pause else need)
    return True


def record_end(db: Tables, session: SessionInfo, end: RunEnded, gates: list[GateRan] | None, now: float) -> None:
    if session.state != "running":
        if end.outcome == "interrupted":  # A goal that was only waiting must not go on when the wait ends.
            continuation.decide(db, session, end, None, now)
        return
    if session.paused == "stopped" and end.outcome != "done":
        end = RunEnded("interrupted", "Stopped.")
    schedule_state.charge_run(db, session)
    end = continuation.decide(db, session, end, gates, now)
    session = lifecycle.owe_last_word(db, session, end)
    changes = SessionChanges(state="idle", updated=time.time(), last_words=one_line(end.text))
    if end.outcome == "interrupted" and session.owes_outcome:
        changes["needs_user"] = "Interrupted, and its parent is waiting. Prompt it, or stop it."
    elif end.outcome not in ("done", "interrupted"):
        # What is queued would only fail the same way, and must not start that over and over.
        changes |= SessionChanges(queue_held=True, needs_user=None if session.owes_outcome else end.text)
        lifecycle.fail(db, session, end)
    db.drafts.clear(session.id)
    db.events.append(session.id, end)
    db.sessions.update(session.id, **changes)
    lifecycle.report_if_settled(db, session.id)
