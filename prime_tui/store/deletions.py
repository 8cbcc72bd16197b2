"""Where the work of deleted agents was kept, for whoever asked for the deletion, in whichever process."""

import json
import time

from prime_tui.store.table import Table


class Deletions(Table):
    def record(self, session_id: str, kept: list[str]) -> None:
        if kept:
            self._db.execute("replace into deletions values (?, ?, ?)", (session_id, time.time(), json.dumps(kept)))

    def kept_of(self, session_id: str) -> list[str]:
        row = self._db.execute("select kept from deletions where session_id = ?", (session_id,)).fetchone()
        return list(json.loads(row[0])) if row else []

    def forget_before(self, moment: float) -> None:
        self._db.execute("delete from deletions where time < ?", (moment,))
