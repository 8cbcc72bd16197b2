"""The trees that this process owns. A tree is adopted by whoever addresses it, never by looking at it."""

import asyncio
import contextlib
import os
import time
from collections.abc import AsyncIterator, Coroutine, Iterable
from dataclasses import dataclass, field
from typing import Any

from prime_tui.errors import PrimeError
from prime_tui.events import Notice
from prime_tui.paths import Home
from prime_tui.runtime import family
from prime_tui.runtime.door import Turnstile
from prime_tui.runtime.removal import remove_files
from prime_tui.runtime.runner import Runner
from prime_tui.runtime.services import Services, cancel_and_wait
from prime_tui.store import Store, StoreError, Tables
from prime_tui.store.feed import Subscription
from prime_tui.store.locks import FileLock
from prime_tui.store.sessions import SessionInfo

_RETRY_LOCK_SECONDS = 0.05
_ACKNOWLEDGE_SECONDS = 15.0


class Unanswered(PrimeError):
    """The row is committed and will be acted on, but its owner has not said so."""


@dataclass
class _Tree:
    lock: FileLock
    is_open: bool = False
    """False while it is being claimed or released."""
    runners: dict[str, Runner] = field(default_factory=dict)
    leaving: dict[str, asyncio.Task[None]] = field(default_factory=dict)
    """Sessions that are being unloaded or deleted, and must not be loaded until that is done."""
    turnstile: Turnstile = field(default_factory=Turnstile)


class Owner:
    def __init__(self, services: Services) -> None:
        self.services = services
        self._store = services.store
        self._trees: dict[str, _Tree] = {}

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
                    await asyncio.gather(*map(owner.release, list(owner._trees)))
                    await owner.services.close()

    def owns(self, root_id: str) -> bool:
        return root_id in self._trees and self._trees[root_id].is_open

    async def address(self, session: SessionInfo) -> None:
        """Call after writing to an inbox. Returns once some owner, perhaps this process, has seen the row."""
        deadline = time.monotonic() + _ACKNOWLEDGE_SECONDS
        with self._store.feed.subscribe("inbox", sessions=[session.id]) as changes:
            while not await self.adopt(session.root_id):
                if await self._store.read(lambda db: db.inbox.is_acknowledged(session.id)):
                    return
                if time.monotonic() > deadline:
                    pid = await self._store.read(lambda db: db.trees.owner(session.root_id))
                    raise Unanswered(f"That is saved, but process {pid}, which runs this session, is not answering.")
                await changes.next(_RETRY_LOCK_SECONDS)

    async def adopt(self, root_id: str) -> bool:
        """Own a tree unless another process does, and go on with whatever it was doing."""
        if root_id in self._trees:
            return self.owns(root_id)
        if (lock := self._store.locks.take(root_id)) is None:
            return False
        tree = self._trees[root_id] = _Tree(lock)

        def claim(db: Tables) -> None:
            db.trees.set_owner(root_id, os.getpid())
            db.usage.settle_abandoned(root_id)
            db.sessions.mark_tree_unloaded(root_id)

        try:
            await self._store.write(claim, durable=False)
            tree.is_open = True
            for session in await self._store.read(lambda db: db.sessions.with_work(root_id)):
                self._load(session)
        except BaseException:
            tree.is_open = True
            await self.release(root_id)
            raise
        return True

    async def release(self, root_id: str) -> None:
        """Suspend this process's work on a tree, and leave it for anyone to adopt."""
        if not self.owns(root_id):
            return
        tree = self._trees[root_id]
        tree.is_open = False
        try:
            closing = [*(each.close() for each in tree.runners.values()), *tree.leaving.values()]
            for failure in await asyncio.gather(*closing, return_exceptions=True):
                if isinstance(failure, Exception):
                    self.services.explain(failure)
            with contextlib.suppress(StoreError):  # Then it looks like a crash, which is safe.
                await self._store.write(lambda db: db.trees.set_owner(root_id, None), durable=False)
        finally:
            self._trees.pop(root_id).lock.release()

    def interrupt_unrecorded(self, root_id: str, session_id: str) -> None:
        """The one order that must work without the store: a runaway cell may be what has filled the disk."""
        if (tree := self._trees.get(root_id)) and (runner := tree.runners.get(session_id)):
            runner.interrupt()

    def rest(self, runner: Runner) -> None:
        if runner.holds_nothing and runner.id != runner.root_id:
            self._unload(runner)

    def delete(self, session: SessionInfo) -> None:
        tree = self._trees[session.root_id]
        if tree.is_open and session.id not in tree.leaving:
            self._leave(tree, [session.id], self._delete(tree, session))

    def _load(self, session: SessionInfo) -> None:
        tree = self._trees.get(session.root_id)
        if tree and tree.is_open and session.id not in tree.runners and session.id not in tree.leaving:
            tree.runners[session.id] = Runner(self.services, session, tree.turnstile, self)

    def _unload(self, runner: Runner) -> None:
        tree = self._trees[runner.root_id]
        if tree.is_open and tree.runners.get(runner.id) is runner:
            del tree.runners[runner.id]
            self._leave(tree, [runner.id], runner.close())

    def _leave(self, tree: _Tree, session_ids: list[str], work: Coroutine[Any, Any, None]) -> None:
        async def leave() -> None:
            try:
                await work
            finally:
                for session_id in session_ids:
                    tree.leaving.pop(session_id, None)
            await self._load_if_due(session_ids)  # Something may have arrived meanwhile.

        tree.leaving |= dict.fromkeys(session_ids, self.services.spawn(leave()))

    async def _delete(self, tree: _Tree, session: SessionInfo) -> None:
        agents = await self._store.read(lambda db: db.sessions.subtree(session))
        others = [tree.leaving[each.id] for each in agents[1:] if each.id in tree.leaving]
        await asyncio.gather(*others)
        tree.leaving |= {each.id: tree.leaving[session.id] for each in agents}
        try:
            runners = [runner for each in agents if (runner := tree.runners.pop(each.id, None))]
            await asyncio.gather(*(runner.close(for_good=True) for runner in runners))
            kept = await remove_files(self.services, agents)

            def remove(db: Tables) -> None:
                family.remove(db, session)
                for sentence in kept if session.parent_id else ():
                    db.events.append(session.parent_id or "", Notice(sentence, "warning"))

            await self._store.write(remove)
        finally:
            for each in agents:
                tree.leaving.pop(each.id, None)
        if session.parent_id is None:
            self.services.spawn(self.release(session.root_id))

    async def _dispatch(self, changes: Subscription) -> None:
        while True:
            changed = {change.session_id for change in await changes.next()}
            for tree in self._trees.values():
                for session_id in changed & tree.runners.keys():
                    tree.runners[session_id].poke()
                changed -= tree.runners.keys()
            if changed and self._trees:
                await self._load_if_due(changed)

    async def _load_if_due(self, session_ids: Iterable[str]) -> None:
        def due(db: Tables) -> list[SessionInfo]:
            return [each for each in db.sessions.some(session_ids) if _needs_an_owner(db, each)]

        with contextlib.suppress(StoreError):
            for session in await self._store.read(due):
                self._load(session)


def _needs_an_owner(db: Tables, session: SessionInfo) -> bool:
    return (
        family.has_input(db, session)
        or family.is_ready_to_report(db, session)
        or not db.inbox.is_acknowledged(session.id)
    )
