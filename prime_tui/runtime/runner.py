"""Drives one loaded session from its inbox: obeys commands at once, and starts a run when input is due."""

import asyncio
import contextlib
import time
from dataclasses import replace

from prime_tui import commands
from prime_tui.agent.journal import Journal, deliverable, is_user_steer
from prime_tui.agent.live import LiveDraft
from prime_tui.agent.loop import Agent
from prime_tui.agent.request import LOST_CELL
from prime_tui.agent.workbench import Workbench, kernel_lost
from prime_tui.errors import PrimeError, UsageError
from prime_tui.events import CellResult, Message, ModelChanged, Note, Notice, RunEnded
from prime_tui.runtime.door import Door
from prime_tui.runtime.jobs import JobRunner
from prime_tui.runtime.services import Services, cancel_and_wait
from prime_tui.runtime.site import SessionSite
from prime_tui.store import StoreError, Tables
from prime_tui.store.inbox import InboxItem
from prime_tui.store.sessions import SessionChanges, SessionInfo
from prime_tui.text import one_line

_INTERRUPTED = RunEnded("interrupted", "Interrupted.")


class Runner:
    def __init__(self, services: Services, session: SessionInfo) -> None:
        self.id = session.id
        self._services = services
        self._store = services.store
        self._site = SessionSite(services, session)
        self._jobs = JobRunner(services, self._site)
        self._journal = Journal(services.store, session, LiveDraft(session.id, services.drafts))
        self._workbench = Workbench(self._site, self._journal, self._jobs.host_calls, self._tell_model)
        self._agent = Agent(self._journal, Door(services, self._site), self._site, self._workbench)
        self._work: asyncio.Task[None] | None = None
        self._poked = asyncio.Event()
        self._attending = services.spawn(self._attend())

    def poke(self) -> None:
        """The inbox may have changed."""
        self._poked.set()

    async def close(self) -> None:
        await cancel_and_wait(self._attending)
        await cancel_and_wait(self._work)
        await asyncio.gather(self._jobs.close(), self._workbench.close())
        await self._store.write(lambda db: db.sessions.update(self.id, state="inactive"))

    async def _attend(self) -> None:
        await self._services.patiently(self._recover)
        while True:
            self._poked.clear()
            await self._services.patiently(self._look_at_inbox)
            await self._poked.wait()

    async def _recover(self) -> None:
        """Account for whatever ended with the last owner."""
        with contextlib.suppress(UsageError):  # A broken config fails the run, where the user will see it.
            await self._site.reload()
        await self._agent.answer_open_calls("lost", LOST_CELL)
        await self._jobs.recover()
        bodies = (event.body for event in reversed(self._journal.events))
        last = next(
            (b for b in bodies if isinstance(b, CellResult) or (isinstance(b, Note) and b.topic == "kernel")), None
        )
        if isinstance(last, CellResult):
            await self._journal.append(kernel_lost("ended when prime-tui last stopped."))

        def mark_loaded(db: Tables) -> None:
            db.drafts.clear(self.id)
            if db.sessions.get(self.id).state == "inactive":
                db.sessions.update(self.id, state="idle")

        await self._store.write(mark_loaded, durable=False)

    async def _look_at_inbox(self) -> None:
        session, pending, is_acknowledged = await self._store.read(
            lambda db: (db.sessions.get(self.id), db.inbox.pending(self.id), db.inbox.is_acknowledged(self.id))
        )
        if not is_acknowledged:
            await self._store.write(lambda db: db.inbox.acknowledge(self.id), durable=False)
        if control := next((item for item in pending if item.lane == "control"), None):
            await self._obey(control)
            return
        due = deliverable(session, pending)
        self._workbench.set_steered(any(map(is_user_steer, due)))
        if not self._is_working and (session.state == "running" or any(item.lane != "quiet" for item in due)):
            self._work = self._services.spawn(self._services.patiently(self._take_turn))
            self._work.add_done_callback(lambda _: self.poke())

    @property
    def _is_working(self) -> bool:
        return self._work is not None and not self._work.done()

    async def _take_turn(self) -> None:
        """Do the next thing that is due: a run, or one queued command."""
        try:
            due = await self._store.write(self._begin, durable=False)
            if isinstance(due, InboxItem):
                await self._obey(due)
            elif due:
                await self._end_run(await self._run())
        except asyncio.CancelledError:
            await self._end_run(_INTERRUPTED)
            raise

    def _begin(self, db: Tables) -> InboxItem | bool:
        """A command to obey, or whether a run is on."""
        session = db.sessions.get(self.id)
        due = [item for item in deliverable(session, db.inbox.pending(self.id)) if item.lane != "quiet"]
        if session.state == "running" or not due:
            return session.state == "running"
        if not isinstance(due[0].body, Message):
            return due[0]
        db.inbox.change(due[0], lane="steer")  # A follow-up's time has come.
        db.sessions.update(self.id, state="running", needs_user=None)
        return True

    async def _run(self) -> RunEnded:
        try:
            await self._site.reload()
            self._site.check_directory()
            self._services.spawn(self._warm_up())
            return RunEnded("done", await self._agent.run())
        except StoreError:
            raise
        except Exception as error:
            problem = self._services.explain(error)
            return RunEnded("misconfigured" if isinstance(problem, UsageError) else "failed", str(problem))

    async def _warm_up(self) -> None:
        """The launcher does its imports while the model writes. If it cannot, the first cell will say so."""
        with contextlib.suppress(PrimeError):
            await self._site.launcher()

    async def _end_run(self, end: RunEnded) -> None:
        if end.outcome != "done":
            await self._agent.answer_open_calls("skipped", "Not run: the run ended first.")
        self._journal.live.forget()

        def record(db: Tables) -> None:
            if db.sessions.get(self.id).state != "running":
                return
            changes = SessionChanges(state="idle", updated=time.time(), last_words=one_line(end.text))
            if end.outcome in ("failed", "misconfigured"):
                # What is queued would only fail the same way. Other input must not start that over and over.
                changes |= SessionChanges(queue_held=True, needs_user=end.text)
                for item in db.inbox.pending(self.id):
                    if item.lane == "steer" and not item.from_user:
                        db.inbox.change(item, lane="quiet")
            db.drafts.clear(self.id)
            db.events.append(self.id, end)
            db.sessions.update(self.id, **changes)

        await self._store.write(record)

    async def _obey(self, item: InboxItem) -> None:
        """The row goes first, with all that the command stores. So nothing is done twice, even across a crash."""
        command = item.body
        if isinstance(command, commands.Interrupt | commands.Stop) and item.lane == "control":
            await self._interrupt()
        if not await self._store.write(lambda db: self._consume(db, item)):
            return
        effect = self._services.spawn(self._carry_out(item))
        if item.lane == "later":
            await asyncio.wait([effect])

    async def _interrupt(self) -> None:
        if self._work and self._is_working and not self._work.cancelling():
            self._work.cancel()
        elif not self._is_working:
            await self._end_run(_INTERRUPTED)

    def _consume(self, db: Tables, item: InboxItem) -> bool:
        if not db.inbox.remove(item):
            return False
        session = db.sessions.get(self.id)
        match item.body:
            case commands.SetModel(model):
                session = replace(session, model=model)
                db.sessions.update(self.id, model=model, context_window=None)
            case commands.SetThinking(level):
                session = replace(session, thinking=level)
                db.sessions.update(self.id, thinking=level)
            case _:
                return True
        db.events.append(self.id, ModelChanged(session.model, session.thinking))
        return True

    async def _carry_out(self, item: InboxItem) -> None:
        try:
            match item.body:
                case commands.Interrupt():
                    await self._jobs.kill_all("user")
                case commands.Stop():
                    await self._jobs.kill_all("user", "task", "service", "detached")
                case commands.KillJob(job_id):
                    await self._jobs.kill(job_id, wakes_agent=True)
                case commands.RestartKernel():
                    if await self._workbench.close():
                        await self._tell_model(replace(kernel_lost("was restarted by the user."), caption=""))
                    await self._tell_user(Notice("The kernel was restarted."))
                case commands.RunShell(command):
                    await self._site.reload()
                    job = await self._jobs.start(command, "user", self._site.session.cwd, self._site.environment)
                    await self._jobs.finished(job.id)
        except PrimeError as error:
            await self._tell_user(Notice(f"{item.body}: {error}", "error"))

    async def _tell_model(self, note: Note) -> None:
        await self._store.write(lambda db: db.inbox.put(self.id, "quiet", note))

    async def _tell_user(self, notice: Notice) -> None:
        await self._store.write(lambda db: db.events.append(self.id, notice))
