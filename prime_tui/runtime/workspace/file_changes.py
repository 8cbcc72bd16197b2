"""The one way in which prime-tui changes the user's files. Merging, rewinding and undoing all come through here.

A change has happened once its row is in the store, and that transaction also stores whatever else goes with it. One
that was cut short before that is taken back by the next process to look.
"""

import asyncio
import contextlib
import errno
import logging
import secrets
import shutil
import time
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import replace
from pathlib import Path

from prime_tui.core.events import Notice
from prime_tui.runtime.base.services import Services
from prime_tui.runtime.workspace import work_summary
from prime_tui.runtime.workspace.plan import FilesRefused, Plan, shown
from prime_tui.runtime.workspace.transaction import Transaction
from prime_tui.store import Tables
from prime_tui.store.file_changes import ChangeKind, FileChange
from prime_tui.support.async_tasks import shielded
from prime_tui.support.errors import PrimeError
from prime_tui.support.file_lock import FileLock
from prime_tui.support.paths import private_dir
from prime_tui.support.text import listed

log = logging.getLogger(__name__)

KEPT_CHANGES = 20
"""Of each session: how many still have the files that they replaced."""
_WAIT_SECONDS = 300
_RETRY_SECONDS = 0.05


class FileChanges:
    def __init__(self, services: Services) -> None:
        self._store = services.store
        self._folder = services.home.data_dir / "changes"
        self._pending = self._folder / "pending"
        self._kept = self._folder / "kept"
        self._turn = asyncio.Lock()

    @contextlib.asynccontextmanager
    async def exclusive(self) -> AsyncIterator[None]:
        """Hold this from planning until applying. No other change, in any process, is then half made."""
        async with self._turn:
            lock, deadline = FileLock(self._folder / "lock"), time.monotonic() + _WAIT_SECONDS
            try:
                while not lock.acquire():
                    if time.monotonic() > deadline:
                        raise PrimeError("Another prime-tui process has been changing files for five minutes.")
                    await asyncio.sleep(_RETRY_SECONDS)
                await self._settle_pending()
                yield
            except OSError as error:
                raise FilesRefused(_cause(error)) from error
            finally:
                lock.release()

    async def recover(self) -> None:
        """Finish or take back whatever a process that died was in the middle of."""
        if any(self._pending.glob("*")):
            async with self.exclusive():
                pass

    async def apply(
        self,
        plan: Plan,
        contents: Path,
        *,
        session_id: str,
        kind: ChangeKind,
        label: str,
        bases: Mapping[str, str],
        commit: Callable[[Tables], int | None] = lambda _: None,
    ) -> None:
        """All of a plan or none of it, under `exclusive`. `contents` has the new files, named by content.

        `bases` are the commits that children's unmerged work is counted from afterwards. `commit` stores what else goes
        with the change, and may give the event that undoes it.
        """
        transaction = Transaction(self._pending / f"{session_id}-{secrets.token_hex(4)}", plan)

        def record(db: Tables) -> None:
            before = {}
            for child in db.sessions.some(bases):
                if child.worktree and child.worktree.base != bases[child.id]:
                    before[child.id] = child.worktree.base
                    db.sessions.set_worktree(child.id, replace(child.worktree, base=bases[child.id]))
                    db.sessions.outdate_work(child.id)
            for child in db.sessions.with_worktrees():
                if child.worktree and plan.root.is_relative_to(child.worktree.path):
                    db.sessions.outdate_work(child.id)
            event_id = commit(db)
            change_id, root = transaction.folder.name, str(plan.root)
            db.file_changes.add(
                FileChange(change_id, session_id, root, kind, label, db.events.latest_id(), event_id, before)
            )

        async def apply_and_settle() -> None:
            try:
                await asyncio.to_thread(transaction.apply, contents)
                await self._store.write(record)
            except OSError as error:
                raise FilesRefused(_cause(error)) from error
            finally:
                await self._settle_pending()

        work = asyncio.ensure_future(apply_and_settle())
        try:
            await shielded(work)
        except asyncio.CancelledError:
            await asyncio.wait([work])  # The lock must outlast it.
            raise
        await self.drop_old_copies()
        with contextlib.suppress(PrimeError):  # The change has been made, and must not be reported as failed.
            await work_summary.recount_outdated(self._store)

    def kept(self, change: FileChange) -> Transaction | None:
        """Its plan, and the folder with what it replaced. None once that has been dropped."""
        return Transaction.load(self._kept / change.id) or Transaction.load(self._pending / change.id)

    async def drop_old_copies(self) -> None:
        """Those of deleted sessions, and of all but each session's latest changes. Call it under `exclusive`."""
        with contextlib.suppress(PrimeError):
            wanted = await self._store.read(lambda db: db.file_changes.latest_ids(KEPT_CHANGES))
            for folder in self._kept.glob("*"):
                if folder.name not in wanted:
                    await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)

    async def _settle_pending(self) -> None:
        for folder in sorted(self._pending.glob("*")):
            is_stored = await self._store.read(lambda db, name=folder.name: db.file_changes.exists(name))  # type: ignore[misc]
            if displaced := await asyncio.to_thread(self._settle, folder, is_stored):
                await self._tell_of(displaced, folder.name.partition("-")[0])

    async def _tell_of(self, displaced: list[Path], session_id: str) -> None:
        names = listed([shown(str(path)) for path in displaced])
        text = (
            f"A change to your files was taken back. Where you had saved since, the earlier file is beside it: {names}"
        )
        log.warning("%s", text)

        def tell(db: Tables) -> None:
            for session in db.sessions.some([session_id]):
                db.events.append(session.id, Notice(text, "warning"))

        await self._store.write(tell)

    def _settle(self, folder: Path, is_stored: bool) -> list[Path]:
        transaction = Transaction.load(folder)
        if transaction and not transaction.plan.root.is_dir():
            return []  # Its disk may be mounted again.
        if transaction and is_stored:
            transaction.clean_up()
            with contextlib.suppress(OSError):  # On a full disk it can be undone from where it is.
                folder.rename(private_dir(self._kept) / folder.name)
            return []
        try:
            displaced = transaction.roll_back() if transaction else []
        except OSError as error:
            raise PrimeError(
                f"A change to your files was cut short, and is not taken back yet: {_cause(error)}."
            ) from error
        shutil.rmtree(folder, ignore_errors=True)
        return displaced


def _cause(error: OSError) -> str:
    reason = error.strerror or str(error)
    # A copy names where it was going second, and a full disk is found there.
    name = error.filename2 if error.errno in (errno.ENOSPC, errno.EDQUOT) and error.filename2 else error.filename
    return f"{reason}: {shown(str(name))}" if name else reason
