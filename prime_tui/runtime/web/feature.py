"""The host calls behind `web`, and the checks that come before any request."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from urllib.parse import unquote

from prime_tui.kernel.host_calls import HostCalls
from prime_tui.runtime.feature import Feature, SessionContext
from prime_tui.runtime.web import model_search
from prime_tui.runtime.web.errors import WebError
from prime_tui.runtime.web.results import Results
from prime_tui.support.errors import UsageError
from prime_tui.support.text import one_line

MAX_AT_ONCE = 4
"""For one agent. Each page is converted in a process, so a `gather` of hundreds must take turns."""
_LONGEST_QUERY = 2000


class Web(Feature):
    def __init__(self, context: SessionContext) -> None:
        super().__init__(context)
        self._slots = asyncio.Semaphore(MAX_AT_ONCE)
        self._under_way = 0

    @property
    def is_busy(self) -> bool:
        return self._under_way > 0

    @property
    def host_calls(self) -> HostCalls:
        return {"web.fetch": self._fetch, "web.search": self._search}

    async def _fetch(self, url: object) -> object:
        # Imported late, as the engines are: launching should not load an HTTP client.
        from prime_tui.runtime.web.fetch import fetch

        async with self._permitted():
            address = str(url)
            if any(self._context.secrets.redact(text) != text for text in (address, unquote(address))):
                raise WebError("This address has one of the user's keys in it, so it was not fetched.")
            return await fetch(address, self._context.config.web, await self._environment())

    async def _search(self, query: object) -> Results:
        from prime_tui.runtime.web import engines

        async with self._permitted():
            setup = self._context.setup
            config, words = setup.config.web, one_line(setup.secrets.redact(str(query)), _LONGEST_QUERY)
            if not words:
                raise UsageError("The query is empty.")
            if config.searxng_url:
                return await engines.search_searxng(words, config, await self._environment())
            if config.brave_key_env:
                key = setup.credentials.brave_key()
                return await engines.search_brave(words, key, config, await self._environment())
            return await model_search.search(
                words, self._context.model, config.search_model, self._context.journal.live
            )

    @contextlib.asynccontextmanager
    async def _permitted(self) -> AsyncIterator[None]:
        """The host is outside the sandbox, so it must apply the sandbox's network rule itself."""
        sandbox = self._context.location.own_sandbox
        if sandbox and not sandbox.config.network:
            raise WebError(
                "This agent is in a sandbox whose network is off, so it cannot use the web. "
                "The user can set network = true under [sandbox] in the config, for new sessions."
            )
        self._under_way += 1
        try:
            async with self._slots:
                yield
        finally:
            self._under_way -= 1

    async def _environment(self) -> dict[str, str]:
        """The kernel's, not the host's: a sandbox must not get the use of a proxy whose password it is denied."""
        location = self._context.location
        return await asyncio.to_thread(lambda: location.environment)
