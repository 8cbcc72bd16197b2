"""Events without a session, which no listing or search shows.

A session appears or disappears in one short transaction. Its events are written before that, or removed after it, in
as many transactions as it takes.
"""

import sqlite3
from collections.abc import Iterable

from prime_tui.store.locks import TreeLocks
from prime_tui.store.table import Changes, Table, stored_size
from prime_tui.support.codec import to_json
from prime_tui.support.errors import UsageError

_MOST_EVENTS = 1000


class OrphanEvents(Table):
    def __init__(self, connection: sqlite3.Connection, changes: Changes, locks: TreeLocks) -> None:
        super().__init__(connection, changes)
        self._locks = locks

    def discard(self, session_id: str) -> None:
        self._db.execute("replace into loose_events values (?, null)", (session_id,))

    def claim(self, session_ids: Iterable[str], importer: str) -> None:
        """Events of these sessions may now be written, and stay while the lock `importer` is held."""
        try:
            self._db.executemany("insert into loose_events values (?, ?)", [(each, importer) for each in session_ids])
        except sqlite3.IntegrityError:
            raise UsageError("Another process is importing some of the same agents. Try again later.") from None

    def keep(self, importer: str) -> None:
        """Call it in the transaction that creates their sessions."""
        self._db.execute("delete from loose_events where importer = ?", (importer,))

    def abandon(self, importer: str) -> None:
        self._db.execute("update loose_events set importer = null where importer = ?", (importer,))

    def any_discarded(self) -> bool:
        query = "select 1 from loose_events join events using (session_id) where importer is null limit 1"
        return self._db.execute(query).fetchone() is not None

    def size(self) -> int:
        """About how many bytes wait to be removed."""
        discarded = self._db.execute("select session_id from loose_events where importer is null").fetchall()
        return sum(self.size_of(session_id) for (session_id,) in discarded)

    def size_of(self, session_id: str) -> int:
        """About how many bytes deleting a session would remove."""
        query = "select total(length(cast(body as blob))) from events where session_id = ?"
        return int(self._db.execute(query, (session_id,)).fetchone()[0])

    def remove_some(self, budget: int) -> bool:
        """Remove about `budget` bytes of those that no living import has claimed. True if there may be more."""
        for (importer,) in self._db.execute("select distinct importer from loose_events").fetchall():
            if importer and not self._locks.is_owned(importer):
                self.abandon(importer)
        for (session_id,) in self._db.execute("select session_id from loose_events where importer is null").fetchall():
            while budget > 0 and (removed := self._remove_oldest(session_id, budget)):
                budget -= removed
            if budget <= 0:
                return True
            self._db.execute("delete from loose_events where session_id = ?", (session_id,))
        return False

    def remove_now(self, session_id: str) -> None:
        """For a deleted session that is known to be small."""
        while self._remove_oldest(session_id, 1_000_000):
            pass
        self._db.execute("delete from loose_events where session_id = ?", (session_id,))

    def _remove_oldest(self, session_id: str, budget: int) -> int:
        """Returns the bytes removed. Going in order frees whole pages, and suits the search index."""
        ids, removed = [], 0
        query = "select id from events where session_id = ? order by id limit ?"
        for (event_id,) in self._db.execute(query, (session_id, _MOST_EVENTS)).fetchall():
            ids.append(event_id)
            removed += stored_size(self._db, event_id)
            if removed >= budget:
                break
        chosen, values = "from events where id in (select value from json_each(?))", (to_json(ids),)
        unindex = "insert into search (search, rowid, text) select 'delete', id, search_text(body)"
        self._db.execute(f"{unindex} {chosen} and id > (select coalesce(max(up_to), 0) from search_backlog)", values)
        self._db.execute(f"delete {chosen}", values)
        return removed
