"""`mcp`. Its objects hold only names, so they survive snapshots and the restarts of servers."""

from __future__ import annotations

import base64
import json
import os
from typing import Any

from . import bridge
from .mcp_tools import Tool, Tools, docstring, identifier, parameters, signature
from .values import Verbatim

_MAX_IMAGES = 8
_HELP = """The tools of MCP servers, as async functions. Servers: {}.

`help(mcp.SERVER)` lists its tools, `help(mcp.SERVER.TOOL)` explains one, and `await mcp.SERVER.TOOL(x=1)` calls it.
`await .list_tools(server)`, `await .call_tool(server, tool, arguments, timeout=None)`, `await .restart(server)`
`await .list_resources(server)`, `await .read_resource(server, uri)`
`await .list_prompts(server)`, `await .get_prompt(server, name, arguments)`
A result is a plain value or a str. Images are shown to you, and a failure raises McpError.
"""


class McpError(bridge.HostError):
    """An MCP server, or one of its tools, failed."""


class Blob(bytes):
    """An image, a sound or a file from a tool: bytes, with a .mime_type."""

    mime_type = ""

    def __repr__(self) -> str:
        return f"<{self.mime_type}, {len(self):,} bytes>"

    __str__ = __repr__


class Mcp:
    @property
    def __doc__(self) -> str:  # type: ignore[override]
        return _HELP.format(", ".join(_server_names()) or "none are configured")

    async def list_tools(self, server: str) -> Tools:
        """Each with .name, .description, .input_schema and .output_schema."""
        return Tools(map(Tool, await bridge.call_slowly(f"the MCP server {server}", "mcp.tools", server=str(server))))

    async def call_tool(
        self, server: str, tool: str, arguments: dict[str, Any] | None = None, timeout: float | None = None
    ) -> Any:
        """`arguments` go as they are. `timeout` is in seconds, and replaces the server's own."""
        name = tool["name"] if isinstance(tool, Tool) else tool
        return await _call(str(server), name, {} if arguments is None else arguments, timeout)

    async def list_resources(self, server: str) -> list[dict[str, str]]:
        """Each has uri, name, description and mime_type. Fill in any {part} of a uri."""
        return list(await bridge.call_slowly(f"the MCP server {server}", "mcp.resources", server=str(server)))

    async def read_resource(self, server: str, uri: str) -> Any:
        """A str, or bytes with a .mime_type."""
        return await _fetch(f"{server}.read_resource", uri, "mcp.read", server=str(server), uri=uri)

    async def list_prompts(self, server: str) -> list[dict[str, Any]]:
        """Each has name, description, and arguments, which says whether each is required."""
        return list(await bridge.call_slowly(f"the MCP server {server}", "mcp.prompts", server=str(server)))

    async def get_prompt(self, server: str, name: str, arguments: dict[str, Any] | None = None) -> str:
        """Its text."""
        given = {key: str(value) for key, value in (arguments or {}).items()}
        text = await bridge.call_slowly(name, "mcp.prompt", server=str(server), name=name, arguments=given)
        bridge.notify("action", kind="mcp", target=f"{server}.get_prompt {name}")
        return Verbatim(text)

    async def restart(self, server: str) -> None:
        """For one that is stuck. It loses its state, and other agents' calls to it fail."""
        await bridge.call_slowly(f"the MCP server {server}", "mcp.restart", server=str(server))
        bridge.notify("action", kind="mcp", target=f"restart {server}")

    def __getattr__(self, name: str) -> Server:
        return Server(_look_up(name, "mcp.server", server=name))

    def __dir__(self) -> list[str]:
        return [*(name for name in vars(Mcp) if not name.startswith("_")), *_server_names()]

    def __repr__(self) -> str:
        return f"<mcp: {', '.join(_server_names()) or 'no servers'}; see help(mcp)>"


