"""The trees that this process owns. A tree is adopted by whoever addresses it, never by looking at it."""

from __future__ import annotations

import asyncio
import contextlib
import os
import time
from collections.abc import AsyncIterator, Coroutine, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from prime_tui.core.config import KernelConfig, load_config
from prime_tui.core.events import Notice
from prime_tui.runtime.base.clock import Clock
from prime_tui.runtime.base.services import Services, cancel_and_wait
from prime_tui.runtime.model.client import TreeRequests
from prime_tui.runtime.ownership.background_process import ensure_background_owner
from prime_tui.runtime.ownership.notifier import Notifier
from prime_tui.runtime.ownership.unloading import Loaded, choose_to_unload, return_free_memory
from prime_tui.runtime.schedules.scheduler import run_scheduler
from prime_tui.runtime.state import lifecycle, outcomes, pending_work
from prime_tui.runtime.workspace.file_changes import FileChanges
from prime_tui.runtime.workspace.removal import remove_files
from prime_tui.store import Store, StoreError, Tables
from prime_tui.store.change_feed import Subscription
from prime_tui.store.sessions import SessionInfo
from prime_tui.support.errors import PrimeError, UsageError
from prime_tui.support.file_lock import FileLock
from prime_tui.support.paths import Home

if TYPE_CHECKING:
    from prime_tui.runtime.session.runner import Runner

_RETRY_LOCK_SECONDS = 0.05
_ACKNOWLEDGE_SECONDS = 30.0
_SWEEP_SECONDS = 30.0
_SWEEP_GAP_SECONDS = 0.2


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
    releasing: asyncio.Task[None] | None = None
    tree_requests: TreeRequests = field(default_factory=TreeRequests)


