"""The transactions that begin and end a run."""

import time
from collections.abc import Callable

from prime_tui.agent.journal import deliverable
from prime_tui.core.events import AgentMessage, Message, RunEnded
from prime_tui.runtime.state import attention, lifecycle, outcomes
from prime_tui.store import Tables
from prime_tui.store.inbox import InboxItem
from prime_tui.store.session_state import SessionState
from prime_tui.store.sessions import SessionInfo
from prime_tui.support.text import one_line

OnBegin = Callable[[Tables, SessionInfo, list[InboxItem]], None]
"""Given the input that is due."""
OnEnd = Callable[[Tables, SessionInfo, RunEnded], RunEnded]
"""Returns how the run ends, which may not be how the agent ended it."""


def begin(db: Tables, session_id: str, on_begin: OnBegin) -> InboxItem | bool:
    """A queued command whose turn has come, or else whether a run is on."""
    session = db.sessions.get(session_id)
    due = [item for item in deliverable(session, db.inbox.pending(session_id)) if item.lane != "quiet"]
    if session.state == "running" or not due:
        return session.state == "running"
    if not isinstance(due[0].body, Message):
        return due[0]
    if due[0].lane == "later" and is_from_parent(due[0]):
        outcomes.start_next_task(db, session)
    elif due[0].lane == "later" and due[0].from_user and not db.goals.active([session_id]):
        outcomes.report_last_task(db, session)  # The user's follow-up is theirs, and its answer is not the parent's.
    on_begin(db, session, due)
    db.inbox.change(due[0], lane="steer")  # A follow-up's time has come.
    db.open(SessionState).set(session_id, state="running", state_since=time.time())
    attention.start_afresh(db, session_id)
    return True


def end(db: Tables, session_id: str, ended: RunEnded, on_end: OnEnd, *, even_if_idle: bool = False) -> None:
    """With `even_if_idle`, an agent that was only waiting ends as a run does, so that its result says why."""
    session = db.sessions.get(session_id)
    if session.state != "running" and not even_if_idle:
        if ended.outcome == "interrupted":  # A goal that was only waiting must not go on when the wait ends.
            on_end(db, session, ended)
        return
    if session.paused == "stopped" and ended.outcome != "done":
        ended = RunEnded("interrupted", "Stopped.")
    ended = on_end(db, session, ended)
    session = outcomes.owe_last_word(db, session, ended)
    if ended.outcome not in ("done", "interrupted"):
        # What is queued would only fail the same way, and must not start that over and over.
        db.open(SessionState).set(session_id, queue_held=True)
        lifecycle.fail(db, session, ended)
    attention.run_ended(db, session_id, ended, is_parent_waiting=session.owes_outcome)
    db.drafts.clear(session_id)
    outcomes.record_end(db, session_id, ended)
    db.open(SessionState).set(session_id, state="idle")
    db.sessions.update(session_id, updated=time.time(), last_words=one_line(db.redact(ended.text)))
    outcomes.report_if_settled(db, session_id)


def is_from_parent(item: InboxItem) -> bool:
    return isinstance(item.body, AgentMessage) and item.body.role == "parent"
