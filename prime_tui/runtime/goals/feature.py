"""The host's side of `goal` and `rlm_heartbeat`."""

import datetime
from dataclasses import dataclass, replace
from typing import Any

from prime_tui.core.config import Count
from prime_tui.core.events import UserMessage
from prime_tui.core.goals import Delivery, Goal, Schedule
from prime_tui.core.when import parse_when
from prime_tui.kernel.host_calls import HostCalls
from prime_tui.runtime.base.host_arguments import read_arguments
from prime_tui.runtime.base.services import Services
from prime_tui.runtime.context import SessionContext
from prime_tui.runtime.goals import goal_state
from prime_tui.runtime.schedules import schedule_state
from prime_tui.store import Tables
from prime_tui.support.errors import UsageError
from prime_tui.support.text import one_line


@dataclass(frozen=True)
class _Fields:
    objective: str = ""
    token_budget: Count | None = None
    instruction: str | None = None
    interval: str | None = None
    label: str | None = None
    delivery_mode: Delivery | None = None
    paused: bool | None = None


class PursuitCalls:
    def __init__(self, services: Services, site: SessionContext) -> None:
        self._store = services.store
        self._clock = services.clock
        self._site = site
        self._session = site.session

    @property
    def host_calls(self) -> HostCalls:
        return {
            "goal.create": self._create_goal,
            "goal.get": self._get_goal,
            "goal.complete": self._complete,
            "goal.block": self._block,
            "heartbeat.create": self._create_heartbeat,
            "heartbeat.list": self._list_heartbeats,
            "heartbeat.update": self._update_heartbeat,
            "heartbeat.delete": self._delete_heartbeat,
        }

    async def _create_goal(self, **given: Any) -> object:
        fields, most = self._fields(given), self._site.setup.config.goal_token_budget

        def write(db: Tables) -> object:
            old, budget, spent_from = db.goals.stated(self._session.id), min(fields.token_budget or most, most), None
            if old and old.status != "completed":
                raise UsageError(f"You already have a goal, which is {old.status}. Only the user can replace it.")
            if old and old.token_budget and db.events.last_id(self._session.id, UserMessage) <= old.judged_to:
                budget, spent_from = min(budget, old.token_budget), old.tokens_before  # It has what the last one left.
            return self._record(db, goal_state.set_goal(db, self._session, fields.objective, budget, spent_from))

        return await self._store.write(write)

    async def _get_goal(self) -> object:
        return await self._store.read(lambda db: (goal := db.goals.get(self._session.id)) and self._record(db, goal))

    async def _complete(self) -> object:
        def write(db: Tables) -> object:
            goal = self._pursued(db)
            if goal.status != "completed" and db.trees.autonomy(self._session.id):
                db.goals.save(self._session.id, goal := replace(goal, status="active", why="", is_claimed=True))
            elif goal.status != "completed":
                goal = goal_state.complete(db, self._session, goal)
            return self._record(db, goal)

        return await self._store.write(write)

    async def _block(self, why: str) -> object:
        def write(db: Tables) -> object:
            if (goal := self._pursued(db)).status == "completed":
                raise UsageError("Your goal is completed, so it cannot be blocked.")
            reason = one_line(self._site.secrets.redact(why), 1000) or "it gave no reason"
            db.goals.save(self._session.id, goal := replace(goal, status="blocked", why=f"goal blocked: {reason}"))
            return self._record(db, goal)

        return await self._store.write(write)

    async def _create_heartbeat(self, **given: Any) -> object:
        fields = self._fields(given)
        when = parse_when(fields.interval or "", self._clock.now())
        schedule = Schedule(
            session_id=self._session.id,
            instruction=fields.instruction or "",
            when=when,
            next_run=when.first,
            label=fields.label or "",
            delivery=fields.delivery_mode or "steer",
        )
        return _heartbeat(await self._store.write(lambda db: schedule_state.add(db, schedule)))

    async def _list_heartbeats(self) -> object:
        return [_heartbeat(each) for each in await self._store.read(lambda db: db.schedules.of(self._session.id))]

    async def _update_heartbeat(self, id: object, **given: Any) -> object:
        fields, now = self._fields(given), self._clock.now()
        when = None if fields.interval is None else parse_when(fields.interval, now)
        changed = await self._store.write(
            lambda db: schedule_state.change(
                db,
                self._own(db, id),
                now,
                instruction=fields.instruction,
                when=when,
                label=fields.label,
                delivery=fields.delivery_mode,
                paused=fields.paused,
            )
        )
        return _heartbeat(changed)

    async def _delete_heartbeat(self, id: object) -> None:
        await self._store.write(lambda db: schedule_state.remove(db, self._own(db, id)))

    def _pursued(self, db: Tables) -> Goal:
        goal = db.goals.get(self._session.id) or goal_state.current(db, self._session)
        if goal.status in ("paused", "limited"):
            raise UsageError(f"Your goal is {goal.status}, and only the user can resume it.")
        return goal

    def _own(self, db: Tables, reference: object) -> Schedule:
        for schedule in db.schedules.of(self._session.id):
            if str(reference) in (str(schedule.id), schedule.label):
                if schedule.is_users:
                    raise UsageError(f"The user set heartbeat {schedule.id}, and only they can change or remove it.")
                return schedule
        raise UsageError(f"You have no heartbeat {reference!r}. `await rlm_heartbeat.list()` shows yours.")

    def _fields(self, given: dict[str, Any]) -> _Fields:
        return read_arguments(_Fields, given, self._site.secrets)

    def _record(self, db: Tables, goal: Goal) -> dict[str, object]:
        return {
            "objective": goal.objective,
            "status": "claimed: end your turn, and the gates will decide" if goal.is_claimed else goal.status,
            "token_budget": goal.token_budget,
            "tokens_used": goal_state.tokens_used(db, self._session.id, goal),
            "continuations": goal.continuations,
        }


def _heartbeat(schedule: Schedule) -> dict[str, object]:
    next_run = schedule.next_run and datetime.datetime.fromtimestamp(schedule.next_run).isoformat(" ", "seconds")
    return {
        "id": schedule.id,
        "label": schedule.label,
        "instruction": schedule.instruction,
        "interval": schedule.when.text,
        "delivery_mode": schedule.delivery,
        "next_run": next_run,
        "set_by": "user" if schedule.is_users else "agent",
    }
