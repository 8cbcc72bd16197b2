"""What follows a run that has ended: nothing, a continuation, or a verdict. Decided in the transaction that ends it."""

import zlib
from dataclasses import replace

from prime_tui.agent.journal import deliverable
from prime_tui.agent.prompts import prompt
from prime_tui.agent.tool import code_in
from prime_tui.core.commands import Halt
from prime_tui.core.events import (
    AgentMessage,
    AssistantMessage,
    Beat,
    ChildEnded,
    GateRan,
    JobEnded,
    Note,
    RunEnded,
    Spoken,
    UserMessage,
)
from prime_tui.core.goals import Autonomy, Goal
from prime_tui.runtime.goals import goal_state
from prime_tui.runtime.state import lifecycle, runs
from prime_tui.store import Tables
from prime_tui.store.inbox import InboxItem
from prime_tui.store.sessions import SessionInfo
from prime_tui.support.text import plural

MAX_IDLE = 3
_CELLS_REMEMBERED = 100


def is_free_to_go_on(db: Tables, session: SessionInfo) -> bool:
    """Whatever it would otherwise wait for ends in a run, and that run's end decides. Beats never stop coming."""
    due = deliverable(replace(session, paused=None), [e for e in db.inbox.pending(session.id) if e.lane != "control"])
    has_message = any(
        each.lane != "quiet"
        and isinstance(each.body, Spoken)
        and not isinstance(each.body, Beat)
        and not is_continuation(each.body)
        for each in due
    )
    has_job = any(job.kind in ("task", "detached") for job in db.jobs.live(session.id))
    return not (has_message or has_job or db.sessions.count_children(session.id, owing=True))


def needs_gates(goal: Goal, autonomy: Autonomy) -> bool:
    """Where no goal was given, ending a turn is itself the claim that the work is done."""
    return goal.is_claimed or (goal.is_implied and bool(autonomy.config.gates))


def decide(db: Tables, session: SessionInfo, end: RunEnded, gates: list[GateRan] | None, now: float) -> RunEnded:
    """`gates` is None if they were not run. Returns how the run ends, which may not be how the agent ended it."""
    end = _decide(db, session, end, gates, now)
    if end.limit not in (None, "share") or end.outcome == "gate_failed":
        lifecycle.stop_at_limit(db, session)
    if (goal := db.goals.stated(session.id)) and goal.status == "completed" and goal.tokens_at_end is None:
        db.goals.save(session.id, replace(goal, tokens_at_end=db.usage.of_tree(session.id).usage.total))
    return end


def _decide(db: Tables, session: SessionInfo, end: RunEnded, gates: list[GateRan] | None, now: float) -> RunEnded:
    if (goal := db.goals.get(session.id)) is None or goal.status not in ("active", "blocked"):
        goal_state.end_round(db, session)
        return end
    goal_state.drop_continuations(db, session.id)
    if end.outcome != "done":
        return _halt(db, session, goal, end)
    if goal.status == "blocked":
        return _halt(db, session, goal, RunEnded("blocked", goal.why))
    if autonomy := db.trees.autonomy(session.id):
        autonomy = replace(autonomy, round=goal_state.ensure_round(db, session, autonomy, now))
    goal = _with_progress_judged(db, session, goal)
    db.goals.save(session.id, goal)
    if not is_free_to_go_on(db, session):
        return end
    failure = next((each for each in gates or () if not each.passed), None)
    if gates is not None and failure is None:
        goal_state.complete(db, session, goal)
        goal_state.end_round(db, session, has_passed=True)
        return end
    if verdict := _reason_to_stop(goal, autonomy, failure):
        return _halt(db, session, goal, verdict)
    _continue(db, session, goal, autonomy, failure)
    return end


def begin_run(db: Tables, session: SessionInfo, due: list[InboxItem], now: float) -> None:
    goal = db.goals.get(session.id)
    # A prompt that is sent with an interrupt is stored before the interrupt has halted the goal.
    follows_interrupt = goal and goal.status == "interrupted" and any(isinstance(e.body, UserMessage) for e in due)
    if follows_interrupt or any(map(runs.is_from_parent, due)):
        goal_state.spoken_to(db, session, now)
    if autonomy := db.trees.autonomy(session.id):  # A run that a heartbeat starts has the limits too.
        goal_state.ensure_round(db, session, autonomy, now)


