"""MCP servers, which run beside the host and are called from cells. Only `connection` imports the SDK."""
