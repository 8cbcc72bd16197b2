"""The running servers of this process. Each starts at its first use, and again after it has ended."""

import asyncio
import importlib
from collections.abc import Awaitable, Callable
from types import ModuleType
from typing import TYPE_CHECKING, TypeVar

from prime_tui.core.config import McpConfig
from prime_tui.runtime.base.services import Services
from prime_tui.runtime.mcp.errors import McpError, SessionExpired
from prime_tui.runtime.mcp.server_list import Launch

if TYPE_CHECKING:
    from prime_tui.runtime.mcp.connection import Connection

T = TypeVar("T")


class ServerPool:
    def __init__(self, services: Services) -> None:
        """A connection is a background task, and cancelling that task stops its server."""
        self._spawn = services.spawn
        self._connections: dict[tuple[str, str, bool], Connection] = {}
        self._logins = services.home.mcp_logins_dir
        self.passed: dict[str, dict[str, McpConfig]] = {}
        """The servers that an editor has passed, by the root of its session."""

    async def use(self, launch: Launch, work: Callable[["Connection"], Awaitable[T]]) -> T:
        try:
            return await work(await self._connection(launch))
        except SessionExpired:
            return await work(await self._connection(launch))

    async def stop(self, launch: Launch) -> None:
        if connection := self._connections.pop(_key(launch), None):
            await connection.stop()

    async def _connection(self, launch: Launch) -> "Connection":
        module = await with_sdk("connection")
        connection = self._connections.get(_key(launch))
        if connection is None or connection.is_retired or connection.launch != launch:
            if connection:
                connection.retire()
            connection = self._connections[_key(launch)] = module.Connection(launch, self._spawn, self._logins)
        return connection


async def with_sdk(module: str) -> ModuleType:
    try:
        return await asyncio.to_thread(importlib.import_module, f"prime_tui.runtime.mcp.{module}")
    except ImportError as error:
        raise McpError(
            f"MCP needs the `mcp` package, version 2.4 or later, where prime-tui is installed ({error}). "
            "Ask the user to install prime-tui with its extra: prime-tui[mcp]."
        ) from None


def _key(launch: Launch) -> tuple[str, str, bool]:
    return launch.shared_by, launch.name, launch.is_sandboxed
