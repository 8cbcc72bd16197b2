"""Marking each prompt, and going back to one: the conversation, and by choice the files and the variables."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from prime_tui.agent.summary import summarise
from prime_tui.core.commands import Interrupt, MoveTo, Stop
from prime_tui.core.events import AssistantMessage, BranchLeft, ChildEnded, Event, JobEnded, Note, Notice, UserMessage
from prime_tui.runtime.base.git import GitError
from prime_tui.runtime.base.services import Services, cancel_and_wait
from prime_tui.runtime.feature import Feature, SessionContext
from prime_tui.runtime.jobs.feature import Jobs
from prime_tui.runtime.state import attention, lifecycle
from prime_tui.runtime.workspace.checkpoint_index import Reading
from prime_tui.runtime.workspace.checkpoints import Checkpoints
from prime_tui.runtime.workspace.file_changes import FileChanges
from prime_tui.runtime.workspace.plan import FilesRefused, Plan
from prime_tui.runtime.workspace.repository import scratch_folder
from prime_tui.runtime.workspace.undoing import bases_before
from prime_tui.store import Tables
from prime_tui.store.inbox import InboxItem
from prime_tui.store.sessions import SessionInfo
from prime_tui.support.errors import PrimeError, UsageError
from prime_tui.support.paths import private_dir

_SUMMARY_TOKENS = 1000
_STOP_SECONDS = 15


def leaf_for(event: Event) -> int | None:
    """Going back to a prompt means to just before it, so that it can be said differently."""
    return event.parent_id if isinstance(event.body, UserMessage) else event.id


def started_after(db: Tables, session: SessionInfo, event: Event) -> list[SessionInfo]:
    return [child for child in db.sessions.children(session.id) if child.created > event.time]


def others_at_work(db: Tables, session: SessionInfo, event: Event, root: Path) -> list[str]:
    """The agents that run in a directory, apart from those that a move stops."""
    stopped = {child.id for child in started_after(db, session, event)}
    return [
        each.name
        for each in db.sessions.active()
        if each.state == "running" and each.id != session.id and Path(each.cwd).is_relative_to(root)
        if not stopped & {*each.ancestors, each.id}
    ]


@dataclass(frozen=True)
class Restoration:
    reading: Reading
    plan: Plan
    kept: Path | None
    """For undoing a rewind: the folder with what that replaced."""


async def plan_restoration(services: Services, checkpoints: Checkpoints, event_id: int) -> Restoration:
    """Raises FilesRefused or GitError if the files cannot be brought back to an event."""
    undone = await services.store.read(lambda db: db.file_changes.undone_at(event_id))
    kept = (
        services.shared(FileChanges).kept(undone) if undone and undone.root == str(checkpoints.root.resolve()) else None
    )
    has_checkpoint = event_id in await checkpoints.kept()
    if not (has_checkpoint or kept):
        raise FilesRefused("no checkpoint of that moment is kept")
    # What a rewind replaced comes back exactly, also where a checkpoint could not hold it.
    exactly = {step.path: step.before for step in kept.plan.steps} if kept else {}
    reading = await checkpoints.read()
    plan = await checkpoints.plan(reading, event_id if has_checkpoint else None, exactly)
    return Restoration(reading, plan, kept.folder if kept else None)


class Rewind(Feature):
    def __init__(self, context: SessionContext) -> None:
        super().__init__(context)
        self._marked = 0
        self._marking: asyncio.Task[None] | None = None
        self._is_off = False
        self._has_run_a_cell = False

    async def before_turn(self) -> None:
        """New prompts are marked in the background, while the model is writing."""
        fresh = []
        for event in reversed(self._context.journal.events):
            if event.id <= self._marked or isinstance(event.body, AssistantMessage):
                break
            if isinstance(event.body, UserMessage):
                fresh.append(event.id)
        if fresh:
            self._marked = fresh[0]
            self._marking = self._services.spawn(self._mark(fresh, self._marking))

    async def before_cell(self, call_id: str, code: str) -> None:
        await self._until_marked()
        self._has_run_a_cell = True

    async def after_run(self) -> None:
        """With the prompt's checkpoint, this lets the work be replayed as a task."""
        has_worked, self._has_run_a_cell = self._has_run_a_cell, False
        if has_worked and self._takes_checkpoints and not self._context.session.parent_id:
            prompt_id = await self._store.read(lambda db: db.events.last_id(self._id, UserMessage))
            with contextlib.suppress(GitError):  # The next prompt's checkpoint reports it.
                await self._checkpoints.take_end(prompt_id)

    async def carry_out_command(self, item: InboxItem) -> None:
        if isinstance(item.body, MoveTo):
            await self._move(item, item.body)

    async def close(self, *, for_good: bool) -> None:
        await cancel_and_wait(self._marking)

    async def _until_marked(self) -> None:
        if self._marking and not self._marking.done():
            self._context.journal.live.begin("saving a checkpoint")
            await asyncio.wait([self._marking])

    async def _move(self, item: InboxItem, move: MoveTo) -> None:
        await self._context.reload()
        await self._until_marked()
        try:
            left = move.left_at or await self._move_conversation_and_files(item, move)
        except (FilesRefused, GitError) as refusal:
            raise PrimeError(f"Nothing was changed, because {str(refusal).rstrip('.')}.") from refusal
        # The way back is itself a point with files and variables, which is what makes a rewind undoable.
        if not self._context.kernel.snapshots.is_pinned(left):
            await self._context.kernel.pin(left, sparing=move.event, wait=True)
        if move.variables:
            await self._context.kernel.go_back_to(move.event, as_of=left)

    async def _move_conversation_and_files(self, item: InboxItem, move: MoveTo) -> int:
        """Both or neither. Returns the event at which the branch was left."""
        session, checkpoints = self._context.session, self._checkpoints
        target = await self._store.read(lambda db: db.events.get(move.event))
        first = ""
        if move.files:
            if busy := await self._store.read(lambda db: others_at_work(db, session, target, checkpoints.root)):
                raise UsageError(f"Nothing was changed, because {', '.join(busy)} is at work in that directory.")
            # It refuses now, before any work is stopped, what it would refuse later.
            first = move.plan or (await plan_restoration(self._services, checkpoints, target.id)).plan.digest
        if move.variables and not self._context.kernel.snapshots.is_pinned(target.id):
            raise UsageError("Nothing was changed, because the variables of that moment are no longer kept.")
        summary = await self._unless_interrupted(self._summary(session, target)) if move.summarises else ""
        has_stopped_work = await self._stop_later_work(session, target)
        left = 0

        def switch(db: Tables) -> int:
            nonlocal left
            left = db.events.append(self._id, BranchLeft(move.files, move.variables))
            db.branches.move(self._id, leaf_for(target))
            db.sessions.update(self._id, context_tokens=0)
            attention.stop_asking(db, self._id)
            attention.start_afresh(db, self._id)
            db.events.append(self._id, _note_after_move(move, summary))
            db.inbox.change(item, body=replace(move, left_at=left))
            return left

        if not move.files:
            return await self._store.write(switch)
        # Work that was stopped may have gone on writing to the files that were listed, but to no others.
        expected = first.partition("-")[0] if has_stopped_work else first
        reading = await self._restore(checkpoints, target.id, expected, switch)
        with contextlib.suppress(GitError):  # What it replaced is kept, and can be brought back without this.
            await checkpoints.take(left, reading, sparing=target.id)
        return left

    async def _restore(
        self, checkpoints: Checkpoints, event_id: int, expected: str, commit: Callable[[Tables], int]
    ) -> Reading:
        """Returns the files as they were before."""
        changes = self._services.shared(FileChanges)
        async with changes.exclusive():
            restoration = await plan_restoration(self._services, checkpoints, event_id)
            plan, kept = restoration.plan, restoration.kept
            if not plan.digest.startswith(expected):
                raise FilesRefused("a file was changed meanwhile. Look again at what would be restored")
            later = await self._store.read(lambda db: db.file_changes.since(str(plan.root), event_id))
            needed = {step.after.content for step in plan.steps if step.after and step.after.content}
            copies = {each: kept / each for each in needed if kept and (kept / each).exists()}
            with scratch_folder() as scratch:
                await checkpoints.fetch(needed - copies.keys(), contents := private_dir(scratch / "contents"))
                for name, copy in copies.items():
                    (contents / name).symlink_to(copy)
                await changes.apply(
                    plan,
                    contents,
                    session_id=self._id,
                    kind="rewind",
                    label="the rewind",
                    bases=bases_before(later),
                    commit=commit,
                )
        return restoration.reading

    @property
    def _takes_checkpoints(self) -> bool:
        """A repository can make git run programs, and a sandboxed agent may have written one."""
        return self._context.config.checkpoints.enabled and not (self._is_off or self._context.location.own_sandbox)

    @property
    def _checkpoints(self) -> Checkpoints:
        return Checkpoints(self._services.home, self._context.session.cwd, self._context.config.checkpoints)

    async def _mark(self, prompts: list[int], previous: asyncio.Task[None] | None) -> None:
        if previous:
            await asyncio.wait([previous])
        for event_id in prompts:
            await self._context.kernel.pin(event_id)
            try:
                if self._takes_checkpoints:
                    await self._checkpoints.take(event_id)
            except GitError as error:
                self._is_off = True
                await self._context.record(Notice(f"File checkpoints are off: {error}", "warning"))

    async def _stop_later_work(self, session: SessionInfo, target: Event) -> bool:
        """Returns whether any was going."""

        def stop_children(db: Tables) -> list[str]:
            children = started_after(db, session, target)
            for child in children:
                lifecycle.stop(db, child)
            return [child.id for child in children]

        def is_going(db: Tables) -> bool:
            agents = [each for child in db.sessions.some(children) for each in db.sessions.subtree(child)]
            return any(each.state == "running" or db.jobs.live(each.id) for each in agents)

        def forget(db: Tables) -> None:
            for item in db.inbox.pending(self._id):
                body = item.body
                if (isinstance(body, ChildEnded) and body.child in children) or (
                    isinstance(body, JobEnded) and body.job in jobs
                ):
                    db.inbox.remove(item)

        children = await self._store.write(stop_children)
        was_going = await self._store.read(is_going)
        jobs = [
            job.id for job in await self._store.read(lambda db: db.jobs.live(self._id)) if job.started > target.time
        ]
        await asyncio.gather(*(self._context.features.get(Jobs).kill(job, wakes_agent=False) for job in jobs))
        with self._store.feed.subscribe("session", "jobs") as changes, contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_STOP_SECONDS):
                while await self._store.read(is_going):
                    await changes.next()
        await self._store.write(forget)
        return was_going or bool(jobs)

    async def _unless_interrupted(self, work: Coroutine[Any, Any, str]) -> str:
        """A move holds back every other command, so it must itself look for one that calls it off."""

        def is_called_off(db: Tables) -> bool:
            return any(
                isinstance(item.body, Interrupt | Stop) and item.lane == "control"
                for item in db.inbox.pending(self._id)
            )

        task = asyncio.create_task(work)
        try:
            while not task.done():
                if await self._store.read(is_called_off):
                    raise PrimeError("The move was cancelled.")
                await asyncio.wait([task], timeout=0.1)
            return task.result()
        finally:
            task.cancel()

    async def _summary(self, session: SessionInfo, target: Event) -> str:
        def left_behind(db: Tables) -> list[Event]:
            shared = set(db.branches.ancestry(leaf_for(target)))
            common = next((each for each in db.branches.ancestry(db.branches.leaf(session)) if each in shared), 0)
            return db.events.branch(self._id, after=common)

        name = self._context.config.aside_model or session.model
        events = await self._store.read(left_behind)
        try:
            return await summarise(
                self._context.model, name, events, earlier="", tokens=_SUMMARY_TOKENS, instructions="", progress=None
            )
        except PrimeError as error:
            raise PrimeError(f"Nothing was moved, because the summary failed: {error}") from error


def _note_after_move(move: MoveTo, summary: str) -> Note:
    facts = [
        "The user has moved this conversation to an earlier or different point.",
        "The files are as they were then." if move.files else "Files may have changed since.",
        "" if move.variables else "The kernel's variables were not moved with it.",
        summary and f"What happened on the branch that was left:\n{summary}",
    ]
    choices = {"files": move.files, "variables": move.variables, "a summary": summary}
    parts = " and ".join(word for word, is_chosen in choices.items() if is_chosen)
    return Note("branch", "\n".join(filter(None, facts)), f"moved here, with {parts}" if parts else "moved here")
