"""The MCP servers that an editor passes with a session."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from acp import schema

from prime_tui.core.config import McpConfig


@dataclass(frozen=True)
class PassedServers:
    usable: dict[str, McpConfig]
    warnings: list[str]
    """One for each of the others."""


def read_servers(servers: Sequence[object], timeout: object = None) -> PassedServers:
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
    seconds = timeout if isinstance(timeout, int | float) and timeout > 0 else McpConfig.timeout
    return PassedServers({name or "tools": replace(each, timeout=seconds) for name, each in usable.items()}, warnings)
