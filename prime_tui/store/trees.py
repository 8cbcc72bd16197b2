"""What a whole tree of agents shares: the settings that every owner uses, and who the owner is."""

import sqlite3
from dataclasses import dataclass, field
from typing import Any, Literal

from prime_tui.core.config import Approval, Limits, SandboxConfig
from prime_tui.core.goals import Autonomy
from prime_tui.core.lessons import Edit
from prime_tui.core.plans import PlanMode
from prime_tui.store.locks import TreeLocks
from prime_tui.store.table import Changes, Table
from prime_tui.support.codec import from_json, to_json


@dataclass(frozen=True)
class TreeSettings:
    python: str | None = None
    """The project's interpreter. None where it has none."""
    environment: dict[str, str] = field(default_factory=dict)
    """The user's variables, without any that look secret."""
    trust_project: bool = False
    trust_extensions: bool = False
    """Trust from before a project could have hooks and extensions does not cover them."""
    system_prompt: str = ""
    """What the user adds to it."""
    context: str | None = None
    """The file or folder that the root's kernel binds to `context`."""
    no_harness: bool = False
    """Nothing learned is used, and nothing is learned."""
    lessons: tuple[int, ...] | None = None
    """For an evaluation: these versions stand in for all that was learned elsewhere, and no write outlives the tree."""
    drafts: tuple[Edit, ...] = ()
    """Changes to `lessons` that are in no refinement: a study's so far, or those that a run is to try."""
    is_study: bool = False
    copy_of: str | None = None
    """For a replay: the project that its directory is a copy of."""
    approval: Approval = "off"
    sandbox: SandboxConfig | None = None
    """Stored whole, so that no later edit of a config can widen it."""
    gateway: str | None = None
    """Where its kernels run: a name from the config, or an address."""
    plan_mode: PlanMode | None = None
    """Set until the user approves a plan. It is apart from `sandbox`, so that ending it lifts nothing else."""


@dataclass(frozen=True)
class Pause:
    """Why no agent of a tree may send a request."""

    cause: Literal["budget", "quota"]
    text: str
    until: float | None = None


