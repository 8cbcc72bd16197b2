"""Opening the database file: its journal mode, its version and the numbered migrations."""

import contextlib
import os
import sqlite3
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import psutil

from prime_tui.store import recovery
from prime_tui.store.disk_reserve import keep_reserve
from prime_tui.store.search import search_text
from prime_tui.support.errors import UsageError
from prime_tui.support.file_lock import FileLock
from prime_tui.support.paths import open_private

MIGRATIONS = sorted((Path(__file__).parent / "migrations").glob("[0-9]*.sql"))
_BUSY_SECONDS = 30
_NETWORK_FILE_SYSTEMS = ("nfs", "cifs", "smb", "afpfs", "afs", "9p", "ceph", "lustre", "gpfs", "webdav")
_NETWORK_FUSE = ("fuse.sshfs", "fuse.glusterfs", "fuse.rclone")


class _Connection(sqlite3.Connection):
    """A query that an exception has cut short lives on in its traceback, and would pin later reads to the past."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._cursors: weakref.WeakSet[sqlite3.Cursor] = weakref.WeakSet()

    def execute(self, sql: str, parameters: Any = (), /) -> sqlite3.Cursor:
        cursor = super().execute(sql, parameters)
        self._cursors.add(cursor)
        return cursor

    def rollback(self) -> None:
        for cursor in list(self._cursors):
            cursor.close()
        super().rollback()


def connect(path: Path, *, exclusive: bool = False) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None, factory=_Connection)
    connection.create_function("search_text", 1, search_text, deterministic=True)
    connection.row_factory = sqlite3.Row
    try:
        if exclusive:
            connection.execute("pragma locking_mode = exclusive")
        connection.executescript(
            "pragma foreign_keys = on; pragma synchronous = full; pragma journal_size_limit = 16000000;"
        )
    except BaseException:
        connection.close()
        raise
    return connection


def prepare(path: Path, other_pids: Callable[[], list[int]]) -> FileLock:
    """Bring the file to this version, and return the shared lock that every user of it holds."""

    def others() -> str:
        return ", ".join(map(str, other_pids())) or "on another machine"

    had_a_store = path.with_suffix(".lock").exists()
    with alone(path) as only_user:
        if path.exists() and recovery.is_blank(path) and recovery.has_old_data(path.parent):
            raise recovery.damaged(path, "it is empty")
        # Only when missing: closing any descriptor of the file drops this process's SQLite locks on it.
        if not path.exists():
            if not only_user:
                raise UsageError(f"{path} was moved while in use. First run `prime-tui shutdown`, to end: {others()}.")
            if had_a_store:
                recovery.set_aside(path.parent)
            os.close(open_private(path, os.O_RDWR))
        with contextlib.closing(connect(path)) as connection:
            version = version_of(connection, path)
            if only_user:
                if version == 0:  # Only a new file can be given the means to get shorter.
                    connection.execute("pragma auto_vacuum = incremental")
                # WAL needs shared memory, and corrupts a database that two machines open.
                connection.execute(f"pragma journal_mode = {'truncate' if is_on_network(path) else 'wal'}")
                _migrate(connection, version)
            elif version < len(MIGRATIONS):
                raise UsageError(f"The store needs an upgrade. First stop the other prime-tui processes: {others()}.")
        keep_reserve(path.parent)
        if only_user:
            only_user.release()
        return share(path)


def share(path: Path) -> FileLock:
    in_use = FileLock(path.with_suffix(".lock"))
    in_use.acquire(shared=True, wait=True)
    return in_use


@contextlib.contextmanager
def alone(path: Path) -> Iterator[FileLock | None]:
    """No process opens the store meanwhile. Gives the lock on it, or None if one has it open already."""
    one_at_a_time, in_use = FileLock(path.with_suffix(".opening")), FileLock(path.with_suffix(".lock"))
    try:
        one_at_a_time.acquire(wait=True)
        yield in_use if in_use.acquire() else None
    finally:
        in_use.release()
        one_at_a_time.release()


def version_of(connection: sqlite3.Connection, path: Path) -> int:
    version = int(connection.execute("pragma user_version").fetchone()[0])
    if version > len(MIGRATIONS):
        raise UsageError(
            f"{path} was written by a newer prime-tui (format {version}; this one reads up to "
            f"{len(MIGRATIONS)}). Upgrade prime-tui. The store was not changed."
        )
    return version


def find_damage(path: Path) -> str | None:
    """For a store that no process uses. Raises UsageError if it is too new."""
    try:
        with contextlib.closing(connect(path)) as connection:
            if version_of(connection, path) == 0:
                return "it is empty"
            verdict = str(connection.execute("pragma quick_check(1)").fetchall()[0][0])
    except sqlite3.DatabaseError as error:
        return str(error)
    return None if verdict == "ok" else verdict


def is_on_network(path: Path) -> bool:
    mounts = [mount for mount in psutil.disk_partitions(all=True) if path.resolve().is_relative_to(mount.mountpoint)]
    innermost = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    return innermost is not None and innermost.fstype.startswith(_NETWORK_FILE_SYSTEMS + _NETWORK_FUSE)


def _migrate(connection: sqlite3.Connection, version: int) -> None:
    for number, script in enumerate(MIGRATIONS[version:], version + 1):
        connection.executescript(f"begin immediate;\n{script.read_text()}\npragma user_version = {number}; commit;")
