"""Whether a session, or a tree, has work that an owner must do."""

from prime_tui.agent.journal import deliverable
from prime_tui.store import Tables
from prime_tui.store.sessions import SessionInfo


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
