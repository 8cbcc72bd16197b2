"""A session's past: its tree of events, moving within it, forks, and what its prompts changed."""

import asyncio
import contextlib
import os
import time
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, replace

from prime_tui.api.addressing import OWNER_CHECK_SECONDS
from prime_tui.core.commands import MoveTo
from prime_tui.core.events import BranchLeft, CellResult, Event, Notice, UserMessage
from prime_tui.kernel.snapshots import Snapshots
from prime_tui.runtime.base.git import GitError
from prime_tui.runtime.base.services import Services
from prime_tui.runtime.base.setup import Setup
from prime_tui.runtime.state import creation
from prime_tui.runtime.workspace import rewind, undoing
from prime_tui.runtime.workspace.checkpoints import Checkpoints
from prime_tui.runtime.workspace.plan import FilesRefused
from prime_tui.store import Tables
from prime_tui.store.branches import EventTree
from prime_tui.store.sessions import SessionInfo
from prime_tui.support.errors import PrimeError, UsageError
from prime_tui.support.paths import private_dir
from prime_tui.support.text import one_line

_SAVE_SECONDS = 5


@dataclass(frozen=True)
class MovePreview:
    file_changes: list[str]
    why_not_files: str | None
    has_variables: bool
    stops: list[str]
    """The children and jobs that were started after that point, and are still going."""
    files_left: tuple[str, ...] = ()
    """What checkpoints do not cover, apart from ignored files, each with the reason."""
    plan: str | None = None
    """For `MoveTo.plan`."""


@dataclass(frozen=True)
class Span:
    checkpoints: Checkpoints
    prompts: list[int]
    until: int | None
    """None is now."""
    number: int
    """Of its first prompt, counted from 1."""


