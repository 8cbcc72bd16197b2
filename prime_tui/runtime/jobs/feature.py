"""A session's background jobs, and the user's own `!commands`. They belong to the owner, not to the kernel."""

import asyncio
import contextlib
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from prime_tui.agent.prompts import prompt
from prime_tui.core import commands
from prime_tui.core.events import JobEnded, Note, ShellRan
from prime_tui.kernel.detached_jobs import DetachedProcess
from prime_tui.kernel.host_calls import HostCalls, caller_is_listening
from prime_tui.repl.command import shell_argv
from prime_tui.runtime.base.services import cancel_and_wait
from prime_tui.runtime.feature import Feature, SessionContext, summary_line
from prime_tui.runtime.jobs import job_logs
from prime_tui.store import Tables
from prime_tui.store.inbox import InboxItem
from prime_tui.store.jobs import Job, JobKind
from prime_tui.support.async_tasks import shielded
from prime_tui.support.errors import UsageError
from prime_tui.support.paths import private_dir
from prime_tui.support.text import one_line

SILENT_SECONDS = 30 * 60
_CHECK_SECONDS = 2.0


class _Process(Protocol):
    async def wait(self) -> int | None: ...

    async def terminate(self) -> None: ...


@dataclass
class _Live:
    job: Job
    process: _Process
    watcher: asyncio.Task[None] | None = None
    wakes_agent: bool = True


@dataclass
class _Silence:
    since: float
    log_size: int = 0
    is_reported: bool = False

    def has_grown_long(self, log_size: int, now: float) -> bool:
        if log_size != self.log_size:
            self.since, self.log_size = now, log_size
        return not self.is_reported and now - self.since >= SILENT_SECONDS


