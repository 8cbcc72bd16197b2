"""The change feed: tells this process's screens and owners which sessions to read again."""

import asyncio
import contextlib
import time
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

Topic = Literal["session", "events", "inbox", "draft", "jobs", "usage", "children", "harness", "seen", "schedules"]


class Change(NamedTuple):
    session_id: str
    topic: Topic


HARNESS = Change("", "harness")
"""What is in force may have changed, for any session."""
_REST_PER_SECOND_OF_WORK = 4
_LONGEST_REST_SECONDS = 2.0


class Subscription:
    """Collects changes until they are taken, so a slow reader gets one merged batch."""

    def __init__(self, topics: tuple[Topic, ...]) -> None:
        self._topics = topics
        self._pending: set[Change] = set()
        self._ready = asyncio.Event()
        self._woke_at = time.monotonic()

    def offer(self, change: Change) -> None:
        if not self._topics or change.topic in self._topics:
            self._pending.add(change)
            self._ready.set()

    async def next(self, timeout: float | None = None) -> set[Change]:
        """The changes since the last call. Empty if the timeout came first."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await self._ready.wait()
        self._ready.clear()
        self._woke_at = time.monotonic()
        changes, self._pending = self._pending, set()
        return changes

    async def rest(self, at_least: float) -> None:
        """Longer after a slow reading. All share one connection, so a reader of a huge tree would stall its agents."""
        earned = _REST_PER_SECOND_OF_WORK * (time.monotonic() - self._woke_at)
        await asyncio.sleep(max(at_least, min(earned, _LONGEST_REST_SECONDS)))


class Feed:
    def __init__(self) -> None:
        self._by_session: dict[str | None, set[Subscription]] = {}

    @contextlib.contextmanager
    def subscribe(self, *topics: Topic, sessions: Iterable[str] = ()) -> Iterator[Subscription]:
        """With no topics or no sessions, to all of them. Subscribe first and read second, or a change is missed."""
        subscription, keys = Subscription(topics), set[str | None](sessions) or {None}
        for key in keys:
            self._by_session.setdefault(key, set()).add(subscription)
        try:
            yield subscription
        finally:
            for key in keys:
                self._by_session[key].discard(subscription)
                if not self._by_session[key]:
                    del self._by_session[key]

    def publish(self, changes: set[Change]) -> None:
        for change in changes:
            for key in (None, change.session_id):
                for subscription in self._by_session.get(key, ()):
                    subscription.offer(change)
