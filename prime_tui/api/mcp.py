"""MCP servers as a person sees them: what each offers, and logging in."""

import asyncio
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from prime_tui.runtime.base.services import Services
from prime_tui.runtime.base.setup import Setup
from prime_tui.runtime.mcp.pool import ServerPool, with_sdk
from prime_tui.runtime.mcp.prompts import usage_of
from prime_tui.runtime.mcp.server_list import ServerList
from prime_tui.support.errors import PrimeError, UsageError

if TYPE_CHECKING:
    from prime_tui.runtime.mcp.connection import Connection


@dataclass(frozen=True)
class ServerListing:
    name: str
    tools: list[str] = field(default_factory=list)
    resources: list[str] = field(default_factory=list)
    prompts: list[str] = field(default_factory=list)
    """Each as the command that sends it."""
    problem: str | None = None


class McpServers:
    def __init__(self, services: Services, setup: Setup, project: str) -> None:
        self._services = services
        self._servers = ServerList(services.home, setup, project, is_sandboxed=False)

    async def listing(self) -> list[ServerListing]:
        """Starts each server."""
        return await asyncio.gather(*map(self._describe, self._servers.names))

    async def log_in(self, name: str) -> None:
        await (await with_sdk("oauth")).log_in(self._services.home.mcp_logins_dir, self._url_of(name))

    async def log_out(self, name: str) -> bool:
        return bool(await (await with_sdk("oauth")).log_out(self._services.home.mcp_logins_dir, self._url_of(name)))

    def _url_of(self, name: str) -> str:
        if url := self._servers.launch(name).config.url:
            return url
        raise UsageError(f"The MCP server {name} is a program on this machine, so it has no login.")

    async def _describe(self, name: str) -> ServerListing:
        async def read(connection: "Connection") -> ServerListing:
            return ServerListing(
                name,
                [each.name for each in await connection.tools()],
                [each.uri for each in await connection.resources()],
                [usage_of(name, each) for each in await connection.prompts()],
            )

        try:
            return await self._services.shared(ServerPool).use(self._servers.launch(name), read)
        except PrimeError as error:
            return ServerListing(name, problem=str(error).replace(" Tell the user.", ""))
