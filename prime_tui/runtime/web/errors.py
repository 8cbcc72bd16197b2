"""Failures of `web`. The kernel raises its own WebError for the class of that name."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from prime_tui.support.errors import PrimeError


class WebError(PrimeError):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status
        """The HTTP status, where that was the failure."""


@contextlib.asynccontextmanager
async def deadline(seconds: float, what: str) -> AsyncIterator[None]:
    """One deadline for all the steps, because a server that drips bytes never trips a read timeout."""
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise WebError(f"{what} took more than {seconds:g} s, which is web.timeout in the config.") from None
