"""Commands that keep an agent at work with nobody there."""

from __future__ import annotations

from typing import TYPE_CHECKING

from prime_tui.api import automation_text
from prime_tui.core.when import split_when
from prime_tui.support.errors import UsageError, suggest
from prime_tui.support.quantities import parse_amount, parse_duration
from prime_tui.support.text import one_line, plural
from prime_tui.ui.dialogs.basic import ConfirmDialog, InputDialog, Page
from prime_tui.ui.slash.registry import slash
from prime_tui.ui.style import MUTED, literal

if TYPE_CHECKING:
    from prime_tui.ui.screens.chat import ChatScreen

_GOAL_USAGE = "/goal TEXT sets one. /goal pause, resume, edit, budget 5m and clear change it."
_COUNTS = {
    "retries": "gate_retries",
    "continuations": "max_continuations",
    "turns": "max_turns",
    "tokens": "max_tokens",
}
_TIMES = {"time": "timeout_ms", "gate-time": "gate_timeout_ms"}
_LISTS = {"gate": "gates", "protect": "protect"}


@slash(
    "/goal [TEXT]",
    "go on until this is met; or pause, resume, edit, budget, clear",
    lambda _: ["pause", "resume", "edit", "budget", "clear"],
)
async def goal(chat: ChatScreen, argument: str) -> None:
    controls, current = chat.session.goal, (await chat.session.view(limit=0)).automation
    match argument.strip().split(maxsplit=1):
        case [] | ["status"]:
            facts = [f"{label}: {text}" for label, text in automation_text.lines(current)] or ["There is no goal."]
            whole = [current.goal.objective, current.goal.why] if current.goal else []
            facts += [f"\n{text}" for text in whole if text and text not in facts[0]]
            await chat.app.push_screen(Page("Goal", literal("\n".join(facts)), literal(f"\n{_GOAL_USAGE}", MUTED)))
        case ["pause"]:
            await controls.pause()
        case ["resume"]:
            await controls.resume()
        case ["clear"]:
            await controls.clear()
        case ["edit"] if current.goal:
            if text := await InputDialog("Goal", value=current.goal.objective).ask(chat.app):
                await controls.change(text)
        case ["edit", text] if current.goal and current.goal.status != "completed":
            await controls.change(text)
        case ["budget", amount] if len(amount.split()) == 1:
            await controls.change(token_budget=int(parse_amount(amount)))
        case ["edit" | "budget"]:
            raise UsageError(_GOAL_USAGE)
        case [word] if word.isalpha():
            raise UsageError(f"{word!r} is one word, so it is not taken for an objective. {_GOAL_USAGE}")
        case _:
            old = current.goal if current.goal and current.goal.status != "completed" else None
            if old is None or await ConfirmDialog("Replace the goal?", old.objective[:500], "replace it").ask(chat.app):
                await controls.set(argument)


@slash(
    "/heartbeat [WHEN TEXT]",
    "send TEXT at set times, as in: every 10m check CI",
    lambda _: ["pause", "resume", "clear"],
)
async def heartbeat(chat: ChatScreen, argument: str) -> None:
    match argument.strip():
        case "" | "status":
            await chat.app.action_schedules()
        case "pause" | "resume" | "clear" as verb:
            await _change_heartbeats(chat, verb)
        case whole:
            controls, line = chat.session.schedules, whole.removeprefix("--follow-up").strip()
            when, text = split_when((await chat.session.setup()).secrets.redact(line), controls.now())
            await controls.add(when, text, delivery="steer" if line == whole else "follow_up")


async def _change_heartbeats(chat: ChatScreen, verb: str) -> None:
    controls, found = chat.session.schedules, (await chat.session.view(limit=0)).automation.schedules
    if not found:
        raise UsageError(f"This agent has no heartbeat to {verb}. /schedules lists those of every agent.")
    if verb != "clear":
        for each in found:
            if (each.next_run is None) == (verb == "resume"):
                await controls.change(each.id, paused=verb == "pause")
        return
    listed = "\n".join(f"{each.when.text}: {one_line(each.instruction, 50)}" for each in found)
    if await ConfirmDialog(f"Delete {plural(len(found), 'heartbeat')}?", listed, "delete").ask(chat.app):
        for each in found:
            await controls.cancel(each.id)


@slash("/schedules", "list and edit every heartbeat and schedule")
async def schedules(chat: ChatScreen, _: str) -> None:
    await chat.app.action_schedules()


@slash(
    "/autonomous [SETTING]",
    "go on unprompted: on, off, gate CMD, protect GLOB, turns N…",
    lambda _: ["on", "off", *_LISTS, *_COUNTS, *_TIMES],
)
async def autonomous(chat: ChatScreen, argument: str) -> None:
    if chat.view.info.parent_id:
        raise UsageError("Autonomous mode is for a whole tree. Set it in the root's chat.")
    controls = chat.session.autonomy
    match argument.strip().split(maxsplit=1):
        case [] | ["on"]:
            await controls.turn_on()
        case ["off"]:
            await controls.turn_off()
        case [name, "none"] if name in _LISTS:
            await controls.turn_on(**{_LISTS[name]: ()})
        case [name, value] if name in _LISTS:
            await controls.turn_on(
                **{_LISTS[name]: [*dict.fromkeys([*getattr(await controls.config(), _LISTS[name]), value])]}
            )
        case [name, value] if name in _COUNTS:
            await controls.turn_on(**{_COUNTS[name]: int(parse_amount(value))})
        case [name, value] if name in _TIMES:
            await controls.turn_on(**{_TIMES[name]: int(parse_duration(value) * 1000)})
        case [name, *_]:
            names = [*_LISTS, *_COUNTS, *_TIMES]
            hint = " Give it a value." if name in names else suggest(name, ["on", "off", *names])
            raise UsageError(f"/autonomous {name} is not a whole setting.{hint}")
