"""The time that schedules and deadlines go by. A test gives its own."""

import asyncio
import time

# A sleeping laptop does not count the time, and someone may set the clock.
_LONGEST_SLEEP_SECONDS = 20


class Clock:
    def now(self) -> float:
        return time.time()

    async def sleep_until(self, moment: float) -> None:
        while (left := moment - self.now()) > 0:  # noqa: ASYNC110
            await asyncio.sleep(min(left, _LONGEST_SLEEP_SECONDS))
