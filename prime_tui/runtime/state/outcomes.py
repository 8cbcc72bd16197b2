"""What a child owes its parent: one outcome for each task, told exactly once."""

import time

from prime_tui.core.events import ChildEnded, Outcome, RunEnded
from prime_tui.runtime.state import attention
from prime_tui.runtime.state.pending_work import has_input
from prime_tui.store import Tables
from prime_tui.store.inbox import Lane
from prime_tui.store.session_state import SessionState
from prime_tui.store.sessions import SessionInfo
from prime_tui.support.summaries import plain_sentence
from prime_tui.support.text import one_line


def record_end(db: Tables, session_id: str, ended: RunEnded) -> None:
    """Store the end of a run, with what its row is to say. An interrupt is the user's own doing, and so no news."""
    db.events.append(session_id, ended)
    db.open(SessionState).set(session_id, outcome=ended.outcome, summary=_summary(db, ended), state_since=time.time())
    if ended.outcome != "interrupted":
        db.sessions.update(session_id, is_unread=True)


def restore_outcome(db: Tables, session_id: str) -> None:
    """For a session whose events were imported."""
    if ended := db.events.last(session_id, RunEnded):
        db.open(SessionState).set(session_id, outcome=ended.outcome, summary=_summary(db, ended))


def _summary(db: Tables, ended: RunEnded) -> str:
    """Only an answer is Markdown."""
    text = db.redact(ended.text)
    return plain_sentence(text) if ended.outcome == "done" else one_line(text)


def status_of(db: Tables, session: SessionInfo) -> str:
    """One word, for another agent."""
    if session.paused or session.state == "running":
        return session.paused or "running"
    if session.owes_outcome:
        return "running" if db.inbox.pending(session.id) else "waiting"
    outcome = db.outcomes.get(session.id)
    return session.state if outcome is None else "waiting" if outcome.is_waiting else outcome.outcome


def report(db: Tables, child: SessionInfo, outcome: Outcome, text: str) -> None:
    """Tell the parent how a task ended. The debt is cleared in the same transaction, so it hears exactly once."""
    if child.parent_id and child.owes_outcome:
        is_waiting = outcome == "done" and _has_own_heartbeat(db, child)
        ended = ChildEnded(
            child.id, child.name, outcome, text, child.worktree.branch if child.worktree else None, is_waiting
        )
        db.outcomes.save(ended)
        db.open(SessionState).set(child.id, owes_outcome=False)
        attention.dismiss(db, child.id)
        lane: Lane = "quiet" if db.sessions.get(child.parent_id).paused == "stopped" else "steer"
        db.inbox.put(child.parent_id, lane, ended)


def is_ready_to_report(db: Tables, child: SessionInfo) -> bool:
    """A child that has ended its turn may still be waiting for its own children or jobs."""
    if not child.owes_outcome or child.state == "running" or child.cut_short or child.paused:
        return False
    last = db.events.last(child.id, RunEnded)
    return bool(last and last.outcome == "done") and not (has_input(db, child) or is_waiting(db, child))


def is_waiting(db: Tables, agent: SessionInfo) -> bool:
    awaited = ("task", "detached") if db.goals.active([agent.id]) else ("task",)
    has_job = any(job.kind in awaited for job in db.jobs.live(agent.id))
    return has_job or db.sessions.count_children(agent.id, owing=True) > 0


def owe_last_word(db: Tables, child: SessionInfo, end: RunEnded) -> SessionInfo:
    """One that was reported as waiting owes a real outcome once its heartbeats have gone, or it has failed."""
    last = db.outcomes.get(child.id) if child.parent_id and not child.owes_outcome else None
    if last and last.is_waiting and (end.outcome not in ("done", "interrupted") or not _has_own_heartbeat(db, child)):
        db.open(SessionState).set(child.id, owes_outcome=True)
        return db.sessions.get(child.id)
    return child


def _has_own_heartbeat(db: Tables, agent: SessionInfo) -> bool:
    return any(each.next_run and not each.is_users for each in db.schedules.of(agent.id))


def expect_first_outcome(db: Tables, child_id: str, parent: SessionInfo) -> None:
    """A child that is started under a paused parent is paused too."""
    db.open(SessionState).set(child_id, owes_outcome=True, paused=parent.paused)


def expect_outcome(db: Tables, child: SessionInfo) -> None:
    """Its parent has given it a task, which also wakes one that was stopped."""
    paused = None if child.paused == "stopped" else child.paused
    db.open(SessionState).set(child.id, owes_outcome=True, paused=paused)
    db.sessions.update(child.id, updated=time.time())


def try_again(db: Tables, agent: SessionInfo) -> None:
    """The user retries it. A parent that was told of a failure is told how the new attempt ends."""
    told = db.outcomes.get(agent.id) if agent.parent_id else None
    if told and told.outcome != "done":
        expect_outcome(db, agent)
    db.sessions.update(agent.id, is_unread=False)


def start_next_task(db: Tables, child: SessionInfo) -> None:
    """A parent's follow-up is a task of its own, so the one before it gets its outcome first."""
    report_last_task(db, child)
    db.open(SessionState).set(child.id, owes_outcome=True)


def report_last_task(db: Tables, child: SessionInfo) -> None:
    """If it is done, although more input waits."""
    last = db.events.last(child.id, RunEnded) if child.owes_outcome else None
    if last and last.outcome == "done" and not is_waiting(db, child):
        report(db, child, "done", last.text)


def report_if_settled(db: Tables, session_id: str) -> None:
    child = db.sessions.get(session_id)
    if is_ready_to_report(db, child) and (last := db.events.last(session_id, RunEnded)):
        report(db, child, "done", last.text)


def waive(db: Tables, child: SessionInfo) -> None:
    """Its parent has ended it, and so knows how it ended."""
    db.open(SessionState).set(child.id, owes_outcome=False)
