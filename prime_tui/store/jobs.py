"""Shell commands that run beside an agent."""

import time
from dataclasses import dataclass
from typing import Literal

from prime_tui.store.table import Table

JobKind = Literal["task", "service", "detached", "user"]
"""Work waits for a task but not for a service. A detached job outlives its owner. "user" is a `!command`."""


@dataclass(frozen=True)
class Job:
    id: int
    session_id: str
    command: str
    kind: JobKind
    started: float
    pid: int | None
    pid_started: float | None
    ended: float | None
    exit_code: int | None
    """Negative for a signal. None while it runs, or if nobody saw it end."""

    @property
    def is_live(self) -> bool:
        return self.ended is None


class Jobs(Table):
    def add(self, session_id: str, command: str, kind: JobKind) -> Job:
        job_id = self._insert("jobs", session_id=session_id, command=command, kind=kind, started=time.time())
        self._touch(session_id, "jobs")
        return self._select("id = ?", job_id)[0]

    def set_process(self, job: Job, pid: int, pid_started: float | None) -> None:
        self._update("jobs", job.id, pid=pid, pid_started=pid_started)

    def end(self, job: Job, exit_code: int | None) -> None:
        self._update("jobs", job.id, ended=time.time(), exit_code=exit_code)
        self._touch(job.session_id, "jobs")

    def forget_processes(self) -> None:
        """For a copy of a store: the processes of its live jobs are the original's."""
        self._db.execute("update jobs set pid = null, pid_started = null")

    def get(self, session_id: str, job_id: int) -> Job | None:
        return next(iter(self._select("id = ? and session_id = ?", job_id, session_id)), None)

    def sessions_at_work(self, start: float, end: float) -> list[str]:
        """Those with a job of the agent's, other than a service, that ran at some time between two moments."""
        query = (
            "select distinct session_id from jobs where kind in ('task', 'detached')"
            " and started <= ?2 and coalesce(ended, ?1) >= ?1"
        )
        return [row[0] for row in self._db.execute(query, (start, end))]

    def live(self, session_id: str) -> list[Job]:
        return self._select("session_id = ? and ended is null order by id", session_id)

    def recent(self, session_id: str, limit: int = 100) -> list[Job]:
        return self._select("session_id = ? order by ended is not null, id desc limit ?", session_id, limit)

    def _select(self, where: str, *parameters: object) -> list[Job]:
        return [Job(**row) for row in self._db.execute(f"select * from jobs where {where}", parameters)]
