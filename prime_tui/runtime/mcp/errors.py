"""Failures of `mcp`."""

from prime_tui.support.errors import PrimeError


class McpError(PrimeError):
    """The kernel raises its class of the same name."""


class SessionExpired(McpError):
    """The server turned a request away unread, so it is safe to send again."""
