"""Drives one loaded session from its inbox: obeys commands at once, and starts a run when input is due."""

import asyncio
import contextlib
import importlib
import time
from collections.abc import Awaitable, Callable
from typing import Protocol

from prime_tui.agent.compaction import Compactor
from prime_tui.agent.journal import Journal, deliverable, is_user_steer
from prime_tui.agent.live_draft import LiveDraft
from prime_tui.agent.loop import Agent, Hooks
from prime_tui.agent.request import LOST_CELL
from prime_tui.agent.session_kernel import SessionKernel
from prime_tui.core import commands
from prime_tui.core.events import CellResult, GateRan, Note, Notice, Outcome, RunEnded
from prime_tui.runtime.approvals.feature import Approvals
from prime_tui.runtime.base.git import GitError
from prime_tui.runtime.base.services import Services, cancel_and_wait
from prime_tui.runtime.children.messages import Messaging
from prime_tui.runtime.children.spawning import Children
from prime_tui.runtime.context import SessionContext
from prime_tui.runtime.goals.feature import PursuitCalls
from prime_tui.runtime.goals.gates import Gates
from prime_tui.runtime.history.feature import History
from prime_tui.runtime.jobs.feature import JobRunner
from prime_tui.runtime.kernels import gateways
from prime_tui.runtime.kernels.idle_variables import IdleVariables
from prime_tui.runtime.learning.host_calls import HarnessCalls
from prime_tui.runtime.learning.lesson_delivery import LessonDelivery
from prime_tui.runtime.learning.refiner import Refiner
from prime_tui.runtime.mcp.feature import McpCalls
from prime_tui.runtime.model.budget import LimitReached
from prime_tui.runtime.model.client import ModelClient, TreeRequests
from prime_tui.runtime.ownership.unloading import Loaded
from prime_tui.runtime.queries.feature import Queries
from prime_tui.runtime.session.commands import Orders
from prime_tui.runtime.state import lifecycle, runs
from prime_tui.runtime.web.feature import WebCalls
from prime_tui.runtime.workspace import worktrees
from prime_tui.runtime.workspace.rewind import Rewinder
from prime_tui.store import StoreError, Tables
from prime_tui.store.inbox import InboxItem
from prime_tui.store.sessions import SessionGone, SessionInfo
from prime_tui.support.errors import PrimeError, UsageError
from prime_tui.support.text import one_line

_INTERRUPTED = RunEnded("interrupted", "Interrupted.")


class TreeOwner(Protocol):
    """What a runner needs from the owner of its tree."""

    async def address(self, session: SessionInfo) -> None: ...

    def delete(self, session: SessionInfo) -> None: ...

    def rest(self, runner: "Runner") -> None:
        """This runner has dealt with its inbox, and may have nothing to do."""


