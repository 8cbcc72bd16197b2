"""One row per agent."""

import json
import secrets
import sqlite3
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypedDict, Unpack

from prime_tui.core.attention import AttentionRow
from prime_tui.core.events import Outcome
from prime_tui.core.thinking import ThinkingLevel
from prime_tui.store.orphan_events import OrphanEvents
from prime_tui.store.table import ANCESTRY, Changes, Table
from prime_tui.store.trees import Trees
from prime_tui.support.codec import from_json, to_json
from prime_tui.support.errors import UsageError, suggest
from prime_tui.support.text import one_line, slug

State = Literal["running", "idle", "inactive"]
Paused = Literal["paused", "stopped"]
"""A paused agent waits before its next request. A stopped one has had its run ended. Neither wakes for input."""
MAX_NAME = 80
_SELECT = """
    select *, (
        select json_group_array(json_array(a.id, kind, text, is_announced, since))
        from attention a where session_id = sessions.id
    ) as attention from sessions
"""
_ROOTS_IN_USE = """
    select root_id from sessions where coalesce(updated, created) >= ?
    or id in (select session_id from schedules where next_run is not null)
    or id in (select session_id from jobs where ended is null and kind = 'detached')
"""


class SessionGone(UsageError):
    """The session does not exist, or no longer does."""


@dataclass(frozen=True)
class Worktree:
    path: str
    branch: str
    source: str
    """The top of the checkout that it was made from, and merges into."""
    base: str
    """The commit that its unmerged changes are counted from."""
    is_set_up: bool = False
    set_up: str | None = None
    """A commit of its files just after the set-up command, on top of those before it."""
    ready_at: float = 0.0
    """When it had been made and set up. What is newer than that is the child's."""


@dataclass(frozen=True)
class WorkSummary:
    """What a child has changed in its worktree. Once all is merged, the counts are those of what was merged."""

    state: Literal["unmerged", "merged", "conflict"]
    files: int
    added: int
    removed: int
    mark: str
    """It changes whenever the work does."""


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
    attention: tuple[AttentionRow, ...]
    """Each reason that it needs the user: first what a cell waits for, and then the newest."""
    needs_user: str | None
    """The text of the first."""
    last_words: str
    context_tokens: int
    context_window: int | None
    lineage: str
    task: str
    paused: Paused | None
    owes_outcome: bool
    """Its parent has not yet heard how its task ended."""
    budget_tokens: int | None
    """Its share, with its descendants, of the tree's budget."""
    worktree: Worktree | None
    fork_point: int | None
    gateway: str | None
    read_only: bool
    outcome: Outcome | None
    """How its last run ended."""
    summary: str
    """What its last run came to, as one plain sentence. Empty for a run that an earlier version stored."""
    state_since: float | None
    """When its last run began or, once that is over, ended."""
    work: WorkSummary | None
    is_unread: bool
    """A run has ended since the user last saw its chat."""
    is_pinned: bool
    is_archived: bool

    @property
    def has_unmerged_work(self) -> bool:
        return self.work is not None and self.work.state != "merged"

    @property
    def ancestors(self) -> list[str]:
        """From the root down."""
        return self.lineage.split("/")[:-2]

    @property
    def awaits_approval(self) -> bool:
        return any(each.kind == "approval" for each in self.attention)

    @property
    def depth(self) -> int:
        return len(self.ancestors)


class SessionChanges(TypedDict, total=False):
    cwd: str
    project: str
    model: str
    thinking: ThinkingLevel
    created: float
    updated: float
    last_words: str
    context_tokens: int
    context_window: int | None
    task: str
    budget_tokens: int | None
    gateway: str | None
    read_only: bool
    is_unread: bool
    is_pinned: bool
    is_archived: bool


