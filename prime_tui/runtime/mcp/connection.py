"""One server, through the SDK. Importing this takes most of a second, so it waits for the first use."""

import asyncio
import contextlib
import json
import logging
import os
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx2
from mcp import Client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp.types import METHOD_NOT_FOUND

from prime_tui import repl
from prime_tui.providers.tls import tls_context
from prime_tui.repl.mcp_tools import identifier
from prime_tui.runtime.mcp import oauth
from prime_tui.runtime.mcp.errors import McpError, SessionExpired
from prime_tui.runtime.mcp.prompts import Prompt
from prime_tui.runtime.mcp.results import MAX_ERROR_CHARACTERS, MAX_RESULT_BYTES, Result, read_result
from prime_tui.runtime.mcp.server_list import Launch
from prime_tui.runtime.mcp.stderr_tail import StderrTail
from prime_tui.support.errors import PrimeError, UsageError, suggest
from prime_tui.support.proxies import proxy_unless_loopback
from prime_tui.support.text import one_line

_MAX_PAGES = 1000
_MAX_PROMPT = 200_000
_CONNECT_SECONDS = 30

# With no handler at all, logging would print the SDK's complaints about a server on the terminal.
logging.getLogger("mcp").addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    input_schema: dict[str, Any]
    output_schema: dict[str, Any] | None


@dataclass(frozen=True)
class Resource:
    uri: str
    name: str
    description: str
    mime_type: str


