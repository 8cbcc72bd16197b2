"""Transactions that set and change a goal, and that start and end an autonomous round."""

import time
from dataclasses import replace

from prime_tui.agent.prompts import prompt
from prime_tui.core.config import AutonomyConfig
from prime_tui.core.events import Note, Notice
from prime_tui.core.goals import Autonomy, Goal, Round
from prime_tui.runtime.state import attention
from prime_tui.store import Tables
from prime_tui.store.sessions import SessionInfo
from prime_tui.support.errors import UsageError
from prime_tui.support.text import one_line

CONTINUATION = "continue"
MAX_OBJECTIVE = 10_000

_IMPLIED = "all that the user has asked for"
_REMINDED_CHARACTERS = 500


def set_goal(
    db: Tables, session: SessionInfo, objective: str, token_budget: int, tokens_before: int | None = None
) -> Goal:
    goal = Goal(
        objective=_checked(db.redact(objective), token_budget),
        token_budget=token_budget,
        tokens_before=db.usage.of_tree(session.id).usage.total if tokens_before is None else tokens_before,
        judged_to=db.events.latest_id(),
    )
    _tell(db, session, prompt("goal", objective=goal.objective))
    _record(db, session, goal, f"goal set: {one_line(goal.objective)}")
    db.sessions.name_after(session.id, objective)
    db.sessions.update(session.id, updated=time.time())
    return goal


def change(db: Tables, session: SessionInfo, objective: str | None, token_budget: int | None) -> None:
    """What it has spent still counts. A new budget lets one that had spent its last go on."""
    goal = current(db, session)
    if goal.status == "completed":
        raise UsageError("That goal is completed. Set a new one.")
    goal = replace(
        goal,
        objective=_checked(goal.objective if objective is None else db.redact(objective), token_budget),
        token_budget=token_budget or goal.token_budget,
        is_claimed=goal.is_claimed and objective is None,
    )
    if objective is not None:
        _tell(db, session, prompt("goal", objective=goal.objective))
    what = one_line(goal.objective) if objective else f"a budget of {goal.token_budget:,} tokens"
    _record(db, session, goal, f"goal changed: {what}")
    if goal.status == "limited" and token_budget:
        resume(db, session)


def pause(db: Tables, session: SessionInfo) -> None:
    _record(db, session, replace(current(db, session), status="paused"), "goal paused")
    _tell(db, session, "The user has paused your goal. Do not pursue it for now.")
    end_round(db, session)


def resume(db: Tables, session: SessionInfo) -> None:
    goal = current(db, session)
    if goal.status == "completed":
        raise UsageError("That goal is completed. Set a new one.")
    _tell(db, session, prompt("goal", objective=goal.objective))
    _record(db, session, replace(goal, status="active", why="", idle=0), "goal resumed")


def clear(db: Tables, session: SessionInfo) -> None:
    current(db, session)
    _record(db, session, None, "goal cleared")
    _tell(db, session, "The user has cleared your goal. Do not pursue it.")
    end_round(db, session)


def complete(db: Tables, session: SessionInfo, goal: Goal) -> Goal:
    goal = replace(goal, status="completed", is_claimed=False, judged_to=db.events.latest_id())
    if goal.is_implied:
        db.goals.remove(session.id, is_implied=True)
        return goal
    _tell(db, session, "You have no goal now: the last one is completed.")
    _record(db, session, goal, f"goal completed: {one_line(goal.objective)}")
    return goal


def current(db: Tables, session: SessionInfo) -> Goal:
    if (goal := db.goals.stated(session.id)) is None:
        raise UsageError("There is no goal.")
    return goal


def tokens_used(db: Tables, session_id: str, goal: Goal) -> int:
    return (goal.tokens_at_end or db.usage.of_tree(session_id).usage.total) - goal.tokens_before


def go_on(db: Tables, session: SessionInfo, goal: Goal) -> None:
    drop_continuations(db, session.id)
    text = prompt("go_on", objective=one_line(goal.objective, _REMINDED_CHARACTERS))
    db.inbox.put(session.id, "later", Note(CONTINUATION, text, "Continuing toward the goal", wants_reply=True))


