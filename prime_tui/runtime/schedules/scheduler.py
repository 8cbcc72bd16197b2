"""Fires the schedules and deadlines of the trees that this process owns. All that it does is write inbox rows."""

import asyncio
from collections.abc import Callable

from prime_tui.runtime.base.services import Services
from prime_tui.runtime.goals import continuation
from prime_tui.runtime.schedules import schedule_state
from prime_tui.store import Tables


async def run_scheduler(services: Services, owned: Callable[[], list[str]]) -> None:
    store, clock = services.store, services.clock

    def next_moment(db: Tables) -> float | None:
        roots = owned()
        moments = [*(each.next_run for each in db.schedules.armed(roots)), *map(db.trees.deadline, roots)]
        return min(filter(None, moments), default=None)

    def fire_due(db: Tables) -> None:
        roots, now = owned(), clock.now()
        for schedule in db.schedules.armed(roots):
            if (schedule.next_run or now) <= now:
                schedule_state.fire(db, schedule, now)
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
            waits = [asyncio.create_task(each) for each in (changes.next(), clock.sleep_until(moment))]
            try:
                await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
            finally:
                for each in waits:
                    each.cancel()

    with store.feed.subscribe("schedules") as changes:
        while True:
            await services.retry_store(step)