class Server:
    def __init__(self, name: str) -> None:
        self._name = name

    @property
    def __doc__(self) -> str:  # type: ignore[override]
        return f"Await any of these. `help()` on one says more.\n\n{self._tools()!r}"

    def _tools(self) -> Tools:
        return Tools(map(Tool, bridge.call_blocking("mcp.tools", server=self._name)))

    def __getattr__(self, name: str) -> Any:
        server = vars(self).get("_name", "")  # It has none yet while it is unpickled.
        return _function(server, Tool(_look_up(name, "mcp.tool", server=server, tool=name)))

    def __dir__(self) -> list[str]:
        return [identifier(tool["name"]) for tool in self._tools()]

    def __str__(self) -> str:
        return self._name

    def __repr__(self) -> str:
        return f"<MCP server {self._name}: see help(mcp.{identifier(self._name)})>"


def _server_names() -> list[str]:
    return [identifier(name) for name in bridge.call_blocking("mcp.servers")]


def _look_up(attribute: str, method: str, **arguments: str) -> Any:
    if attribute.startswith("_"):  # IPython and pickle probe for these, which must not start a server.
        raise AttributeError(attribute)
    try:
        return bridge.call_blocking(method, **arguments)
    except ValueError as error:
        raise AttributeError(str(error)) from None


def _function(server: str, tool: Tool) -> Any:
    async def function(*positional: Any, **named: Any) -> Any:
        return await _call(server, tool["name"], _bound(tool, positional, named), None)

    function.__name__ = function.__qualname__ = identifier(tool["name"])
    function.__module__ = f"mcp.{identifier(server)}"
    function.__doc__ = docstring(tool)
    vars(function)["__signature__"] = signature(tool)
    return function


def _bound(tool: Tool, positional: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
    shape, names = signature(tool), parameters(tool)
    try:
        given = shape.bind(*positional, **named).arguments
    except TypeError as error:
        raise TypeError(f"{error}. The tool is {identifier(tool['name'])}{shape}") from None
    arguments: dict[str, Any] = {}
    for word, value in given.items():
        arguments.update({names[word]: value} if word in names else value)
    return {name: value for name, value in arguments.items() if value is not ...}


async def _call(server: str, tool: str, arguments: dict[str, Any], timeout: float | None) -> Any:
    label = f"{server}.{tool}"
    try:
        text = json.dumps(arguments, allow_nan=False, ensure_ascii=False, default=_path_as_text).encode().decode()
    except (TypeError, ValueError) as error:
        raise TypeError(f"The arguments of {label} must be plain JSON values: {error}") from None
    shown = text if arguments else ""
    return await _fetch(label, shown, "mcp.call", server=server, tool=tool, arguments=json.loads(text), timeout=timeout)


async def _fetch(label: str, shown: str, method: str, **arguments: Any) -> Any:
    target = f"{label} {shown[:200]}".strip()
    try:
        result = await bridge.call_slowly(label, method, **arguments)
    except (bridge.HostError, ValueError) as error:
        bridge.notify("action", kind="mcp", target=target, summary="failed", detail=str(error)[-2000:], failed=True)
        raise
    bridge.notify("action", kind="mcp", target=target)
    await _show_images(label, result["parts"])
    if result["is_structured"]:
        return Verbatim(result["value"]) if isinstance(result["value"], str) else result["value"]
    parts = [_part(each) for each in result["parts"]]
    if all(isinstance(part, str) for part in parts):
        return Verbatim("\n".join(parts))
    return parts[0] if len(parts) == 1 else parts


def _path_as_text(value: Any) -> Any:
    if not isinstance(value, os.PathLike):
        raise TypeError(f"a {type(value).__name__} is not one")
    return os.fspath(value)


def _part(part: dict[str, Any]) -> Any:
    if part["text"] is not None:
        return Verbatim(part["text"])
    blob = Blob(base64.b64decode(part["data"]))
    blob.mime_type = part["mime_type"]
    return blob


async def _show_images(label: str, parts: list[dict[str, Any]]) -> None:
    images = [part for part in parts if part["mime_type"].startswith("image/")]
    for image in images[:_MAX_IMAGES]:
        try:
            await bridge.call("attach_image", name=label, data=image["data"])
        except (bridge.HostError, ValueError) as error:  # The tool has run, so its result must not be lost.
            print(f"[An image was not shown: {error}]")
    if len(images) > _MAX_IMAGES:
        print(f"[Only the first {_MAX_IMAGES} of {len(images)} images are shown.]")
