"""Loading, pausing, stopping, failing and removing agents."""

import time

from prime_tui.core import commands
from prime_tui.core.events import AgentMessage, Note, RunEnded
from prime_tui.runtime.state import attention
from prime_tui.runtime.state.outcomes import record_end, report
from prime_tui.store import Tables
from prime_tui.store.session_state import SessionState
from prime_tui.store.sessions import SessionInfo
from prime_tui.support.text import plural


def claim_tree(db: Tables, root_id: str, pid: int) -> None:
    db.trees.set_owner(root_id, pid)
    db.usage.settle_abandoned(root_id)
    db.open(SessionState).set_tree_unloaded(root_id)


def load(db: Tables, session_id: str) -> None:
    """Whatever it was in the middle of ended with its last owner."""
    db.drafts.clear(session_id)
    db.open(SessionState).set_loaded(session_id, True)
    db.open(SessionState).clear_attention(session_id, ["no_owner"])
    attention.leave_undecided(db, session_id)


def unload(db: Tables, session_id: str) -> None:
    db.open(SessionState).set_loaded(session_id, False)


def fail(db: Tables, session: SessionInfo, end: RunEnded) -> None:
    """What waits for a failed agent no longer wakes it. A failed child's own children are stopped."""
    unread = [item for item in db.inbox.pending(session.id) if item.lane in ("steer", "later") and not item.from_user]
    for item in unread:
        db.inbox.change(item, lane="quiet")
    if session.owes_outcome:
        tasks = sum(isinstance(item.body, AgentMessage) and item.body.role == "parent" for item in unread)
        rest = f"\nIt had not read {plural(tasks, 'later message')} of yours." if tasks else ""
        report(db, session, end.outcome, end.text + rest)
        if children := [child for child in db.sessions.children(session.id) if child.owes_outcome]:
            db.open(SessionState).set(session.id, paused="stopped")
            for child in children:
                stop(db, child, "It was stopped because its parent failed.")


def give_up(db: Tables, session_id: str, problem: str) -> None:
    """For an agent that cannot even be loaded. It reads no event and no inbox row, since one may be the cause."""
    for session in db.sessions.some([session_id]):
        if session.paused != "stopped" or session.state == "running":
            report(db, session, "failed", problem)
            record_end(db, session_id, RunEnded("failed", problem))
            db.open(SessionState).set(session_id, state="idle", paused="stopped")
            attention.run_ended(db, session_id, RunEnded("failed", problem), is_parent_waiting=False)
        if not db.inbox.is_acknowledged(session_id):
            db.inbox.acknowledge(session_id)


def stop(db: Tables, session: SessionInfo, why: str = "It was stopped by the user.") -> None:
    """Parents come first, so the outcomes of their children wake nobody."""
    for agent in db.sessions.subtree(session):
        db.open(SessionState).set(agent.id, paused="stopped", queue_held=True)
        if agent.state == "running" or agent.cut_short or db.jobs.live(agent.id) or agent.id == session.id:
            db.inbox.put(agent.id, "control", commands.Stop())
        report(db, agent, "interrupted", why if agent.id == session.id else "It was stopped with its parent.")


def stop_suspended(db: Tables, agent: SessionInfo) -> None:
    """For an owner that has just let go: close the run that it left open, so that it does not start again unasked."""
    db.open(SessionState).set(agent.id, paused="stopped", queue_held=True, state="inactive")
    if agent.cut_short:
        attention.leave_undecided(db, agent.id)
        record_end(db, agent.id, RunEnded("interrupted", "Stopped."))
        attention.stop_asking(db, agent.id)
    report(db, agent, "interrupted", "It was stopped with its parent.")


def stop_at_limit(db: Tables, session: SessionInfo) -> None:
    """Until it is spoken to. Its children, jobs and heartbeats would otherwise go on, and outside the limit."""
    for child in db.sessions.children(session.id):
        below = db.sessions.subtree(child)
        if any(each.owes_outcome or each.state == "running" or db.schedules.of(each.id) for each in below):
            stop(db, child, "It was stopped because its parent met a limit.")
    db.open(SessionState).set(session.id, paused="stopped")
    db.inbox.put(session.id, "control", commands.Halt())


def restore_holds(db: Tables, earlier: SessionInfo) -> None:
    """Undo a stop that only served to end the agent's processes."""
    db.open(SessionState).set(earlier.id, paused=earlier.paused, queue_held=earlier.queue_held)


def pause(db: Tables, session: SessionInfo) -> None:
    for agent in db.sessions.subtree(session):
        if not agent.paused:
            db.open(SessionState).set(agent.id, paused="paused")


def unpause(db: Tables, session: SessionInfo) -> None:
    """Descendants that were paused go on too. Those that were stopped wait to be spoken to."""
    if not session.paused:
        return
    for agent in db.sessions.subtree(session):
        if agent.paused == "paused" or agent.id == session.id:
            db.open(SessionState).set(agent.id, paused=None)
            db.inbox.notify_owner(agent.id, needs_acknowledging=False)


def mark_for_removal(db: Tables, session: SessionInfo, why: str) -> None:
    stop(db, session, why)
    db.inbox.put(session.id, "control", commands.Delete())


def remove(db: Tables, session: SessionInfo) -> None:
    """Whoever sent a message that will now never be read is told."""
    doomed = db.sessions.subtree(session)
    unread = [(agent, item.body) for agent in doomed for item in db.inbox.pending(agent.id)]
    for agent in reversed(doomed):
        db.sessions.delete(agent)
        db.refinements.forget_session(agent.id)
    for agent, body in unread:
        if isinstance(body, AgentMessage) and body.role != "parent":
            for sender in db.sessions.some([body.sender]):
                text = f"{agent.name} was deleted before it read your message: {body.text[:200]}"
                db.inbox.put(sender.id, "steer", Note("undelivered", text, text, wants_reply=True))
                db.sessions.update(sender.id, updated=time.time())
