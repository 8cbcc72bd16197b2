"""Events are append-only and point to their parent. A branch is a pointer to a leaf."""

import sqlite3
import time
from collections.abc import Iterable
from typing import TypeVar

from prime_tui.core.events import Body, Compacted, Event
from prime_tui.store.sessions import SessionGone
from prime_tui.store.table import ANCESTRY, Table, stored_size
from prime_tui.support.codec import from_json, to_json
from prime_tui.support.errors import UsageError

B = TypeVar("B", bound=Body)
_PAGE = 500


class EventLog(Table):
    def append(self, session_id: str, body: Body) -> int:
        branch_id, leaf_id = self._head(session_id)
        event_id = self.insert(session_id, leaf_id, time.time(), body)
        self._update("branches", branch_id, leaf_id=event_id)
        self._touch(session_id, "events")
        return event_id

    def insert(self, session_id: str, parent_id: int | None, when: float, body: Body) -> int:
        """An event on no branch yet."""
        stored = to_json(body)
        event_id = self._insert(
            "events", parent_id=parent_id, session_id=session_id, time=when, type=body.tag, body=stored
        )
        self._db.execute(
            "insert into search (rowid, text) select id, search_text(body) from events where id = ?", (event_id,)
        )
        return event_id

    def stored_size(self, event_id: int) -> int:
        return stored_size(self._db, event_id)

    def get(self, event_id: int) -> Event:
        for event in self.ending_at(event_id, limit=1):
            return event
        raise UsageError(f"There is no event {event_id}.")

    def context(self, session_id: str) -> list[Event]:
        """The part of the branch that requests are built from: all since what the last compaction kept."""
        return self.context_at(self._head(session_id)[1])

    def context_at(self, event_id: int | None) -> list[Event]:
        events: list[Event] = []
        page = self.ending_at(event_id, limit=_PAGE)
        while page:
            events[:0] = page
            if last := next((event for event in reversed(page) if isinstance(event.body, Compacted)), None):
                assert isinstance(last.body, Compacted)
                return self.ending_at(event_id, after=(last.body.kept_from or last.id) - 1)
            page = self.ending_at(page[0].parent_id, limit=_PAGE)
        return events

    def branch(self, session_id: str, *, after: int = 0, limit: int = -1) -> list[Event]:
        """The end of the session's branch, oldest first: at most `limit` events, all newer than `after`."""
        return self.ending_at(self._head(session_id)[1], after=after, limit=limit)

    def ending_at(self, event_id: int | None, *, after: int = 0, limit: int = -1) -> list[Event]:
        rows = self._db.execute(
            """
            with recursive path (id, parent_id) as (
                select id, parent_id from events where id = ?1 and id > ?2
                union all
                select e.id, e.parent_id from events e join path on e.id = path.parent_id where e.id > ?2
                limit ?3
            )
            select events.* from path cross join events using (id) order by id
            """,
            (event_id, after, limit),
        )
        return [event_from(row) for row in rows]

    def all_of_type(self, session_id: str, kind: type[Body]) -> list[Event]:
        """On the whole branch, oldest first."""
        query = f"{ANCESTRY} select events.* from path cross join events using (id) where type = ?2 order by id"
        return [event_from(row) for row in self._db.execute(query, (self._head(session_id)[1], kind.tag))]

    def some(self, ids: Iterable[int]) -> list[Event]:
        query = "select * from events where id in (select value from json_each(?)) order by id"
        return [event_from(row) for row in self._db.execute(query, (to_json(list(ids)),))]

    def in_use(self, ids: Iterable[int]) -> set[int]:
        """Those of the events that still belong to a session."""
        query = "select e.id from json_each(?) cross join events e on e.id = value join sessions s on s.id = session_id"
        return {row[0] for row in self._db.execute(query, (to_json(list(ids)),))}

    def replies_awaiting_cells(self, start: float, end: float) -> list[Event]:
        """In any session, those whose cells may have been running at some time between two moments."""
        rows = self._db.execute(
            """
            select e.* from sessions s cross join events e on e.id in (
                select id from events where session_id = s.id and type = 'assistant_message' and time <= ?2
                order by id desc limit 2
            )
            where (s.state = 'running' or s.updated >= ?1) and s.created <= ?2
              and (select count(*) from json_each(e.body, '$.blocks') where json_extract(value, '$.type') = 'tool_call')
                > (select count(*) from events where session_id = s.id and type = 'cell_result'
                   and id > e.id and time < ?1)
            order by e.id desc
            """,
            (start, end),
        )
        return [event_from(row) for row in rows]

    def in_tree(self, root_id: str, *, after: int) -> list[Event]:
        """What every agent of a tree did since an event, in the order it happened."""
        rows = self._db.execute(
            "select e.* from events e cross join sessions s on s.id = e.session_id"
            " where e.id > ? and s.root_id = ? order by e.id",
            (after, root_id),
        )
        return [event_from(row) for row in rows]

    def of_session(self, session_id: str, *, after: int, limit: int = -1) -> list[Event]:
        """On any branch, oldest first."""
        query = "select * from events where session_id = ? and id > ? order by id limit ?"
        return [event_from(row) for row in self._db.execute(query, (session_id, after, limit))]

    def commands_in_tree(self, root_id: str) -> list[tuple[str | None, bool]]:
        """Each shell command that its agents ran, or None for a gate, and whether it passed."""
        agents = "session_id in (select id from sessions where root_id = ?1)"
        query = f"""
            select json_extract(value, '$.target'), json_extract(value, '$.failed') is not true
            from events, json_each(body, '$.actions')
            where {agents} and events.type = 'cell_result' and json_extract(value, '$.kind') = 'bash'
            union all select null, json_extract(body, '$.passed') from events
            where {agents} and type = 'gate_ran' and json_extract(body, '$.is_skipped') is not true
        """
        return [(command, bool(passed)) for command, passed in self._db.execute(query, (root_id,))]

    def around(self, session_id: str, event_id: int, count: int) -> list[Event]:
        """That many events of its branch until it, and of the session after it."""
        return self.ending_at(event_id, limit=count) + self.of_session(session_id, after=event_id, limit=count)

    def latest_id(self) -> int:
        return int(self._db.execute("select coalesce(max(id), 0) from events").fetchone()[0])

    def last(self, session_id: str, kind: type[B], *, after: int = 0) -> B | None:
        row = self._db.execute(
            "select body from events where session_id = ? and type = ? and id > ? order by id desc limit 1",
            (session_id, kind.tag, after),
        ).fetchone()
        return from_json(kind, row[0]) if row else None

    def of_type(self, session_id: str, kind: type[B], *, after: int, limit: int = -1) -> list[tuple[Event, B]]:
        """On any branch, oldest first."""
        query = "select * from events where session_id = ? and type = ? and id > ? order by id limit ?"
        events = map(event_from, self._db.execute(query, (session_id, kind.tag, after, limit)))
        return [(event, event.body) for event in events if isinstance(event.body, kind)]

    def last_id(self, session_id: str, kind: type[Body]) -> int:
        query = "select coalesce(max(id), 0) from events where session_id = ? and type = ?"
        return int(self._db.execute(query, (session_id, kind.tag)).fetchone()[0])

    def _head(self, session_id: str) -> tuple[int, int | None]:
        row = self._db.execute(
            "select b.id, b.leaf_id from sessions s join branches b on b.id = s.branch_id where s.id = ?", (session_id,)
        ).fetchone()
        if row is None:
            raise SessionGone(f"The session {session_id} no longer exists.")
        return row[0], row[1]


def event_from(row: sqlite3.Row) -> Event:
    return Event(row["id"], row["parent_id"], row["session_id"], row["time"], from_json(Body, row["body"]))
