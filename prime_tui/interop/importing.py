"""`import`: tells the formats apart, and adds a file's tree to the store, whole or not at all."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from pathlib import Path

from prime_tui.api import Client, NoModel
from prime_tui.interop import jsonl, pi
from prime_tui.interop.bundle import Agent, BundleWriter
from prime_tui.interop.records import Records, Skipped
from prime_tui.store import Store, StoreError, Tables
from prime_tui.store.sessions import SessionInfo
from prime_tui.support.errors import UsageError
from prime_tui.support.syntax import BadSyntax
from prime_tui.support.text import plural
from prime_tui.support.text_files import read_text

MAX_BYTES = 1_000_000_000
_RETRY_LOCK_SECONDS = 0.05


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
    store, writer, ids = client.store, BundleWriter(agents, on_progress), [agent.header.id for agent in agents]

    async with _importing(store, ids[0]) as importer:

        def publish(db: Tables) -> SessionInfo:
            db.orphan_events.keep(importer)
            return writer.publish(db, setup.settings, setup.config.limits, name)

        def claim(db: Tables) -> list[SessionInfo]:
            if not (present := db.sessions.some(ids)):
                db.orphan_events.claim(ids, importer)
            return present

        if present := await store.write(claim, durable=False):
            return Imported(present[0], 0, skipped.count, skipped.first)
        await store.write_in_steps(writer.write_some)
        return Imported(await store.write(publish), len(writer.events), skipped.count, skipped.first)


@contextlib.asynccontextmanager
async def _importing(store: Store, session_id: str) -> AsyncIterator[str]:
    """Holds a lock that shows this import to be alive, and gives its name. A second import of the file waits."""
    importer = f"import-{session_id}"

    async def clear() -> None:
        await store.write(lambda db: db.orphan_events.abandon(importer), durable=False)
        await store.remove_orphan_events()

    while (lock := store.locks.take(importer)) is None:  # noqa: ASYNC110
        await asyncio.sleep(_RETRY_LOCK_SECONDS)
    try:
        await clear()  # An earlier attempt, or a deletion, may have left events under the same ids.
        yield importer
    except Exception:
        with contextlib.suppress(StoreError):
            await clear()
        raise
    finally:
        lock.release()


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
