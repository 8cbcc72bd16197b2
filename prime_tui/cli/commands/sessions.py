"""The subcommands that act on sessions."""

import argparse
import time

from prime_tui.api import Client, Session, SessionInfo
from prime_tui.api.pruning import Pruning, delete_or_fail
from prime_tui.api.slash_commands import send_line
from prime_tui.cli.output import say
from prime_tui.support.errors import PrimeError
from prime_tui.support.paths import Home
from prime_tui.support.text import plural, size


async def send(home: Home, arguments: argparse.Namespace) -> int:
    text = " ".join([*arguments.words, *arguments.literal])
    async with Client.open(home, runs_agents=False) as client:
        session = await resume_for_work(client, arguments.session)
        await send_line(session, text, queued=arguments.follow_up)
        await require_owner(session)
        view = await session.view(limit=0)
    say(f"Sent to {view.info.name}." + (f" {view.pause.text}" if view.pause else ""))
    return 0


async def stop(home: Home, arguments: argparse.Namespace) -> int:
    async with Client.open(home, runs_agents=False) as client:
        session = await client.resume(arguments.session)
        await session.tree.stop()
        await session.tree.until_stopped()
        say(f"Stopped {(await session.info()).name}.")
    return 0


async def rename(home: Home, arguments: argparse.Namespace) -> int:
    async with Client.open(home, runs_agents=False) as client:
        await (await client.resume(arguments.session)).rename(arguments.name)
    return 0


async def delete(home: Home, arguments: argparse.Namespace) -> int:
    async with Client.open(home, runs_agents=False) as client:
        session = await client.resume(arguments.session)
        info, count = await session.info(), await session.tree.size()
        if info.parent_id is None:
            session.run_here()  # Nothing of a deleted root is left to run, so it needs no background owner.
        await delete_or_fail(client, session)
        kept = await session.tree.kept_work()
    say(f"Deleted {info.name}" + (f" and its {plural(count - 1, 'descendant')}." if count > 1 else "."))
    for sentence in kept:
        say(sentence)
    return 0


async def prune(home: Home, arguments: argparse.Namespace) -> int:
    def show(root: SessionInfo) -> None:
        print(f"{root.id}  {root.name}", flush=True)

    pruning = Pruning(home, time.time() - arguments.older_than, show, say, arguments.dry_run)
    try:
        await pruning.run()
    finally:
        count = plural(pruning.deleted, "session")
        say(f"Would delete {count}." if arguments.dry_run else f"Deleted {count}. Freed {size(pruning.freed_bytes)}.")
    return 0


async def resume_for_work(client: Client, reference: str) -> Session:
    """The work would fail in a background process, after this command had reported success."""
    session = await client.resume(reference)
    await session.require_directory()
    return session


async def require_owner(session: Session) -> None:
    """A background owner that lacks the model's key marks the tree as needing the user, and ends."""
    view = await session.view(limit=0)
    root = [*view.ancestors, view.info][0]
    if declined := next((each for each in root.attention if each.kind == "no_owner"), None):
        raise PrimeError(f"That is saved, but nothing is running it. {declined.text}")
