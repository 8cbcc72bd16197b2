"""A session's goal, its autonomous mode and its schedules."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from prime_tui.api.addressing import Address
from prime_tui.core.config import AutonomyConfig
from prime_tui.core.events import GateRan
from prime_tui.core.goals import Delivery, Goal, Schedule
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


class _Controls:
    def __init__(
        self, services: Services, session_id: str, address: Address, setup: Callable[[], Awaitable[Setup]]
    ) -> None:
        self._services = services
        self._id = session_id
        self._address = address
        self._setup = setup


class GoalControls(_Controls):
    async def set(self, objective: str, token_budget: int | None = None, *, starts: bool = True) -> None:
        """Replaces any other. `starts=False` leaves it to a prompt that is about to follow."""
        setup = await self._setup()
        budget = setup.config.goal_token_budget if token_budget is None else token_budget
        await self._change(lambda db, session: goal_state.set_goal(db, session, objective, budget), starts)

    async def change(
        self, objective: str | None = None, token_budget: int | None = None, *, starts: bool = True
    ) -> None:
        """A new budget lets one that had spent its last go on."""
        await self._setup()  # The store then knows which keys to redact.
        await self._change(lambda db, session: goal_state.change(db, session, objective, token_budget), starts)

    async def pause(self) -> None:
        """The run that is under way ends as it would have."""
        await self._change(goal_state.pause, False)

    async def resume(self) -> None:
        await self._change(goal_state.resume, True)

    async def clear(self) -> None:
        await self._change(goal_state.clear, False)

    async def _change(self, change: Callable[[Tables, SessionInfo], object], starts: bool) -> None:
        def write(db: Tables) -> None:
            change(db, session := db.sessions.get(self._id))
            if starts and db.goals.active([self._id]):
                lifecycle.unpause(db, session)
                continuation.resume(db, session, self._services.clock.now())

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
        now = self._services.clock.now()
        await self._store.write(
            lambda db: goal_state.turn_autonomy_on(db, db.sessions.get(self._id), config, found, now)
        )

    async def turn_off(self) -> None:
        await self._store.write(lambda db: goal_state.turn_autonomy_off(db, self._id))


class ScheduleControls(_Controls):
    """These are the user's: the agent cannot change one that is added here."""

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
        await self._setup()  # The store then knows which keys to redact.
        return await self._address(lambda db: schedule_state.add_for_user(db, wanted))

    async def change(self, schedule_id: int, **changes: Any) -> Schedule:
        """Takes `instruction`, `when`, `label`, `delivery` and `paused`."""
        await self._setup()

        def write(db: Tables) -> Schedule:
            changed = schedule_state.change(db, db.schedules.get(schedule_id), self.now(), **changes)
            schedule_state.tell_agent(db, changed, f"The user has changed heartbeat {schedule_id}.")
            return changed

        return await self._address(write)

    async def cancel(self, schedule_id: int) -> None:
        await self._services.store.write(lambda db: schedule_state.remove(db, db.schedules.get(schedule_id)))
