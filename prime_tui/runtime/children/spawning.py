"""The host's side of `rlm`: starting children, and taking their outcomes."""

import contextlib
import os
import shutil
import stat
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from prime_tui.agent.prompts import prompt
from prime_tui.core.config import Count
from prime_tui.core.events import ChildEnded, Notice, Task, Usage
from prime_tui.core.thinking import ThinkingLevel
from prime_tui.kernel.host_calls import HostCalls, caller_is_listening
from prime_tui.kernel.sandbox import find_bubblewrap
from prime_tui.providers import prices
from prime_tui.runtime.base.host_arguments import read_arguments
from prime_tui.runtime.feature import Feature, summary_line
from prime_tui.runtime.kernels.starter import VALUES_FILE
from prime_tui.runtime.learning.harness_calls import HarnessCalls
from prime_tui.runtime.model import budget
from prime_tui.runtime.model.budget import LimitReached
from prime_tui.runtime.state import lifecycle, outcomes
from prime_tui.runtime.workspace import merging, removal, worktrees
from prime_tui.runtime.workspace.file_changes import FileChanges
from prime_tui.store import Tables
from prime_tui.store.sessions import SessionGone, SessionInfo, new_id
from prime_tui.support.async_tasks import shielded
from prime_tui.support.errors import UsageError, suggest
from prime_tui.support.paths import private_dir
from prime_tui.support.text import listed, one_line


@dataclass(frozen=True)
class ChildSpec:
    task: str
    name: str | None
    model: str | None
    thinking: ThinkingLevel | None
    worktree: bool
    budget_tokens: Count | None
    values_file: str
    """In the parent's folder. The host moves it, and never unpickles it."""
    variables: str
    spec: str | None = None
    kernel: str | None = None
    read_only: bool = False