class Runner:
    def __init__(
        self, services: Services, session: SessionInfo, tree_requests: TreeRequests, keeper: TreeOwner
    ) -> None:
        self.id, self.root_id = session.id, session.root_id
        self._services = services
        self._store = services.store
        self._keeper = keeper
        self._site = site = SessionContext(services, session)
        self._jobs = JobRunner(services, site)
        self._journal = Journal(services.store, session, LiveDraft(session.id, services.drafts), services.retry_store)
        self._door = door = ModelClient(services, site, tree_requests)
        remembering = History(services, site, door)
        self._learner = learner = Refiner(services, site, door)
        self._recall = LessonDelivery(services, site, self._journal, door)
        harness = HarnessCalls(services, site, learner)
        self._mcp = McpCalls(services, site)
        self._web = WebCalls(services, site, door, self._journal.live)
        host_calls = {
            **self._mcp.host_calls,
            **self._web.host_calls,
            **harness.host_calls,
            **PursuitCalls(services, site).host_calls,
            **remembering.host_calls,
            **self._jobs.host_calls,
            **Children(services, site, door, harness.usable).host_calls,
            **Queries(services, site, door, self._journal.live).host_calls,
            **Messaging(services, site, keeper.address).host_calls,
        }
        self._workbench = SessionKernel(site, self._journal, host_calls, self._tell_model, self._recall.skills)
        self._housekeeping = housekeeping = IdleVariables(services, site, self._journal, self._workbench, door, learner)
        self._rewinder = rewinder = Rewinder(services, site, self._journal, self._workbench, self._jobs, door)
        approvals = Approvals(services, site, self._journal, door)
        hooks = Hooks(
            rewinder.mark_new_prompts,
            self._recall.before_turn,
            rewinder.marked,
            approvals.objection_to,
            housekeeping.after_cells,
        )
        self._agent = Agent(
            self._journal, door, site, self._workbench, Compactor(self._journal, door, housekeeping), hooks
        )
        self._orders = Orders(services, site, self._jobs, self._workbench, remembering, rewinder, approvals)
        self._gates = Gates(services, site, self._journal, self._jobs)
        self._cut_off_with = _INTERRUPTED
        self._work: asyncio.Task[None] | None = None
        self._poked = asyncio.Event()
        self._has_mail = True
        """The inbox has not been dealt with since it last changed."""
        self._used_at = time.time()
        """Only work counts. The feed may repeat a change, so a look at the inbox does not."""
        self._attending = services.spawn(self._attend())

    @property
    def state(self) -> Loaded:
        is_busy = self._is_working or self._orders.is_busy or self._learner.is_busy or self._door.is_in_use
        return Loaded(self.id, None if is_busy or self._jobs.has_live() else self._used_at, self._workbench.kernel_pid)

    @property
    def has_work(self) -> bool:
        """Whether anything will happen without the user. What a waiting cell waits for speaks for itself."""
        is_moving = self._is_working and not (self._door.is_parked or self._workbench.is_waiting)
        is_moving = is_moving or self._mcp.is_busy or (self._learner.is_busy and not self._door.is_parked)
        is_moving = is_moving or (self._web.is_busy and not self._door.is_parked)
        return is_moving or self._has_mail or self._door.is_asking or self._jobs.has_live("task", "user")

    @property
    def is_running_a_cell(self) -> bool:
        return self._workbench.is_running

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
        await cancel_and_wait(
            self._work, self._housekeeping.collecting, self._rewinder.marking, *self._learner.tasks.values()
        )
        if for_good:
            await self._jobs.kill_all("detached")
        await asyncio.gather(self._jobs.close(), self._workbench.close(keeps_state=not for_good))
        await self._site.close()
        self._journal.live.forget()
        await self._store.write(lambda db: db.sessions.mark_loaded(self.id, False), durable=False)

    async def _attend(self) -> None:
        await self._contained(self._recover)
        while True:
            self._poked.clear()
            await self._contained(self._look_at_inbox)
            if not self._poked.is_set():
                self._has_mail = False
                self._keeper.rest(self)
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
            await self._site.reload()
            if self.id == self.root_id:
                self._services.spawn(gateways.shut_down_strays(self._store, self._site.setup.config, self.id))
        await self._agent.answer_open_calls("lost", LOST_CELL)
        await self._jobs.recover()

        def mark_loaded(db: Tables) -> None:
            db.drafts.clear(self.id)
            db.sessions.mark_loaded(self.id, True)
            lifecycle.stop_asking(db, self.id)
            if (db.sessions.get(self.id).needs_user or "").startswith(lifecycle.NO_BACKGROUND):
                db.sessions.update(self.id, needs_user=None)

        await self._store.write(mark_loaded, durable=False)

    async def _look_at_inbox(self) -> None:
        session, pending, is_acknowledged, refinements = await self._store.read(
            lambda db: (
                db.sessions.get(self.id),
                db.inbox.pending(self.id),
                db.inbox.is_acknowledged(self.id),
                db.refinements.unfinished(self.id),
            )
        )
        for refinement in refinements:
            self._learner.wake(refinement.phase)
        if not is_acknowledged:
            await self._store.write(lambda db: db.inbox.acknowledge(self.id), durable=False)
        if control := next((item for item in pending if item.lane == "control"), None):
            await self._obey(session, control)
            return
        due = deliverable(session, pending)
        self._workbench.set_steered(any(map(is_user_steer, due)))
        if self._is_working:
            return
        if session.state == "running" or any(item.lane != "quiet" for item in due):
            self._work = self._services.spawn(self._contained(self._take_turn))
            self._work.add_done_callback(self._on_work_done)
            return
        if session.owes_outcome:
            await self._store.write(lambda db: lifecycle.report_if_settled(db, self.id))

    def _on_work_done(self, _: asyncio.Task[None]) -> None:
        self._used_at = time.time()
        self.poke()

    @property
    def _is_working(self) -> bool:
        return self._work is not None and not self._work.done()

    async def _obey(self, session: SessionInfo, item: InboxItem) -> None:
        self._used_at = time.time()
        if isinstance(item.body, commands.Delete):
            self._keeper.delete(session)
            return
        if isinstance(item.body, commands.Interrupt | commands.Stop | commands.MoveTo):
            if not self._is_working:
                await self._end_run(_INTERRUPTED)
            self.interrupt()
        if isinstance(item.body, commands.Halt) and item.body.end:
            await self._halt(item.body.end)
        if isinstance(item.body, commands.MoveTo):
            await cancel_and_wait(self._work)
        await self._orders.obey(item)

    async def _halt(self, end: RunEnded) -> None:
        """It ends as a run even if it was only waiting, so that the result says why."""
        before = self._journal.interruption
        self._cut_off_with, self._journal.interruption = end, end.text
        try:
            await cancel_and_wait(self._work)
        finally:
            self._cut_off_with, self._journal.interruption = _INTERRUPTED, before

        def end_the_wait(db: Tables) -> None:
            if (autonomy := db.trees.autonomy(self.id)) and autonomy.round:
                db.sessions.update(self.id, state="running")
                runs.record_end(db, db.sessions.get(self.id), end, None, self._services.clock.now())

        await self._store.write(end_the_wait)

    async def _take_turn(self) -> None:
        """Do the next thing that is due: a run, or one queued command."""
        try:
            due = await self._store.write(lambda db: runs.begin(db, self.id, self._services.clock.now()), durable=False)
            if isinstance(due, InboxItem):
                await self._orders.obey(due)
            elif due:
                await self._end_run(*await self._run())
        except asyncio.CancelledError:
            if not self._journal.is_suspending:
                await self._end_run(self._cut_off_with)
            raise

    async def _run(self) -> tuple[RunEnded, list[GateRan] | None]:
        try:
            await self._site.reload()
            self._site.location.check()
            await self._services.file_changes.recover()
            await self._set_up_worktree()
            if not (self._site.location.gateway or self._site.location.sandbox):
                self._services.spawn(self._warm_up())
            await self._services.skill_watch.follow(self._site.last_viewer, must_look=True)
            await self._gates.before_run()
            answer = await self._agent.run()
            await self._services.skill_watch.follow(self._site.last_viewer, must_look=True)
            return RunEnded("done", answer), await self._gates.after_run()
        except StoreError:
            raise
        except Exception as error:
            problem = self._services.explain(error)
            outcome: Outcome = "misconfigured" if isinstance(problem, UsageError) else "failed"
            if isinstance(problem, LimitReached):
                return RunEnded("limit", str(problem), problem.limit), None
            return RunEnded(outcome, str(problem)), None

    async def _set_up_worktree(self) -> None:
        worktree, config = self._site.session.worktree, self._site.setup.config.worktree
        if worktree is None or worktree.is_set_up:
            return
        # Once a child has worked, what a set-up command makes could no longer be told from its work.
        if config.setup and not await self._store.read(lambda db: db.events.last_id(self.id, CellResult)):
            self._journal.live.begin(f"setting up its worktree: {config.setup}")
            exit_code, output = await self._jobs.run_to_end(config.setup, config.setup_timeout)
            made = await worktrees.after_set_up(worktree, has_succeeded=exit_code == 0)
            await self._store.write(lambda db: db.sessions.set_worktree(self.id, made))
            if exit_code != 0:
                raise PrimeError(f"The worktree's set-up command failed with exit code {exit_code}:\n{output}")
            await self._site.reload()

    async def _commit_work(self) -> None:
        """Before its outcome is told, so that the branch which that names has the work."""
        session = await self._store.read(lambda db: db.sessions.get(self.id))
        if session.worktree and session.state == "running":
            try:
                await worktrees.commit_work(session.worktree, f"{session.name}: {one_line(session.task, 60)}")
            except GitError as error:
                notice = Notice(f"Its work is in its worktree, but could not be committed: {error}", "warning")
                await self._store.write(lambda db: db.events.append(self.id, notice))

    async def _warm_up(self) -> None:
        """The launcher does its imports while the model writes. If it cannot, the first cell will say so."""
        with contextlib.suppress(PrimeError):
            await self._site.launcher()
            await asyncio.to_thread(importlib.import_module, "prime_tui.kernel.connection")

    async def _end_run(self, end: RunEnded, gates: list[GateRan] | None = None) -> None:
        if end.outcome != "done":
            await self._agent.answer_open_calls("skipped", "Not run: the run ended first.")
        if self._site.session.worktree:
            await self._commit_work()
        self._journal.live.forget()
        await self._services.retry_store(
            lambda: self._store.write(
                lambda db: runs.record_end(db, db.sessions.get(self.id), end, gates, self._services.clock.now())
            )
        )

    async def _tell_model(self, note: Note) -> None:
        await self._store.write(lambda db: db.inbox.put(self.id, "quiet", note))
