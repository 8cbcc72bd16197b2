"""Goals, gates, limits and schedules in words, for the screens and the command line alike."""

import time

from prime_tui.api.pursuit import Pursuit
from prime_tui.pursuits import Schedule
from prime_tui.store.sessions import SessionInfo
from prime_tui.text import dollars, duration, one_line, plural, tokens


def lines(pursuit: Pursuit) -> list[tuple[str, str]]:
    """Each with its label."""
    found = [("goal", _goal(pursuit)), ("gate", _gates(pursuit)), ("left", _left(pursuit)), ("beat", _beats(pursuit))]
    return [(label, text) for label, text in found if text]


def local_time(moment: float) -> str:
    return time.strftime("%a %Y-%m-%d %H:%M:%S", time.localtime(moment)).removesuffix(":00")


def next_run(schedule: Schedule, session: SessionInfo, has_owner: bool) -> str:
    if schedule.next_run is None or session.paused == "stopped":
        return "paused" if schedule.next_run is None else "agent stopped"
    return f"in {duration(schedule.next_run - time.time())}" if has_owner else "no process: attach"


def cost_so_far(schedule: Schedule) -> str:
    return f"{tokens(schedule.tokens)} tok" if schedule.cost is None else dollars(schedule.cost)


def _goal(pursuit: Pursuit) -> str:
    goal = pursuit.goal
    if goal is None:
        return ""
    status = "awaiting gates" if goal.is_claimed else "budget spent" if goal.status == "limited" else goal.status
    spent = tokens(pursuit.goal_tokens) + (f" of {tokens(goal.token_budget)}" if goal.token_budget else "")
    return f"{status} · {spent} tokens · {one_line(goal.objective)}"


def _gates(pursuit: Pursuit) -> str:
    if pursuit.autonomy is None:
        return ""
    results = {each.command: each for each in pursuit.gates}
    parts = [
        f"· {name}"
        if name not in results
        else f"✓ {name}"
        if results[name].passed
        else f"✗ {name} ({results[name].summary})"
        for name in dict.fromkeys([*results, *pursuit.autonomy.gates])
    ]
    parts += [f"protects {', '.join(pursuit.autonomy.protect)}"] * bool(pursuit.autonomy.protect)
    return "  ".join(parts)


def _left(pursuit: Pursuit) -> str:
    left, config = pursuit.left, pursuit.autonomy
    if left is None or config is None:
        return "autonomous from the next prompt" * bool(config)
    parts = [
        plural(left.turns, "turn"),
        f"{tokens(left.tokens)} tokens",
        duration(left.deadline - time.time()),
        plural(left.continuations, "continuation"),
        plural(left.retries, "retry", "retries") * bool(config.gates or config.protect),
    ]
    return " · ".join(filter(None, parts))


def _beats(pursuit: Pursuit) -> str:
    if not pursuit.schedules:
        return ""
    first, others = pursuit.schedules[0], len(pursuit.schedules) - 1
    due = time.strftime("next %a %H:%M", time.localtime(first.next_run)) if first.next_run else "paused"
    return (
        f"{first.when.text} · {due} · "
        + f"{others} more · " * bool(others)
        + one_line(first.label or first.instruction)
    )
