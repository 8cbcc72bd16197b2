"""Transactions on a tree's shape: outcomes, pausing, stopping and removing."""

import time

from prime_tui.agent.journal import deliverable
from prime_tui.core import commands
from prime_tui.core.events import AgentMessage, ApprovalAsked, ChildEnded, Note, Outcome, RunEnded
from prime_tui.store import Tables
from prime_tui.store.inbox import Lane
from prime_tui.store.sessions import SessionInfo
from prime_tui.support.text import plural

NEEDS_APPROVAL = "approve: "
NO_BACKGROUND = "It cannot run in the background."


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
        db.sessions.update(child.id, owes_outcome=False, needs_user=None)
        lane: Lane = "quiet" if db.sessions.get(child.parent_id).paused == "stopped" else "steer"
        db.inbox.put(child.parent_id, lane, ended)


def is_ready_to_report(db: Tables, child: SessionInfo) -> bool:
    """A child that has ended its turn may still be waiting for its own children or jobs."""
    if not child.owes_outcome or child.state == "running" or child.cut_short or child.paused:
        return False
    last = db.events.last(child.id, RunEnded)
    return bool(last and last.outcome == "done") and not (has_input(db, child) or _is_waiting(db, child))


def _is_waiting(db: Tables, agent: SessionInfo) -> bool:
    awaited = ("task", "detached") if db.goals.active([agent.id]) else ("task",)
    has_job = any(job.kind in awaited for job in db.jobs.live(agent.id))
    return has_job or db.sessions.count_children(agent.id, owing=True) > 0


def owe_last_word(db: Tables, child: SessionInfo, end: RunEnded) -> SessionInfo:
    """One that was reported as waiting owes a real outcome once its heartbeats have gone, or it has failed."""
    last = db.outcomes.get(child.id) if child.parent_id and not child.owes_outcome else None
    if last and last.is_waiting and (end.outcome not in ("done", "interrupted") or not _has_own_heartbeat(db, child)):
        db.sessions.update(child.id, owes_outcome=True)
        return db.sessions.get(child.id)
    return child


def _has_own_heartbeat(db: Tables, agent: SessionInfo) -> bool:
    return any(each.next_run and not each.is_users for each in db.schedules.of(agent.id))


def awaited_approval(db: Tables, session: SessionInfo) -> tuple[int, ApprovalAsked] | None:
    """With the id of its event."""
    if session.state != "running" or not (session.needs_user or "").startswith(NEEDS_APPROVAL):
        return None
    asked = db.events.last(session.id, ApprovalAsked)
    return (db.events.last_id(session.id, ApprovalAsked), asked) if asked else None


def stop_asking(db: Tables, session_id: str) -> None:
    for session in db.sessions.some([session_id]):
        if (session.needs_user or "").startswith(NEEDS_APPROVAL):
            db.sessions.update(session_id, needs_user=None)


def has_input(db: Tables, session: SessionInfo) -> bool:
    """Whether its inbox holds something to act on now."""
    pending = db.inbox.pending(session.id)
    return any(item.lane == "control" for item in pending) or any(
        item.lane != "quiet" for item in deliverable(session, pending)
    )


def is_scheduled(db: Tables, root_id: str) -> bool:
    """A tree that only the user can unpause would just collect beats."""
    pause = db.trees.pause(root_id)
    return not (pause and pause.until is None) and bool(db.schedules.armed([root_id]))


def needs_an_owner(db: Tables, root_id: str) -> bool:
    return is_scheduled(db, root_id) or any(has_input(db, session) for session in db.sessions.with_work(root_id))


def expect_outcome(db: Tables, child: SessionInfo) -> None:
    """Its parent has given it a task, which also wakes one that was stopped."""
    paused = None if child.paused == "stopped" else child.paused
    db.sessions.update(child.id, owes_outcome=True, paused=paused, updated=time.time())


def start_next_task(db: Tables, child: SessionInfo) -> None:
    """A parent's follow-up is a task of its own, so the one before it gets its outcome first."""
    last = db.events.last(child.id, RunEnded)
    if last and last.outcome == "done" and not _is_waiting(db, child):
        report(db, child, "done", last.text)
    db.sessions.update(child.id, owes_outcome=True)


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
            db.sessions.update(session.id, paused="stopped")
            for child in children:
                stop(db, child, "It was stopped because its parent failed.")


def give_up(db: Tables, session_id: str, problem: str) -> None:
    """For an agent that cannot even be loaded. It reads no event and no inbox row, since one may be the cause."""
    for session in db.sessions.some([session_id]):
        if session.paused != "stopped" or session.state == "running":
            report(db, session, "failed", problem)
            db.events.append(session_id, RunEnded("failed", problem))
            db.sessions.update(session_id, state="idle", paused="stopped", needs_user=problem)
        if not db.inbox.is_acknowledged(session_id):
            db.inbox.acknowledge(session_id)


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
        db.refinements.forget_session(agent.id)
    for agent, body in unread:
        if isinstance(body, AgentMessage) and body.role != "parent":
            for sender in db.sessions.some([body.sender]):
                text = f"{agent.name} was deleted before it read your message: {body.text[:200]}"
                db.inbox.put(sender.id, "steer", Note("undelivered", text, text, wants_reply=True))
                db.sessions.update(sender.id, updated=time.time())
