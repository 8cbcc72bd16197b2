"""A bundle is a tree of sessions apart from any store: what every importer makes and every exporter reads."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, ClassVar

from prime_tui.agent.prompts import prompt
from prime_tui.api.client import Client
from prime_tui.core.config import Limits
from prime_tui.core.events import Body, CellResult, Compacted, Event, Note, Quote, ShellRan, Withdrawn
from prime_tui.core.thinking import ThinkingLevel
from prime_tui.runtime.state import outcomes
from prime_tui.store import Store, StoreError, Tables
from prime_tui.store.ledger import Entry
from prime_tui.store.sessions import SessionInfo
from prime_tui.store.trees import TreeSettings
from prime_tui.support.codec import Rule
from prime_tui.support.paths import project_root

_RETRY_LOCK_SECONDS = 0.05
MAX_DEPTH = 100
MAX_TOKENS = 10**12
"""Of one request. Sums of such counts still fit in the store."""


def is_moment(seconds: float) -> bool:
    """Milliseconds would pass for a year that no screen can show."""
    return 0 <= seconds < 10**10


Moment = Annotated[float, Rule(is_moment, "a time in seconds since 1970")]


@dataclass(frozen=True)
class Header:
    tag: ClassVar[str] = "agent"
    id: str
    parent: str | None
    name: str
    cwd: str
    model: str
    thinking: ThinkingLevel
    created: Moment
    updated: Moment
    leaf: int | None
    task: str = ""
    last_words: str = ""


@dataclass
class Agent:
    header: Header
    events: list[Event] = field(default_factory=list)
    """Of every branch, each after its parent."""
    labels: dict[int, str] = field(default_factory=dict)
    usage: list[Entry] = field(default_factory=list)

    @property
    def branch(self) -> list[Event]:
        by_id, events, cursor = {event.id: event for event in self.events}, [], self.header.leaf
        while cursor is not None and cursor in by_id:
            events.append(by_id[cursor])
            cursor = by_id[cursor].parent_id
        return events[::-1]


def shell_note(ran: ShellRan) -> Note:
    """How the model hears of a command that the user ran."""
    return Note("shell", prompt("user_shell", command=ran.command, exit_code=ran.exit_code, output=ran.output))


async def export_bundle(client: Client, top: SessionInfo) -> list[Agent]:
    return await client.store.read(lambda db: read_bundle(db, top))


def read_bundle(db: Tables, top: SessionInfo) -> list[Agent]:
    """Parents first."""
    agents = []
    for info in sorted(db.sessions.subtree(top), key=lambda each: (each.depth, each.created, each.id)):
        tree, parent = db.branches.tree(info, None), None if info.id == top.id else info.parent_id
        identity = (info.id, parent, info.name, info.cwd, info.model, info.thinking)
        header = Header(*identity, info.created, info.updated or info.created, tree.leaf_id, info.task, info.last_words)
        events = [replace(event, session_id=info.id) for event in tree.events.values()]
        agents.append(Agent(header, events, tree.labels, db.usage.entries(info.id)))
    return agents


async def import_bundle(
    client: Client, agents: list[Agent], name: str | None, on_progress: Callable[[int, int], None]
) -> tuple[SessionInfo, int]:
    """Adds the tree whole or not at all. Returns its root and its count of events: zero if it was there already."""
    cwd = agents[0].header.cwd
    setup = client.setup_in(client.home, cwd if os.path.isdir(cwd) else ".")
    store, writer, ids = client.store, _BundleWriter(agents, on_progress), [agent.header.id for agent in agents]

    async with _importing(store, ids[0]) as importer:

        def publish(db: Tables) -> SessionInfo:
            db.orphan_events.keep(importer)
            return writer.publish(db, setup.settings, setup.config.limits, name)

        def claim(db: Tables) -> list[SessionInfo]:
            if not (present := db.sessions.some(ids)):
                db.orphan_events.claim(ids, importer)
            return present

        if present := await store.write(claim, durable=False):
            return present[0], 0
        await store.write_in_steps(writer.write_some)
        return await store.write(publish), len(writer.events)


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


class _BundleWriter:
    """Events go in first, a few at a time. Nothing shows them until `publish` creates their sessions."""

    def __init__(self, agents: list[Agent], on_event: Callable[[int, int], None]) -> None:
        self._agents = agents
        self._on_event = on_event
        # In the order that they happened, across agents, as in the store that they came from.
        self.events = sorted((event for agent in agents for event in agent.events), key=lambda event: event.id)
        self._written = 0
        self._ids: dict[tuple[str, int | None], int] = {}

    def write_some(self, db: Tables, budget: int) -> bool:
        """About `budget` bytes of events. True if there are more."""
        while budget > 0 and self._written < len(self.events):
            event = self.events[self._written]
            owner, body = event.session_id, self._renumbered(event)
            new_id = db.events.insert(owner, self._ids.get((owner, event.parent_id)), event.time, body)
            self._ids[owner, event.id] = new_id
            budget -= db.events.stored_size(new_id)
            self._written += 1
            self._on_event(self._written, len(self.events))
        return self._written < len(self.events)

    def publish(self, db: Tables, settings: TreeSettings, limits: Limits, name: str | None) -> SessionInfo:
        _create_sessions(db, self._agents, settings, limits, name)
        for agent in self._agents:
            session = db.sessions.get(agent.header.id)
            db.branches.move(session.id, self._ids.get((session.id, agent.header.leaf)))
            for event_id, text in agent.labels.items():
                db.branches.label(self._ids[session.id, event_id], text)
            db.usage.add_missing(session, agent.usage)
            outcomes.restore_outcome(db, session.id)
        return db.sessions.get(self._agents[0].header.id)

    def _renumbered(self, event: Event) -> Body:
        body, owner, ids = event.body, event.session_id, self._ids
        if isinstance(body, Compacted):
            quotes = tuple(Quote(ids.get((owner, each.event_id), 0), each.text) for each in body.user_words)
            return replace(body, kept_from=ids.get((owner, body.kept_from)), user_words=quotes)
        if isinstance(body, Withdrawn):
            left_out = tuple(ids.get((owner, each), 0) for each in body.left_out)
            return replace(body, since=ids.get((owner, body.since), 0), left_out=left_out)
        if isinstance(body, CellResult):
            return replace(body, spill=None)  # A file must not be able to name another for `history` to read.
        return body


def _create_sessions(db: Tables, agents: list[Agent], settings: TreeSettings, limits: Limits, name: str | None) -> None:
    for agent in agents:
        header = agent.header
        parent = db.sessions.get(header.parent) if header.parent else None
        cwd = header.cwd if os.path.isdir(header.cwd) else parent.cwd if parent else os.getcwd()
        project = parent.project if parent else str(project_root(Path(cwd)))
        db.sessions.create(
            cwd=cwd, project=project, model=header.model, thinking=header.thinking, parent=parent, session_id=header.id
        )
        if parent is None:
            db.trees.save_settings(header.id, settings)
            db.trees.set_limits(header.id, limits)
        else:
            db.trees.count_spawn(parent.root_id)
        if name and parent is None:
            db.sessions.rename(header.id, name)
        else:
            db.sessions.name_like(header.id, header.name or "imported")
        db.sessions.update(
            header.id, created=header.created, updated=header.updated, task=header.task, last_words=header.last_words
        )
