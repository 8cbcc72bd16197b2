"""Keeps keys in order. Each widget has its own queue, so a key could otherwise overtake the one before it."""

import asyncio
import contextlib
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Iterator
from typing import Any

from textual import events
from textual.app import App
from textual.message_pump import MessagePump

KeyOrPaste = events.Key | events.Paste
_CHECK_SECONDS = 0.02
_LONGEST_HOLD_SECONDS = 5


class HeldKeys:
    """What is typed during a hold waits here, and is delivered in order once no hold is left."""

    def __init__(self, app: App[Any], deliver: Callable[[KeyOrPaste], Awaitable[None]]) -> None:
        self.waiting = deque[KeyOrPaste]()
        self._app = app
        self._deliver = deliver
        self._holds = 0

    @property
    def is_clear(self) -> bool:
        return not self._holds and not self.waiting

    @contextlib.contextmanager
    def hold(self) -> Iterator[None]:
        self._holds += 1
        try:
            yield
        finally:
            self._holds -= 1
            self._app.call_later(self._release)

    def hold_until(self, moment: Awaitable[object]) -> None:
        hold = contextlib.ExitStack()
        hold.enter_context(self.hold())  # At once: the next key may come before the worker has started.

        async def wait() -> None:
            with hold, contextlib.suppress(TimeoutError):
                await asyncio.wait_for(moment, _LONGEST_HOLD_SECONDS)

        self._app.run_worker(wait(), description="")

    async def _release(self) -> None:
        while self.waiting and not self._holds:
            event = self.waiting.popleft()
            await self._deliver(events.Paste(event.text) if isinstance(event, events.Paste) else event.copy())


async def until_handled(path: Iterable[MessagePump]) -> None:
    """Follow a message from the focused widget up to the app, until each has dealt with what it has been sent."""
    for node in path:
        handled = asyncio.Future[None]()
        # A lambda, because Textual inspects each callback, and parses the signature of a built-in one from text.
        if node.call_later(lambda future: future.set_result(None), handled):
            while node.is_running and not handled.done():  # A widget that is removed drops its messages.
                await asyncio.wait([handled], timeout=_CHECK_SECONDS)
