"""What all the trees in one process share."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from typing import Any, TypeVar

from prime_tui.agent.live_draft import DraftWriter
from prime_tui.kernel.launcher import Launchers
from prime_tui.providers.catalog import Catalog
from prime_tui.runtime.base.clock import Clock
from prime_tui.runtime.base.setup import Setup
from prime_tui.store import Store, StoreError, Tables
from prime_tui.store.trees import TreeSettings
from prime_tui.support import open_files
from prime_tui.support.errors import PrimeError
from prime_tui.support.paths import Home

log = logging.getLogger(__name__)

T = TypeVar("T")

_STORE_RETRY_SECONDS = 1.0
_KERNEL_BOOTS = 4
_CLEAN_UP_SECONDS = 6


class Services:
    def __init__(self, home: Home, store: Store, clock: Clock) -> None:
        open_files.raise_limit()
        self.clock = clock
        self.home = home
        self.store = store
        with contextlib.suppress(PrimeError):  # A broken config is reported by whatever needs it.
            store.withhold(Setup.load(home, TreeSettings(), ".").secrets)
        self.catalog = Catalog()
        self.launchers = Launchers(home.cache_dir)
        self.drafts = DraftWriter(store)
        self.kernel_boots = asyncio.Semaphore(_KERNEL_BOOTS)
        self._problem_listeners: list[Callable[[PrimeError], None]] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._shared: dict[object, Any] = {}
        self.spawn(self.drafts.run())

    def shared(self, kind: Callable[["Services"], T]) -> T:
        """The one instance of a class that all sessions of this process use, made when it is first needed."""
        if kind not in self._shared:
            self._shared[kind] = kind(self)
        instance: T = self._shared[kind]
        return instance

    def load_setup(self, db: Tables, root_id: str) -> Setup:
        """What a tree runs with now. The store learns its keys, so that it can keep them out."""
        root = db.sessions.get(root_id)
        setup = Setup.load(self.home, db.trees.settings(root_id), root.project, db.sessions.models(root_id))
        self.store.withhold(setup.secrets)
        return setup

    def spawn(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[None]:
        """Run something in the background. Its failure is reported, and stops nothing else."""

        async def reported() -> None:
            try:
                await work
            except Exception as error:
                self.report(error)

        task = asyncio.create_task(reported())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: work.close())  # It never started if the task was cancelled at once.
        return task

    async def retry_store(self, step: Callable[[], Awaitable[None]]) -> None:
        """Do something again until the store takes it. A full disk then pauses work, rather than ending it."""
        has_failed = False
        while True:
            try:
                return await step()
            except StoreError as error:
                if not has_failed:
                    self.report(error)
                has_failed = True
            await self._until_store_has_room()

    async def _until_store_has_room(self) -> None:
        """A step may pay for a request before it writes, so it is not repeated just to find that out."""
        while True:
            await asyncio.sleep(_STORE_RETRY_SECONDS)
            with contextlib.suppress(StoreError):
                return await self.store.check_room()

    @contextlib.contextmanager
    def listening(self, listener: Callable[[PrimeError], None]) -> Iterator[None]:
        self._problem_listeners.append(listener)
        try:
            yield
        finally:
            self._problem_listeners.remove(listener)

    def report(self, error: Exception) -> None:
        """For a failure that cannot be written to a session, such as that of the store itself."""
        problem = self.explain(error)
        for listener in self._problem_listeners:
            listener(problem)

    def explain(self, error: Exception) -> PrimeError:
        if isinstance(error, PrimeError):
            log.warning("%s", error)
            return error
        if shortage := open_files.shortage_behind(error):
            log.warning("%s", shortage, exc_info=error)
            return PrimeError(shortage)
        log.error("Unexpected failure", exc_info=error)
        return PrimeError(f"Something went wrong inside prime-tui ({error!r:.200}). Details: {self.home.log_file}")

    async def close(self) -> None:
        await cancel_and_wait(*self._tasks)
        await self.launchers.close()
        await self.catalog.close()


async def cancel_and_wait(*tasks: asyncio.Task[None] | None) -> None:
    """A task that is already cleaning up after a cancellation gets some time to finish that."""
    running = [task for task in tasks if task and not task.done()]
    for task in running:
        if not task.cancelling():
            task.cancel()
    while running:
        _, stuck = await asyncio.wait(running, timeout=_CLEAN_UP_SECONDS)
        running = [task for task in stuck if task.cancel()]
