"""One session, from outside. Everything here writes rows or reads the store, so it works from any process."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar

from prime_tui.api.attachments import compose
from prime_tui.api.automation import Automation, AutonomyControls, GoalControls, ScheduleControls, read_automation
from prime_tui.api.extensions import Extensions
from prime_tui.api.harness import Harness
from prime_tui.api.questions import QuestionControls
from prime_tui.api.queue import Queue
from prime_tui.api.results import Follower, Result
from prime_tui.api.saved_outputs import read_saved_output
from prime_tui.api.since_last_visit import Digest, read_digest
from prime_tui.api.tree import TreeControls
from prime_tui.core import commands
from prime_tui.core.config import Approval, Limits, McpConfig
from prime_tui.core.events import ApprovalAsked, Compact, Draft, Event, FeatureEvent, Notice, RunEnded, UserMessage
from prime_tui.core.lessons import python_name, skill_asked_for
from prime_tui.core.moments import Moment
from prime_tui.core.plans import Checklist
from prime_tui.core.questions import Asked
from prime_tui.harness.in_force import Viewer
from prime_tui.providers.catalog import find_endpoint
from prime_tui.runtime.base import ssh_agent
from prime_tui.runtime.base.location import require_directory
from prime_tui.runtime.base.setup import Setup
from prime_tui.runtime.goals import continuation, goal_state
from prime_tui.runtime.jobs import job_logs
from prime_tui.runtime.ownership.owner import Owner
from prime_tui.runtime.state import attention, lifecycle, questions, user_input
from prime_tui.store import StoreError, Tables
from prime_tui.store.agent_list import AgentQuery, AgentRow, read_agent_list
from prime_tui.store.change_feed import Subscription
from prime_tui.store.inbox import InboxItem, Lane, Payload
from prime_tui.store.jobs import Job
from prime_tui.store.ledger import Spend
from prime_tui.store.moments import PASSED_OVER
from prime_tui.store.sessions import SessionInfo
from prime_tui.store.trees import Pause, TreeSettings
from prime_tui.support.errors import PrimeError, UsageError, suggest

if TYPE_CHECKING:
    from prime_tui.api.branches import BranchControls
    from prime_tui.api.configuration import Configuration
    from prime_tui.api.context import ContextReport

T = TypeVar("T")
Mode = Literal["steer", "follow_up"]

_CHILDREN_IN_VIEW = 8


@dataclass(frozen=True)
class View:
    """A session at one instant."""

    info: SessionInfo
    events: list[Event]
    draft: Draft | None
    queue: list[InboxItem]
    jobs: list[Job]
    """Those that are running."""
    spend: Spend
    """Of the whole tree."""
    ancestors: list[SessionInfo]
    children: list[AgentRow]
    """The first few, as the Agents View orders them."""
    child_count: int
    limits: Limits
    pause: Pause | None
    automation: Automation
    place: str
    """In a word or two: whether its kernel is sandboxed, or where else it runs."""
    approval: tuple[int, ApprovalAsked] | None
    """The cell that waits for the user, with its event's id."""
    question: tuple[int, Asked] | None
    """The question or the plan that waits for the user, with its event's id."""
    checklist: Checklist | None
    is_planning: bool
    moments: list[Moment]
    """Those that a root's chat offers to learn from, now that its tree is idle."""
    status_items: str = ""
    """From extensions."""
    approval_mode: Approval = "off"


