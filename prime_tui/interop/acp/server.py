"""Serves one editor on the standard streams, until it hangs up."""

import asyncio
import contextlib
import os
import signal
import stat
from typing import cast

import acp
from acp.core import DEFAULT_STDIO_BUFFER_LIMIT_BYTES
from acp.stdio import stdio_streams

from prime_tui.api import Client, Home, UsageError
from prime_tui.interop.acp.agent import Agent, Create


async def serve(home: Home, create: Create) -> None:
    """Work that is unfinished at the end goes to a background owner."""
    reader, writer = await _take_streams()
    async with Client.open(home, runs_agents=False) as client:
        client.watch()
        agent = Agent(client, create)
        # The protocol class also lists the optional methods, which the SDK answers with "not found".
        talk = asyncio.create_task(acp.run_agent(cast(acp.Agent, agent), writer, reader, observers=[agent.observe]))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, talk.cancel)
        try:
            await asyncio.wait([talk])
        finally:
            await agent.leave()
        if not talk.cancelled():
            talk.result()


async def _take_streams() -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    """From here on, whatever a library or a child process prints goes to stderr."""
    for descriptor in (0, 1):
        mode = os.fstat(descriptor).st_mode
        if not (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)):
            raise UsageError("--mode acp is for an editor to start, with pipes for standard input and output.")
    with contextlib.redirect_stdout(os.fdopen(os.dup(1), "w")):
        os.dup2(2, 1)
        return await stdio_streams(limit=DEFAULT_STDIO_BUFFER_LIMIT_BYTES)