class Sessions(Table):
    def __init__(self, connection: sqlite3.Connection, changes: Changes, trees: Trees, orphans: OrphanEvents) -> None:
        super().__init__(connection, changes)
        self._trees = trees
        self._orphans = orphans

    def create(
        self,
        *,
        cwd: str,
        project: str,
        model: str,
        thinking: ThinkingLevel,
        parent: SessionInfo | None = None,
        session_id: str | None = None,
    ) -> str:
        session_id = session_id or new_id()
        self._insert(
            "sessions",
            id=session_id,
            root_id=parent.root_id if parent else session_id,
            parent_id=parent.id if parent else None,
            lineage=f"{parent.lineage if parent else ''}{session_id}/",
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
        self._change(session_id, **changes)

    def set_worktree(self, session_id: str, worktree: Worktree) -> None:
        self._change(session_id, worktree=to_json(worktree))

    def bring_into_view(self, session: SessionInfo) -> None:
        """The user has spoken to it, so it is no longer unread, and neither it nor any above it is archived."""
        if session.is_unread:
            self._change(session.id, is_unread=False)
        for each in self.some([*session.ancestors, session.id]):
            if each.is_archived:
                self._change(each.id, is_archived=False)

    def set_work(self, session_id: str, work: WorkSummary | None) -> None:
        self._change(session_id, work=work and to_json(work), is_work_counted=True)

    def dismiss_work(self, session_id: str, work: WorkSummary) -> None:
        self._db.execute("replace into dismissed_work values (?, ?)", (session_id, work.mark))
        self._touch_session(session_id)

    def outdate_work(self, session_id: str) -> None:
        """Its files or its base are about to change, so its summary must be counted again."""
        self._update("sessions", session_id, is_work_counted=False)

    def rename(self, session_id: str, name: str) -> None:
        name = one_line(self._secrets.redact(name), limit=10 * MAX_NAME)
        if not 0 < len(name) <= MAX_NAME:
            raise UsageError(f"A name needs 1 to {MAX_NAME} characters.")
        if self._is_taken(name, self.get(session_id)):
            raise UsageError(f"The name {name!r} is already in use. Choose another.")
        self._change(session_id, name=name)

    def name_after(self, session_id: str, text: str) -> None:
        """Give a nameless session a name that is easy to type, from the first words said to it."""
        if not self.get(session_id).name:
            text = self._secrets.redact(text)
            self._change(session_id, task=one_line(text, 500))
            self.name_like(session_id, slug(text))

    def name_like(self, session_id: str, wanted: str) -> None:
        session, stem = self.get(session_id), one_line(wanted, MAX_NAME - 13) or "session"
        names = (one_line(wanted, MAX_NAME) or stem, f"{stem}-{session_id[:4]}", f"{stem}-{session_id}")
        self.rename(session_id, next(name for name in names if not self._is_taken(name, session)))

    def discard_if_unused(self, session_id: str) -> None:
        for session in self._select("id = ? and updated is null", session_id):
            self.delete(session)
            self._orphans.remove_now(session.id)

    def delete(self, session: SessionInfo) -> None:
        """One session. What it spent stays in the ledger, and its events until `Store.remove_loose_events`."""
        self._touch_session(session.id)
        self._touch(session.id, "schedules")
        self._db.execute("delete from sessions where id = ?", (session.id,))
        # A fork inherits the events that it shares.
        may_share = "fork_point >= (select min(id) from events where session_id = ?)"
        for fork in self._select(f"fork_point is not null and {may_share} order by created", session.id):
            inherit = "update events set session_id = ?2 where session_id = ?3 and id in (select id from path)"
            self._db.execute(f"{ANCESTRY} {inherit}", (fork.fork_point, fork.id, session.id))
        self._orphans.discard(session.id)
        self._touch(session.id, "inbox")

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
        listed = "select name from sessions where name != '' and updated is not null order by updated desc limit 2000"
        names = [row[0] for row in self._db.execute(listed)]
        raise SessionGone(f"There is no session {reference!r}.{suggest(reference, names)}")

    def roots(self, project: str | None = None, limit: int = -1) -> list[SessionInfo]:
        """Most recently used first."""
        where = f"parent_id is null and updated is not null and {'project = ?1' if project else '?1 is null'}"
        return self._select(f"{where} order by updated desc limit ?2", project, limit)

    def projects_of_roots(self) -> dict[str, str]:
        return dict(self._db.execute("select id, project from sessions where parent_id is null").fetchall())

    def directories(self) -> list[str]:
        return [row[0] for row in self._db.execute("select distinct cwd from sessions")]

    def children(self, parent_id: str, limit: int = -1) -> list[SessionInfo]:
        """In the order they were started."""
        return self._select("parent_id = ? order by rowid limit ?", parent_id, limit)

    def count_children(self, parent_id: str, *, owing: bool = False) -> int:
        query = "select count(*) from sessions where parent_id = ?" + (" and owes_outcome" if owing else "")
        return int(self._db.execute(query, (parent_id,)).fetchone()[0])

    def subtree(self, session: SessionInfo) -> list[SessionInfo]:
        """The session and its descendants, each before its own children."""
        return self._select("lineage >= ?1 and lineage < ?1 || 'g' order by lineage", session.lineage)

    def models(self, root_id: str) -> list[str]:
        return [row[0] for row in self._db.execute("select distinct model from sessions where root_id = ?", (root_id,))]

    def some(self, ids: Iterable[str]) -> list[SessionInfo]:
        return self._select("id in (select value from json_each(?)) order by lineage", to_json(list(ids)))

    def active(self) -> list[SessionInfo]:
        """Those that are running or need the user."""
        return self._select(
            "id in (select id from sessions where state = 'running' union select session_id from attention)"
        )

    def search(self, text: str, below: SessionInfo | None, project: str | None, limit: int) -> list[SessionInfo]:
        """Those with that name come first, then those with it in their name."""
        words = text.lower().split()[:10]
        return self._select(
            "updated is not null and lineage > ? and lineage < ? and coalesce(project = ?, 1)"
            + " and instr(lower(id || ' ' || name || ' ' || task || ' ' || last_words), ?)" * len(words)
            + " order by lower(name) = ? desc, instr(lower(name), ?) > 0 desc, updated desc limit ?",
            below.lineage if below else "",
            f"{below.lineage if below else ''}g",
            None if below else project,
            *words,
            *[" ".join(words)] * 2,
            limit,
        )

    def with_worktrees(self) -> list[SessionInfo]:
        return self._select("worktree is not null")

    def with_unmerged_work(self) -> list[SessionInfo]:
        """Those in conflict too, and those that are running again."""
        return self._select("json_extract(work, '$.state') != 'merged'")

    def with_uncounted_work(self) -> list[SessionInfo]:
        return self._select("worktree is not null and not is_work_counted")

    def roots_with_work(self) -> list[str]:
        return [row[0] for row in self._db.execute("select distinct root_id from sessions where id in unfinished")]

    def roots_unused_since(self, moment: float) -> list[SessionInfo]:
        return self._select(f"parent_id is null and root_id not in ({_ROOTS_IN_USE})", moment)

    def trees_unused_since(self, moment: float) -> dict[str, list[str]]:
        """The ids in each, by its root. Those with a worktree are left out. It works on a store of any version."""
        kept = f"{_ROOTS_IN_USE} or worktree is not null"
        query = f"select root_id, json_group_array(id) from sessions where root_id not in ({kept}) group by root_id"
        return {root_id: json.loads(ids) for root_id, ids in self._db.execute(query, (moment,))}

    def with_work(self, root_id: str) -> list[SessionInfo]:
        """Those that a new owner must look at."""
        return self._select("id in unfinished and +root_id = ? order by rowid", root_id)

    def _change(self, session_id: str, **values: object) -> None:
        self._update("sessions", session_id, **values)
        self._touch_session(session_id)

    def _is_taken(self, name: str, session: SessionInfo) -> bool:
        where = "name = ? and parent_id is ? and id != ? and updated is not null"
        return bool(self._select(where, name, session.parent_id, session.id))

    def _select(self, where: str, *parameters: object) -> list[SessionInfo]:
        return [self._info(row) for row in self._db.execute(f"{_SELECT} where {where}", parameters)]

    def _info(self, row: sqlite3.Row) -> SessionInfo:
        values = dict(row)
        is_abandoned = row["state"] != "inactive" and self._trees.owner(row["root_id"]) is None
        values["state"] = "inactive" if is_abandoned else row["state"]
        values["cut_short"] = is_abandoned and row["state"] == "running"
        for flag in ("queue_held", "owes_outcome", "read_only", "is_unread", "is_pinned", "is_archived"):
            values[flag] = bool(row[flag])
        del values["is_work_counted"]
        values["work"] = row["work"] and from_json(WorkSummary, row["work"])
        values["worktree"] = row["worktree"] and from_json(Worktree, row["worktree"])
        rows = (
            AttentionRow(each[0], each[1], each[2], bool(each[3]), each[4]) for each in json.loads(row["attention"])
        )
        attention = values["attention"] = tuple(
            sorted(rows, key=lambda each: (each.kind not in ("approval", "question", "plan"), -each.id))
        )
        values["needs_user"] = attention[0].text if attention else None
        return SessionInfo(**values)


def new_id() -> str:
    return secrets.token_hex(6)
