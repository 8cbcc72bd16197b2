"""`import`: tells the formats apart, and writes a file's tree in one transaction."""

import asyncio
import io
import json
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from prime_tui.api import Client, NoModel
from prime_tui.errors import UsageError
from prime_tui.interop import jsonl, pi
from prime_tui.interop.bundle import Agent, write_bundle
from prime_tui.reading import read_text
from prime_tui.store import Tables
from prime_tui.store.sessions import SessionInfo
from prime_tui.text import plural

MAX_BYTES = 1_000_000_000


@dataclass(frozen=True)
class Imported:
    session: SessionInfo
    events: int
    """Zero if it was in the store already."""
    skipped: int


async def import_file(
    client: Client, path: Path, name: str | None = None, on_progress: Callable[[int, int], None] = lambda *_: None
) -> Imported:
    default = client.setup_in(client.home).credentials.default_model()
    agents, skipped = await asyncio.to_thread(_parse, path, default)
    cwd = agents[0].header.cwd
    setup = client.setup_in(client.home, cwd if os.path.isdir(cwd) else ".")
    total, done = sum(len(agent.events) for agent in agents), 0

    def count() -> None:
        nonlocal done
        done += 1
        on_progress(done, total)

    def write(db: Tables) -> Imported:
        if present := db.sessions.some(agent.header.id for agent in agents):
            return Imported(present[0], 0, skipped)
        return Imported(write_bundle(db, agents, setup.settings, setup.config.limits, name, count), total, skipped)

    return await client.transact(write, writes=True)


def _parse(path: Path, model: str | None) -> tuple[list[Agent], int]:
    records = _records(read_text(path, MAX_BYTES))
    first = next(records, {})
    if first.get("type") == pi.FORMAT and model is None:
        raise NoModel
    try:
        if first.get("type") not in (jsonl.FORMAT, pi.FORMAT):
            raise UsageError("it is not a session of prime-tui, Prime Agent or pi")
        agents, skipped = (
            pi.read(first, records, model or "") if first["type"] == pi.FORMAT else jsonl.read(first, records)
        )
        if not any(agent.events for agent in agents):
            damage = f", only {plural(skipped, 'line')} damaged or of an unknown kind" if skipped else ""
            raise UsageError(f"it holds no conversation{damage}")
    except UsageError as error:
        raise UsageError(f"Cannot import {path}: {error}.") from None
    return agents, skipped


def _records(text: str) -> Iterator[dict[str, Any]]:
    """A line that is not a JSON object comes as an empty one, which every reader counts as skipped."""
    for line in filter(str.strip, io.StringIO(text, newline="\n")):
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        yield record if isinstance(record, dict) else {}