class Owner:
    def __init__(self, services: Services, runs_agents: bool) -> None:
        self.may_run: set[str] | None = None if runs_agents else set()
        """The only trees that it adopts, leaving others to a background owner. None for all."""
        self._may_be_crowded = asyncio.Event()
        self.services = services
        self._store = services.store
        self._trees: dict[str, _Tree] = {}
        self._notifier = Notifier(services)

    @classmethod
    @contextlib.asynccontextmanager
    async def open(cls, home: Home, *, runs_agents: bool = True, clock: Clock | None = None) -> AsyncIterator[Owner]:
        async with Store.open(home.data_dir) as store:
            owner = cls(Services(home, store, clock or Clock()), runs_agents)
            try:
                await owner.services.shared(FileChanges).recover()
            except PrimeError as error:  # It is tried again before any run, and sessions can be looked at meanwhile.
                owner.services.report(error)
            with store.feed.subscribe("inbox") as changes:
                duties = [
                    owner._dispatch(changes),
                    owner._unload_the_idle(),
                    run_scheduler(owner.services, lambda: owner.roots),
                    owner._notifier.run(lambda: owner.roots),
                ]
                tasks = [owner.services.spawn(each) for each in duties]
                try:
                    yield owner
                finally:
                    await cancel_and_wait(*tasks)
                    await asyncio.gather(*map(owner._hand_over, list(owner._trees)))
                    await owner.services.close()

    @property
    def roots(self) -> list[str]:
        return list(self._trees)

    async def has_work(self, root_id: str) -> bool:
        def is_busy() -> bool:
            tree = self._trees.get(root_id)
            return bool(tree and (tree.leaving or any(runner.has_work for runner in tree.runners.values())))

        def has_input_waiting(db: Tables) -> bool:
            sessions = db.sessions.with_work(root_id)
            waits_for_a_job = any(db.jobs.live(each) for each in db.goals.active(each.id for each in sessions))
            has_input = any(each.state != "running" and pending_work.has_input(db, each) for each in sessions)
            return has_input or waits_for_a_job or pending_work.is_scheduled(db, root_id)

        return is_busy() or await self._store.read(has_input_waiting) or is_busy()

    def is_moving(self, root_id: str) -> bool:
        """Whether an agent that this process has loaded is getting anywhere without the user."""
        tree = self._trees.get(root_id)
        return tree is not None and bool(tree.leaving or any(each.is_moving for each in tree.runners.values()))

    def is_running_cells(self, root_id: str) -> bool:
        return root_id in self._trees and any(each.is_running_a_cell for each in self._trees[root_id].runners.values())

    def owns(self, root_id: str) -> bool:
        return root_id in self._trees and self._trees[root_id].is_open

    async def address(self, session: SessionInfo) -> None:
        """Call after writing to an inbox. Returns once some owner, perhaps this process, has seen the row."""
        deadline = time.monotonic() + _ACKNOWLEDGE_SECONDS
        with self._store.feed.subscribe("inbox", sessions=[session.id]) as changes:
            while not await self.adopt(session.root_id):
                if await self._store.read(lambda db: db.inbox.is_acknowledged(session.id)):
                    return
                await self.find_an_owner(session.root_id)
                if time.monotonic() > deadline:
                    pid = await self._store.read(lambda db: db.trees.owner(session.root_id))
                    who = f"process {pid}, which runs this session," if pid else "the process started to run it"
                    raise Unanswered(f"That is saved, but {who} is not answering. See {self.services.home.log_file}")
                await changes.next(_RETRY_LOCK_SECONDS)

    async def find_an_owner(self, root_id: str) -> None:
        """Adopt a tree that has none, or start one in the background."""
        if not self._is_allowed(root_id) and not self._store.locks.is_owned(root_id):
            ensure_background_owner(self.services.home, root_id)
        await self.adopt(root_id)

    async def adopt(self, root_id: str) -> bool:
        """Own a tree unless another process does, and go on with whatever it was doing."""
        if root_id in self._trees:
            return self.owns(root_id)
        if not self._is_allowed(root_id) or (lock := self._store.locks.take(root_id)) is None:
            return False
        tree = self._trees[root_id] = _Tree(lock)
        try:
            await self._store.write(lambda db: lifecycle.claim_tree(db, root_id, os.getpid()), durable=False)
            tree.is_open = True
            for session in await self._store.read(
                lambda db: [*db.sessions.some([root_id]), *db.sessions.with_work(root_id)]
            ):
                self._load(session)
        except BaseException:
            tree.is_open = True
            await self.release(root_id)
            raise
        return True

    async def release(self, root_id: str) -> None:
        """Suspend this process's work on a tree, and leave it for anyone to adopt."""
        if tree := self._trees.get(root_id):
            if tree.is_open:
                tree.is_open = False
                tree.releasing = asyncio.create_task(self._release(root_id, tree))
            if tree.releasing:
                await asyncio.shield(tree.releasing)

    async def _release(self, root_id: str, tree: _Tree) -> None:
        try:
            closing = [*(each.close() for each in tree.runners.values()), *tree.leaving.values()]
            for failure in await asyncio.gather(*closing, return_exceptions=True):
                if isinstance(failure, Exception):
                    self.services.explain(failure)
            await self._notifier.announce(root_id)
            with contextlib.suppress(StoreError):  # Then it looks like a crash, which is safe.
                await self._store.write(lambda db: db.trees.set_owner(root_id, None), durable=False)
        finally:
            self._trees.pop(root_id).lock.release()

    def interrupt_unrecorded(self, root_id: str, session_id: str) -> None:
        """The one command that must work without the store: a runaway cell may be what has filled the disk."""
        if (tree := self._trees.get(root_id)) and (runner := tree.runners.get(session_id)):
            runner.interrupt()

    def rest(self, runner: Runner) -> None:
        if runner.idle_since and runner.kernel_pid is None and runner.id != runner.root_id:
            self._unload(runner)  # It holds nothing that loading would have to rebuild.
        elif runner.idle_since:
            self._may_be_crowded.set()

    def delete(self, session: SessionInfo) -> None:
        tree = self._trees[session.root_id]
        if tree.is_open and session.id not in tree.leaving:
            self._leave(tree, session.id, self._delete(tree, session))

    def _is_allowed(self, root_id: str) -> bool:
        return self.may_run is None or root_id in self.may_run

    async def _hand_over(self, root_id: str) -> None:
        """A script owns its tree only for its own run. What others have sent meanwhile is not theirs to lose."""
        await self.release(root_id)

        def is_left_over(db: Tables) -> bool:
            return not db.trees.pause(root_id) and pending_work.needs_an_owner(db, root_id)

        with contextlib.suppress(StoreError):
            if self.may_run is not None and await self._store.read(is_left_over):
                ensure_background_owner(self.services.home, root_id)

    async def _unload_the_idle(self) -> None:
        measured_at, wait = 0.0, _SWEEP_SECONDS
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(wait if self._trees else None):
                    await self._may_be_crowded.wait()
            self._may_be_crowded.clear()
            try:
                config = load_config(self.services.home).kernel
            except UsageError:
                config = KernelConfig()
            wait = min(_SWEEP_SECONDS, config.unload_after / 2)
            runners = {each.id: each for tree in self._trees.values() for each in tree.runners.values()}
            states = [_as_loaded(runner) for runner in runners.values()]
            if measures := time.monotonic() - measured_at >= wait / 2:
                measured_at = time.monotonic()
                await asyncio.to_thread(return_free_memory)
            chosen = await asyncio.to_thread(choose_to_unload, states, config, measures)
            for state in states:
                runner = runners[state.session_id]
                if runner.id in chosen and _as_loaded(runner) == state and not runner.has_work:
                    self._unload(runner)
            for root_id, tree in list(self._trees.items()):
                if tree.is_open and not tree.runners and not await self.has_work(root_id) and not tree.runners:
                    await self.release(root_id)
            await asyncio.sleep(_SWEEP_GAP_SECONDS)

    def _load(self, session: SessionInfo) -> None:
        tree = self._trees.get(session.root_id)
        if tree and tree.is_open and session.id not in tree.runners and session.id not in tree.leaving:
            # Imported late: listing sessions should not load the agent runtime.
            from prime_tui.runtime.session.runner import Runner

            tree.runners[session.id] = Runner(self.services, session, tree.tree_requests, self)

    def _unload(self, runner: Runner) -> None:
        tree = self._trees[runner.root_id]
        if tree.is_open and tree.runners.get(runner.id) is runner and runner.id not in tree.leaving:
            del tree.runners[runner.id]
            self._leave(tree, runner.id, runner.close())

    def _leave(self, tree: _Tree, session_id: str, work: Coroutine[Any, Any, None]) -> None:
        async def leave() -> None:
            try:
                await work
            finally:
                tree.leaving.pop(session_id, None)
            await self._load_if_due([session_id])  # Something may have arrived meanwhile.

        tree.leaving[session_id] = self.services.spawn(leave())

    async def _delete(self, tree: _Tree, session: SessionInfo) -> None:
        agents = await self._store.read(lambda db: db.sessions.subtree(session))
        while others := [task for each in agents[1:] if (task := tree.leaving.get(each.id)) and not task.done()]:
            await asyncio.wait(others)
        tree.leaving |= {each.id: tree.leaving[session.id] for each in agents}
        try:
            runners = [runner for each in agents if (runner := tree.runners.pop(each.id, None))]
            await asyncio.gather(*(runner.close(for_good=True) for runner in runners))
            kept = await remove_files(self.services, agents)

            def remove(db: Tables) -> None:
                lifecycle.remove(db, session)
                db.deletions.record(session.id, kept)
                if session.parent_id:
                    for sentence in kept:
                        db.events.append(session.parent_id, Notice(sentence, "warning"))

            await self._store.write(remove)
            with contextlib.suppress(StoreError):  # The next deletion, import or prune goes on with it.
                await self._store.remove_orphan_events()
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


def _as_loaded(runner: Runner) -> Loaded:
    return Loaded(runner.id, runner.idle_since, runner.kernel_pid)


def _needs_an_owner(db: Tables, session: SessionInfo) -> bool:
    try:
        has_news = pending_work.has_input(db, session) or outcomes.is_ready_to_report(db, session)
    except ValueError:
        return session.paused != "stopped"  # A damaged row. Its runner will meet that too, and report it.
    return has_news or bool(db.refinements.unfinished(session.id)) or not db.inbox.is_acknowledged(session.id)