class Children(Feature):
    @property
    def host_calls(self) -> HostCalls:
        return {
            "child.start": self._start,
            "child.find": self._find,
            "child.list": self._list,
            "child.result": self._result,
            "child.diff": self._diff,
            "child.merge": self._merge,
            "child.resolve": self._resolve,
            "child.delete": self._delete,
        }

    async def state_for_summary(self) -> list[str]:
        def read(db: Tables) -> list[str]:
            children = sorted(db.sessions.children(self._id), key=lambda each: (not each.owes_outcome, -each.created))
            return [
                f"{each.name} ({outcomes.status_of(db, each)}: {one_line(each.task, 60)})" for each in children[:50]
            ]

        return summary_line("Your children", await self._store.read(read))

    async def _start(self, spec: dict[str, Any]) -> object:
        checked = read_arguments(ChildSpec, spec, self._context.secrets)
        parent = await self._store.read(self._check_limits)
        self._check_location(checked)
        brief = (
            await self._context.features.get(HarnessCalls).usable("subagent", checked.spec) if checked.spec else None
        )
        named = checked.model or (brief.lesson.model if brief else None)
        model = await self._check_model(named or self._context.config.child_model or parent.model)
        if brief and brief.lesson.caveats:
            await self._context.record(Notice(" ".join([f"Spec {brief.lesson.title}:", *brief.lesson.caveats])))
        # Shielded, or an interrupt could leave a worktree that belongs to nobody.
        return await shielded(self._admit(checked, model, brief.entry if brief else None))

    def _check_location(self, spec: ChildSpec) -> None:
        """A child can be more confined than its parent, never less."""
        location = self._context.location
        if spec.kernel is not None and spec.kernel not in location.setup.config.gateways:
            hint = suggest(spec.kernel, location.setup.config.gateways) or " The user's config names none."
            raise UsageError(f"There is no gateway {spec.kernel!r}.{hint}")
        if location.setup.settings.plan_mode and (spec.worktree or spec.kernel):
            raise UsageError("In plan mode a child only reads, so it gets no worktree and no other machine.")
        is_remote, is_confined = bool(spec.kernel or location.gateway), bool(spec.read_only or location.sandbox)
        if is_remote and is_confined:
            raise UsageError("The sandbox does not reach other machines, so a child cannot have both.")
        if spec.worktree and (is_remote or location.sandbox):
            raise UsageError(
                "A worktree is made by git on this machine and outside any sandbox, so this child cannot have one."
            )
        if spec.read_only:
            find_bubblewrap()

    def _check_limits(self, db: Tables) -> SessionInfo:
        parent = db.sessions.get(self._id)
        limits = db.trees.limits(parent.root_id)
        if parent.paused == "stopped":
            raise LimitReached("This agent has been stopped.")
        if parent.depth >= limits.max_depth:
            raise LimitReached(
                f"This tree's depth is limited to {limits.max_depth}. Do the work here, or use rlm.query."
            )
        if db.trees.spawned(parent.root_id) + 1 >= limits.max_agents:
            raise LimitReached(
                f"This tree has had all its {limits.max_agents:,} agents. Message an existing child instead."
            )
        return parent

    async def _check_model(self, name: str) -> str:
        """A mistake is better raised in the parent's cell than reported as the child's failure."""
        model = await self._context.model.describe(name)
        limits = await self._store.read(lambda db: db.trees.limits(self._context.session.root_id))
        has_dollar_limit = bool(limits.budget_usd or self._context.config.daily_budget_usd)
        budget.require_price(name, prices.cost(model, Usage(1)), has_dollar_limit)
        return name

    def _hand_over_values(self, name: str, folder: Path) -> None:
        source = self._context.folder / "scratch" / os.path.basename(name)
        os.replace(source, private_dir(folder) / VALUES_FILE)
        if not stat.S_ISREG((folder / VALUES_FILE).lstat().st_mode):
            raise UsageError("The child's context is not a plain file.")

    async def _admit(self, spec: ChildSpec, model: str, brief: int | None) -> object:
        child_id, made = new_id(), None
        folder = self._services.home.session_dir(child_id)
        try:
            if spec.values_file:
                self._hand_over_values(spec.values_file, folder)
            if spec.worktree:
                branch = worktrees.branch_name(spec.name or spec.task, child_id)
                async with self._services.shared(FileChanges).exclusive():
                    place = self._services.home.worktree_dir(child_id)
                    made = await worktrees.create(
                        self._context.session.cwd, place, branch, self._context.location.worktree
                    )
            return await self._store.write(lambda db: self._create(db, child_id, spec, model, made, brief))
        except Exception:
            shutil.rmtree(folder, ignore_errors=True)
            if made:
                await removal.remove_worktree(self._services, child_id, made.worktree)
            raise

    def _create(
        self,
        db: Tables,
        child_id: str,
        spec: ChildSpec,
        model: str,
        made: worktrees.Made | None,
        brief: int | None,
    ) -> object:
        parent, task = self._check_limits(db), spec.task
        cwd = made.cwd if made else self._context.session.cwd
        db.trees.count_spawn(parent.root_id)
        thinking = spec.thinking or (parent.thinking if model == parent.model else "default")
        db.sessions.create(
            cwd=cwd, project=parent.project, model=model, thinking=thinking, parent=parent, session_id=child_id
        )
        db.sessions.rename(child_id, spec.name) if spec.name is not None else db.sessions.name_after(child_id, task)
        db.sessions.update(
            child_id,
            task=one_line(task, 500),
            updated=time.time(),
            budget_tokens=spec.budget_tokens,
            gateway=spec.kernel or parent.gateway,
            read_only=spec.read_only or parent.read_only,
        )
        outcomes.expect_first_outcome(db, child_id, parent)
        if made:
            db.sessions.set_worktree(child_id, made.worktree)
        child = db.sessions.get(child_id)
        facts = [
            f"These variables are in your kernel: {spec.variables}." if spec.variables else "",
            f"Work as the subagent entry e{brief} says." if brief else "",
            *(_about_worktree(made) if made else ()),
            f"You may spend {spec.budget_tokens:,} tokens." if spec.budget_tokens else "",
            "You cannot start children." if child.depth >= db.trees.limits(parent.root_id).max_depth else "",
        ]
        db.inbox.put(
            child_id, "steer", Task(parent.name, child.name, task, "".join(f"\n{f}" for f in facts if f), brief)
        )
        return self._handle(db, child)

    async def _find(self, child: str) -> object:
        return await self._store.read(lambda db: self._handle(db, self._own_child(db, child)))

    async def _list(self) -> object:
        return await self._store.read(lambda db: [self._handle(db, each) for each in db.sessions.children(self._id)])

    async def _result(self, child: str) -> object:
        def take(db: Tables, is_heard: bool) -> ChildEnded:
            """The outcome is in the inbox too, where it would wake the parent a second time."""
            for item in reversed(db.inbox.pending(self._id)):
                if isinstance(item.body, ChildEnded) and item.body.child == child:
                    if is_heard:
                        db.inbox.remove(item)
                    return item.body
            found = self._own_child(db, child)
            return db.outcomes.get(found.id) or ChildEnded(found.id, found.name, "interrupted", "It was deleted.")

        def is_owed(db: Tables) -> bool:
            return any(each.owes_outcome and each.parent_id == self._id for each in db.sessions.some([child]))

        with self._store.feed.subscribe("session", sessions=[child]) as changes:
            while await self._store.read(is_owed):
                await changes.next()
        is_heard = caller_is_listening()
        return await self._store.write(lambda db: take(db, is_heard))

    async def _diff(self, child: str) -> str:
        found = await self._store.read(lambda db: self._own_child(db, child))
        return await worktrees.patch(await merging.worktree_of(self._services, found.id))

    async def _merge(self, child: str, paths: list[str] | None = None, markers: bool = False) -> str:
        found = await self._store.read(lambda db: self._own_child(db, child))
        await self._refuse_while_planning()
        return await shielded(merging.merge_into_parent(self._services, found.id, paths, markers=markers))

    async def _resolve(self, child: str) -> bool:
        found = await self._store.read(lambda db: self._own_child(db, child))
        await self._refuse_while_planning()
        return await shielded(merging.send_parents_changes(self._services, found.id))

    async def _delete(self, child: str) -> str:
        def mark(db: Tables) -> SessionInfo:
            found = self._own_child(db, child)
            if any(each.is_users for agent in db.sessions.subtree(found) for each in db.schedules.of(agent.id)):
                raise UsageError(f"The user has set a schedule for {found.name}, so only they can delete it.")
            outcomes.waive(db, found)
            lifecycle.mark_for_removal(db, db.sessions.get(found.id), "")
            return found

        found = await self._store.read(lambda db: self._own_child(db, child))
        await self._store.write(mark)
        await self._store.until_gone(found.id)
        kept = await self._store.read(lambda db: db.deletions.kept_of(found.id))
        return " ".join([f"Deleted {found.name}.", *kept])

    async def _refuse_while_planning(self) -> None:
        """The host would write these files, and no sandbox stops it."""
        if await self._store.read(lambda db: db.trees.settings(self._context.session.root_id).plan_mode):
            raise UsageError("In plan mode no file may change. Do this once the user has approved a plan.")

    def _own_child(self, db: Tables, reference: str) -> SessionInfo:
        with contextlib.suppress(SessionGone):
            if (found := db.sessions.get(reference)).parent_id == self._id:
                return found
        children = {each.name: each for each in db.sessions.children(self._id)}
        if reference not in children:
            raise UsageError(
                f"You have no child {reference!r}; it may have been deleted.{suggest(str(reference), children)}"
            )
        return children[reference]

    def _handle(self, db: Tables, child: SessionInfo) -> dict[str, str | None]:
        folder = str(self._services.home.session_dir(child.id))
        return {
            "id": child.id,
            "name": child.name,
            "model": child.model,
            "session_dir": folder,
            "status": outcomes.status_of(db, child),
            "path": child.cwd,
            "branch": child.worktree.branch if child.worktree else None,
        }


def _about_worktree(made: worktrees.Made) -> list[str]:
    return [
        prompt("worktree", branch=made.worktree.branch),
        f"These submodules are copies, and changes in them are not merged: {listed(made.filled)}."
        if made.filled
        else "",
        f"These other repositories are not in your worktree: {listed(made.missing)}." if made.missing else "",
    ]