class BranchControls:
    def __init__(
        self,
        services: Services,
        info: SessionInfo,
        command: Callable[[MoveTo], Awaitable[None]],
        setup: Callable[[], Awaitable[Setup]],
    ) -> None:
        self._services = services
        self._home = services.home
        self._store = services.store
        self._id = info.id
        self._command = command
        self._setup = setup

    async def tree(self, types: Collection[str] | None = None) -> EventTree:
        return await self._store.read(lambda db: db.branches.tree(db.sessions.get(self._id), types))

    async def find(self, text: str) -> set[int]:
        def read(db: Tables) -> set[int]:
            info = db.sessions.get(self._id)
            return {
                hit.event.id
                for hit in db.search.find(
                    text, limit=500, below=info.lineage, also=db.branches.ancestry(info.fork_point)
                )
            }

        return await self._store.read(read)

    async def around(self, event_id: int, before: int) -> list[Event]:
        """The branch from a little before an event on. Empty if the event is not on it."""

        def read(db: Tables) -> list[Event]:
            later = db.events.branch(self._id, after=event_id - 1)
            return (
                db.events.ending_at(later[0].parent_id, limit=before) + later
                if later and later[0].id == event_id
                else []
            )

        return await self._store.read(read)

    async def label(self, event_id: int, text: str) -> None:
        await self._store.write(lambda db: db.branches.label(self._own(db, event_id).id, one_line(text, 80)))

    async def preview(self, event_id: int) -> MovePreview:
        checkpoints = await self.checkpoints()

        def read(db: Tables) -> tuple[list[str], list[str]]:
            info, event = db.sessions.get(self._id), self._own(db, event_id)
            children = [
                each.name
                for each in rewind.started_after(db, info, event)
                if each.owes_outcome or each.state == "running"
            ]
            jobs = [f"job {job.id}" for job in db.jobs.live(self._id) if job.started > event.time]
            return children + jobs, rewind.others_at_work(db, info, event, checkpoints.root)

        stops, busy = await self._store.read(read)
        has_variables = Snapshots(self._home.session_dir(self._id)).is_pinned(event_id)
        if busy:
            return MovePreview([], f"{', '.join(busy)} is at work in that directory", has_variables, stops)
        try:
            plan = (await rewind.plan_restoration(self._services, checkpoints, event_id)).plan
        except (FilesRefused, GitError) as error:
            return MovePreview([], str(error), has_variables, stops)
        # An agent that is still at work may go on writing to the files that are listed.
        is_running = (await self._store.read(lambda db: db.sessions.get(self._id))).state == "running"
        digest = plan.digest.partition("-")[0] if is_running else plan.digest
        changes = plan.describe("bring back", "revert")
        return MovePreview(changes, None, has_variables, stops, plan.left, digest)

    async def move(self, move: MoveTo) -> None:
        """Interrupts the agent, and returns when the move is done. Nothing that was spent is refunded."""

        def state(db: Tables) -> tuple[bool, SessionInfo, Notice | None]:
            info = db.sessions.get(self._id)
            is_pending = bool(db.trees.owner(info.root_id)) and any(
                isinstance(item.body, MoveTo) and item.body.event == move.event for item in db.inbox.pending(self._id)
            )
            return is_pending, info, db.events.last(self._id, Notice)

        _, before = await self._store.read(lambda db: (self._own(db, move.event), db.sessions.get(self._id)))
        with self._store.feed.subscribe("inbox", sessions=[self._id]) as changes:
            await self._command(move)
            while (now := await self._store.read(state))[0]:
                await changes.next(OWNER_CHECK_SECONDS)
        if now[1].branch_id == before.branch_id:
            raise PrimeError(
                now[2].text if now[2] else "The move is saved, and happens when the session is next opened."
            )

    async def way_back(self) -> MoveTo:
        """The move that undoes the last one."""

        def read(db: Tables) -> MoveTo:
            if (left := db.events.last(self._id, BranchLeft)) is None:
                raise UsageError("There is no move to undo.")
            return MoveTo(db.events.last_id(self._id, BranchLeft), left.files, left.variables)

        return await self._store.read(read)

    async def undo_preview(self, *, merge: bool = False) -> undoing.UndoPreview | None:
        """None unless a merge, or the undoing of one, is what `undo` would undo."""
        if merge or await self._store.read(lambda db: undoing.is_newer_than_any_move(db, self._id)):
            return await undoing.preview(self._services, self._id)
        return None

    async def undo(self, plan: str | None = None, *, merge: bool = False) -> None:
        """Undo the last merge, rewind, move or undo. `plan` is the digest of its preview.

        With `merge`, moves that left the files alone are passed over.
        """
        if merge or await self._store.read(lambda db: undoing.is_newer_than_any_move(db, self._id)):
            await undoing.undo(self._services, self._id, plan)
        else:
            await self.move(replace(await self.way_back(), plan=plan))

    async def fork(self, event_id: int | None = None, name: str | None = None) -> SessionInfo:
        """A new root that shares this session's events up to a point, or all of them. Nothing is copied."""

        def create(db: Tables) -> SessionInfo:
            old = db.sessions.get(self._id)
            point = db.branches.leaf(old) if event_id is None else rewind.leaf_for(self._own(db, event_id))
            return creation.fork(db, old, point, name)

        source = Snapshots(self._home.session_dir(self._id))
        if event_id is None:
            await self._until_saved(source)
        made = await self._store.write(create)
        key = next(iter(source.saved()), 0) if event_id is None else made.fork_point or 0
        Snapshots(self._home.session_dir(made.id)).start_from(source, event_id, key)
        old, new = self._home.session_dir(self._id), self._home.session_dir(made.id)
        for path in (*old.glob("output-*.txt"), *old.glob("dropped/*")):
            with contextlib.suppress(OSError):
                os.link(path, private_dir(new / path.parent.relative_to(old)) / path.name, follow_symlinks=False)
        return made

    async def span(self, prompt_id: int | None = None, *, whole: bool = False) -> Span:
        """From a prompt, the last by default, until the next. `whole` is until now, and by default from the first."""
        checkpoints, tree = await self.checkpoints(), await self.tree([UserMessage.tag])
        on_branch = set(await self._store.read(lambda db: db.branches.ancestry(tree.leaf_id)))
        prompts = [
            each for each, event in tree.events.items() if each in on_branch and isinstance(event.body, UserMessage)
        ]
        kept = set(await checkpoints.kept())
        since = prompt_id or next((each for each in prompts if each in kept) if whole else reversed(prompts), None)
        if since not in kept or since is None:
            raise UsageError("No checkpoint of that prompt is kept.")
        if since not in prompts:
            raise UsageError("That prompt is on another branch. Move there first.")
        later = [each for each in prompts if each > since and each in kept]
        within, until = ([since, *later], None) if whole else ([since], min(later, default=None))
        return Span(checkpoints, within, until, prompts.index(since) + 1)

    async def diff(self, prompt_id: int | None = None, *, whole: bool = False) -> str:
        span = await self.span(prompt_id, whole=whole)
        return await span.checkpoints.diff(span.prompts[0], span.until)

    async def _until_saved(self, snapshots: Snapshots) -> None:
        """The last cell's snapshot may be on its way. If it does not come, the clone's model is told how old its is."""
        last, info = await self._store.read(
            lambda db: (db.events.last_id(self._id, CellResult), db.sessions.get(self._id))
        )
        deadline = time.monotonic() + _SAVE_SECONDS
        while info.state == "idle" and max(snapshots.saved(), default=0) < last and time.monotonic() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(0.05)

    async def checkpoints(self) -> Checkpoints:
        info = await self._store.read(lambda db: db.sessions.get(self._id))
        return Checkpoints(self._home, info.cwd, (await self._setup()).config.checkpoints)

    def _own(self, db: Tables, event_id: int) -> Event:
        event = db.events.get(event_id)
        if event.session_id != self._id and event_id not in db.branches.ancestry(db.sessions.get(self._id).fork_point):
            raise UsageError(f"Event {event_id} belongs to another session.")
        return event
