"""What the tests share: the scripted model, and waiting on conditions."""

import asyncio
import inspect
import time

import psutil

from tests.support.script import Fail, Gate, Say, cell

__all__ = ["APIS", "Fail", "Gate", "Say", "bodies", "cell", "is_gone", "until"]

APIS = ["anth", "resp", "chat"]
"""The providers in the test config, one for each API."""


async def until(condition, seconds=60):
    """Wait until a function, plain or async, gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while True:
        value = condition()
        if value := await value if inspect.isawaitable(value) else value:
            return value
        assert time.monotonic() < deadline, f"Never came true: {inspect.getsource(condition).strip()}"
        await asyncio.sleep(0.01)


async def bodies(session, kind=object):
    return [event.body for event in (await session.view()).events if isinstance(event.body, kind)]


def is_gone(pid):
    """A process shows as a zombie while its other threads are still ending, and they hold its locks."""
    try:
        process = psutil.Process(int(pid))
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
    except psutil.NoSuchProcess:
        return True
