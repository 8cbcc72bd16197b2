"""The MCP servers that an editor passes with a session."""

from collections.abc import Sequence

from acp import schema

from prime_tui.core.config import McpConfig


def read_servers(servers: Sequence[object]) -> tuple[dict[str, McpConfig], list[str]]:
    """Those that can be used, and a warning for each of the others."""
    usable, warnings = {}, []
    for server in servers:
        if isinstance(server, schema.McpServerStdio):
            variables = {each.name: each.value for each in server.env}
            usable[server.name] = McpConfig(command=server.command, args=tuple(server.args), env=variables)
        elif isinstance(server, schema.McpServerHttp):
            usable[server.name] = McpConfig(url=server.url, headers={each.name: each.value for each in server.headers})
        else:
            name = getattr(server, "name", "")
            warnings.append(f"The MCP server {name} is not used: only stdio and streamable HTTP are supported.")
    return usable, warnings
