"""`import`: tells the formats apart, and reads a file's tree of sessions."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from prime_tui.api import Client, NoModel, SessionInfo
from prime_tui.api.session_bundle import Agent, import_bundle
from prime_tui.interop import jsonl, pi_sessions
from prime_tui.interop.line_reader import Records, Skipped
from prime_tui.support.errors import UsageError
from prime_tui.support.syntax import BadSyntax
from prime_tui.support.text import plural
from prime_tui.support.text_files import read_text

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
    session, events = await import_bundle(client, agents, name, on_progress)
    return Imported(session, events, skipped.count, skipped.first)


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
    if first.get("type") != pi_sessions.FORMAT:
        raise records.refusal("it is not a session of prime-tui, Prime Agent or pi.")
    if model is None:
        raise NoModel
    return pi_sessions.read(first, records, model)
