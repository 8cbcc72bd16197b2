"""Changing what a session or its tree runs with: the model, the limits, approval, and a pause for lack of budget."""

from dataclasses import replace

from prime_tui.core.config import Approval, Limits
from prime_tui.core.events import ModelChanged, Notice
from prime_tui.core.plans import PlanMode
from prime_tui.core.thinking import ThinkingLevel
from prime_tui.store import Tables
from prime_tui.store.session_state import SessionState
from prime_tui.store.sessions import SessionInfo
from prime_tui.store.trees import Pause

PLAN_MODE_NOTICES: dict[PlanMode | None, Notice] = {
    "enforced": Notice("Plan mode: the project is read-only until you approve a plan. /plan off ends it."),
    "advisory": Notice(
        "Plan mode is only advisory here, since bubblewrap cannot confine this session: "
        "the agent is told to change nothing until you approve a plan, but nothing stops it. /plan off ends it.",
        "warning",
    ),
    None: Notice("Plan mode has ended."),
}


def set_model(db: Tables, session: SessionInfo, model: str, thinking: ThinkingLevel) -> None:
    window = session.context_window if model == session.model else None
    db.sessions.update(session.id, model=model, thinking=thinking, context_window=window)
    db.events.append(session.id, ModelChanged(model, thinking))


def set_approval(db: Tables, session: SessionInfo, approval: Approval, notice: str) -> None:
    db.trees.save_settings(session.root_id, replace(db.trees.settings(session.root_id), approval=approval))
    db.events.append(session.id, Notice(notice))


def set_plan_mode(db: Tables, session: SessionInfo, mode: PlanMode | None) -> None:
    """For its whole tree. Each agent that is at work hears of it before its next cell."""
    stored = db.trees.settings(session.root_id)
    if stored.plan_mode != mode:
        db.trees.save_settings(session.root_id, replace(stored, plan_mode=mode))
        db.events.append(session.id, PLAN_MODE_NOTICES[mode])
        for each in db.sessions.with_work(session.root_id):
            db.inbox.notify_owner(each.id, needs_acknowledging=False)


def set_limits(db: Tables, root_id: str, limits: Limits, *, notice: str = "") -> None:
    """Also lets a paused tree try again."""
    if limits != db.trees.limits(root_id):
        db.trees.set_limits(root_id, limits)
        if notice:
            db.events.append(root_id, Notice(notice))
    resume_tree(db, root_id)


def pause_tree(db: Tables, root_id: str, pause: Pause) -> None:
    if db.trees.pause(root_id) is None:
        db.trees.set_pause(root_id, pause)
        db.open(SessionState).add_attention(root_id, "budget", pause.text)
        db.events.append(root_id, Notice(pause.text, "warning"))


def resume_tree(db: Tables, root_id: str) -> None:
    if db.trees.pause(root_id):
        db.trees.set_pause(root_id, None)
        db.open(SessionState).clear_attention(root_id, ["budget"])
