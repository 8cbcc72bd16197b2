"""`prime-tui --mode acp`: serve an editor."""

import argparse
import asyncio
import importlib.util

from prime_tui.api import Client, Session
from prime_tui.cli.session_from_flags import options_from, set_automation
from prime_tui.support.errors import UsageError
from prime_tui.support.paths import Home


def run_acp(home: Home, arguments: argparse.Namespace) -> int:
    for_one_session = {
        "a prompt": arguments.words or arguments.literal,
        "-p": arguments.print,
        "-c": arguments.latest,
        "-r": arguments.resume,
        "--name": arguments.name,
        "--cwd": arguments.cwd,
        "--goal": arguments.goal,
        "--goal-token-budget": arguments.goal_token_budget,
        "--wait-for-quota": arguments.wait_for_quota,
    }
    for flag, value in for_one_session.items():
        if value:
            raise UsageError(f"--mode acp does not take {flag}: the editor opens sessions and prompts them.")
    if importlib.util.find_spec("acp") is None:
        raise UsageError("--mode acp needs the agent-client-protocol package. Install prime-tui[acp].")
    from prime_tui.interop.acp.server import serve

    async def create(client: Client, cwd: str) -> Session:
        session = await client.create(cwd, options_from(arguments))
        await set_automation(session, arguments, has_prompt=True)
        return session

    asyncio.run(serve(home, create))
    return 0
