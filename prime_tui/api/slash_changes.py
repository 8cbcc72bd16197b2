"""The slash commands that change a session at once and need no screen."""

from dataclasses import dataclass
from typing import Literal, assert_never, cast, get_args

from prime_tui.api.automation import AutonomyControls
from prime_tui.api.session import Session
from prime_tui.core.config import Approval, Limits
from prime_tui.core.goals import Schedule
from prime_tui.core.when import split_when
from prime_tui.support.codec import ShapeError, from_plain, to_plain
from prime_tui.support.errors import UsageError, suggest
from prime_tui.support.quantities import parse_amount, parse_duration

Action = Literal[
    "set goal", "edit goal", "goal budget", "pause goal", "resume goal", "clear goal", "add heartbeat",
    "pause heartbeats", "resume heartbeats", "autonomy", "limits", "approval", "rename", "pause", "plan",
]  # fmt: skip
_LISTS = {"gate": "gates", "protect": "protect"}
_COUNTS = {
    "retries": "gate_retries",
    "continuations": "max_continuations",
    "turns": "max_turns",
    "tokens": "max_tokens",
}
_TIMES = {"time": "timeout_ms", "gate-time": "gate_timeout_ms"}
AUTONOMY_SETTINGS = ["on", "off", *_LISTS, *_COUNTS, *_TIMES]
LIMITS = {
    "tokens": "budget_tokens",
    "usd": "budget_usd",
    "depth": "max_depth",
    "agents": "max_agents",
    "requests": "max_requests",
}


@dataclass(frozen=True)
class Change:
    action: Action
    argument: str = ""


async def apply(session: Session, change: Change) -> None:
    view, argument = await session.view(limit=0), change.argument
    match change.action:
        case "set goal":
            await session.goal.set(argument)
        case "edit goal":
            # With no goal to edit, "/goal edit the README" can only be an objective.
            is_open = view.automation.goal and view.automation.goal.status != "completed"
            await (session.goal.change(argument) if is_open else session.goal.set(f"edit {argument}"))
        case "goal budget":
            await session.goal.change(token_budget=int(parse_amount(argument)))
        case "pause goal":
            await session.goal.pause()
        case "resume goal":
            await session.goal.resume()
        case "clear goal":
            await session.goal.clear()
        case "add heartbeat":
            line = argument.removeprefix("--follow-up").strip()
            when, text = split_when(line, session.schedules.now())
            await session.schedules.add(when, text, delivery="steer" if line == argument else "follow_up")
        case "pause heartbeats" | "resume heartbeats":
            pauses = change.action == "pause heartbeats"
            for each in await heartbeats_to("pause" if pauses else "resume", session):
                if (each.next_run is None) != pauses:
                    await session.schedules.change(each.id, paused=pauses)
        case "autonomy":
            if view.info.parent_id:
                raise UsageError("Autonomous mode is for a whole tree. Set it in the root's chat.")
            await _set_autonomy(session.autonomy, argument)
        case "limits":
            await session.tree.set_limits(changed_limits(view.limits, argument))
        case "approval":
            if argument not in get_args(Approval):
                raise UsageError(f"There is no approval mode {argument!r}.{suggest(argument, get_args(Approval))}")
            await session.tree.set_approval(cast(Approval, argument))
        case "rename":
            await session.rename(argument)
        case "pause":
            await session.tree.pause()
        case "plan":
            await session.questions.set_plan_mode(argument != "off")
            if argument not in ("", "on", "off"):
                await session.prompt(argument)
        case _:
            assert_never(change.action)


async def _set_autonomy(controls: AutonomyControls, setting: str) -> None:
    match setting.split(maxsplit=1):
        case [] | ["on"]:
            await controls.turn_on()
        case ["off"]:
            await controls.turn_off()
        case [name, value] if name in _LISTS:
            items = [] if value == "none" else [*getattr(await controls.config(), _LISTS[name]), value]
            await controls.turn_on(**{_LISTS[name]: list(dict.fromkeys(items))})
        case [name, value] if name in _COUNTS:
            await controls.turn_on(**{_COUNTS[name]: int(parse_amount(value))})
        case [name, value] if name in _TIMES:
            await controls.turn_on(**{_TIMES[name]: int(parse_duration(value) * 1000)})
        case [name, *_]:
            hint = " Give it a value." if name in _LISTS | _COUNTS | _TIMES else suggest(name, AUTONOMY_SETTINGS)
            raise UsageError(f"/autonomous {name} is incomplete.{hint}")


async def heartbeats_to(verb: str, session: Session) -> tuple[Schedule, ...]:
    if found := (await session.view(limit=0)).automation.schedules:
        return found
    raise UsageError(f"This agent has no heartbeat to {verb}. /schedules lists those of every agent.")


def changed_limits(limits: Limits, typed: str) -> Limits:
    """For the argument of /budget, such as `$20, tokens 2m, usd off`."""
    values, words = to_plain(limits), typed.lower().replace(", ", " ").split()
    while words:
        word = words.pop(0)
        if word == "resume":
            continue
        if word == "off":
            values |= {"budget_tokens": None, "budget_usd": None}
            continue
        if word[0] in "$.0123456789":
            # A bare number is the budget that the tree already has, and else tokens.
            is_dollars = word[0] == "$" or (limits.budget_usd and not limits.budget_tokens and word[-1] not in "km")
            word, words = "usd" if is_dollars else "tokens", [word, *words]
        if word not in LIMITS:
            raise UsageError(f"There is no limit {word!r}.{suggest(word, LIMITS)}")
        if not words:
            raise UsageError(f"{word!r} needs an amount.")
        amount = None if (text := words.pop(0)) == "off" else parse_amount(text)
        values[LIMITS[word]] = amount if amount is None or word == "usd" else int(amount)
    try:
        return from_plain(Limits, values)
    except ShapeError as error:
        raise UsageError(str(error)) from None
