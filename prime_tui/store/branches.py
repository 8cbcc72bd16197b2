"""A session's whole tree of events: moving within it, labels, and what forks share."""

from collections.abc import Collection
from dataclasses import dataclass

from prime_tui.core.events import Event
from prime_tui.store.change_feed import HARNESS
from prime_tui.store.event_log import event_from
from prime_tui.store.sessions import SessionInfo
from prime_tui.store.table import ANCESTRY, Table
from prime_tui.support.codec import to_json


@dataclass(frozen=True)
class EventTree:
    parents: dict[int, int | None]
    """Of every event."""
    events: dict[int, Event]
    """Only those that were asked for, and those with labels."""
    labels: dict[int, str]
    leaf_id: int | None


class Branches(Table):
    def move(self, session_id: str, leaf_id: int | None) -> None:
        """A new branch. The old one stays, pointing at where it ended."""
        self._update("sessions", session_id, branch_id=self._insert("branches", session_id=session_id, leaf_id=leaf_id))
        self._touch(session_id, "events")
        self._touch(*HARNESS)  # A session's entries follow its branch.

    def fork(self, session_id: str, event_id: int | None) -> None:
        self._update("sessions", session_id, fork_point=event_id)
        self._db.execute("update branches set leaf_id = ? where session_id = ?", (event_id, session_id))

    def leaf(self, session: SessionInfo) -> int | None:
        row = self._db.execute("select leaf_id from branches where id = ?", (session.branch_id,)).fetchone()
        return None if row[0] is None else int(row[0])

    def ancestry(self, event_id: int | None) -> list[int]:
        """An event and all before it, newest first."""
        return [row[0] for row in self._db.execute(f"{ANCESTRY} select id from path", (event_id,))]

    def holding(self, session: SessionInfo, event_ids: Collection[int]) -> set[int]:
        """Those of the events that are on its branch."""
        rows = (
            self._db.execute(
                """
            with recursive path (id) as (
                select ?1 union all select e.parent_id from events e join path using (id) where e.parent_id >= ?2
            ) select id from path where id in (select value from json_each(?3))
            """,
                (self.leaf(session), min(event_ids), to_json(list(event_ids))),
            )
            if event_ids
            else ()
        )
        return {row[0] for row in rows}

    def tree(self, session: SessionInfo, types: Collection[str] | None) -> EventTree:
        """`types` None is all."""
        rows = self._db.execute(
            f"""
            {ANCESTRY}
            select e.id, e.parent_id, e.session_id, e.time, l.text as label, case
                when ?3 = 'null' or l.text is not null or e.type in (select value from json_each(?3)) then e.body
            end as body
            from events e left join labels l on l.event_id = e.id
            where e.id in (select id from events where session_id = ?2 union select id from path) order by e.id
            """,
            (session.fork_point, session.id, to_json(types and list(types))),
        ).fetchall()
        return EventTree(
            {row["id"]: row["parent_id"] for row in rows},
            {row["id"]: event_from(row) for row in rows if row["body"]},
            {row["id"]: row["label"] for row in rows if row["label"]},
            self.leaf(session),
        )

    def label(self, event_id: int, text: str) -> None:
        self._db.execute("delete from labels where event_id = ?", (event_id,))
        if text:
            self._insert("labels", event_id=event_id, text=text)
