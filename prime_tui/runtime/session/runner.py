"""Drives one loaded session from its inbox: runs controls at once, and starts a run when input is due."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from typing import Protocol

from prime_tui.agent.compaction import Compactor
from prime_tui.agent.journal import deliverable, is_user_steer
from prime_tui.agent.loop import Agent
from prime_tui.core import commands
from prime_tui.core.events import RunEnded
from prime_tui.runtime.base.services import Services, cancel_and_wait
from prime_tui.runtime.feature import SessionContext
from prime_tui.runtime.model.budget import LimitReached
from prime_tui.runtime.model.client import TreeRequests
from prime_tui.runtime.session.commands import CommandRunner
from prime_tui.runtime.session.features import FEATURES
from prime_tui.runtime.state import lifecycle, outcomes, runs
from prime_tui.store import StoreError
from prime_tui.store.inbox import InboxItem
from prime_tui.store.sessions import SessionGone, SessionInfo
from prime_tui.support.errors import UsageError

_INTERRUPTED = RunEnded("interrupted", "Interrupted.")


class TreeOwner(Protocol):
    """What a runner needs from the owner of its tree."""

    async def address(self, session: SessionInfo) -> None: ...

    def delete(self, session: SessionInfo) -> None: ...

    def rest(self, runner: "Runner") -> None:
        """This runner has dealt with its inbox, and may have nothing to do."""


class Runner:
    def __init__(self, services: Services, session: SessionInfo, tree_requests: TreeRequests, owner: TreeOwner) -> None:
        self.id, self.root_id = session.id, session.root_id
        self._services = services
        self._store = services.store
        self._owner = owner
        self._context = context = SessionContext(services, session, tree_requests, owner.address, FEATURES)
        self._journal, self._features = context.journal, context.features
        compactor = Compactor(context.journal, context.model, lambda: context.config, context.features)
        self._agent = Agent(context.journal, context.model, context.kernel, compactor, context.features)
        self._commands = CommandRunner(context)
        self._end_if_cancelled = _INTERRUPTED
        self._work: asyncio.Task[None] | None = None
        self._poked = asyncio.Event()
        self._has_mail = True
        """The inbox has not been dealt with since it last changed."""
        self._used_at = time.time()
        """Only work counts. The feed may repeat a change, so a look at the inbox does not."""
        self._attending = services.spawn(self._attend())

    @property
    def idle_since(self) -> float | None:
        """None while it cannot be unloaded."""
        is_busy = self._is_working or self._commands.is_busy or self._context.model.is_in_use
        is_busy = is_busy or any(each.is_busy for each in self._features)
        return None if is_busy else self._used_at

    @property
    def kernel_pid(self) -> int | None:
        return self._context.kernel.kernel_pid

    @property
    def has_work(self) -> bool:
        has_command = self._commands.is_busy and not self._context.model.is_paused
        return has_command or self.is_moving or any(each.waits_for_user for each in self._features)

    @property
    def is_moving(self) -> bool:
        """Whether anything will happen without the user. A waiting cell counts only through what it waits for."""
        model, features = self._context.model, self._features
        is_waiting = model.is_paused or self._context.kernel.is_waiting or any(each.waits_for_user for each in features)
        is_active = (self._is_working and not is_waiting) or self._has_mail or model.is_asking
        return is_active or any(each.has_work for each in features)

    @property
    def is_running_a_cell(self) -> bool:
        return self._context.kernel.is_running

    def poke(self) -> None:
        """The inbox may have changed."""
        self._has_mail = True
        self._poked.set()

    def interrupt(self) -> None:
        if self._work and not self._work.cancelling():
            self._work.cancel()

    async def close(self, *, for_good: bool = False) -> None:
        """A run that is under way is left open, for the next owner to go on with."""
        await cancel_and_wait(self._attending)
        self._journal.is_suspending = not (self._work and self._work.cancelling())
        await cancel_and_wait(self._work)
        closing = [each.close(for_good=for_good) for each in self._features]
        await asyncio.gather(*closing, self._context.kernel.close(keeps_state=not for_good))
        await self._context.kernel_starter.close()
        self._journal.live.forget()
        self._agent.drop_conversation()
        await self._store.write(lambda db: lifecycle.unload(db, self.id), durable=False)

    async def _attend(self) -> None:
        await self._contained(self._recover)
        while True:
            self._poked.clear()
            await self._contained(self._look_at_inbox)
            if not self._poked.is_set():
                self._has_mail = False
                self._owner.rest(self)
                await self._poked.wait()

    async def _contained(self, step: Callable[[], Awaitable[None]]) -> None:
        """A failure outside a run stops this agent, in a way that its parent and the user hear of, and nothing else."""
        try:
            await self._services.retry_store(step)
        except SessionGone:
            pass
        except Exception as error:
            problem = str(self._services.explain(error))
            await self._services.retry_store(
                lambda: self._store.write(lambda db: lifecycle.give_up(db, self.id, problem))
            )

    async def _recover(self) -> None:
        """Account for whatever ended with the last owner."""
        with contextlib.suppress(UsageError):  # A broken config fails the run, where the user will see it.
            await self._context.reload()
        await self._agent.recover()
        for feature in self._features:
            await feature.on_load()
        await self._store.write(lambda db: lifecycle.load(db, self.id), durable=False)

    async def _look_at_inbox(self) -> None:
        session, pending, is_acknowledged = await self._store.read(
            lambda db: (db.sessions.get(self.id), db.inbox.pending(self.id), db.inbox.is_acknowledged(self.id))
        )
        for feature in self._features:
            await feature.on_inbox_change()
        if not is_acknowledged:
            await self._store.write(lambda db: db.inbox.acknowledge(self.id), durable=False)
        if control := next((item for item in pending if item.lane == "control"), None):
            await self._run_control(session, control)
            return
        due = deliverable(session, pending)
        self._context.kernel.set_steered(any(map(is_user_steer, due)))
        if self._is_working:
            return
        if session.state == "running" or any(item.lane != "quiet" for item in due):
            self._work = self._services.spawn(self._contained(self._do_what_is_due))
            self._work.add_done_callback(self._on_work_done)
            return
        if session.owes_outcome:
            await self._store.write(lambda db: outcomes.report_if_settled(db, self.id))

    def _on_work_done(self, _: asyncio.Task[None]) -> None:
        self._used_at = time.time()
        self.poke()

    @property
    def _is_working(self) -> bool:
        return self._work is not None and not self._work.done()

    async def _run_control(self, session: SessionInfo, item: InboxItem) -> None:
        self._used_at = time.time()
        if isinstance(item.body, commands.Delete):
            self._owner.delete(session)
            return
        if isinstance(item.body, commands.Interrupt | commands.Stop | commands.MoveTo):
            if not self._is_working:
                await self._end_run(_INTERRUPTED)
            self.interrupt()
        if isinstance(item.body, commands.Halt) and item.body.end:
            await self._halt(item.body.end)
        if isinstance(item.body, commands.MoveTo):
            await cancel_and_wait(self._work)
        await self._commands.run(item)

    async def _halt(self, end: RunEnded) -> None:
        """Like an interrupt, but the run and its cell say which limit ended them."""
        before = self._journal.interruption
        self._end_if_cancelled, self._journal.interruption = end, end.text
        try:
            await cancel_and_wait(self._work)
        finally:
            self._end_if_cancelled, self._journal.interruption = _INTERRUPTED, before

    async def _do_what_is_due(self) -> None:
        """A run, or one queued command."""
        try:
            on_begin = self._features.record_run_start
            due = await self._store.write(lambda db: runs.begin(db, self.id, on_begin), durable=False)
            if isinstance(due, InboxItem):
                await self._commands.run(due)
            elif due:
                await self._end_run(await self._run())
        except asyncio.CancelledError:
            if not self._journal.is_suspending:
                await self._end_run(self._end_if_cancelled)
            raise

    async def _run(self) -> RunEnded:
        try:
            await self._context.reload()
            self._context.location.check()
            return RunEnded("done", await self._agent.run())
        except StoreError:
            raise
        except LimitReached as error:
            return RunEnded("limit", str(self._services.explain(error)), error.limit)
        except Exception as error:
            problem = self._services.explain(error)
            return RunEnded("misconfigured" if isinstance(problem, UsageError) else "failed", str(problem))

    async def _end_run(self, end: RunEnded) -> None:
        if end.outcome != "done":
            await self._agent.answer_open_calls("skipped", "Not run: the run ended first.")
        for feature in self._features:
            await feature.before_outcome()
        self._journal.live.forget()
        await self._services.retry_store(
            lambda: self._store.write(lambda db: runs.end(db, self.id, end, self._features.record_run_end))
        )
