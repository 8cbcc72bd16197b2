"""The host's side of `mcp`."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from prime_tui.agent.journal import PromptRefused
from prime_tui.agent.prompts import prompt
from prime_tui.core import prompt_commands
from prime_tui.core.config import Seconds
from prime_tui.core.events import Note, UserMessage
from prime_tui.kernel.host_calls import HostCalls
from prime_tui.runtime.base.host_arguments import read_verbatim
from prime_tui.runtime.feature import Feature, SessionContext
from prime_tui.runtime.mcp import prompts
from prime_tui.runtime.mcp.pool import ServerPool
from prime_tui.runtime.mcp.server_list import NO_MCP, ServerList
from prime_tui.support.errors import PrimeError

if TYPE_CHECKING:
    from prime_tui.runtime.mcp.connection import Connection


@dataclass(frozen=True)
class _Call:
    server: str
    tool: str
    arguments: dict[str, Any]
    timeout: Seconds | None = None


class Mcp(Feature):
    def __init__(self, context: SessionContext) -> None:
        super().__init__(context)
        self._under_way = 0

    @property
    def is_busy(self) -> bool:
        return self._under_way > 0

    @property
    def has_work(self) -> bool:
        return self.is_busy

    @property
    def host_calls(self) -> HostCalls:
        return {
            "mcp.servers": self._servers,
            "mcp.server": self._server,
            "mcp.tools": self._tools,
            "mcp.tool": self._tool,
            "mcp.call": self._call,
            "mcp.resources": self._resources,
            "mcp.read": self._read,
            "mcp.prompts": self._prompts,
            "mcp.prompt": self._prompt,
            "mcp.restart": self._restart,
        }

    async def before_run(self) -> None:
        note = await asyncio.to_thread(lambda: self._server_list().note())
        await self._context.journal.tell_if_changed(note, is_empty=note == NO_MCP)

    async def before_prompt(self, message: UserMessage) -> list[Note]:
        name, argument = prompt_commands.split(message.text)
        if (asked := prompts.asked_for(name)) is None:
            return []

        async def fetch(connection: "Connection") -> str:
            found = await connection.prompt(asked[1])
            return await connection.prompt_text(found.name, prompts.bind(asked[0], found, argument))

        self._context.journal.live.begin(f"asking the MCP server {asked[0]} for a prompt")
        try:
            text = self._context.secrets.redact(str(await self._use(asked[0], fetch)))
        except PrimeError as error:
            raise PromptRefused(str(error)) from None
        return [Note("command", prompt("command", name=name, text=text), f"expanded /{name}.")]

    def _server_list(self) -> ServerList:
        context = self._context
        is_sandboxed = context.location.sandbox is not None
        passed = context.session.root_id, self._services.shared(ServerPool).passed.get(context.session.root_id, {})
        return ServerList(self._services.home, context.setup, context.last_viewer.checkout, is_sandboxed, passed)

    async def _servers(self) -> list[str]:
        return (await asyncio.to_thread(self._server_list)).names

    async def _server(self, server: object) -> str:
        return (await asyncio.to_thread(self._server_list)).resolve(str(server))

    async def _tools(self, server: object) -> object:
        return await self._use(server, lambda connection: connection.tools())

    async def _tool(self, server: object, tool: object) -> object:
        return await self._use(server, lambda connection: connection.tool(str(tool)))

    async def _call(self, **given: Any) -> object:
        call = read_verbatim(_Call, given)
        return await self._use(call.server, lambda connection: connection.call(call.tool, call.arguments, call.timeout))

    async def _resources(self, server: object) -> object:
        return await self._use(server, lambda connection: connection.resources())

    async def _read(self, server: object, uri: object) -> object:
        return await self._use(server, lambda connection: connection.read(str(uri)))

    async def _prompts(self, server: object) -> object:
        return await self._use(server, lambda connection: connection.prompts())

    async def _prompt(self, server: object, name: object, arguments: dict[str, str]) -> object:
        return await self._use(server, lambda connection: connection.prompt_text(str(name), arguments))

    async def _restart(self, server: object) -> None:
        await self._use(server, lambda connection: connection.tools(), afresh=True)

    async def _use(
        self, server: object, work: Callable[["Connection"], Awaitable[object]], *, afresh: bool = False
    ) -> object:
        self._under_way += 1
        try:
            launch = await asyncio.to_thread(lambda: self._server_list().launch(str(server)))
            if afresh:
                await self._services.shared(ServerPool).stop(launch)
            return await self._services.shared(ServerPool).use(launch, work)
        finally:
            self._under_way -= 1