class Session:
    def __init__(self, owner: Owner, info: SessionInfo) -> None:
        self.id = info.id
        self.root_id = info.root_id
        self.queue = Queue(info.id, self._address, owner.services.clock.now)
        self.questions = QuestionControls(owner.services, info, self._address)
        self.tree = TreeControls(owner.services, info, self._address)
        self.harness = Harness(owner.services, info.project, info.id)
        self.extensions = Extensions(owner.services, info.project, info.id)
        self.goal = GoalControls(owner.services, info.id, self._address, self.setup)
        self.autonomy = AutonomyControls(owner.services, info.root_id, self.setup)
        self.schedules = ScheduleControls(owner.services, info.id, self._address, self.setup)
        self._opened = info
        self._owner = owner
        self._store = owner.services.store
        self._follower = Follower(owner, info, lambda agent: Session(owner, agent).questions)

    @functools.cached_property
    def past(self) -> "BranchControls":
        from prime_tui.api.branches import BranchControls  # Imported late: it loads most of what runs an agent.

        return BranchControls(self._owner.services, self._opened, self.command, self.setup)

    async def info(self) -> SessionInfo:
        return await self._store.read(lambda db: db.sessions.get(self.id))

    async def setup(self) -> Setup:
        return await self._store.read(lambda db: self._owner.services.load_setup(db, self.root_id))

    async def compose(self, text: str, files: Iterable[str | Path] = ()) -> UserMessage:
        """A message with the given files, and those that the text @mentions."""
        info, setup = await self.info(), await self.setup()
        if name := skill_asked_for(text):
            names = [each.name for each in await self.harness.skills() if each.is_in_force]
            if python_name(name) not in map(python_name, names):
                raise UsageError(f"There is no skill {name!r} in force.{suggest(name, names)} /skills says why.")
        return await asyncio.to_thread(compose, text, Path(info.cwd), files, setup.secrets, self._owner.services.home)

    async def prompt(self, text: str | UserMessage, mode: Mode = "steer", *, releases_queue: bool = True) -> None:
        """Returns once the prompt is stored and an owner has seen it.

        A steer reaches a working agent when its running cell ends; a follow-up, when its run does.
        A steer lets a held queue go, unless `releases_queue` is false. A follow-up joins it, and is held too.
        """
        message = await self.compose(text) if isinstance(text, str) else text
        await self._send("steer" if mode == "steer" else "later", message, releases_queue)

    async def command(self, command: commands.Command | Compact, *, queued: bool = False) -> None:
        """Have the owner carry out a command at once, or in its turn among the follow-ups."""
        await self.check(command)
        await self._send("later" if queued else "steer" if isinstance(command, Compact) else "control", command)

    async def run_command(self, command: commands.FeatureCommand) -> str | None:
        """Wait for an extension's command. Returns its text, or None if it has sent the agent a prompt."""
        with self.changes() as changes:
            start = await self._store.read(lambda db: db.events.latest_id())
            await self.command(command)
            while True:
                for body in (each.body for each in (await self.view(after=start)).events):
                    if isinstance(body, FeatureEvent) and body.name == "command":
                        return None if body.data["is_prompt"] else str(body.data["text"])
                    if isinstance(body, Notice) and body.level == "error":
                        raise PrimeError(body.text)
                await changes.next()

    async def check(self, command: commands.Command | Compact) -> None:
        """Refuse now what could only fail later."""
        if isinstance(command, commands.SetModel):
            setup = await self.setup()
            find_endpoint(setup.config.split_model(command.model)[0], setup.config, setup.credentials)

    async def require_directory(self) -> None:
        require_directory(await self.info())

    async def answer(self, answer: str | Sequence[str]) -> None:
        """Answer its open question, with options or any words. A plan takes "approve", or what to change."""
        await self.questions.answer(answer)

    async def interrupt(self) -> None:
        """End the run. Jobs go on, and what the user has queued waits until the next prompt or `carry_on`."""
        try:
            await self.command(commands.Interrupt())
        except StoreError:
            self._owner.interrupt_unrecorded(self.root_id, self.id)
            raise

    async def interrupt_and_send(self, text: str | UserMessage = "") -> None:
        """End the run and send this at once, with any steers that wait. Follow-ups are not held: they come after.

        With no text, the next run begins with what is queued.
        """
        message = (await self.compose(text) if text else None) if isinstance(text, str) else text

        def send(db: Tables) -> None:
            info = db.sessions.get(self.id)
            user_input.interrupt_and_send(db, info, message)
            if message:
                goal_state.spoken_to(db, info, self._owner.services.clock.now())

        await self._address(send)

    async def carry_on(self) -> None:
        """Let a held queue go. With nothing queued, go on with a run that was interrupted or failed."""

        def release(db: Tables) -> None:
            info = db.sessions.get(self.id)
            user_input.carry_on(db, info)
            continuation.resume(db, info, self._owner.services.clock.now())

        await self._address(release)

    async def is_unfinished(self) -> bool:
        """Whether `carry_on` would find anything to do."""

        def read(db: Tables) -> bool:
            last, info = db.events.last(self.id, RunEnded), db.sessions.get(self.id)
            is_waiting = any(item.from_user for item in db.inbox.pending(self.id))
            is_open = any(each.state == "running" or each.cut_short for each in db.sessions.subtree(info))
            return is_waiting or is_open or (last is not None and last.outcome != "done")

        return await self._store.read(read)

    def run_here(self) -> None:
        """Let a client that does not run agents run this one tree."""
        if self._owner.may_run is not None:
            self._owner.may_run.add(self.root_id)

    def use_mcp_servers(self, servers: dict[str, McpConfig]) -> None:
        """For as long as this process runs the tree. They are never stored, since their settings may hold tokens."""
        from prime_tui.runtime.mcp.pool import ServerPool  # Imported late: only an editor passes servers.

        self._owner.services.shared(ServerPool).passed[self.root_id] = servers

    async def hand_over(self) -> None:
        """Undo `run_here`. A run that is under way goes on in the background, as it would after a crash."""
        if self._owner.may_run is not None and self._owner.owns(self.root_id):
            has_work = await self._owner.has_work(self.root_id)
            self._owner.may_run.discard(self.root_id)
            await self._owner.release(self.root_id)
            if has_work:
                await self._owner.find_an_owner(self.root_id)

    async def attach(self) -> None:
        """The user is back: commands get this terminal's SSH agent, and runs that were cut short go on."""
        ssh_agent.renew(self._owner.services.home, self.root_id)
        if await self._store.read(lambda db: bool(db.sessions.with_work(self.root_id))):
            await self._owner.adopt(self.root_id)

    async def owner_pid(self) -> int | None:
        return await self._store.read(lambda db: db.trees.owner(self.root_id))

    async def digest(self) -> Digest:
        return await self._store.read(lambda db: read_digest(db, db.sessions.get(self.id)))

    async def last_seen(self) -> int:
        """The newest event that there was at the user's last visit, or 0 if there has been none."""
        return await self._store.read(lambda db: db.visits.last(db.sessions.get(self.id)).event_id)

    async def sibling(self, step: int) -> SessionInfo | None:
        """The one that was started next (1) or before (-1), round the ends. A root's are the roots of its project."""

        def read(db: Tables) -> SessionInfo | None:
            own = db.sessions.get(self.id)
            level = db.sessions.children(own.parent_id) if own.parent_id else db.sessions.roots(own.project)
            others = [each for each in level if each.id != own.id and not each.is_archived]
            ring = sorted([own, *others], key=lambda each: (each.created, each.id))
            return ring[(ring.index(own) + step) % len(ring)] if others else None

        return await self._store.read(read)

    async def record_visit(self) -> None:
        """The user has seen how things stand."""
        await self._store.write(
            lambda db: db.visits.record(self.id, db.events.latest_id(), db.usage.of_tree(self.id)), durable=False
        )

    async def let_go(self) -> None:
        """If this process runs the tree, stop its agents and end their kernels. Another owner goes on."""

        def stop(db: Tables) -> None:
            if db.trees.owner(self.root_id):
                return
            for agent in db.sessions.subtree(db.sessions.get(self.root_id)):
                lifecycle.stop_suspended(db, agent)
                continuation.decide(db, agent, RunEnded("interrupted"), None, self._owner.services.clock.now())

        if self._owner.owns(self.root_id):
            await self._owner.release(self.root_id)
            await self._store.write(stop)

    async def rename(self, name: str) -> None:
        await self._store.write(lambda db: db.sessions.rename(self.id, name))

    async def remember(self, line: str) -> None:
        """Add a line to the prompt history."""
        await self.setup()  # The store then knows which keys to redact.
        await self._store.write(lambda db: db.history.add(line), durable=False)

    def changes(self) -> contextlib.AbstractContextManager[Subscription]:
        """Says when `view` has something new."""
        return self._store.feed.subscribe(sessions=[self.id, self.root_id])

    async def view(self, *, after: int = 0, limit: int = -1) -> View:
        """`events` is the end of the branch: at most `limit` events, all newer than `after`."""
        return await self._view(after, limit, lists_children=True)

    async def own_view(self, *, after: int = 0, limit: int = -1) -> View:
        """With no rows for its children, which in a large tree are most of the work."""
        return await self._view(after, limit, lists_children=False)

    async def _view(self, after: int, limit: int, *, lists_children: bool) -> View:
        def read(db: Tables) -> View:
            info, child_count = db.sessions.get(self.id), db.sessions.count_children(self.id)
            settings, first_children = db.trees.settings(self.root_id), AgentQuery(self.id, limit=_CHILDREN_IN_VIEW)
            moments = db.moments.of_tree(self.id) if info.state != "running" else []
            return View(
                info=info,
                events=db.events.branch(self.id, after=after, limit=limit),
                draft=db.drafts.get(self.id) if info.state == "running" else None,
                queue=[item for item in db.inbox.pending(self.id) if item.from_user and item.lane != "control"],
                jobs=db.jobs.live(self.id),
                spend=db.usage.of_tree(self.root_id),
                ancestors=db.sessions.some(info.ancestors),
                children=read_agent_list(db, first_children).rows if child_count and lists_children else [],
                child_count=child_count,
                limits=db.trees.limits(self.root_id),
                pause=db.trees.pause(self.root_id),
                automation=read_automation(db, self.id),
                place=_place_of(info, settings),
                approval=attention.awaited_approval(db, info),
                question=questions.open_question(db, info),
                checklist=db.checklists.get(self.id),
                is_planning=settings.plan_mode is not None,
                moments=moments if moments and self._offers_to_learn(db) else [],
                status_items=db.status_items.get(self.id),
                approval_mode=settings.approval,
            )

        return await self._store.read(read)

    def _offers_to_learn(self, db: Tables) -> bool:
        with contextlib.suppress(UsageError):  # The next run reports a broken config.
            is_unset = self._owner.services.load_setup(db, self.root_id).config.refine.when_idle is None
            return is_unset and db.trees.is_settled(self.root_id)
        return False

    async def learn_from_moments(self) -> None:
        """Those of its whole tree."""
        from prime_tui.runtime.learning.noticing import refine_from_moments  # A listing needs no refiner.

        home = self._owner.services.home
        await self._address(lambda db: refine_from_moments(db, Viewer.of_session(db, home, self.root_id), "you asked"))

    async def pass_over_moments(self) -> None:
        await self._store.write(lambda db: db.moments.give_to(self.root_id, PASSED_OVER))

    async def events_before(self, event: Event, limit: int) -> list[Event]:
        return await self._store.read(lambda db: db.events.ending_at(event.parent_id, limit=limit))

    async def jobs(self) -> list[Job]:
        """Running jobs first, then the most recent."""
        return await self._store.read(lambda db: db.jobs.recent(self.id))

    def job_output(self, job: Job, lines: int, setup: Setup) -> str:
        return setup.secrets.redact(job_logs.read_tail(job_logs.log_path(self._owner.services.home, job), lines))

    async def saved_output(self, path: str) -> str:
        """All of a cell's or a job's output, from the file that its event names. Empty if that is gone."""
        home, secrets = self._owner.services.home, (await self.setup()).secrets
        return await asyncio.to_thread(lambda: secrets.redact(read_saved_output(home, self.id, path)))

    def follow(self, *, waits_for_quota: bool = False, waits_for_user: bool = False) -> AsyncIterator[Event]:
        """The tree's events since this object first sent something, until it has settled, met a limit or asked.

        Unless it `waits_for_user`, a question that is still open once its event has been given takes its default.
        One without a default ends this, when nothing else is going on.
        """
        return self._follower.events(waits_for_quota, waits_for_user)

    async def result(self, *, waits_for_quota: bool = False, waits_for_user: bool = False) -> Result:
        """Wait until the tree has settled, and give the outcome of this session's last run."""
        async for _ in self.follow(waits_for_quota=waits_for_quota, waits_for_user=waits_for_user):
            pass
        return await self._store.read(self._follower.result)

    async def configuration(self) -> "Configuration":
        from prime_tui.api.configuration import read_configuration

        await self.harness.sync()
        home, config = self._owner.services.home, (await self.setup()).config
        return await self._store.read(lambda db: read_configuration(db, Viewer.of_session(db, home, self.id), config))

    async def context(self) -> "ContextReport":
        from prime_tui.api.context import report_on

        return await report_on(self._owner.services, await self.info(), await self.setup())

    async def spend(self) -> Spend:
        return await self._store.read(lambda db: db.usage.of_tree(self.root_id))

    async def _send(self, lane: Lane, body: Payload, releases_queue: bool = True) -> None:
        def put(db: Tables) -> None:
            info = db.sessions.get(self.id)
            user_input.send(db, info, lane, body, releases_queue=releases_queue)
            is_held = lane == "later" and releases_queue and db.sessions.get(self.id).queue_held
            if isinstance(body, UserMessage) and not is_held:
                goal_state.spoken_to(db, info, self._owner.services.clock.now())

        await self._address(put)

    async def _address(self, transaction: Callable[[Tables], T]) -> T:
        is_ours = self._owner.owns(self.root_id)

        def write(db: Tables) -> tuple[T, SessionInfo]:
            self._follower.start(db)
            result = transaction(db)
            db.inbox.notify_owner(self.id, needs_acknowledging=not is_ours)
            return result, db.sessions.get(self.id)

        result, info = await self._store.write(write)
        ssh_agent.renew(self._owner.services.home, self.root_id, only_if_unset=True)
        await self._owner.address(info)
        return result


def _place_of(info: SessionInfo, settings: TreeSettings) -> str:
    if settings.plan_mode:
        return "plan" if settings.plan_mode == "enforced" and not info.gateway else "plan (advisory)"
    if gateway := info.gateway or settings.gateway:
        return f"on {gateway.rpartition('://')[2]}"
    if info.read_only:
        return "sandbox ro"
    return "no sandbox" if settings.sandbox is None else "sandbox+net" if settings.sandbox.network else "sandbox"
