"""Carrying out the commands in a session's inbox."""

import asyncio

from prime_tui.agent.prompts import prompt
from prime_tui.agent.session_kernel import SessionKernel
from prime_tui.core import commands
from prime_tui.core.events import ModelChanged, Note, Notice
from prime_tui.runtime.approvals.feature import Approvals
from prime_tui.runtime.base.services import Services
from prime_tui.runtime.context import SessionContext
from prime_tui.runtime.history.feature import History
from prime_tui.runtime.jobs.feature import JobRunner
from prime_tui.runtime.learning.refiner import ask_to_refine
from prime_tui.runtime.state import lifecycle
from prime_tui.runtime.workspace.rewind import Rewinder
from prime_tui.store import Tables
from prime_tui.store.inbox import InboxItem
from prime_tui.support.errors import PrimeError, UsageError


class Orders:
    def __init__(
        self,
        services: Services,
        site: SessionContext,
        jobs: JobRunner,
        workbench: SessionKernel,
        remembering: History,
        rewinder: Rewinder,
        approvals: Approvals,
    ) -> None:
        self._services = services
        self._store = services.store
        self._site = site
        self._jobs = jobs
        self._workbench = workbench
        self._remembering = remembering
        self._rewinder = rewinder
        self._approvals = approvals
        self._id = site.session.id
        self._effects: set[asyncio.Task[None]] = set()

    @property
    def is_busy(self) -> bool:
        return bool(self._effects)

    async def obey(self, item: InboxItem) -> None:
        """The row goes first, with all that the command stores. So nothing is done twice, even across a crash.

        A queued command is waited for. One sent at once is not, so that the next can be obeyed.
        """
        if isinstance(item.body, commands.MoveTo):
            # Its row stays until it is done, which keeps every other row back, and says how far it has come.
            await self._carry_out(item)
            await self._store.write(lambda db: db.inbox.remove(item))
            return
        if not await self._store.write(lambda db: self._consume(db, item)):
            return
        if isinstance(item.body, commands.SetModel | commands.SetThinking | commands.Refine):
            return
        effect = self._services.spawn(self._carry_out(item))
        self._effects.add(effect)
        effect.add_done_callback(self._effects.discard)
        if item.lane == "later":
            await asyncio.wait([effect])

    def _consume(self, db: Tables, item: InboxItem) -> bool:
        if not db.inbox.remove(item):
            return False
        session = db.sessions.get(self._id)
        match item.body:
            case commands.SetModel(model):
                db.sessions.update(self._id, model=model, context_window=None)
                db.events.append(self._id, ModelChanged(model, session.thinking))
            case commands.SetThinking(level):
                db.sessions.update(self._id, thinking=level)
                db.events.append(self._id, ModelChanged(session.model, level))
            case commands.Refine() as order:
                try:
                    ask_to_refine(db, self._site.viewer(db), order, "/refine")
                except UsageError as error:
                    db.events.append(self._id, Notice(str(error), "error"))
            case commands.Stop() if item.lane == "later":
                lifecycle.stop(db, session)
        return True

    async def _carry_out(self, item: InboxItem) -> None:
        try:
            match item.body:
                case commands.Interrupt():
                    await self._jobs.kill_all("user")
                case commands.Approve() as answer:
                    await self._approvals.answer(answer)
                case commands.Halt():
                    await self._jobs.kill_all("task")
                case commands.Stop():
                    await self._jobs.kill_all("user", "task", "service", "detached")
                case commands.KillJob(job_id):
                    await self._jobs.kill(job_id, wakes_agent=True)
                case commands.Btw(question):
                    await self._remembering.answer_aside(question)
                case commands.MoveTo() as move:
                    await self._rewinder.move(item, move)
                case commands.RestartKernel():
                    await self._restart_kernel()
                case commands.RunShell(command):
                    await self._site.reload()
                    job = await self._jobs.start(
                        command, "user", self._site.session.cwd, self._site.location.environment
                    )
                    await self._jobs.finished(job.id)
        except PrimeError as error:
            notice = Notice(f"{item.body}: {error}", "error")
            await self._store.write(lambda db: db.events.append(self._id, notice))

    async def _restart_kernel(self) -> None:
        had_kernel = await self._workbench.close(keeps_state=False)

        def tell(db: Tables) -> None:
            if had_kernel:
                db.inbox.put(
                    self._id, "quiet", Note("kernel", prompt("kernel_lost", why=", because the user restarted it"))
                )
            db.events.append(self._id, Notice("The kernel was restarted."))

        await self._store.write(tell)
