"""`export` and `import`."""

import argparse
import os
import sys

from prime_tui.api import Client
from prime_tui.cli.output import say
from prime_tui.support.errors import UsageError
from prime_tui.support.paths import Home, absolute, missing_path
from prime_tui.support.text import plural

_PROGRESS_EVERY = 5000


async def export(home: Home, arguments: argparse.Namespace) -> int:
    from prime_tui.api import session_bundle
    from prime_tui.api.trajectory import read_trajectory
    from prime_tui.interop import jsonl, markdown_html

    writers = {"jsonl": jsonl.write, "md": markdown_html.markdown, "html": markdown_html.page}
    target = absolute(arguments.output) if arguments.output else None
    write = writers.get(arguments.format or (target.suffix[1:].lower() if target else ""), jsonl.write)
    async with Client.open(home, runs_agents=False) as client:
        info = await (await client.resume(arguments.session)).info()
        trajectory = (
            await read_trajectory(client, info, has_images=bool(target)) if arguments.format == "atif" else None
        )
        pieces = [trajectory.text()] if trajectory else write(await session_bundle.export_bundle(client, info))
    if target is None:
        sys.stdout.buffer.writelines(piece.encode() for piece in pieces)
        return 0
    if not target.parent.is_dir():
        raise missing_path("The directory", target.parent)
    try:
        with open(os.open(target, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w", encoding="utf-8") as file:  # noqa: ASYNC230
            file.writelines(pieces)
        if trajectory:
            trajectory.write_images(target.parent)
    except OSError as error:
        raise UsageError(f"Cannot write {target}: {error.strerror}.") from None
    return 0


async def import_session(home: Home, arguments: argparse.Namespace) -> int:
    from prime_tui.interop.importing import import_file

    def show(done: int, total: int) -> None:
        if done % _PROGRESS_EVERY == 0:
            say(f"{done:,} of {total:,} events")

    async with Client.open(home, runs_agents=False) as client:
        result = await import_file(client, absolute(arguments.file), arguments.name, show)
    what = f"Imported {plural(result.events, 'event')}" if result.events else "It was imported before"
    skipped = f" Skipped {plural(result.skipped, 'line')}. The first is {result.first_skipped}"
    say(f"{what}, as {result.session.name}.{skipped if result.skipped else ''}")
    print(result.session.id)
    return 0