def drop_continuations(db: Tables, session_id: str) -> None:
    for item in db.inbox.pending(session_id):
        if isinstance(item.body, Note) and item.body.topic == CONTINUATION:
            db.inbox.remove(item)


def spoken_to(db: Tables, session: SessionInfo, now: float) -> None:
    """Its user or its parent has said something, which may be the answer that a blocked goal waits for."""
    goal, autonomy = db.goals.get(session.id), db.trees.autonomy(session.id)
    if goal and goal.status in ("blocked", "interrupted"):
        db.goals.save(session.id, replace(goal, status="active", why="", idle=0))
    elif autonomy and (goal is None or goal.status != "active"):
        db.goals.save(session.id, Goal(objective=_IMPLIED, is_implied=True, judged_to=db.events.latest_id()))
    if autonomy and db.goals.active([session.id]):
        ensure_round(db, session, autonomy, now)


def turn_autonomy_on(
    db: Tables, root: SessionInfo, config: AutonomyConfig, protected: dict[str, dict[str, str]], now: float
) -> None:
    """`protected` has the present digests of the files under each of the config's patterns."""
    old = db.trees.autonomy(root.id)
    autonomy = old or Autonomy(config=config, gates_from=db.events.latest_id())
    kept = {pattern: files for pattern, files in autonomy.protected.items() if pattern in config.protect}
    if autonomy.round or root.state == "running":
        kept = protected | kept
    for pattern, files in protected.items():
        if not files and not (old and pattern in old.config.protect):
            db.events.append(root.id, Notice(f"No file matches {pattern}, so it only forbids new ones.", "warning"))
    db.trees.set_autonomy(root.id, replace(autonomy, config=config, failed_in=None, protected=kept))
    if root.state == "running":
        spoken_to(db, root, now)


def turn_autonomy_off(db: Tables, root_id: str) -> None:
    goal = db.goals.get(root_id)
    if goal and goal.is_implied:
        drop_continuations(db, root_id)
        db.goals.remove(root_id, is_implied=True)
        attention.goal_left_behind(db, root_id, goal)
    elif goal:
        db.goals.save(root_id, replace(goal, is_claimed=False))
    db.trees.set_autonomy(root_id, None)


def ensure_round(db: Tables, root: SessionInfo, autonomy: Autonomy, now: float) -> Round:
    if autonomy.round:
        return autonomy.round
    begun = Round(
        started=now, tokens_before=db.usage.of_tree(root.id).usage.total, turns_before=db.usage.turns(root.id)
    )
    db.trees.set_autonomy(root.id, replace(autonomy, round=begun, failed_in=None, gates_from=db.events.latest_id()))
    return begun


def end_round(db: Tables, session: SessionInfo, *, has_passed: bool = False) -> None:
    """Unless it passed, the protected files keep their fingerprints, so that starting again launders no change."""
    if (autonomy := db.trees.autonomy(session.id)) and autonomy.round:
        db.trees.set_autonomy(
            session.id, replace(autonomy, round=None, protected={} if has_passed else autonomy.protected)
        )


def _checked(objective: str, token_budget: int | None) -> str:
    if not 0 < len(objective.strip()) <= MAX_OBJECTIVE:
        raise UsageError(f"An objective needs 1 to {MAX_OBJECTIVE:,} characters.")
    if token_budget is not None and token_budget <= 0:
        raise UsageError("A goal's token budget must be above zero.")
    return objective.strip()


def _record(db: Tables, session: SessionInfo, goal: Goal | None, line: str) -> None:
    before = {db.goals.stated(session.id), db.goals.get(session.id)}
    if goal:
        db.goals.save(session.id, goal)
    else:
        db.goals.remove(session.id, is_implied=False)
    for each in filter(None, before):
        if goal is None or goal.status != each.status:
            attention.goal_left_behind(db, session.id, each)
    db.events.append(session.id, Notice(line))
    if goal is None or goal.status != "active":
        drop_continuations(db, session.id)


def _tell(db: Tables, session: SessionInfo, text: str) -> None:
    """A standing note, which every compaction keeps word for word."""
    db.inbox.put(session.id, "quiet", Note("goal", text))
