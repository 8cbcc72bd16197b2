"""Transactions. Each is a plain function that runs whole on a connection's own thread.

So a cancelled task cannot leave one half done, two tasks cannot share one, and the write lock is never
held while the event loop is busy with something else.
"""

import asyncio
import contextlib
import errno
import functools
import itertools
import logging
import sqlite3
from collections.abc import AsyncIterator, Callable, Iterator
from pathlib import Path
from typing import TypeVar

import aiosqlite

from prime_tui.core.credentials import Secrets
from prime_tui.store import schema
from prime_tui.store.change_feed import Change, Feed
from prime_tui.store.locks import TreeLocks
from prime_tui.store.long_jobs import Pacer
from prime_tui.store.recovery import StoreError, damaged
from prime_tui.store.tables import Tables
from prime_tui.store.wakeups import Wakeups
from prime_tui.support.async_tasks import shielded
from prime_tui.support.paths import private_dir

T = TypeVar("T")
log = logging.getLogger(__name__)

# Catches what no wake-up announces: another machine, or a writer killed just after its commit.
_POLL_SECONDS = 2.0


class _Connection(aiosqlite.Connection):
    async def call(self, function: Callable[[sqlite3.Connection], T]) -> T:
        result: T = await self._execute(function, self._conn)  # type: ignore[no-untyped-call]
        return result


