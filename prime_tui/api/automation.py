"""A session's goal, its autonomous mode and its schedules."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from prime_tui.api.addressing import Address
from prime_tui.core.config import AutonomyConfig
from prime_tui.core.events import GateRan, Note, Notice
from prime_tui.core.goals import Autonomy, Delivery, Goal, Schedule
from prime_tui.core.when import When, parse_when
from prime_tui.runtime.base.services import Services
from prime_tui.runtime.base.setup import Setup
from prime_tui.runtime.goals import continuation, goal_state
from prime_tui.runtime.schedules import schedule_state
from prime_tui.runtime.state import lifecycle
from prime_tui.runtime.workspace import fingerprints
from prime_tui.store import Tables
from prime_tui.store.sessions import SessionInfo
from prime_tui.support.codec import ShapeError, from_plain, to_plain
from prime_tui.support.errors import UsageError
from prime_tui.support.text import one_line


@dataclass(frozen=True)
class Allowance:
    """What is left of an autonomous run's limits."""

    turns: int
    tokens: int
    continuations: int
    retries: int
    deadline: float


@dataclass(frozen=True)
class Automation:
    goal: Goal | None = None
    goal_tokens: int = 0
    autonomy: AutonomyConfig | None = None
    left: Allowance | None = None
    gates: tuple[GateRan, ...] = ()
    """From the last time that they ran."""
    schedules: tuple[Schedule, ...] = ()


def read_automation(db: Tables, session_id: str) -> Automation:
    goal, autonomy = db.goals.stated(session_id), db.trees.autonomy(session_id)
    found = Automation(
        goal, goal_state.tokens_used(db, session_id, goal) if goal else 0, schedules=tuple(db.schedules.of(session_id))
    )
    if autonomy is None:
        return found
    config, left = autonomy.config, None
    if current := autonomy.round:
        left = Allowance(
            config.max_turns - db.usage.turns(session_id) + current.turns_before,
            max(0, config.max_tokens - db.usage.of_tree(session_id).usage.total + current.tokens_before),
            config.max_continuations - current.continuations,
            config.gate_retries - current.failures,
            current.started + config.timeout_ms / 1000,
        )
    gates = tuple(gate for _, gate in db.events.of_type(session_id, GateRan, after=autonomy.gates_from))
    return replace(found, autonomy=config, left=left, gates=gates)


class GoalControls:
    def __init__(
        self, services: Services, session_id: str, address: Address, setup: Callable[[], Awaitable[Setup]]
    ) -> None:
        self._services = services
        self._id = session_id
        self._address = address
        self._setup = setup

    async def set(self, objective: str, token_budget: int | None = None, *, starts: bool = True) -> None:
        """Replaces any other. `starts=False` leaves it to a prompt that is about to follow."""
        setup = await self._setup()
        budget = setup.config.goal_token_budget if token_budget is None else token_budget

        def write(db: Tables, session: SessionInfo) -> None:
            goal_state.set_goal(db, session, setup.secrets.redact(objective), budget)
            db.sessions.name_after(session.id, setup.secrets.redact(objective))
            db.sessions.update(session.id, updated=time.time())

        await self._change(write, starts)

    async def change(
        self, objective: str | None = None, token_budget: int | None = None, *, starts: bool = True
    ) -> None:
        """A new budget lets one that had spent its last go on."""
        text = objective and (await self._setup()).secrets.redact(objective)

        def write(db: Tables, session: SessionInfo) -> None:
            goal = goal_state.change(db, session, text, token_budget)
            if goal.status == "limited" and token_budget:
                goal_state.resume(db, session)

        await self._change(write, starts)

    async def pause(self) -> None:
        """The run that is under way ends as it would have."""
        await self._change(goal_state.pause, False)

    async def resume(self) -> None:
        await self._change(goal_state.resume, True)

    async def clear(self) -> None:
        await self._change(goal_state.clear, False)

    async def _change(self, change: Callable[[Tables, SessionInfo], None], starts: bool) -> None:
        def write(db: Tables) -> None:
            change(db, session := db.sessions.get(self._id))
            if starts and (goal := db.goals.active([self._id]).get(self._id)):
                goal_state.spoken_to(db, session, self._services.clock.now())
                lifecycle.unpause(db, session)
                if session.state != "running" and continuation.is_free_to_go_on(db, session):
                    goal_state.go_on(db, session, goal)

        await (self._address if starts else self._services.store.write)(write)


