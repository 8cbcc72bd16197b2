"""Work that must end even if whoever asked for it is cancelled."""

import asyncio
import logging
from collections.abc import Awaitable
from typing import TypeVar

from prime_tui.support.errors import PrimeError

log = logging.getLogger(__name__)
T = TypeVar("T")


async def shielded(work: Awaitable[T]) -> T:
    """Like `asyncio.shield`, but a refusal that nobody is left to hear is not logged as a bug."""
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        task.add_done_callback(_log_if_bug)
        raise


def _log_if_bug(task: asyncio.Future[T]) -> None:
    if not task.cancelled() and (error := task.exception()) and not isinstance(error, PrimeError):
        log.warning("Work failed after its caller was cancelled", exc_info=error)
