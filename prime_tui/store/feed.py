"""The change feed: tells this process's screens and owners which sessions to read again."""

import asyncio
import contextlib
from collections.abc import Iterator
from typing import Literal, NamedTuple

Topic = Literal["session", "events", "inbox", "draft", "jobs", "usage"]


class Change(NamedTuple):
    session_id: str
    topic: Topic


class Subscription:
    """Collects changes until they are taken, so a slow reader gets one merged batch."""

    def __init__(self, session_id: str | None, topics: tuple[Topic, ...]) -> None:
        self._session_id = session_id
        self._topics = topics
        self._pending: set[Change] = set()
        self._ready = asyncio.Event()

    def offer(self, change: Change) -> None:
        if self._session_id in (None, change.session_id) and (not self._topics or change.topic in self._topics):
            self._pending.add(change)
            self._ready.set()

    async def next(self, timeout: float | None = None) -> set[Change]:
        """The changes since the last call. Empty if the timeout came first."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await self._ready.wait()
        self._ready.clear()
        changes, self._pending = self._pending, set()
        return changes


class Feed:
    def __init__(self) -> None:
        self._subscriptions: set[Subscription] = set()

    @contextlib.contextmanager
    def subscribe(self, *topics: Topic, session_id: str | None = None) -> Iterator[Subscription]:
        """Subscribe first and read second, or a change in between is missed."""
        subscription = Subscription(session_id, topics)
        self._subscriptions.add(subscription)
        try:
            yield subscription
        finally:
            self._subscriptions.discard(subscription)

    def publish(self, changes: set[Change]) -> None:
        for subscription in self._subscriptions:
            for change in changes:
                subscription.offer(change)
