"""The moments worth learning from, and whether anything has learned from each."""

import time

from prime_tui.core.moments import Moment
from prime_tui.store.table import Table

PASSED_OVER = 0


class Moments(Table):
    def add(self, root_id: str, moment: Moment) -> None:
        self._insert("moments", root_id=root_id, time=time.time(), **vars(moment))
        self._touch(root_id, "session")

    def of_tree(self, root_id: str, refinement_id: int | None = None) -> list[Moment]:
        """Those that a refinement was given, or else the new ones. Oldest first."""
        query = "select kind, session_id, event_id, text from moments where root_id = ? and refinement_id is ?"
        return [Moment(*row) for row in self._db.execute(f"{query} order by id", (root_id, refinement_id))]

    def of_agent(self, session_id: str) -> list[Moment]:
        query = "select kind, session_id, event_id, text from moments where session_id = ? order by id"
        return [Moment(*row) for row in self._db.execute(query, (session_id,))]

    def count_corrections(self, root_id: str) -> int:
        """The moments at which the user stepped in."""
        query = "select count(*) from moments where root_id = ? and kind not in ('recovery', 'gate')"
        return int(self._db.execute(query, (root_id,)).fetchone()[0])

    def give_to(self, root_id: str, refinement_id: int) -> None:
        """All that are new."""
        query = "update moments set refinement_id = ? where root_id = ? and refinement_id is null"
        self._db.execute(query, (refinement_id, root_id))
        self._touch(root_id, "session")
