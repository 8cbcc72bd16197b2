"""The host's side of `rlm_heartbeat`, and charging a run to the heartbeats that started it."""

import datetime
from dataclasses import dataclass
from typing import Any

from prime_tui.core.events import RunEnded
from prime_tui.core.goals import Delivery, Schedule
from prime_tui.core.when import parse_when
from prime_tui.kernel.host_calls import HostCalls
from prime_tui.runtime.base.host_arguments import read_arguments
from prime_tui.runtime.feature import Feature
from prime_tui.runtime.schedules import schedule_state
from prime_tui.store import Tables
from prime_tui.store.sessions import SessionInfo
from prime_tui.support.errors import UsageError


@dataclass(frozen=True)
class _Fields:
    instruction: str | None = None
    interval: str | None = None
    label: str | None = None
    delivery_mode: Delivery | None = None
    paused: bool | None = None


class Heartbeats(Feature):
    @property
    def host_calls(self) -> HostCalls:
        return {
            "heartbeat.create": self._create,
            "heartbeat.list": self._list,
            "heartbeat.update": self._update,
            "heartbeat.delete": self._delete,
        }

    def record_run_end(self, db: Tables, session: SessionInfo, end: RunEnded) -> RunEnded:
        if session.state == "running":
            schedule_state.charge_run(db, session)
        return end

    async def _create(self, **given: Any) -> object:
        fields = read_arguments(_Fields, given, self._context.secrets)
        when = parse_when(fields.interval or "", self._services.clock.now())
        schedule = Schedule(
            session_id=self._id,
            instruction=fields.instruction or "",
            when=when,
            next_run=when.first,
            label=fields.label or "",
            delivery=fields.delivery_mode or "steer",
        )
        return _heartbeat(await self._store.write(lambda db: schedule_state.add(db, schedule)))

    async def _list(self) -> object:
        return [_heartbeat(each) for each in await self._store.read(lambda db: db.schedules.of(self._id))]

    async def _update(self, id: object, **given: Any) -> object:
        fields, now = read_arguments(_Fields, given, self._context.secrets), self._services.clock.now()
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

    async def _delete(self, id: object) -> None:
        await self._store.write(lambda db: schedule_state.remove(db, self._own(db, id)))

    def _own(self, db: Tables, reference: object) -> Schedule:
        for schedule in db.schedules.of(self._id):
            if str(reference) in (str(schedule.id), schedule.label):
                if schedule.is_users:
                    raise UsageError(f"The user set heartbeat {schedule.id}, and only they can change or remove it.")
                return schedule
        raise UsageError(f"You have no heartbeat {reference!r}. `await rlm_heartbeat.list()` shows yours.")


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