def resume(db: Tables, session: SessionInfo, now: float) -> None:
    """The user has asked the agent to go on. Its goal does so at once, unless it is running or waits for something."""
    goal_state.spoken_to(db, session, now)
    goal = db.goals.active([session.id]).get(session.id)
    if goal and session.state != "running" and not session.cut_short and is_free_to_go_on(db, session):
        goal_state.go_on(db, session, goal)


def note_files(db: Tables, session_id: str, fingerprint: str | None) -> None:
    """Any change to the workspace is progress, however it was made."""
    if (goal := db.goals.active([session_id]).get(session_id)) and fingerprint != goal.files:
        changed_at = db.events.latest_id() if goal.files else 0
        db.goals.save(session_id, replace(goal, files=fingerprint, files_changed_at=changed_at))


def time_is_up(db: Tables, root_id: str) -> None:
    db.trees.clear_deadline(root_id)
    if autonomy := db.trees.autonomy(root_id):
        text = f"The autonomous run has used its time of {autonomy.config.timeout_ms / 1000:,g} s."
        db.inbox.put(root_id, "control", Halt(RunEnded("limit", text, "timeout")))


def _reason_to_stop(goal: Goal, autonomy: Autonomy | None, failure: GateRan | None) -> RunEnded | None:
    if autonomy and autonomy.round:
        config = autonomy.config
        if failure and autonomy.round.failures >= config.gate_retries:
            tries = plural(config.gate_retries, "retry", "retries")
            return RunEnded("gate_failed", f"A gate still fails after {tries}: {failure.command}: {failure.summary}")
        if autonomy.round.continuations >= config.max_continuations:
            text = f"The autonomous run has used its {plural(config.max_continuations, 'continuation')}."
            return RunEnded("limit", text, "max_continuations")
    if goal.idle >= MAX_IDLE and not failure:
        return RunEnded("blocked", f"goal blocked: {MAX_IDLE} continuations in a row made no progress.")
    return None


def _continue(db: Tables, session: SessionInfo, goal: Goal, autonomy: Autonomy | None, failure: GateRan | None) -> None:
    idle, is_claimed = (0, False) if failure else (goal.idle, goal.is_claimed)
    db.goals.save(session.id, replace(goal, continuations=goal.continuations + 1, idle=idle, is_claimed=is_claimed))
    if autonomy and (current := autonomy.round):
        counted = replace(current, continuations=current.continuations + 1, failures=current.failures + bool(failure))
        db.trees.set_autonomy(session.id, replace(autonomy, round=counted))
        if failure:
            text = prompt(
                "gate_failed",
                command=failure.command,
                summary=failure.summary,
                output=failure.output,
                claim="" if goal.is_implied and autonomy.config.gates else ", after `await goal.complete()`",
                left=autonomy.config.gate_retries - current.failures,
            )
            db.inbox.put(session.id, "later", Note(goal_state.CONTINUATION, text, wants_reply=True))
            return
    goal_state.go_on(db, session, goal)


def _halt(db: Tables, session: SessionInfo, goal: Goal, end: RunEnded) -> RunEnded:
    if end.outcome == "interrupted":
        goal = goal if goal.status == "blocked" else replace(goal, status="interrupted")
    else:
        goal = replace(goal, status="limited" if end.limit == "goal_tokens" else "blocked", why=end.text)
    db.goals.save(session.id, replace(goal, is_claimed=False))
    goal_state.end_round(db, session)
    return end


def _with_progress_judged(db: Tables, session: SessionInfo, goal: Goal) -> Goal:
    """Progress is code that it had not run before, a change to its files, or news from outside."""
    bodies = [event.body for event in db.events.branch(session.id, after=goal.judged_to)]
    calls = (call for body in bodies if isinstance(body, AssistantMessage) for call in body.calls)
    cells = [zlib.crc32(code_in(call.arguments).strip().encode(errors="replace")) for call in calls]
    has_progressed = (
        goal.files_changed_at > goal.judged_to or any(map(is_news, bodies)) or not set(cells) <= set(goal.recent_cells)
    )
    return replace(
        goal,
        idle=0 if has_progressed else goal.idle + any(map(is_continuation, bodies)),
        judged_to=db.events.latest_id(),
        recent_cells=tuple(dict.fromkeys([*goal.recent_cells, *cells]))[-_CELLS_REMEMBERED:],
    )


def is_news(body: object) -> bool:
    return isinstance(body, UserMessage | AgentMessage | ChildEnded | JobEnded)


def is_continuation(body: object) -> bool:
    return isinstance(body, Note) and body.topic == goal_state.CONTINUATION
