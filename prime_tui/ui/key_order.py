"""Each widget has a queue of its own, so a key could overtake the one before it, or miss the screen that it opens."""

import asyncio
from collections.abc import Iterable

from textual.message_pump import MessagePump

_CHECK_SECONDS = 0.02


async def until_handled(path: Iterable[MessagePump]) -> None:
    """Follow a message from the focused widget up to the app, until each has dealt with what it has been sent."""
    for node in path:
        handled = asyncio.Future[None]()
        if node.call_later(handled.set_result, None):
            while node.is_running and not handled.done():  # A widget that is removed drops its messages.
                await asyncio.wait([handled], timeout=_CHECK_SECONDS)