class Store:
    def __init__(self, folder: Path) -> None:
        self.path = folder / "store.db"
        self.feed = Feed()
        self.locks = TreeLocks(folder / "locks")
        self.wakeups = Wakeups(folder / "doorbells")
        self._secrets = Secrets()
        self._writer = _Connection(functools.partial(schema.connect, self.path), iter_chunk_size=64)
        self._reader = _Connection(functools.partial(schema.connect, self.path), iter_chunk_size=64)

    @classmethod
    @contextlib.asynccontextmanager
    async def open(cls, folder: Path) -> AsyncIterator["Store"]:
        async with contextlib.AsyncExitStack() as stack:
            with explained(folder / "store.db"):
                store = cls(private_dir(folder))
                in_use = await asyncio.to_thread(schema.prepare, store.path, store.wakeups.other_pids)
                stack.callback(in_use.release)
                await stack.enter_async_context(store._writer)
                await stack.enter_async_context(store._reader)
            rung = asyncio.Event()
            store.wakeups.listen(rung.set)
            stack.callback(store.wakeups.close)
            start = await store.read(lambda db: db.changes.latest())
            stack.callback(asyncio.create_task(store._follow_others(start, rung)).cancel)
            yield store

    def withhold(self, secrets: Secrets) -> None:
        """From now on, these keys too are redacted from whatever this process writes."""
        values = sorted({*self._secrets.values, *secrets.values}, key=len, reverse=True)
        self._secrets = Secrets(values=tuple(values))

    async def read(self, query: Callable[[Tables], T]) -> T:
        """Run queries against one consistent snapshot."""

        def run(connection: sqlite3.Connection) -> T:
            with explained(self.path), _transaction(connection, "begin"):
                return query(Tables(connection, self.locks, self._secrets))

        return await self._reader.call(run)

    async def write(self, transaction: Callable[[Tables], T], *, durable: bool = True) -> T:
        """Commit a transaction. A caller that is cancelled still waits until it has ended.

        One that is not `durable` survives a crash of this process, but perhaps not a power cut.
        """
        commit = asyncio.ensure_future(self._commit(transaction, durable))
        try:
            return await shielded(commit)
        except asyncio.CancelledError:
            await asyncio.wait([commit])
            raise

    async def write_in_steps(self, step: Callable[[Tables, int], bool]) -> None:
        """A long job as short transactions, between which others write.

        `step` is told how many bytes it may change, and returns whether there is more to do.
        """

        def reuse_log(connection: sqlite3.Connection) -> None:
            with explained(self.path):
                connection.execute("pragma wal_checkpoint(passive)").fetchall()

        pacer = Pacer(self.path)
        while await self.write(lambda db: step(db, pacer.budget()), durable=False):
            await self._writer.call(reuse_log)
            await asyncio.sleep(pacer.pause())

    async def leave_freed_pages_unwritten(self) -> None:
        """For a caller that will give them back. Some builds of SQLite write zeros over each, by way of the log."""
        await self._writer.call(lambda connection: connection.execute("pragma secure_delete = fast").fetchall())

    async def remove_orphan_events(self) -> None:
        """Those of deleted sessions, and of imports that were cut short."""
        await self.write_in_steps(lambda db, budget: db.orphan_events.remove_some(budget))

    async def tidy_search_index(self) -> None:
        await self.write_in_steps(lambda db, budget: db.search.refill_some(budget))
        steps = itertools.count()
        await self.write_in_steps(lambda db, budget: db.search.merge_some(budget, starts=next(steps) == 0))

    async def copy_to(self, target: Path) -> None:
        """A consistent copy, while others go on writing."""

        def copy(connection: sqlite3.Connection) -> None:
            with explained(target):
                connection.execute("vacuum into ?", (str(target),))

        await self._reader.call(copy)

    async def check_integrity(self) -> list[str]:
        def check(connection: sqlite3.Connection) -> list[str]:
            with explained(self.path):
                problems = [row[0] for row in connection.execute("pragma integrity_check") if row[0] != "ok"]
                return problems + [
                    f"a row of {row[0]} has lost its {row[2]}" for row in connection.execute("pragma foreign_key_check")
                ]

        return await self._reader.call(check)

    async def until_gone(self, session_id: str) -> None:
        with self.feed.subscribe("session", sessions=[session_id]) as changes:
            while await self.read(lambda db: db.sessions.some([session_id])):
                await changes.next()

    async def check_room(self) -> None:
        """Raise StoreError unless the store could grow by a sizeable event now."""

        def probe(connection: sqlite3.Connection) -> None:
            with explained(self.path), _transaction(connection, "begin immediate"):
                connection.execute("replace into changes values ('', zeroblob(1000000), 0)")
            with explained(self.path):
                connection.execute("delete from changes where session_id = ''")

        await self._writer.call(probe)

    async def _commit(self, transaction: Callable[[Tables], T], durable: bool) -> T:
        def run(connection: sqlite3.Connection) -> tuple[T, set[Change]]:
            tables = Tables(connection, self.locks, self._secrets)
            with explained(self.path):
                connection.execute(f"pragma synchronous = {'full' if durable else 'normal'}")
                with _transaction(connection, "begin immediate"):
                    result = transaction(tables)
                    changes = tables.changes.save()
            if changes:
                self.wakeups.ring()
            return result, changes

        result, changes = await self._writer.call(run)
        self.feed.publish(changes)
        return result

    async def _follow_others(self, sequence: int, rung: asyncio.Event) -> None:
        def since(db: Tables) -> tuple[set[Change], int]:
            return db.changes.since(sequence), db.changes.latest()

        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS):
                    await rung.wait()
            rung.clear()
            try:
                changes, sequence = await self.read(since)
            except StoreError:
                log.exception("The change feed could not be read")
            else:
                self.feed.publish(changes)


@contextlib.contextmanager
def _transaction(connection: sqlite3.Connection, begin: str) -> Iterator[None]:
    connection.execute(begin)
    try:
        yield
        connection.commit()
    except BaseException:
        connection.rollback()
        raise


@contextlib.contextmanager
def explained(path: Path) -> Iterator[None]:
    """Word the failures that come from the machine. Mistakes in our own SQL stay what they are."""
    full = f"The disk that holds {path} is full. Free some space; everything saved before is safe."
    try:
        yield
    except OSError as error:
        problem = f"Cannot use {error.filename or path}: {error.strerror}."
        raise StoreError(full if error.errno in (errno.ENOSPC, errno.EDQUOT) else problem) from error
    except sqlite3.DatabaseError as error:
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_FULL:
                raise StoreError(full) from error
            case sqlite3.SQLITE_IOERR | sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_READONLY:
                raise StoreError(f"Cannot write {path} ({error}). Is its disk full or read-only?") from error
            case sqlite3.SQLITE_BUSY:
                raise StoreError(f"Another process has kept {path} locked for too long.") from error
            case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
                raise damaged(path, error) from error
        raise
