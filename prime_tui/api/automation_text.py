"""Goals, gates, limits and schedules in words, for the screens and the command line alike."""

import time

from prime_tui.api.automation import Automation
from prime_tui.core.goals import Goal, Schedule
from prime_tui.store.sessions import SessionInfo
from prime_tui.support.text import dollars, duration, one_line, plural, tokens


def lines(automation: Automation) -> list[tuple[str, str]]:
    """Each with its label."""
    found = [
        ("goal", _goal(automation)),
        ("gate", _gates(automation)),
        ("left", _left(automation)),
        ("beat", _beats(automation)),
    ]
    return [(label, text) for label, text in found if text]


def local_time(moment: float) -> str:
    return time.strftime("%a %Y-%m-%d %H:%M:%S", time.localtime(moment)).removesuffix(":00")


def next_run(schedule: Schedule, session: SessionInfo, has_owner: bool) -> str:
    if schedule.next_run is None or session.paused == "stopped":
        return "paused" if schedule.next_run is None else "agent stopped"
    return f"in {duration(schedule.next_run - time.time())}" if has_owner else "not running: attach to resume"


def cost_so_far(schedule: Schedule) -> str:
    return f"{tokens(schedule.tokens)} tok" if schedule.cost is None else dollars(schedule.cost)


def goal_status(goal: Goal) -> str:
    return "awaiting gates" if goal.is_claimed else "budget spent" if goal.status == "limited" else goal.status


def goal_standing(automation: Automation) -> str:
    goal = automation.goal
    if goal is None:
        return ""
    spent = tokens(automation.goal_tokens) + (f" of {tokens(goal.token_budget)}" if goal.token_budget else "")
    return f"{goal_status(goal)} · {spent} tokens"


def _goal(automation: Automation) -> str:
    return f"{goal_standing(automation)} · {one_line(automation.goal.objective)}" if automation.goal else ""


def _gates(automation: Automation) -> str:
    if automation.autonomy is None:
        return ""
    results = {each.command: each for each in automation.gates}
    parts = [
        f"· {name}"
        if name not in results
        else f"✓ {name}"
        if results[name].passed
        else f"✗ {name} ({results[name].summary})"
        for name in dict.fromkeys([*results, *automation.autonomy.gates])
    ]
    if automation.autonomy.protect:
        parts.append(f"protects {', '.join(automation.autonomy.protect)}")
    return "  ".join(parts)


def _left(automation: Automation) -> str:
    left, config = automation.left, automation.autonomy
    if left is None or config is None:
        return "autonomous from the next prompt" if config else ""
    parts = [
        plural(left.turns, "turn"),
        f"{tokens(left.tokens)} tokens",
        duration(left.deadline - time.time()),
        plural(left.continuations, "continuation"),
        plural(left.retries, "retry", "retries") if config.gates or config.protect else "",
    ]
    return " · ".join(filter(None, parts))


def _beats(automation: Automation) -> str:
    if not automation.schedules:
        return ""
    first, others = automation.schedules[0], len(automation.schedules) - 1
    due = time.strftime("next %a %H:%M", time.localtime(first.next_run)) if first.next_run else "paused"
    more = f"{others} more · " if others else ""
    return f"{first.when.text} · {due} · {more}{one_line(first.label or first.instruction)}"
