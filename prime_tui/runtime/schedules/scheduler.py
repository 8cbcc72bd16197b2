"""Fires the schedules and deadlines of the trees that this process owns. All that it does is write inbox rows."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from prime_tui.runtime.base.services import Services
from prime_tui.runtime.goals import continuation
from prime_tui.runtime.schedules import schedule_state
from prime_tui.store import Tables

_CLOCK_CHECK_SECONDS = 20
"""Nothing announces that the clock has been set back."""


async def run_scheduler(services: Services, owned: Callable[[], list[str]]) -> None:
    store, clock = services.store, services.clock

    def next_moment(db: Tables) -> float | None:
        roots, now = owned(), clock.now()
        schedules = db.schedules.armed(roots)
        if any(each.next_run and each.when.pulled_in(each.next_run, now) < each.next_run for each in schedules):
            return now
        return min(filter(None, [*(each.next_run for each in schedules), *map(db.trees.deadline, roots)]), default=None)

    def fire_due(db: Tables) -> None:
        roots, now = owned(), clock.now()
        for schedule in db.schedules.armed(roots):
            due = schedule.next_run or now
            if due <= now:
                schedule_state.fire(db, schedule, now)
            elif (sooner := schedule.when.pulled_in(due, now)) < due:
                db.schedules.save(replace(schedule, next_run=sooner))
        for root_id in roots:
            if (deadline := db.trees.deadline(root_id)) and deadline <= now:
                continuation.time_is_up(db, root_id)

    async def step() -> None:
        moment = await store.read(next_moment)
        if moment is None:
            await changes.next()
        elif moment <= clock.now():
            await store.write(fire_due)
        else:
            waits = [
                asyncio.create_task(each) for each in (changes.next(_CLOCK_CHECK_SECONDS), clock.sleep_until(moment))
            ]
            try:
                await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
            finally:
                for each in waits:
                    each.cancel()

    with store.feed.subscribe("schedules") as changes:
        while True:
            await services.retry_store(step)
