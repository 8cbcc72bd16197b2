"""`prune`: deleting old sessions and giving their room back, also on a disk that is full."""

import asyncio
import contextlib
import functools
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from prime_tui.api.client import Client
from prime_tui.api.disk import bytes_in, without_session
from prime_tui.api.session import Session
from prime_tui.runtime.base.services import Services, cancel_and_wait
from prime_tui.runtime.ownership.owner import Owner
from prime_tui.runtime.workspace.checkpoint_cleanup import remove_unused_checkpoints
from prime_tui.runtime.workspace.file_changes import FileChanges
from prime_tui.store import Store, StoreError, Tables, recovery, shrinking
from prime_tui.store.disk_reserve import RESERVE_BYTES, is_short_of_room, keep_reserve, release_reserve
from prime_tui.store.locks import TreeLocks
from prime_tui.store.sessions import SessionInfo
from prime_tui.support.errors import PrimeError
from prime_tui.support.paths import Home
from prime_tui.support.text import size

_DELETIONS_KEPT_SECONDS = 86_400
_MOST_UNINDEXED_BYTES = RESERVE_BYTES // 8
"""On a full disk. Taking events out of the search index first makes it larger, and the log needs several times that."""
_SHRINKING = ("store.db*", "sessions", "worktrees", "checkpoints", "changes", "kept")
"""Files move from worktrees to `kept`, and those have not come back."""


@dataclass
class Pruning:
    """One run. This process must not have the store open otherwise."""

    home: Home
    unused_since: float
    on_deleted: Callable[[SessionInfo], None]
    on_remark: Callable[[str], None]
    is_dry_run: bool = False
    deleted: int = 0
    freed_bytes: int = 0
    """Both are right even after a failure."""
    _remarks: set[str] = field(default_factory=set)
    _deleted_bytes: int = 0

    async def run(self) -> None:
        before = await asyncio.to_thread(self._used)
        is_short = self.home.data_dir.is_dir() and is_short_of_room(self.home.data_dir)
        if is_short:
            release_reserve(self.home.data_dir)
        if self.is_dry_run:
            async with Client.open(self.home, runs_agents=False) as client:
                return await self._delete_sessions(client)
        try:
            if is_short:
                await asyncio.to_thread(self._make_room)
            await self._prune_as_room_allows()
            await asyncio.to_thread(shrinking.release_free_pages, self.home.data_dir / "store.db")
            with contextlib.suppress(StoreError):  # The store is untouched, and a later prune tries again.
                await asyncio.to_thread(shrinking.rebuild_if_old, self.home.data_dir / "store.db")
        finally:
            keep_reserve(self.home.data_dir)
            self.freed_bytes = max(0, before - await asyncio.to_thread(self._used))

    async def _prune_as_room_allows(self) -> None:
        """What one attempt has deleted before it ran out of room makes room for the next."""
        least = self._used() if is_short_of_room(self.home.data_dir) else 0
        while True:
            try:
                async with Owner.open(self.home, runs_agents=False) as owner:
                    await owner.services.store.leave_freed_pages_unwritten()
                    await self._spare_the_index(owner.services.store, lambda db: db.orphan_events.size())
                    await self._delete_sessions(Client(owner))
                    return await self._remove_leftovers(owner.services)
            except StoreError as error:
                if not least:
                    raise
                await asyncio.to_thread(self._make_room)
                if is_short_of_room(self.home.data_dir):
                    with contextlib.suppress(StoreError):
                        await asyncio.to_thread(shrinking.make_room_to_delete, self.home.data_dir / "store.db")
                if (used := self._used()) >= least > 0:
                    raise StoreError(f"{error} With {size(RESERVE_BYTES)} free, `prune` can go on.") from error
                least = used

    def _make_room(self) -> None:
        """Free what can be freed without writing to the store, which is what a full disk does not allow."""
        path, locks = self.home.data_dir / "store.db", TreeLocks(self.home.data_dir / "locks")
        if recovery.is_blank(path):
            return
        # A tree with a worktree may have work, which only git can tell, and git needs room.
        for root_id, ids in shrinking.peek(path, lambda db: db.sessions.trees_unused_since(self.unused_since)).items():
            if lock := locks.take(root_id):
                for session_id in ids:
                    shutil.rmtree(self.home.session_dir(session_id), ignore_errors=True)
                lock.release()
        with contextlib.suppress(StoreError):  # Opening the store says what is wrong.
            shrinking.release_free_pages(path)

    async def _delete_sessions(self, client: Client) -> None:
        for root in await client.unused_since(self.unused_since):
            session = client.session(root)
            if reasons := await session.tree.reasons_to_keep():
                self._remark(f"Kept {root.name}: {'; '.join(reasons)}.")
                continue
            if not self.is_dry_run:
                await self._spare_the_index(client.store, functools.partial(_size_of_tree, root=root))
                session.run_here()
                await delete_or_fail(client, session)
                for sentence in await session.tree.kept_work():
                    self._remark(sentence)
            self.on_deleted(root)
            self.deleted += 1

    async def _spare_the_index(self, store: Store, size_to_delete: Callable[[Tables], int]) -> None:
        """Empty it before the room runs out. Once the log has filled the disk, the store cannot grow to take it in."""
        if is_short_of_room(self.home.data_dir) and (more := await store.read(size_to_delete)):
            self._deleted_bytes += more
            if self._deleted_bytes > _MOST_UNINDEXED_BYTES:
                await store.write(lambda db: db.search.empty())

    async def _remove_leftovers(self, services: Services) -> None:
        """Files go first, because that takes no room."""
        store = services.store
        for folder in await without_session(self.home, store, "sessions"):
            await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)
        async with services.shared(FileChanges).exclusive():
            await services.shared(FileChanges).drop_old_copies()
        for sentence in await remove_unused_checkpoints(self.home, store):
            self._remark(sentence)
        await store.remove_orphan_events()
        await store.write(lambda db: db.deletions.forget_before(time.time() - _DELETIONS_KEPT_SECONDS))
        await store.tidy_search_index()

    def _remark(self, sentence: str) -> None:
        if sentence not in self._remarks:
            self._remarks.add(sentence)
            self.on_remark(sentence)

    def _used(self) -> int:
        return bytes_in(*(path for pattern in _SHRINKING for path in self.home.data_dir.glob(pattern)))


def _size_of_tree(db: Tables, root: SessionInfo) -> int:
    return sum(db.orphan_events.size_of(each.id) for each in db.sessions.subtree(root))


async def delete_or_fail(client: Client, session: Session) -> None:
    """An owner that cannot write only reports that, so a command would wait for ever for the session to go."""
    failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def on_problem(problem: PrimeError) -> None:
        if isinstance(problem, StoreError) and not failure.done():
            failure.set_exception(problem)

    with client.on_problem(on_problem):
        deleting = asyncio.create_task(session.tree.delete())
        try:
            done, _ = await asyncio.wait([deleting, failure], return_when=asyncio.FIRST_COMPLETED)
        finally:
            await cancel_and_wait(deleting)
    await asyncio.gather(*done)