class Trees(Table):
    def __init__(self, connection: sqlite3.Connection, changes: Changes, locks: TreeLocks) -> None:
        super().__init__(connection, changes)
        self._locks = locks
        self._owners: dict[str, int | None] = {}
        self._rows: dict[str, sqlite3.Row | None] = {}
        """Both are kept for one transaction."""

    def save_settings(self, root_id: str, settings: TreeSettings) -> None:
        self._db.execute(
            "insert into trees (root_id, settings) values (?1, ?2) on conflict (root_id) do update set settings = ?2",
            (root_id, to_json(settings)),
        )
        self._rows.pop(root_id, None)
        self._touch(root_id, "session")

    def settings(self, root_id: str) -> TreeSettings:
        row = self._db.execute("select settings from trees where root_id = ?", (root_id,)).fetchone()
        return from_json(TreeSettings, row[0]) if row else TreeSettings()

    def approval(self, root_id: str) -> Approval:
        """Without reading all the settings, since each step asks."""
        row = self._db.execute(
            "select json_extract(settings, '$.approval') from trees where root_id = ?", (root_id,)
        ).fetchone()
        return row[0] if row and row[0] else "off"

    def plan_mode(self, root_id: str) -> PlanMode | None:
        query = "select json_extract(settings, '$.plan_mode') from trees where root_id = ?"
        row = self._db.execute(query, (root_id,)).fetchone()
        return row[0] if row else None

    def limits(self, root_id: str) -> Limits:
        return from_json(Limits, self._column(root_id, "limits") or "{}")

    def set_limits(self, root_id: str, limits: Limits) -> None:
        self._set(root_id, limits=to_json(limits), has_warned=False)

    def pause(self, root_id: str) -> Pause | None:
        stored = self._column(root_id, "pause")
        return from_json(Pause, stored) if stored else None

    def set_pause(self, root_id: str, pause: Pause | None) -> None:
        self._set(root_id, pause=pause and to_json(pause))

    def autonomy(self, root_id: str) -> Autonomy | None:
        stored = self._column(root_id, "autonomy")
        return from_json(Autonomy, stored) if stored else None

    def set_autonomy(self, root_id: str, autonomy: Autonomy | None) -> None:
        deadline = autonomy.round.started + autonomy.config.timeout_ms / 1000 if autonomy and autonomy.round else None
        self._set(root_id, autonomy=autonomy and to_json(autonomy), deadline=deadline)
        self._touch(root_id, "schedules")

    def deadline(self, root_id: str) -> float | None:
        stored = self._column(root_id, "deadline")
        return None if stored is None else float(stored)

    def clear_deadline(self, root_id: str) -> None:
        self._set(root_id, deadline=None)

    def announced(self, root_id: str) -> str:
        return str(self._column(root_id, "announced") or "")

    def set_announced(self, root_id: str, news: str) -> None:
        self._db.execute("update trees set announced = ? where root_id = ?", (news, root_id))
        self._rows.pop(root_id, None)

    def spawned(self, root_id: str) -> int:
        return int(self._column(root_id, "spawned") or 0)

    def count_spawn(self, root_id: str) -> None:
        self._set(root_id, spawned=self.spawned(root_id) + 1)

    def warn_once(self, root_id: str) -> bool:
        """True the first time after each change of the limits."""
        query = "update trees set has_warned = 1 where root_id = ? and not has_warned"
        return self._db.execute(query, (root_id,)).rowcount > 0

    def set_owner(self, root_id: str, pid: int | None) -> None:
        self._set(root_id, owner_pid=pid)
        self._owners.pop(root_id, None)
        self._touch(root_id, "schedules")

    def owner(self, root_id: str) -> int | None:
        """The pid of the living process that runs this tree."""
        if root_id not in self._owners:
            row = self._db.execute("select owner_pid from trees where root_id = ?", (root_id,)).fetchone()
            self._owners[root_id] = row[0] if row and row[0] and self._locks.is_owned(root_id) else None
        return self._owners[root_id]

    def owners(self) -> dict[str, int]:
        """The pid for each tree that has a living owner."""
        roots = self._db.execute("select root_id from trees where owner_pid is not null").fetchall()
        return {row[0]: pid for row in roots if (pid := self.owner(row[0]))}

    def is_settled(self, root_id: str) -> bool:
        """No run, no input that could be delivered, no outcome on its way, no awaited job and no open review."""
        row = self._db.execute(
            """
            select 1 from unfinished cross join sessions s using (id) where root_id = ? and (
                state = 'running'
                or (owes_outcome and s.id not in (select session_id from attention) and paused is null and not exists (
                    select 1 from sessions child where child.parent_id = s.id and child.owes_outcome))
                or exists (select 1 from inbox where session_id = s.id and lane != 'quiet'
                           and (lane = 'control' or not (s.paused is not null or (from_user and s.queue_held))))
                or exists (select 1 from jobs where session_id = s.id and ended is null and (kind in ('task', 'user')
                    or (kind = 'detached' and s.id in (select session_id from goals where status = 'active'))))
                or exists (select 1 from refinements where session_id = s.id and phase != 'closed')
            ) limit 1
            """,
            (root_id,),
        )
        return row.fetchone() is None

    def _column(self, root_id: str, column: str) -> Any:
        if root_id not in self._rows:
            query = "select limits, pause, spawned, autonomy, deadline, announced from trees where root_id = ?"
            self._rows[root_id] = self._db.execute(query, (root_id,)).fetchone()
        return row[column] if (row := self._rows[root_id]) else None

    def _set(self, root_id: str, **values: object) -> None:
        assignments = ", ".join(f"{column} = ?" for column in values)
        self._db.execute(f"update trees set {assignments} where root_id = ?", (*values.values(), root_id))
        self._rows.pop(root_id, None)
        self._touch(root_id, "session")
