"""When an agent comes to need the user, and when that is settled. Each reason is a row, and none hides another."""

from typing import get_args

from prime_tui.agent.journal import UNDECIDED
from prime_tui.core.attention import AttentionKind, AttentionRow
from prime_tui.core.events import ApprovalAsked, Outcome, RunEnded
from prime_tui.core.goals import Goal
from prime_tui.store import Tables
from prime_tui.store.session_state import SessionState
from prime_tui.store.sessions import SessionInfo
from prime_tui.support.text import one_line

KIND_OF_OUTCOME: dict[Outcome, AttentionKind] = {
    "failed": "failed",
    "misconfigured": "failed",
    "limit": "limit",
    "blocked": "blocked",
    "gate_failed": "blocked",
}
_ENDINGS: frozenset[AttentionKind] = frozenset({*KIND_OF_OUTCOME.values(), "interrupted"})
"""These say how the last run ended, so a session has one of them at most."""


def ask_approval(db: Tables, session_id: str, asked: ApprovalAsked) -> int:
    """Returns the id of the event."""
    code = " ⏎ ".join(each for each in db.redact(asked.code).splitlines() if each.strip())
    db.open(SessionState).add_attention(session_id, "approval", f"approve: {one_line(code)}")
    return db.events.append(session_id, asked)


def awaited_approval(db: Tables, session: SessionInfo) -> tuple[int, ApprovalAsked] | None:
    """With the id of its event."""
    if session.state == "running" and session.awaits_approval and (asked := db.events.last(session.id, ApprovalAsked)):
        return db.events.last_id(session.id, ApprovalAsked), asked
    return None


def approval_settled(db: Tables, session_id: str) -> None:
    db.open(SessionState).clear_attention(session_id, ["approval"])


def leave_undecided(db: Tables, session_id: str) -> None:
    """The owner that asked for an approval has ended, so nothing could take the answer."""
    if any(each.awaits_approval for each in db.sessions.some([session_id])):
        db.events.append(session_id, UNDECIDED)
        approval_settled(db, session_id)


def stop_asking(db: Tables, session_id: str) -> None:
    """Its run has ended, so nothing is left that waits for the user's word."""
    db.open(SessionState).clear_attention(session_id, ["approval", "question", "plan"])


def message_loop_stopped(db: Tables, sender_id: str, text: str) -> None:
    db.open(SessionState).add_attention(sender_id, "message_loop", text)


def owner_declined(db: Tables, root_id: str, why: str) -> None:
    db.open(SessionState).add_attention(root_id, "no_owner", f"It cannot run in the background. {why}")


def start_afresh(db: Tables, session_id: str) -> None:
    """A new run, or a move to another branch, settles how the last run ended."""
    db.open(SessionState).clear_attention(session_id, ["message_loop", "no_owner"])
    _set_ending(db, session_id, _blocked_goal(db, session_id))


def run_ended(db: Tables, session_id: str, end: RunEnded, *, is_parent_waiting: bool) -> None:
    """A parent that waits is told of a failure, in place of the user."""
    stop_asking(db, session_id)
    if is_parent_waiting and end.outcome == "interrupted":
        _set_ending(db, session_id, ("interrupted", "Interrupted, and its parent is waiting. Prompt it, or stop it."))
    elif not is_parent_waiting and (kind := KIND_OF_OUTCOME.get(end.outcome)):
        _set_ending(db, session_id, (kind, end.text))
    else:
        _set_ending(db, session_id, _blocked_goal(db, session_id))


def goal_left_behind(db: Tables, session_id: str, goal: Goal) -> None:
    """The user has resumed, paused, replaced or cleared this goal, which settles whatever had halted it."""
    if goal.status == "blocked":
        _set_ending(db, session_id, _blocked_goal(db, session_id))
    elif goal.status == "limited":
        db.open(SessionState).clear_attention(session_id, ["limit"])


def dismiss(db: Tables, session_id: str) -> None:
    db.open(SessionState).clear_attention(session_id, get_args(AttentionKind))


def dismiss_failure(db: Tables, session_id: str) -> None:
    """What still waits for the user, such as a cell to approve or a paused tree, stays."""
    db.open(SessionState).clear_attention(session_id, set(KIND_OF_OUTCOME.values()))


def dismiss_row(db: Tables, session_id: str, row: AttentionRow) -> None:
    """Unless a newer row has taken its place."""
    if any(each.id == row.id for each in db.sessions.get(session_id).attention):
        db.open(SessionState).clear_attention(session_id, [row.kind])


def mark_announced(db: Tables, row: AttentionRow) -> None:
    db.open(SessionState).set_announced(row.id)


def _blocked_goal(db: Tables, session_id: str) -> tuple[AttentionKind, str] | None:
    """A child's blocked goal is for its parent to settle."""
    goal = db.goals.get(session_id)
    if goal and goal.status == "blocked" and not db.sessions.get(session_id).parent_id:
        return "blocked", goal.why
    return None


def _set_ending(db: Tables, session_id: str, ending: tuple[AttentionKind, str] | None) -> None:
    state = db.open(SessionState)
    state.clear_attention(session_id, _ENDINGS - {ending[0]} if ending else _ENDINGS)
    if ending:
        state.add_attention(session_id, *ending)
