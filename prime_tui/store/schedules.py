"""Heartbeats and one-off prompts. They go with their session."""

from collections.abc import Collection
from dataclasses import replace

from prime_tui.core.goals import Schedule
from prime_tui.store.table import Table
from prime_tui.support.codec import from_json, to_json
from prime_tui.support.errors import UsageError

_ARMED = """
    next_run is not null and exists (
        select 1 from sessions s where s.id = session_id and s.paused is not 'stopped'
        and s.root_id in (select value from json_each(?1)))
"""


class Schedules(Table):
    def add(self, schedule: Schedule) -> Schedule:
        return self.save(replace(schedule, id=self._insert("schedules", session_id=schedule.session_id, body="")))

    def save(self, schedule: Schedule) -> Schedule:
        self._update("schedules", schedule.id, next_run=schedule.next_run, body=to_json(schedule))
        self._touch(schedule.session_id, "schedules")
        return schedule

    def remove(self, schedule: Schedule) -> None:
        self._db.execute("delete from schedules where id = ?", (schedule.id,))
        self._touch(schedule.session_id, "schedules")

    def get(self, schedule_id: int) -> Schedule:
        for schedule in self._select("id = ?", schedule_id):
            return schedule
        raise UsageError(f"There is no schedule {schedule_id}.")

    def of(self, session_id: str) -> list[Schedule]:
        return self._select("session_id = ? order by next_run is null, next_run", session_id)

    def all(self) -> list[Schedule]:
        return self._select("true order by next_run is null, next_run")

    def armed(self, root_ids: Collection[str]) -> list[Schedule]:
        """Those of these trees that will fire, soonest first. A stopped agent's wait until it is spoken to."""
        return self._select(f"{_ARMED} order by next_run", to_json(list(root_ids)))

    def _select(self, where: str, *parameters: object) -> list[Schedule]:
        return [
            from_json(Schedule, row[0])
            for row in self._db.execute(f"select body from schedules where {where}", parameters)
        ]