class Connection:
    def __init__(
        self, launch: Launch, spawn: Callable[[Coroutine[Any, Any, object]], asyncio.Task[None]], logins: Path
    ) -> None:
        self.launch = launch
        self._logins = logins
        self.is_retired = False
        self._title = f"The MCP server {launch.name}"
        self._client: Client | None = None
        self._failure = "it was stopped"
        self._settled = asyncio.Event()
        """It has started, or it never will."""
        self._last_words: StderrTail | None = None
        self._http_status = 0
        self._tools: list[Tool] = []
        self._requests = 0
        # The SDK must be entered and left by one task, which no single caller can be.
        self._holder = spawn(self._hold())
        self._holder.add_done_callback(lambda _: self._settled.set())

    def retire(self) -> None:
        """Take no more requests, and end after those under way."""
        self.is_retired = True
        if not self._requests:
            self._cancel()

    async def stop(self) -> None:
        self.is_retired = True
        self._cancel()
        await asyncio.wait([self._holder])

    async def tools(self) -> list[Tool]:
        listed = await self._listed("tools", lambda client: client.list_tools)
        found = {e.name: Tool(e.name, e.description or "", e.input_schema, e.output_schema) for e in listed}
        self._tools = list(found.values())
        return self._tools

    async def resources(self) -> list[Resource]:
        """Templates too, whose URIs have {parts} to fill in."""
        fixed = await self._listed("resources", lambda client: client.list_resources)
        templates = await self._listed("resource_templates", lambda client: client.list_resource_templates)
        pairs = [*((each.uri, each) for each in fixed), *((each.uri_template, each) for each in templates)]
        return [Resource(str(uri), each.name, each.description or "", each.mime_type or "") for uri, each in pairs]

    async def read(self, uri: str) -> Result:
        async with self._request(f"the reading of {one_line(uri)}", self.launch.config.timeout) as client:
            result = await client.read_resource(uri)
        return read_result(uri, {"content": result.model_dump(mode="json", by_alias=True)["contents"]})

    async def prompts(self) -> list[Prompt]:
        return [
            Prompt(e.name, e.description or "", {each.name: bool(each.required) for each in e.arguments or ()})
            for e in await self._listed("prompts", lambda client: client.list_prompts)
        ]

    async def prompt(self, word: str) -> Prompt:
        offered = await self.prompts()
        for each in offered:
            if word in (each.name, identifier(each.name)):
                return each
        raise UsageError(f"{self._title} has no prompt {word!r}.{suggest(word, (each.name for each in offered))}")

    async def prompt_text(self, name: str, arguments: dict[str, str]) -> str:
        async with self._request(f"the prompt {name}", self.launch.config.timeout) as client:
            messages = (await client.get_prompt(name, arguments)).model_dump(mode="json", by_alias=True)["messages"]
        parts = read_result(name, {"content": [each["content"] for each in messages]}).parts
        text = "\n\n".join(f"[{each.mime_type} left out]" if each.text is None else each.text for each in parts)
        if len(text) > _MAX_PROMPT:
            raise McpError(f"The prompt {name} is over the limit of {_MAX_PROMPT:,} characters.")
        return text

    async def _listed(self, what: str, method: Callable[[Client], Callable[..., Awaitable[Any]]]) -> list[Any]:
        """All pages. A server that does not offer such things has none."""
        found: list[Any] = []
        cursors: list[str | None] = [None]
        async with self._request(f"the listing of its {what}", self.launch.config.timeout) as client:
            while True:
                try:
                    page = await method(client)(cursor=cursors[-1])
                except MCPError as error:
                    if error.code == METHOD_NOT_FOUND:
                        return found
                    raise
                found += getattr(page, what)
                if not page.next_cursor:
                    return found
                if page.next_cursor in cursors or len(cursors) >= _MAX_PAGES:
                    raise McpError(f"{self._title} lists its {what} without end, which is a bug in it. Tell the user.")
                cursors.append(page.next_cursor)

    async def tool(self, word: str) -> Tool:
        """By its name or its spelling in Python. A miss lists them again, since a server can add tools."""
        if tool := _named(word, self._tools) or _named(word, await self.tools()):
            return tool
        hint = suggest(word, [identifier(each.name) for each in self._tools])
        listing = f"`await mcp.list_tools({self.launch.name!r})` shows them all."
        raise UsageError(f"{self._title} has no tool {word!r}.{hint} {listing}")

    async def call(self, word: str, arguments: dict[str, Any], timeout: float | None) -> Result:
        name = (await self.tool(word)).name
        async with self._request(f"the call of {name}", timeout or self.launch.config.timeout) as client:
            result = await client.call_tool(name, arguments)
        label = f"{self.launch.name}.{name}"
        return await asyncio.to_thread(lambda: read_result(label, result.model_dump(mode="json", by_alias=True)))

    @contextlib.asynccontextmanager
    async def _request(self, what: str, seconds: float) -> AsyncIterator[Client]:
        self._requests += 1
        try:
            await self._settled.wait()
            if self._client is None:
                raise McpError(f"{self._title} did not start: {self._failure}. Tell the user.{self._stderr()}")
            self._http_status = 0
            async with asyncio.timeout(seconds):
                yield self._client
        except PrimeError:
            raise
        except Exception as error:
            raise self._explained(error, what, seconds) from None
        finally:
            self._requests -= 1
            if self.is_retired:
                self.retire()

    def _explained(self, error: Exception, what: str, seconds: float) -> McpError:
        if isinstance(error, TimeoutError):
            return McpError(
                f"{self._title} did not finish {what} in {seconds:g} s, and was told to cancel it. It may have had "
                "its effect. For more time, use mcp.call_tool(..., timeout=SECONDS). If the server is stuck, "
                f"`await mcp.restart({self.launch.name!r})`.{self._stderr()}"
            )
        if isinstance(error, SessionNotFoundError):
            self.is_retired = True
            return SessionExpired(f"{self._title} dropped its session before {what}. Try again.")
        if isinstance(error, ConnectionClosedError):
            self.is_retired = True
            return McpError(
                f"{self._title} was lost during {what} ({self._cause(error)}). That was not repeated, and may have "
                f"had its effect. The next call starts afresh.{self._stderr()}"
            )
        if self._http_status in (401, 403):
            self.is_retired = True  # The next call finds any new login.
        return McpError(f"{self._title} failed in {what}: {self._cause(error)}.")

    async def _hold(self) -> None:
        seconds = self.launch.config.start_timeout
        try:
            async with contextlib.AsyncExitStack() as stack:
                async with asyncio.timeout(seconds):
                    self._client = await self._connect(stack)
                self._settled.set()
                await asyncio.Event().wait()
        except TimeoutError:
            self._failure = f"it gave no answer in {seconds:g} s, which is its start_timeout"
        except Exception as error:
            self._failure = self._cause(error)
        finally:
            self.is_retired = True

    async def _connect(self, stack: contextlib.AsyncExitStack) -> Client:
        config = self.launch.config
        if config.url:
            has_token = any(name.lower() == "authorization" for name in config.headers)
            http = await asyncio.to_thread(  # It imports its transport.
                httpx2.AsyncClient,
                verify=await asyncio.to_thread(tls_context),
                proxy=proxy_unless_loopback(config.url),
                trust_env=False,
                headers=config.headers,
                auth=None if has_token else await oauth.saved_login(self._logins, config.url),
                timeout=httpx2.Timeout(_CONNECT_SECONDS, read=None),
                event_hooks={"response": [self._note_status]},
            )
            transport = streamable_http_client(
                config.url,
                http_client=await stack.enter_async_context(http),
                max_sse_event_size=3 * MAX_RESULT_BYTES,  # A value comes twice: as itself and as text.
                keep_open_on_network_error=True,
            )
        else:
            self._last_words = StderrTail(self._on_exit)
            stack.callback(self._last_words.close)
            transport = stdio_client(self._under_warden(), self._last_words.sink)
        client = await stack.enter_async_context(Client(transport, cache=None, validate_tool_results=False))
        if self._last_words:
            self._last_words.sink.close()
        return client

    def _under_warden(self) -> StdioServerParameters:
        config = self.launch.config
        options = {"host": os.getpid(), "argv": [config.command, *config.args], "cwd": config.cwd}
        main = str(Path(repl.__file__).with_name("main.py"))
        return StdioServerParameters(
            command=sys.executable,
            args=["-I", "-S", main, "warden", json.dumps(options)],
            env=self.launch.inherited | config.env,
        )

    def _on_exit(self) -> None:
        if not self.is_retired and self._settled.is_set():
            self.retire()

    def _cancel(self) -> None:
        if not self._holder.cancelling():  # A second cancellation would cut the shutdown short.
            self._holder.cancel()

    async def _note_status(self, response: httpx2.Response) -> None:
        """The SDK leaves the status out of its errors."""
        if response.request.method == "POST":
            self._http_status = response.status_code

    def _cause(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, ConnectionClosedError):
            error = error.__cause__ or error
        login = f"run `prime-tui mcp login {self.launch.name}`"
        if oauth.needs_login(error) or oauth.needs_login(error.__cause__ or error):
            return f"its login has ended, and the user must {login}"
        if self._http_status in (401, 403):
            refused = f"HTTP {self._http_status}, so the token in its `headers` is missing or was refused"
            return f"{refused}. If it uses OAuth, {login}"
        status = f"HTTP {self._http_status}, " if self._http_status >= 400 else ""
        return status + (one_line(str(error), MAX_ERROR_CHARACTERS).rstrip(".") or type(error).__name__)

    def _stderr(self) -> str:
        text = self._last_words and self._last_words.text()
        return f"\nThe end of its stderr:\n{text}" if text else ""


def _named(word: str, tools: list[Tool]) -> Tool | None:
    exact = (each for each in tools if each.name == word)
    return next(exact, None) or next((each for each in tools if identifier(each.name) == word), None)
