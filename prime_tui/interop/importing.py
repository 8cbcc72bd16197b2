"""`import`: tells the formats apart, and writes a file's tree in one transaction."""

import asyncio
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from prime_tui.api import Client, NoModel
from prime_tui.errors import UsageError
from prime_tui.interop import jsonl, pi
from prime_tui.interop.bundle import Agent, write_bundle
from prime_tui.interop.records import Records, Skipped
from prime_tui.reading import read_text
from prime_tui.store import Tables
from prime_tui.store.sessions import SessionInfo
from prime_tui.syntax import BadSyntax
from prime_tui.text import plural

MAX_BYTES = 1_000_000_000


@dataclass(frozen=True)
class Imported:
    session: SessionInfo
    events: int
    """Zero if it was in the store already."""
    skipped: int
    first_skipped: str = ""
    """Its line, and why."""


async def import_file(
    client: Client, path: Path, name: str | None = None, on_progress: Callable[[int, int], None] = lambda *_: None
) -> Imported:
    default = client.setup_in(client.home).credentials.default_model()
    agents, skipped = await asyncio.to_thread(read_file, path, default)
    cwd = agents[0].header.cwd
    setup = client.setup_in(client.home, cwd if os.path.isdir(cwd) else ".")
    total, done = sum(len(agent.events) for agent in agents), 0

    def count() -> None:
        nonlocal done
        done += 1
        on_progress(done, total)

    def write(db: Tables) -> Imported:
        if present := db.sessions.some(agent.header.id for agent in agents):
            return Imported(present[0], 0, skipped.count, skipped.first)
        session = write_bundle(db, agents, setup.settings, setup.config.limits, name, count)
        return Imported(session, total, skipped.count, skipped.first)

    return await client.transact(write, writes=True)


def read_file(path: Path, model: str | None) -> tuple[list[Agent], Skipped]:
    """`model` is what a session of another program goes on with."""
    records = Records(read_text(path, MAX_BYTES))
    try:
        agents = _read(records, model)
    except BadSyntax as error:
        raise UsageError(f"Cannot import {path}, line {error.line}: {error}") from None
    if not any(agent.events for agent in agents):
        count, first = records.skipped.count, records.skipped.first
        damage = f", only {plural(count, 'line')} damaged or of an unknown kind. The first is {first}" if count else "."
        raise UsageError(f"Cannot import {path}: it holds no conversation{damage}")
    return agents, records.skipped


def _read(records: Records, model: str | None) -> list[Agent]:
    if (first := next(records, None)) is None:
        return []
    if first.get("type") == jsonl.FORMAT:
        return jsonl.read(first, records)
    if first.get("type") != pi.FORMAT:
        raise records.refusal("it is not a session of prime-tui, Prime Agent or pi.")
    if model is None:
        raise NoModel
    return pi.read(first, records, model)
