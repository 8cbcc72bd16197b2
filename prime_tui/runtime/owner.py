"""The trees that this process owns. A tree is adopted by whoever addresses it, never by looking at it."""

import asyncio
import contextlib
import os
import time
from collections.abc import AsyncIterator

from prime_tui.errors import PrimeError
from prime_tui.paths import Home
from prime_tui.runtime.runner import Runner
from prime_tui.runtime.services import Services, cancel_and_wait
from prime_tui.store import Store, StoreError, Tables
from prime_tui.store.feed import Subscription
from prime_tui.store.locks import FileLock
from prime_tui.store.sessions import SessionGone, SessionInfo

_RETRY_LOCK_SECONDS = 0.05
_ACKNOWLEDGE_SECONDS = 15.0


class Owner:
    def __init__(self, services: Services) -> None:
        self.services = services
        self._store = services.store
        self._locks: dict[str, FileLock] = {}
        self._runners: dict[str, dict[str, Runner]] = {}
        """By root, then by session."""

    @classmethod
    @contextlib.asynccontextmanager
    async def open(cls, home: Home) -> AsyncIterator["Owner"]:
        async with Store.open(home.data_dir) as store:
            owner = cls(Services(home, store))
            with store.feed.subscribe("inbox") as changes:
                dispatching = owner.services.spawn(owner._dispatch(changes))
                try:
                    yield owner
                finally:
                    await cancel_and_wait(dispatching)
                    await asyncio.gather(*map(owner.release, list(owner._locks)))
                    await owner.services.close()

    def owns(self, root_id: str) -> bool:
        return root_id in self._runners

    async def address(self, session: SessionInfo) -> None:
        """Call after writing to an inbox. Returns once some owner, perhaps this process, has seen the row."""
        deadline = time.monotonic() + _ACKNOWLEDGE_SECONDS
        with self._store.feed.subscribe("inbox", session_id=session.id) as changes:
            while not await self.adopt(session.root_id):
                if await self._store.read(lambda db: db.inbox.is_acknowledged(session.id)):
                    return
                if time.monotonic() > deadline:
                    pid = await self._store.read(lambda db: db.trees.owner(session.root_id))
                    raise Unanswered(f"That is saved, but process {pid}, which runs this session, is not answering.")
                await changes.next(_RETRY_LOCK_SECONDS)
        self._load(session).poke()

    async def adopt(self, root_id: str) -> bool:
        """Own a tree unless another process does, and go on with whatever it was doing."""
        if root_id in self._locks:
            return self.owns(root_id)
        if (lock := self._store.locks.take(root_id)) is None:
            return False
        self._locks[root_id] = lock

        def claim(db: Tables) -> list[SessionInfo]:
            db.trees.set_owner(root_id, os.getpid())
            return db.sessions.reclaim(root_id)

        try:
            with_work = await self._store.write(claim, durable=False)
        except BaseException:
            self._locks.pop(root_id).release()
            raise
        self._runners[root_id] = {}
        for session in with_work:
            self._load(session)
        return True

    async def release(self, root_id: str) -> None:
        """End this process's work on a tree, and leave it for anyone to adopt."""
        if (runners := self._runners.pop(root_id, None)) is None:
            return
        try:
            for failure in await asyncio.gather(*(each.close() for each in runners.values()), return_exceptions=True):
                if isinstance(failure, Exception):
                    self.services.explain(failure)
            with contextlib.suppress(StoreError):  # Then it looks like a crash, which is safe.
                await self._store.write(lambda db: db.trees.set_owner(root_id, None), durable=False)
        finally:
            self._locks.pop(root_id).release()

    def _load(self, session: SessionInfo) -> Runner:
        runners = self._runners[session.root_id]
        if session.id not in runners:
            runners[session.id] = Runner(self.services, session)
        return runners[session.id]

    async def _dispatch(self, changes: Subscription) -> None:
        while True:
            for session_id, _ in await changes.next():
                if runner := next((tree[session_id] for tree in self._runners.values() if session_id in tree), None):
                    runner.poke()
                elif self._runners:
                    await self._load_if_ours(session_id)

    async def _load_if_ours(self, session_id: str) -> None:
        with contextlib.suppress(SessionGone, StoreError):
            session, pending = await self._store.read(
                lambda db: (db.sessions.get(session_id), db.inbox.pending(session_id))
            )
            if pending and self.owns(session.root_id):
                self._load(session)


class Unanswered(PrimeError):
    """The row is committed and will be acted on, but its owner has not said so."""
