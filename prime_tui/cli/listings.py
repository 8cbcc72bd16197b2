"""The subcommands that print a list."""

import argparse
import json
import sys
import time
from collections.abc import Sequence

from prime_tui.api import Client
from prime_tui.paths import Home, shorten
from prime_tui.store.sessions import SessionInfo
from prime_tui.text import duration, one_line


async def print_list(home: Home, arguments: argparse.Namespace) -> int:
    async with Client.open(home) as client:
        sessions = await client.sessions(None if arguments.all else ".")
        if arguments.all:
            sessions = await client.descendants(sessions)
        waiting_on = await client.waiting_on(sessions)
    if arguments.json:
        print(json.dumps([session_record(each, waiting_on) for each in sessions], indent=2))
    elif sessions:
        rows = [
            (
                each.id,
                "  " * each.depth + each.name,
                "needs you" if each.needs_user else each.paused or each.state,
                duration(time.time() - (each.updated or each.created)),
                shorten(each.cwd) if arguments.all else one_line(waiting_on.get(each.id, each.last_words), 60),
            )
            for each in sessions
        ]
        print_table(("ID", "NAME", "STATE", "AGE", "DIRECTORY" if arguments.all else "LAST"), rows)
    else:
        print("No sessions yet." if arguments.all else "No sessions in this project. Try --all.", file=sys.stderr)
    return 0


async def print_models(home: Home, arguments: argparse.Namespace) -> int:
    async with Client.open(home) as client:
        setup = client.setup_in(home)
        models = await client.models.available(setup)
    default = setup.credentials.default_model()
    if arguments.json:
        print(json.dumps([{"model": model, "default": model == default} for model in models], indent=2))
    elif models:
        print("\n".join(one_line(model) + "  (default)" * (model == default) for model in models))
    else:
        print("No provider answered. Add one with `prime-tui login`.", file=sys.stderr)
    return 0


async def print_overview(home: Home, arguments: argparse.Namespace) -> int:
    async with Client.open(home, runs_agents=False) as client:
        trees = await client.overview()
        waiting_on = await client.waiting_on([root for root, _ in trees])
        digests = [await client.session(root).digest() for root, _ in trees]
    if arguments.json:
        print(json.dumps([session_record(root, waiting_on) | {"owner": pid} for root, pid in trees], indent=2))
    elif trees:
        rows = [
            (
                root.name,
                str(pid or "none"),
                str(len(digest.running)),
                one_line("; ".join(digest.needs_user or digest.running) or "idle", 80),
            )
            for (root, pid), digest in zip(trees, digests, strict=True)
        ]
        print_table(("NAME", "PROCESS", "OPEN RUNS", "NOW"), rows)
    else:
        print("Nothing is running, and nothing needs you.", file=sys.stderr)
    return 0


def session_record(session: SessionInfo, waiting_on: dict[str, str]) -> dict[str, object]:
    return {
        "id": session.id,
        "name": session.name,
        "parent": session.parent_id,
        "state": session.state,
        "needs_user": session.needs_user is not None,
        "waiting_on": session.needs_user or waiting_on.get(session.id),
        "cwd": session.cwd,
        "model": session.model,
        "created": session.created,
        "updated": session.updated,
    }


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def print_table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(heading, *rows, strict=True)]
    for row in (heading, *rows):
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


COMMANDS = {"list": print_list, "models": print_models}
