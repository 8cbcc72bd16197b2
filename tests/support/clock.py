import asyncio

from prime_tui.runtime.base.clock import Clock


class ManualClock(Clock):
    """Time passes only when the test says so."""

    def __init__(self, now):
        self._now = now
        self._moved = asyncio.Event()

    def now(self):
        return self._now

    def advance(self, seconds):
        self._now += seconds
        self._moved.set()
        self._moved = asyncio.Event()

    async def sleep_until(self, moment):
        while self._now < moment:
            await self._moved.wait()
