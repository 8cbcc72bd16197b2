"""Studies of a project's history, what they have read, and what is kept from them."""

from collections.abc import Mapping
from dataclasses import replace

from prime_tui.core.studies import Role, Study
from prime_tui.store.table import Table
from prime_tui.support.codec import from_json, to_json


class Studies(Table):
    def add(self, study: Study) -> Study:
        study = replace(study, id=self._insert("studies", project=study.project, state=""))
        self.save(study)
        return study

    def save(self, study: Study, *, is_finished: bool = False) -> None:
        self._update("studies", study.id, state=to_json(study), is_finished=is_finished)

    def unfinished(self, project: str) -> Study | None:
        row = self._db.execute("select state from studies where project = ? and not is_finished", (project,)).fetchone()
        return from_json(Study, row[0]) if row else None

    def roles(self, project: str) -> dict[str, Role]:
        return dict(self._db.execute("select name, role from study_roles where project = ?", (project,)).fetchall())

    def set_roles(self, project: str, roles: Mapping[str, Role]) -> None:
        self._db.executemany("replace into study_roles values (?, ?, ?)", [(project, *each) for each in roles.items()])

    def read_to(self, session_id: str) -> int:
        row = self._db.execute("select event_id from studied where session_id = ?", (session_id,)).fetchone()
        return int(row[0]) if row else 0

    def mark_read(self, events: Mapping[str, int]) -> None:
        rows = [(event_id, session_id) for session_id, event_id in events.items()]
        self._db.executemany("replace into studied select id, ? from sessions where id = ?", rows)
