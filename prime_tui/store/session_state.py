"""Writing a session's state and its attention rows. An import contract keeps this to `runtime.state`."""

import time
from collections.abc import Iterable
from typing import TypedDict, Unpack

from prime_tui.core.attention import AttentionKind
from prime_tui.core.events import Outcome
from prime_tui.store.sessions import Paused, State
from prime_tui.store.table import Table


class StateChanges(TypedDict, total=False):
    state: State
    paused: Paused | None
    queue_held: bool
    owes_outcome: bool
    outcome: Outcome | None
    summary: str
    state_since: float


class SessionState(Table):
    def set(self, session_id: str, **changes: Unpack[StateChanges]) -> None:
        self._update("sessions", session_id, **changes)
        self._touch_session(session_id)
        if "paused" in changes:
            self._touch(session_id, "schedules")

    def set_loaded(self, session_id: str, is_loaded: bool) -> None:
        """A run that is open stays so."""
        query = "update sessions set state = ? where id = ? and state != 'running'"
        self._db.execute(query, ("idle" if is_loaded else "inactive", session_id))
        self._touch(session_id, "session")

    def set_tree_unloaded(self, root_id: str) -> None:
        self._db.execute("update sessions set state = 'inactive' where root_id = ? and state = 'idle'", (root_id,))

    def hold_for_edit(self, session_id: str, is_editing: bool) -> None:
        """Stored as 2, so that ending an edit cannot lift the hold of an interrupt that came meanwhile."""
        before, after = (0, 2) if is_editing else (2, 0)
        query = "update sessions set queue_held = ? where id = ? and queue_held = ?"
        self._db.execute(query, (after, session_id, before))
        self._touch(session_id, "session")

    def add_attention(self, session_id: str, kind: AttentionKind, text: str) -> None:
        """It replaces any other of its kind. The same words again are no news, and keep their row."""
        values = (session_id, kind, self._secrets.redact(text))
        self._db.execute("delete from attention where session_id = ? and kind = ? and text != ?", values)
        insert = "insert or ignore into attention (session_id, kind, text, since) values (?, ?, ?, ?)"
        if self._db.execute(insert, (*values, time.time())).rowcount:
            self._touch_session(session_id)

    def clear_attention(self, session_id: str, kinds: Iterable[AttentionKind]) -> None:
        query = "delete from attention where session_id = ? and kind = ?"
        if self._db.executemany(query, [(session_id, kind) for kind in kinds]).rowcount:
            self._touch_session(session_id)

    def set_announced(self, attention_id: int) -> None:
        self._update("attention", attention_id, is_announced=True)
