"""Real MCP servers, run by path: `mcp_server.py stdio`, `pages`, or `http FD ERA` on a listening socket."""

import asyncio
import io
import os
import socket
import subprocess
import sys
from pathlib import Path
from typing import Annotated, Literal

from mcp import types
from mcp.server import Server
from mcp.server.mcpserver import Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.stdio import stdio_server
from pydantic import BaseModel, Field

server = MCPServer("lab")


class Point(BaseModel):
    x: int
    y: int


@server.tool()
def add(a: Annotated[int, Field(description="The first term.")], b: int = 2) -> int:
    """Add two numbers."""
    return a + b


@server.tool(name="flip-point")
def flip(point: Point, axis: Literal["x", "y"] | None = None) -> Point:
    return Point(x=point.y, y=point.x)


@server.tool(structured_output=False)
def repeat(text: str, times: int = 1):
    return text * times


@server.tool()
def picture():
    import PIL.Image

    PIL.Image.new("RGB", (8, 8), "red").save(data := io.BytesIO(), "PNG")
    return ["A square.", Image(data=data.getvalue(), format="png")]


@server.tool()
def about() -> dict[str, object]:
    return {"pid": os.getpid(), "cwd": os.getcwd(), "env": dict(os.environ)}


@server.tool()
def refuse() -> str:
    raise ToolError("No such ticket.")


@server.tool()
def crash(log: str) -> str:
    with open(log, "a") as file:
        file.write("ran\n")
    os.write(2, b"noise\n" * 50_000 + b"\x1b[31mout of cheese\n")
    os._exit(3)


@server.tool()
async def hang(log: str) -> str:
    Path(log).write_text("started")
    try:
        await asyncio.Event().wait()
    finally:
        Path(log).write_text("cancelled")


@server.tool()
def start_helper() -> int:
    return subprocess.Popen(["sleep", "300"], start_new_session=True).pid


@server.resource("notes://index", description="All the notes.")
def index() -> str:
    return "one, two"


@server.resource("notes://raw/{name}", mime_type="application/octet-stream")
def raw(name: str) -> bytes:
    return name.encode()


@server.prompt(name="triage-bug")
def triage(number: str, note: str = "") -> str:
    """Triage a bug."""
    return f"Triage bug {number}. {note}"


async def serve_pages():
    is_endless = False

    async def list_tools(_, params):
        page = int((params and params.cursor) or 0)
        schema = {"type": "object", "properties": {"from": {"type": "string"}, "per-page": True}, "required": ["from"]}
        cursor = str(page + 1) if page < 2 else "1" if is_endless else None
        return types.ListToolsResult(tools=[types.Tool(name=f"tool{page}", input_schema=schema)], next_cursor=cursor)

    async def call_tool(_, params):
        nonlocal is_endless
        is_endless = params.arguments["from"] == "loop"
        return types.CallToolResult(content=[], structured_content=params.arguments)

    paged = Server("pages", on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as streams:
        await paged.run(*streams, paged.create_initialization_options())


def serve_http(descriptor, is_legacy):
    import uvicorn
    from starlette.responses import Response

    app = server.streamable_http_app()

    async def guarded(scope, receive, send):
        headers = dict(scope.get("headers", ()))
        if scope["type"] == "http" and headers.get(b"authorization") != b"Bearer sesame":
            return await Response(status_code=401)(scope, receive, send)
        if is_legacy and headers.get(b"mcp-protocol-version", b"") >= b"2026":
            return await Response(status_code=400)(scope, receive, send)
        return await app(scope, receive, send)

    uvicorn.Server(uvicorn.Config(guarded, log_level="critical")).run([socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    if sys.argv[1] == "stdio":
        server.run()
    elif sys.argv[1] == "http":
        serve_http(int(sys.argv[2]), sys.argv[3] == "legacy")
    else:
        asyncio.run(serve_pages())
