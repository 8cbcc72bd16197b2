"""Owning trees with no screen: after the terminal has gone, for `send`, and for `serve`."""

import asyncio
import contextlib
import functools
import signal
from collections.abc import Coroutine
from typing import Any

from prime_tui.providers.catalog import find_endpoint
from prime_tui.runtime.ownership.owner import Owner
from prime_tui.runtime.state import attention, outcomes, pending_work
from prime_tui.store import Tables
from prime_tui.store.sessions import SessionGone
from prime_tui.support.errors import UsageError

_CHECK_SECONDS = 0.5
SCAN_SECONDS = 5.0


async def until_signalled(work: Coroutine[Any, Any, None]) -> None:
    """SIGTERM and SIGINT end the work. A hang-up means nothing to a process with no terminal."""
    task, loop = asyncio.create_task(work), asyncio.get_running_loop()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, task.cancel)
    loop.add_signal_handler(signal.SIGHUP, lambda: None)
    await asyncio.wait([task])
    if not task.cancelled():
        task.result()


async def work_until_done(owner: Owner) -> None:
    """Each tree is let go once it has had nothing to do on two looks in a row."""
    quiet: set[str] = set()
    while owner.roots:
        idle = {root_id for root_id in owner.roots if not await owner.has_work(root_id)}
        for root_id in idle & quiet:
            await owner.release(root_id)
            # A row can be acknowledged just as its owner decides to leave.
            if await owner.services.store.read(functools.partial(pending_work.needs_an_owner, root_id=root_id)):
                await adopt_if_able(owner, root_id)
        quiet = idle - quiet
        if owner.roots:
            await asyncio.sleep(_CHECK_SECONDS)


async def serve(owner: Owner) -> None:
    """Adopt every tree that has work and no owner, now and as they come."""
    store = owner.services.store
    while True:
        for root_id in await store.read(_abandoned):
            try:
                await adopt_if_able(owner, root_id)
            except Exception as error:
                owner.services.report(error)
        await asyncio.sleep(SCAN_SECONDS)


async def adopt_if_able(owner: Owner, root_id: str) -> bool | None:
    """None if this process lacks a key that the tree needs. Its runs are then left as they are, for the user."""

    def decline(db: Tables) -> bool:
        sessions = db.sessions.with_work(root_id)
        if any(item.lane == "control" for each in sessions for item in db.inbox.pending(each.id)):
            return False  # A stop, for one, needs no key.
        try:
            setup = owner.services.load_setup(db, root_id)
            for model in {each.model for each in sessions if not each.paused}:
                find_endpoint(setup.config.split_model(model)[0], setup.config, setup.credentials)
        except UsageError as error:
            if db.trees.owner(root_id):
                return False
            attention.owner_declined(db, root_id, str(error))
            for each in sessions:
                db.inbox.acknowledge(each.id)
            return True
        return False

    with contextlib.suppress(SessionGone):
        return None if await owner.services.store.write(decline) else await owner.adopt(root_id)
    return None


def _abandoned(db: Tables) -> list[str]:
    def has_work(root_id: str) -> bool:
        pause = db.trees.pause(root_id)
        sessions = [each for each in db.sessions.with_work(root_id) if not each.paused]
        is_open = any(
            each.cut_short
            or db.jobs.live(each.id)
            or db.refinements.unfinished(each.id)
            or outcomes.is_ready_to_report(db, each)
            for each in sessions
        )
        return not (pause and pause.until is None) and (is_open or pending_work.needs_an_owner(db, root_id))

    return [each for each in db.sessions.roots_with_work() if db.trees.owner(each) is None and has_work(each)]
