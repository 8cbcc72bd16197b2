"""Making root sessions: new ones, and forks."""

import time
from dataclasses import replace

from prime_tui.core.config import Limits
from prime_tui.core.events import Notice
from prime_tui.core.thinking import ThinkingLevel
from prime_tui.runtime.state.settings import PLAN_MODE_NOTICES
from prime_tui.store import Tables
from prime_tui.store.sessions import SessionInfo
from prime_tui.store.trees import TreeSettings


def create_root(
    db: Tables,
    *,
    cwd: str,
    project: str,
    model: str,
    thinking: ThinkingLevel,
    settings: TreeSettings,
    limits: Limits,
    name: str | None = None,
    warning: str = "",
) -> SessionInfo:
    session_id = db.sessions.create(cwd=cwd, project=project, model=model, thinking=thinking)
    db.trees.save_settings(session_id, settings)
    db.trees.set_limits(session_id, limits)
    if name is not None:
        db.sessions.rename(session_id, name)
    if warning:
        db.events.append(session_id, Notice(warning, "warning"))
    if settings.plan_mode:
        db.events.append(session_id, PLAN_MODE_NOTICES[settings.plan_mode])
    return db.sessions.get(session_id)


def fork(db: Tables, old: SessionInfo, leaf: int | None, name: str | None) -> SessionInfo:
    settings = db.trees.settings(old.root_id)
    made = create_root(
        db,
        cwd=old.cwd,
        project=old.project,
        model=old.model,
        thinking=old.thinking,
        settings=replace(settings, context=None) if old.parent_id else settings,
        limits=db.trees.limits(old.root_id),
        name=name or None,
    ).id
    db.branches.fork(made, leaf)
    db.sessions.name_after(made, f"fork {old.name}")
    db.sessions.update(made, updated=time.time(), task=old.task, gateway=old.gateway, read_only=old.read_only)
    db.events.append(made, Notice(f"Forked from {old.name}. Its children and jobs stay with it."))
    return db.sessions.get(made)