class AutonomyControls:
    def __init__(self, services: Services, root_id: str, setup: Callable[[], Awaitable[Setup]]) -> None:
        self._services = services
        self._store = services.store
        self._id = root_id
        self._setup = setup

    async def config(self) -> AutonomyConfig:
        """As it is set, or else as it would be."""
        autonomy = await self._store.read(lambda db: db.trees.autonomy(self._id))
        return autonomy.config if autonomy else (await self._setup()).config.autonomous

    async def turn_on(self, **changes: Any) -> None:
        """Takes the fields of AutonomyConfig. From now on each prompt starts a run within those limits."""
        try:
            config: AutonomyConfig = from_plain(AutonomyConfig, to_plain(await self.config()) | to_plain(changes))
        except ShapeError as error:
            raise UsageError(f"autonomous {str(error).replace('_', '-', 2)}") from None
        cwd = Path((await self._store.read(lambda db: db.sessions.get(self._id))).cwd)
        found = {each: await asyncio.to_thread(fingerprints.protected_files, cwd, each) for each in config.protect}

        def write(db: Tables) -> None:
            root, old = db.sessions.get(self._id), db.trees.autonomy(self._id)
            autonomy = old or Autonomy(config=config, gates_from=db.events.latest_id())
            kept = {each: files for each, files in autonomy.protected.items() if each in config.protect}
            is_under_way = autonomy.round or root.state == "running"
            autonomy = replace(
                autonomy, config=config, failed_in=None, protected=(found if is_under_way else {}) | kept
            )
            for pattern in (each for each in found if not found[each] and not (old and each in old.config.protect)):
                db.events.append(
                    self._id, Notice(f"No file matches {pattern}, so it only forbids new ones.", "warning")
                )
            db.trees.set_autonomy(self._id, autonomy)
            if root.state == "running":
                goal_state.spoken_to(db, root, self._services.clock.now())

        await self._store.write(write)

    async def turn_off(self) -> None:
        def write(db: Tables) -> None:
            goal = db.goals.get(self._id)
            if goal and goal.is_implied:
                goal_state.drop_continuations(db, self._id)
                db.sessions.update(self._id, needs_user=None)
                db.goals.remove(self._id, is_implied=True)
            elif goal:
                db.goals.save(self._id, replace(goal, is_claimed=False))
            db.trees.set_autonomy(self._id, None)

        await self._store.write(write)


class ScheduleControls:
    """These are the user's: the agent cannot change one that is added here."""

    def __init__(self, services: Services, session_id: str, address: Address) -> None:
        self._services = services
        self._id = session_id
        self._address = address

    def now(self) -> float:
        return self._services.clock.now()

    async def add(
        self, when: str | When, instruction: str, *, label: str = "", delivery: Delivery = "steer"
    ) -> Schedule:
        timing = parse_when(when, self.now()) if isinstance(when, str) else when
        wanted = Schedule(
            session_id=self._id,
            instruction=instruction,
            when=timing,
            next_run=timing.first,
            label=label,
            delivery=delivery,
            is_users=True,
        )

        def write(db: Tables) -> Schedule:
            made, session = schedule_state.add(db, wanted), db.sessions.get(self._id)
            db.sessions.name_after(self._id, instruction)
            db.sessions.update(self._id, updated=time.time())
            if session.paused == "stopped":
                lifecycle.unpause(db, session)
            db.events.append(self._id, Notice(f"schedule {made.id}, {timing.text}: {one_line(instruction)}"))
            return self._tell(db, made, f"The user has set heartbeat {made.id} ({timing.text}). Wait for it.")

        return await self._address(write)

    async def change(self, schedule_id: int, **changes: Any) -> Schedule:
        """Takes `instruction`, `when`, `label`, `delivery` and `paused`."""

        def write(db: Tables) -> Schedule:
            changed = schedule_state.change(db, db.schedules.get(schedule_id), self.now(), **changes)
            return self._tell(db, changed, f"The user has changed heartbeat {schedule_id}.")

        return await self._address(write)

    async def cancel(self, schedule_id: int) -> None:
        await self._services.store.write(lambda db: schedule_state.remove(db, db.schedules.get(schedule_id)))

    def _tell(self, db: Tables, schedule: Schedule, text: str) -> Schedule:
        """Being an inbox row, it also has to be acknowledged, and so gets the tree an owner."""
        db.inbox.put(self._id, "quiet", Note("schedule", text))
        return schedule
