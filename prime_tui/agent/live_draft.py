"""An agent's draft: what it is doing now, kept in memory and flushed to the store in batches."""

import asyncio
import dataclasses
import logging
import time

from prime_tui.core.events import Draft
from prime_tui.kernel.cell import Cell
from prime_tui.providers.types import Delta
from prime_tui.store import Store, StoreError, Tables

log = logging.getLogger(__name__)

_WATCHED_SECONDS = 1 / 15
_UNWATCHED_SECONDS = 1.0
_MOST_CHARACTERS = 1_000_000
"""Of each text in a stored draft, which is written whole at every flush. The event that follows has all of it."""
_ACTIVITIES = {"thinking": "thinking", "text": "writing", "arguments": "writing code"}


class LiveDraft:
    def __init__(self, session_id: str, writer: "DraftWriter") -> None:
        self._session_id = session_id
        self._writer = writer
        self._draft = Draft()
        self._unjoined: list[Delta] = []
        """Adding each one to the draft as it came would copy the whole text every time."""
        self._cell: Cell | None = None
        self._wait: tuple[str, float | None] | None = None

    @property
    def text(self) -> str:
        return self._joined().text

    @property
    def thinking(self) -> str:
        return self._joined().thinking

    def begin(self, activity: str, until: float | None = None, call_id: str | None = None) -> None:
        self._draft = Draft(activity, time.time(), until, call_id=call_id)
        self._cell = self._wait = None
        self._unjoined = []
        self._writer.mark(self._session_id, self)

    def add(self, delta: Delta) -> None:
        if delta.kind != "other" and delta.text:
            self._unjoined.append(delta)
            self._draft.activity = _ACTIVITIES[delta.kind]
            self._writer.mark(self._session_id, self)

    def show_wait(self, activity: str, until: float | None) -> None:
        """A wait of something that the running cell has asked for."""
        self._wait = (activity, until) if activity else None
        if self._cell:
            self._writer.mark(self._session_id, self)

    def show_cell(self, cell: Cell) -> None:
        self._cell = cell
        self._writer.mark(self._session_id, self)

    def forget(self) -> None:
        """Call before committing the event that replaces the draft, so that no flush can bring it back."""
        self._draft, self._cell, self._unjoined = Draft(), None, []
        self._writer.unmark(self._session_id)

    def snapshot(self) -> Draft:
        draft = dataclasses.replace(self._joined())
        for kind in _ACTIVITIES:
            setattr(draft, kind, getattr(draft, kind)[:_MOST_CHARACTERS])
        if cell := self._cell:
            draft.output = cell.output.recent()
            draft.actions = (*cell.actions[-10:], *filter(None, [cell.current]))
            draft.activity = f"waiting for {cell.waiting_for_what}" if cell.waits else draft.activity
            draft.activity, draft.until = self._wait or (draft.activity, None)
        return draft

    def _joined(self) -> Draft:
        for kind in _ACTIVITIES:
            if added := "".join(each.text for each in self._unjoined if each.kind == kind):
                setattr(self._draft, kind, getattr(self._draft, kind) + added)
        self._unjoined = []
        return self._draft


class DraftWriter:
    """Flushes the drafts of all agents in one transaction: often while a screen is open, else seldom."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._dirty: dict[str, LiveDraft] = {}
        self._has_work = asyncio.Event()

    def mark(self, session_id: str, draft: LiveDraft) -> None:
        self._dirty[session_id] = draft
        self._has_work.set()

    def unmark(self, session_id: str) -> None:
        self._dirty.pop(session_id, None)

    async def run(self) -> None:
        while await self._has_work.wait():
            self._has_work.clear()
            await self._flush()
            await asyncio.sleep(_WATCHED_SECONDS if self._store.wakeups.anyone_watching() else _UNWATCHED_SECONDS)

    async def _flush(self) -> None:
        drafts = {session_id: live.snapshot() for session_id, live in self._dirty.items()}
        self._dirty.clear()

        def save(db: Tables) -> None:
            for session_id, draft in drafts.items():
                db.drafts.save(session_id, draft)

        try:
            if drafts:
                await self._store.write(save, durable=False)
        except StoreError as error:
            log.warning("Drafts were not saved: %s", error)


class CellWaits:
    """For a request that a running cell has made. Of its progress, only a retry or a pause is worth a line."""

    def __init__(self, live: LiveDraft) -> None:
        self._live = live

    def begin(self, activity: str, until: float | None = None) -> None:
        self._live.show_wait("" if activity.startswith("waiting for") else activity, until)

    def add(self, delta: Delta) -> None:
        pass
