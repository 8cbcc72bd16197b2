"""Transactions on a tree's shape: outcomes, pausing, stopping and removing."""

import time

from prime_tui import commands
from prime_tui.agent.journal import deliverable
from prime_tui.events import AgentMessage, ChildEnded, Note, Outcome, RunEnded
from prime_tui.store import Tables
from prime_tui.store.inbox import Lane
from prime_tui.store.sessions import SessionInfo


def status_of(db: Tables, session: SessionInfo) -> str:
    """One word, for another agent."""
    if session.paused or session.state == "running":
        return session.paused or "running"
    if session.owes_outcome:
        return "running" if db.inbox.pending(session.id) else "waiting"
    outcome = db.outcomes.get(session.id)
    return outcome.outcome if outcome else session.state


def report(db: Tables, child: SessionInfo, outcome: Outcome, text: str) -> None:
    """Tell the parent how a task ended. The debt is cleared in the same transaction, so it hears exactly once."""
    if child.parent_id and child.owes_outcome:
        ended = ChildEnded(child.id, child.name, outcome, text, child.worktree.branch if child.worktree else None)
        db.outcomes.save(ended)
        db.sessions.update(child.id, owes_outcome=False, needs_user=None)
        lane: Lane = "quiet" if db.sessions.get(child.parent_id).paused == "stopped" else "steer"
        db.inbox.put(child.parent_id, lane, ended)


def is_ready_to_report(db: Tables, child: SessionInfo) -> bool:
    """A child that has ended its turn may still be waiting for its own children or jobs."""
    if not child.owes_outcome or child.state == "running" or child.cut_short or child.paused:
        return False
    last = db.events.last(child.id, RunEnded)
    return bool(last and last.outcome == "done") and not (
        has_input(db, child)
        or any(job.kind == "task" for job in db.jobs.live(child.id))
        or db.sessions.count_children(child.id, owing=True)
    )


def has_input(db: Tables, session: SessionInfo) -> bool:
    """Whether its inbox holds something to act on now."""
    pending = db.inbox.pending(session.id)
    return any(item.lane == "control" for item in pending) or any(
        item.lane != "quiet" for item in deliverable(session, pending)
    )


def report_if_settled(db: Tables, session_id: str) -> None:
    child = db.sessions.get(session_id)
    if is_ready_to_report(db, child) and (last := db.events.last(session_id, RunEnded)):
        report(db, child, "done", last.text)


def stop(db: Tables, session: SessionInfo, why: str = "It was stopped by the user.") -> None:
    """Parents come first, so the outcomes of their children wake nobody."""
    for agent in db.sessions.subtree(session):
        db.sessions.update(agent.id, paused="stopped", queue_held=True)
        if agent.state == "running" or agent.cut_short or db.jobs.live(agent.id) or agent.id == session.id:
            db.inbox.put(agent.id, "control", commands.Stop())
        report(db, agent, "interrupted", why if agent.id == session.id else "It was stopped with its parent.")


def stop_suspended(db: Tables, root_id: str) -> None:
    """For an owner that has just let go: close the runs that it left open, so that none starts again unasked."""
    for agent in db.sessions.subtree(db.sessions.get(root_id)) if db.trees.owner(root_id) is None else ():
        db.sessions.update(agent.id, paused="stopped", queue_held=True, state="inactive")
        if agent.cut_short:
            db.events.append(agent.id, RunEnded("interrupted", "Stopped."))
        report(db, agent, "interrupted", "It was stopped with its parent.")


def pause(db: Tables, session: SessionInfo) -> None:
    for agent in db.sessions.subtree(session):
        if not agent.paused:
            db.sessions.update(agent.id, paused="paused")


def unpause(db: Tables, session: SessionInfo) -> None:
    """Descendants that were paused go on too. Those that were stopped wait to be spoken to."""
    for agent in db.sessions.subtree(session) if session.paused else ():
        if agent.paused == "paused" or agent.id == session.id:
            db.sessions.update(agent.id, paused=None)
            db.inbox.ask_for_attention(agent.id, needs_acknowledging=False)


def mark_for_removal(db: Tables, session: SessionInfo, why: str) -> None:
    stop(db, session, why)
    db.inbox.put(session.id, "control", commands.Delete())


def remove(db: Tables, session: SessionInfo) -> None:
    """Whoever sent a message that will now never be read is told."""
    doomed = db.sessions.subtree(session)
    unread = [(agent, item.body) for agent in doomed for item in db.inbox.pending(agent.id)]
    for agent in reversed(doomed):
        db.sessions.delete(agent)
    for agent, body in unread:
        if isinstance(body, AgentMessage) and body.role != "parent":
            for sender in db.sessions.some([body.sender]):
                text = f"{agent.name} was deleted before it read your message: {body.text[:200]}"
                db.inbox.put(sender.id, "steer", Note("undelivered", text, text, wants_reply=True))
                db.sessions.update(sender.id, updated=time.time())
