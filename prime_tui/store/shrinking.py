"""Giving the store's unused pages back to the file system, while other processes go on using it.

Call these only while this process has no `Store` open: closing any descriptor of the file drops its SQLite locks.
"""

import contextlib
import itertools
import mmap
import os
import shutil
import sqlite3
import struct
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from prime_tui.core.credentials import Secrets
from prime_tui.store import recovery, schema
from prime_tui.store.database import explained
from prime_tui.store.locks import TreeLocks
from prime_tui.store.long_jobs import Pacer
from prime_tui.store.tables import Tables
from prime_tui.support.file_lock import FileLock
from prime_tui.support.paths import open_private

T = TypeVar("T")
_INCREMENTAL = 2
# Emptying the log keeps writers out while it waits for readers.
_CHECKPOINT_WAIT_MS = 1000


def peek(path: Path, query: Callable[[Tables], T]) -> T:
    """Read a store as it is, without upgrading it, on a disk that may have no room at all.

    The query may use only the columns that the first release had.
    """
    with explained(path), _connected(path) as connection:
        return query(Tables(connection, TreeLocks(path.parent / "locks"), Secrets()))


def release_free_pages(path: Path) -> None:
    """In place, so it needs next to no room."""
    with explained(path), open(path, "r+b") as file, _connected(path) as connection:
        _empty_log(connection)
        if _pragma(connection, "auto_vacuum") == _INCREMENTAL:
            _truncate(connection, path)
        elif _pragma(connection, "freelist_count"):
            # A damaged list of free pages could name one that is in use.
            if (verdict := connection.execute("pragma quick_check(1)").fetchall()[0][0]) != "ok":
                raise recovery.damaged(path, verdict)
            _punch_holes(connection, path, file.fileno())
        _empty_log(connection)


def make_room_to_delete(path: Path) -> None:
    """Taking events out of the search index needs megabytes of room. Emptying it needs next to none, and frees more."""
    with explained(path), _connected(path) as connection:
        db = Tables(connection, TreeLocks(path.parent / "locks"), Secrets())
        if schema.version_of(connection, path) < len(schema.MIGRATIONS) or not db.orphan_events.any_discarded():
            return
        # Some builds of SQLite would write zeros over every freed page, by way of the log.
        connection.execute("pragma secure_delete = fast").fetchall()
        connection.execute("begin immediate")
        db.search.empty()
        connection.commit()
    release_free_pages(path)


def rebuild_if_old(path: Path) -> None:
    """A store that 0.1.0 created cannot get shorter, so it is replaced with a copy that can.

    That takes room for the copy, and a moment with no other process. Without either, it is left for another time.
    """
    copy, rebuilding = path.resolve().with_suffix(".rebuilt"), FileLock(path.with_suffix(".rebuilding"))
    with explained(path), contextlib.ExitStack() as stack:
        if not rebuilding.acquire():
            return
        stack.callback(rebuilding.release)
        stack.callback(copy.unlink, missing_ok=True)
        copy.unlink(missing_ok=True)
        connection = stack.enter_context(contextlib.closing(schema.connect(path)))
        used = (_pragma(connection, "page_count") - _pragma(connection, "freelist_count")) * _page_size(connection)
        if _pragma(connection, "auto_vacuum") == _INCREMENTAL or shutil.disk_usage(copy.parent).free < used * 1.1:
            return
        with schema.alone(path) as is_alone:
            if not is_alone:
                return
        version = _pragma(connection, "data_version")
        os.close(open_private(copy, os.O_RDWR))
        connection.execute("pragma auto_vacuum = incremental")
        connection.execute("vacuum into ?", (str(copy),))
        recovery.sync(copy)
        with schema.alone(path) as is_alone:
            if is_alone and _pragma(connection, "data_version") == version:
                connection.close()
                if not _log_of(path).exists():  # If it does, some other program has the store open.
                    copy.replace(path.resolve())
                    recovery.sync(copy.parent)


@contextlib.contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    with contextlib.ExitStack() as stack:
        stack.callback(schema.share(path).release)
        try:
            connection = schema.connect(path)
        except sqlite3.OperationalError:
            # There is no room for the file through which processes share the log, so no other has the store open.
            connection = schema.connect(path, exclusive=True)
        stack.callback(connection.close)
        schema.version_of(connection, path)
        yield connection


def _truncate(connection: sqlite3.Connection, path: Path) -> None:
    pacer = Pacer(path)
    while _pragma(connection, "freelist_count"):
        # `execute` would stop after the first page.
        connection.executescript(f"pragma incremental_vacuum({max(1, pacer.budget() // _page_size(connection))})")
        connection.execute("pragma wal_checkpoint(passive)").fetchall()
        time.sleep(pacer.pause())


def _punch_holes(connection: sqlite3.Connection, path: Path, descriptor: int) -> None:
    """SQLite never reads a free page, so its blocks can go while the file keeps its length. Only Linux has the call."""
    if not hasattr(mmap, "MADV_REMOVE"):
        return
    _empty_log(connection)
    connection.execute("begin immediate")
    try:
        # Only with an empty log is the file itself what every reader sees.
        if _log_of(path).exists() and _log_of(path).stat().st_size:
            return
        with contextlib.suppress(OSError), mmap.mmap(descriptor, 0) as mapped:
            for start, end in _free_ranges(descriptor, _page_size(connection)):
                mapped.madvise(mmap.MADV_REMOVE, start, end - start)
    finally:
        connection.rollback()


def _free_ranges(descriptor: int, page_size: int) -> Iterator[tuple[int, int]]:
    """The header names the first trunk page of the free list. Each trunk names the next, and then its free pages."""
    pages: list[int] = []
    (trunk,) = struct.unpack(">I", os.pread(descriptor, 4, 32))
    while trunk:
        content = os.pread(descriptor, page_size, (trunk - 1) * page_size)
        trunk, count = struct.unpack_from(">II", content)
        pages += struct.unpack_from(f">{count}I", content, 8)
    for _, group in itertools.groupby(enumerate(sorted(pages)), lambda pair: pair[1] - pair[0]):
        run = [page for _, page in group]
        start, end = (run[0] - 1) * page_size, run[-1] * page_size
        # The system's pages may be larger than SQLite's, and only whole ones can go.
        start, end = start + -start % mmap.PAGESIZE, end - end % mmap.PAGESIZE
        if start < end:
            yield start, end


def _empty_log(connection: sqlite3.Connection) -> None:
    usual = _pragma(connection, "busy_timeout")
    connection.execute(f"pragma busy_timeout = {_CHECKPOINT_WAIT_MS}")
    connection.execute("pragma wal_checkpoint(truncate)").fetchall()
    connection.execute(f"pragma busy_timeout = {usual}")


def _log_of(path: Path) -> Path:
    return Path(f"{path.resolve()}-wal")


def _page_size(connection: sqlite3.Connection) -> int:
    return _pragma(connection, "page_size")


def _pragma(connection: sqlite3.Connection, name: str) -> int:
    return int(connection.execute(f"pragma {name}").fetchall()[0][0])
