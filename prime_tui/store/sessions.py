"""One row per agent."""

import re
import secrets
import sqlite3
import time
from dataclasses import dataclass
from typing import Literal, TypedDict, Unpack

from prime_tui.errors import UsageError, suggest
from prime_tui.events import ThinkingLevel
from prime_tui.store.table import Changes, Table
from prime_tui.store.trees import Trees
from prime_tui.text import one_line

State = Literal["running", "idle", "inactive"]
MAX_NAME = 80


class SessionGone(UsageError):
    """The session does not exist, or no longer does."""


@dataclass(frozen=True)
class SessionInfo:
    id: str
    root_id: str
    parent_id: str | None
    name: str
    cwd: str
    project: str
    model: str
    thinking: ThinkingLevel
    branch_id: int
    created: float
    updated: float | None
    state: State
    cut_short: bool
    """Its owner died during a run, which goes on when the tree is next addressed."""
    queue_held: bool
    """The user's queued input waits until they release it."""
    needs_user: str | None
    last_words: str
    context_tokens: int
    context_window: int | None


class SessionChanges(TypedDict, total=False):
    cwd: str
    project: str
    model: str
    thinking: ThinkingLevel
    updated: float
    state: State
    queue_held: bool
    needs_user: str | None
    last_words: str
    context_tokens: int
    context_window: int | None


class Sessions(Table):
    def __init__(self, connection: sqlite3.Connection, changes: Changes, trees: Trees) -> None:
        super().__init__(connection, changes)
        self._trees = trees

    def create(
        self, *, cwd: str, project: str, model: str, thinking: ThinkingLevel, parent: SessionInfo | None = None
    ) -> str:
        session_id = secrets.token_hex(6)
        self._insert(
            "sessions",
            id=session_id,
            root_id=parent.root_id if parent else session_id,
            parent_id=parent.id if parent else None,
            name="",
            cwd=cwd,
            project=project,
            model=model,
            thinking=thinking,
            created=time.time(),
        )
        self._update("sessions", session_id, branch_id=self._insert("branches", session_id=session_id))
        self._touch(session_id, "session")
        return session_id

    def update(self, session_id: str, **changes: Unpack[SessionChanges]) -> None:
        self._update("sessions", session_id, **changes)
        self._touch(session_id, "session")

    def rename(self, session_id: str, name: str) -> None:
        name = one_line(name, limit=10 * MAX_NAME)
        if not 0 < len(name) <= MAX_NAME:
            raise UsageError(f"A name needs 1 to {MAX_NAME} characters.")
        if self._is_taken(name, self.get(session_id)):
            raise UsageError(f"The name {name!r} is already in use. Choose another.")
        self._update("sessions", session_id, name=name)
        self._touch(session_id, "session")

    def name_after(self, session_id: str, text: str) -> None:
        """Give a nameless session a name that is easy to type, from the first words said to it."""
        session = self.get(session_id)
        if not session.name:
            stem = "-".join(re.findall(r"[^\W_]+", one_line(text).lower())[:4])[:32].strip("-") or "session"
            self.rename(session_id, f"{stem}-{session_id[:4]}" if self._is_taken(stem, session) else stem)

    def discard_if_unused(self, session_id: str) -> None:
        if self._db.execute("delete from sessions where id = ? and updated is null", (session_id,)).rowcount:
            self._db.execute("delete from events where session_id = ?", (session_id,))
            self._touch(session_id, "session")

    def get(self, session_id: str) -> SessionInfo:
        for session in self._select("id = ?", session_id):
            return session
        raise SessionGone(f"The session {session_id} no longer exists.")

    def find(self, reference: str) -> SessionInfo:
        """The session that a user means by an id, a name or the start of an id."""
        for condition in ("id = ?1", "name = ?1 and parent_id is null", "name = ?1", "id >= ?1 and id < ?1 || 'g'"):
            matches = self._select(f"{condition} and updated is not null limit 6", reference) if reference else []
            if len(matches) == 1:
                return matches[0]
            if matches:
                candidates = ", ".join(f"{match.id} ({match.name})" for match in matches)
                raise UsageError(f"{reference!r} could be any of these sessions: {candidates}.")
        names = [row[0] for row in self._db.execute("select name from sessions where name != '' order by updated desc")]
        raise SessionGone(f"There is no session {reference!r}.{suggest(reference, names[:2000])}")

    def roots(self, project: str | None = None, limit: int = -1) -> list[SessionInfo]:
        """Most recently used first."""
        where = "parent_id is null and updated is not null and (?1 is null or project = ?1)"
        return self._select(f"{where} order by updated desc limit ?2", project, limit)

    def in_tree(self, root_id: str) -> list[SessionInfo]:
        return self._select("root_id = ? order by rowid", root_id)

    def reclaim(self, root_id: str) -> list[SessionInfo]:
        """For a new owner: nothing is loaded yet. Returns the sessions that have work to go on with."""
        self._db.execute("update sessions set state = 'inactive' where root_id = ? and state = 'idle'", (root_id,))
        return self._select(
            "root_id = ? and (state = 'running' or id in (select session_id from inbox)"
            " or id in (select session_id from jobs where ended is null))",
            root_id,
        )

    def _is_taken(self, name: str, session: SessionInfo) -> bool:
        where = "name = ? and parent_id is ? and id != ? and updated is not null"
        return bool(self._select(where, name, session.parent_id, session.id))

    def _select(self, where: str, *parameters: object) -> list[SessionInfo]:
        return [self._info(row) for row in self._db.execute(f"select * from sessions where {where}", parameters)]

    def _info(self, row: sqlite3.Row) -> SessionInfo:
        values = dict(row)
        is_abandoned = row["state"] != "inactive" and self._trees.owner(row["root_id"]) is None
        values["state"] = "inactive" if is_abandoned else row["state"]
        values["cut_short"] = is_abandoned and row["state"] == "running"
        values["queue_held"] = bool(row["queue_held"])
        return SessionInfo(**values)
