"""What every front end calls: open a session, prompt it, follow its events, take its result.

async with Client.open() as client:
    session = await client.create(".")
    await session.prompt("Why does the build fail?")
    print((await session.result()).text)
"""

from prime_tui.api.client import Client, NoModel, Options
from prime_tui.api.session import Result, Session, View

__all__ = ["Client", "NoModel", "Options", "Result", "Session", "View"]