class Jobs(Feature):
    def __init__(self, context: SessionContext) -> None:
        super().__init__(context)
        self._live: dict[int, _Live] = {}

    @property
    def host_calls(self) -> HostCalls:
        return {
            "job.start": self._call_start,
            "job.list": self._call_list,
            "job.status": self._call_status,
            "job.tail": self._call_tail,
            "job.kill": self._call_kill,
            "job.wait": self._call_wait,
        }

    @property
    def is_busy(self) -> bool:
        return bool(self._live)

    @property
    def has_work(self) -> bool:
        return any(live.job.kind in ("task", "user") for live in self._live.values())

    async def carry_out_command(self, item: InboxItem) -> None:
        match item.body:
            case commands.Interrupt():
                await self._kill_all("user")
            case commands.Halt():
                await self._kill_all("task")
            case commands.Stop():
                await self._kill_all("user", "task", "service", "detached")
            case commands.KillJob(job_id):
                await self.kill(job_id, wakes_agent=True)
            case commands.RunShell(command):
                await self._context.reload()
                job = await self.start(command, "user", self._context.session.cwd, self._context.location.environment)
                await self.finished(job.id)

    async def state_for_summary(self) -> list[str]:
        jobs = await self._store.read(lambda db: db.jobs.live(self._id))
        return summary_line("Running jobs", [f"{job.id} ({one_line(job.command, 60)})" for job in jobs])

    async def run_to_end(
        self, command: str, timeout: float, lines: int = 10, max_bytes: int = 2000
    ) -> tuple[int | None, str]:
        """For the harness's own commands. Returns the exit code and the last of the output."""
        job = await self.start(command, "task", self._context.session.cwd, self._context.location.environment, timeout)
        try:
            await self.finished(job.id)
        finally:
            await self._call_kill(job.id)
        return (await self._get(job.id)).exit_code, self._tail(job, lines, max_bytes)

    async def on_load(self) -> None:
        """Find the detached jobs that an earlier owner left. Its other jobs ended with it."""
        for job in await self._store.read(lambda db: db.jobs.live(self._id)):
            if job.kind == "detached" and job.pid and job.pid_started:
                self._watch(job, DetachedProcess(job.pid, job.pid_started, self._log(job)), None)
            else:
                await self._record_end(job, None, wakes_agent=job.kind == "task")

    async def start(
        self, command: str, kind: JobKind, cwd: str, environment: Mapping[str, str], timeout: float | None = None
    ) -> Job:
        # Shielded, or an interrupt could leave a job that is recorded but never watched.
        return await shielded(self._start(command, kind, cwd, environment, timeout))

    async def finished(self, job_id: int) -> None:
        if (live := self._live.get(job_id)) and live.watcher:
            await asyncio.wait([live.watcher])

    async def kill(self, job_id: int, *, wakes_agent: bool) -> None:
        await self._get(job_id)
        if live := self._live.get(job_id):
            live.wakes_agent = wakes_agent
            await live.process.terminate()
            await self.finished(job_id)

    async def _kill_all(self, *kinds: JobKind, wakes_agent: bool = False) -> None:
        doomed = [job_id for job_id, live in self._live.items() if live.job.kind in kinds]
        await asyncio.gather(*(self.kill(job_id, wakes_agent=wakes_agent) for job_id in doomed))

    async def close(self, *, for_good: bool) -> None:
        if for_good:
            await self._kill_all("detached")
        await self._kill_all("service", "user")
        await self._kill_all("task", wakes_agent=True)
        await cancel_and_wait(*(live.watcher for live in self._live.values()))

    async def _start(
        self, command: str, kind: JobKind, cwd: str, environment: Mapping[str, str], timeout: float | None
    ) -> Job:
        recorded = command.encode(errors="replace").decode()
        job = await self._store.write(lambda db: db.jobs.add(self._id, recorded, kind))
        argv, log = shell_argv(command), self._log(job)
        try:
            private_dir(log.parent)
            if kind == "detached":
                detached = DetachedProcess.start(argv, cwd, environment, log)
                self._watch(job, detached, timeout)
                await self._store.write(lambda db: db.jobs.set_process(job, detached.pid, detached.started))
            else:
                launcher = await self._context.kernel_starter.launcher()
                self._watch(job, await launcher.start(argv=argv, cwd=cwd, environment=environment, log=log), timeout)
        except Exception:
            await self._store.write(lambda db: db.jobs.end(job, None))
            raise
        return job

    def _watch(self, job: Job, process: _Process, timeout: float | None) -> None:
        live = self._live[job.id] = _Live(job, process)
        live.watcher = self._services.spawn(self._until_end(live, timeout))

    async def _until_end(self, live: _Live, timeout: float | None) -> None:
        deadline = time.monotonic() + (timeout or float("inf"))
        silence = _Silence(self._services.clock.now())
        try:
            while True:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(min(_CHECK_SECONDS, max(deadline - time.monotonic(), 0.05))):
                        exit_code = await live.process.wait()
                    break
                if silence.has_grown_long(job_logs.trim(self._log(live.job)), self._services.clock.now()):
                    await self._services.retry_store(
                        lambda: self._store.write(lambda db: self._ask_about(db, live.job, silence))
                    )
                if time.monotonic() >= deadline:
                    await live.process.terminate()
            await self._record_end(live.job, exit_code, live.wakes_agent)
        finally:
            del self._live[live.job.id]

    def _ask_about(self, db: Tables, job: Job, silence: _Silence) -> None:
        """A goal waits for its jobs, and one that hangs would hold it for good."""
        session = db.sessions.get(self._id)
        if (
            job.kind in ("task", "detached")
            and session.state != "running"
            and db.goals.active([*session.ancestors, session.id])
        ):
            text = prompt("silent_job", id=job.id, minutes=SILENT_SECONDS // 60, command=job.command)
            db.inbox.put(session.id, "steer", Note("silent_job", text, f"job {job.id} is silent", wants_reply=True))
            silence.is_reported = True

    async def _record_end(self, job: Job, exit_code: int | None, wakes_agent: bool) -> None:
        output = self._tail(job, 200 if job.kind == "user" else 20, 12_000 if job.kind == "user" else 3000)

        def record(db: Tables) -> None:
            db.jobs.end(job, exit_code)
            if job.kind == "user":
                db.events.append(job.session_id, ShellRan(job.command, exit_code, output, time.time() - job.started))
                told = prompt("user_shell", command=job.command, exit_code=exit_code, output=output)
                db.inbox.put(job.session_id, "quiet", Note("shell", told))
            else:
                ended = JobEnded(job.id, job.command, exit_code, output, str(self._log(job)))
                db.inbox.put(job.session_id, "steer" if wakes_agent else "quiet", ended)

        await self._services.retry_store(lambda: self._store.write(record))

    async def _take_notice(self, job_id: int) -> None:
        """The cell has learnt of this job's end, so no message need follow."""

        def take(db: Tables) -> None:
            for item in db.inbox.pending(self._id):
                if isinstance(item.body, JobEnded) and item.body.job == job_id:
                    db.inbox.remove(item)

        await self._store.write(take)

    async def _get(self, job_id: int) -> Job:
        if job := await self._store.read(lambda db: db.jobs.get(self._id, job_id)):
            return job
        raise UsageError(f"This session has no job {job_id}.")

    def _log(self, job: Job) -> Path:
        return job_logs.log_path(self._services.home, job)

    def _tail(self, job: Job, lines: int, max_bytes: int) -> str:
        return self._context.secrets.redact(job_logs.read_tail(self._log(job), lines, max_bytes))

    def _handle(self, job: Job) -> dict[str, object]:
        return {"id": job.id, "command": job.command, "kind": job.kind, "log": str(self._log(job))}

    async def _call_start(
        self, command: str, kind: JobKind, cwd: str, environment: dict[str, str], timeout: float | None
    ) -> object:
        if self._context.location.gateway:
            raise UsageError("A kernel on another machine cannot start jobs. Await bash(...), or use subprocess.Popen.")
        if kind not in ("task", "service") and (kind != "detached" or self._context.location.sandbox):
            raise UsageError("Nothing can outlive the sandbox, so a job here cannot be detached.")
        return self._handle(await self.start(command, kind, cwd, environment, timeout))

    async def _call_list(self) -> object:
        jobs = await self._store.read(lambda db: db.jobs.recent(self._id))
        return [self._handle(job) for job in jobs if job.kind != "user"]

    async def _call_status(self, id: int) -> object:
        job = await self._get(id)
        return {"running": job.is_live, "exit_code": job.exit_code}

    async def _call_tail(self, id: int, lines: int) -> object:
        return self._tail(await self._get(id), max(1, int(lines)), 1_000_000)

    async def _call_kill(self, id: int) -> None:
        await self.kill(id, wakes_agent=False)
        await self._take_notice(id)

    async def _call_wait(self, id: int) -> object:
        await self.finished(id)
        job = await self._get(id)
        if caller_is_listening():
            await self._take_notice(id)
        return {"output": self._tail(job, 1_000_000, 4_000_000), "exit_code": job.exit_code}
