"""Reviewing, editing and rolling back what agents have learned. Every change made here is a person's."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from prime_tui.api import lesson_ids, lesson_list, lesson_trials
from prime_tui.api.lesson_list import LessonRow
from prime_tui.api.refinement_detail import LessonWithFiles, RefinementDetail, read_detail, with_files
from prime_tui.api.rollback_plan import RollbackPlan, plan_rollback
from prime_tui.api.skill_tests import run_skill_test
from prime_tui.core.lesson_triage import Waiting
from prime_tui.core.lessons import Edit, Lesson, Refinement, Scope, Trial, Version
from prime_tui.harness import blame, rollback, skill_sync, writes
from prime_tui.harness.blame import Blame
from prime_tui.harness.in_force import Viewer, in_force
from prime_tui.harness.rollback import Settlement, Step
from prime_tui.harness.skill_files import built_in_skills, standard_files, standard_name
from prime_tui.harness.skill_sync import SkillListing
from prime_tui.runtime.base.services import Services
from prime_tui.runtime.learning.skill_watcher import SkillWatcher
from prime_tui.store import Tables
from prime_tui.store.refinements import Attention
from prime_tui.support.errors import UsageError


@dataclass(frozen=True)
class Batch:
    """The held lessons that can be approved together, and the others with what keeps each of them out."""

    ready: list[Waiting]
    left: list[tuple[Waiting, str]]


class Harness:
    """As seen from a project, or from one of its sessions. An id is r12, r12.2, e7 or e7.3: see `Reference`."""

    def __init__(self, services: Services, checkout: str, session_id: str | None = None) -> None:
        self._services = services
        self._store = services.store
        self._home = services.home
        self._checkout = checkout
        self._session_id = session_id
        self._last_passed: Lesson | None = None

    async def sync(self, *, watches: bool = False) -> None:
        """Take in changes to the skill folders: now, or also for as long as this process lives."""
        viewer = await self._store.read(self._viewer)
        await (
            self._services.shared(SkillWatcher).follow(viewer, must_look=True)
            if watches
            else skill_sync.sync(self._store, viewer)
        )

    async def watch_new_folders(self) -> None:
        await self._services.shared(SkillWatcher).follow(await self._store.read(self._viewer))

    async def entries(self) -> list[Version]:
        """The lessons in force."""
        return await self._store.read(lambda db: in_force(db, self._viewer(db)))

    async def skills(self, *, as_if_trusted: bool = False) -> list[SkillListing]:
        viewer = await self._store.read(self._viewer)
        files = await skill_sync.list_files(self._store, replace(viewer, is_trusted=viewer.is_trusted or as_if_trusted))
        found = [each for each in files if each.kind == "skill"]
        names = {each.name for each in found if each.is_in_force}
        return found + [SkillListing(e.title, e.summary, "built in", e.title not in names) for e in built_in_skills()]

    async def skill_summaries(self) -> dict[str, str]:
        """By the name that /skill:NAME takes. Unlike `skills`, this does not read the skill folders again."""
        learned = [each.lesson for each in await self.entries() if each.lesson.kind == "skill"]
        return {standard_name(lesson): lesson.summary for lesson in [*built_in_skills(), *learned]}

    async def log(self, *, everywhere: bool = False, limit: int = -1, text: str = "") -> list[Refinement]:
        """What is held, by what is at stake, and then the rest, newest first."""
        return await self._store.read(
            lambda db: lesson_list.refinements(db, self._project(db, everywhere), limit, text)
        )

    async def history_rows(self, *, everywhere: bool = False, limit: int = -1, text: str = "") -> list[LessonRow]:
        return await self._store.read(
            lambda db: lesson_list.history_rows(db, self._project(db, everywhere), limit, text)
        )

    async def in_force_rows(self, text: str = "") -> list[LessonRow]:
        return await self._store.read(lambda db: lesson_list.in_force_rows(db, in_force(db, self._viewer(db)), text))

    async def attention(self, *, everywhere: bool = False) -> Attention:
        return await self._store.read(lambda db: db.refinements.attention(self._project(db, everywhere)))

    async def resolve(self, *ids: str) -> list[Version]:
        """What a refinement wrote, a lesson's whole history, or the one item of either that is numbered."""
        return await self._store.read(lambda db: lesson_ids.resolve(db, ids))

    async def detail(self, refinement_id: int) -> RefinementDetail:
        return await self._store.read(lambda db: read_detail(db, self._home, refinement_id))

    async def with_files(self, *versions: Version) -> list[LessonWithFiles]:
        return await self._store.read(lambda db: [with_files(db, each) for each in versions])

    async def mark_seen(self, refinement_id: int) -> None:
        await self._store.write(lambda db: db.refinements.mark_seen(refinement_id), durable=False)

    async def approve(self, *ids: str, lesson: Lesson | None = None, overwrites: bool = False) -> list[Version]:
        """Put held lessons in force at once; one can be given a new `lesson` first. Returns them as they were.

        Raises Overtaken, and approves none, if one of them has changed since and `overwrites` is false.
        A new `lesson` that has a test must pass it.
        """
        if lesson:
            await self.check_test(lesson, lesson_ids.awaiting_review(await self.resolve(*ids), ids, "approve")[0])

        def write(db: Tables) -> list[Version]:
            waiting = lesson_ids.awaiting_review(lesson_ids.resolve(db, ids), ids, "approve")
            if lesson and len(waiting) > 1:
                raise UsageError(
                    f"Only one lesson can be rewritten at a time. Name it, as in r{waiting[0].refinement}.1."
                )
            for version in waiting:
                if version.scope != "session" and not version.is_deletion:
                    lesson_trials.require_pass(db, self._home, version)
                writes.approve(
                    db, Viewer.of_version(db, self._home, version), version, lesson=lesson, overwrites=overwrites
                )
            return waiting

        return await self._store.write(write)

    async def reject(self, *ids: str, reason: str = "") -> list[Version]:
        """The reason is given to the agent, and to later refinements."""

        def write(db: Tables) -> list[Version]:
            waiting = lesson_ids.awaiting_review(lesson_ids.resolve(db, ids), ids, "reject")
            for version in waiting:
                writes.reject(db, version, reason.strip()[:1000])
            return waiting

        return await self._store.write(write)

    async def plan_batch(self, *, everywhere: bool = False, text: str = "") -> Batch:
        """Lessons with no finding are ready, unless they have code, are global, or lack a trial that is required."""

        def read(db: Tables) -> Batch:
            batch, taken = Batch([], []), set[int]()
            for each in lesson_list.held_lessons(db, self._project(db, everywhere), text):
                if why := "overlaps a change" if each.version.entry in taken else self._kept_from_batch(db, each):
                    batch.left.append((each, why))
                else:
                    batch.ready.append(each)
                    taken.add(each.version.entry)
            return batch

        return await self._store.read(read)

    async def reopen(self, *ids: str) -> list[Version]:
        """Undo approvals and rejections, all or none, so that those lessons are held again."""

        def write(db: Tables) -> list[Version]:
            versions = lesson_ids.resolve(db, ids)
            decided = [
                each
                for each in versions
                if each.status in ("applied", "rejected") and db.refinements.get(each.refinement).author != "user"
            ]
            if not decided:
                raise UsageError(f"{lesson_ids.state_of(versions, ids)}, and has no approval or rejection to undo.")
            for version in sorted(decided, key=lambda each: -(each.sequence or 0)):
                writes.reopen(db, version)
            return decided

        return await self._store.write(write)

    async def check_test(self, lesson: Lesson, original: Version | None = None) -> None:
        """Run the test of a skill that the user has written or rewritten. Raises SkillTestFailed."""
        lesson = writes.checked(lesson)
        # The screen runs a test before it saves, so that it can show the wait.
        if needs_testing(lesson, original) and lesson != self._last_passed:
            viewer = await self._store.read(
                lambda db: Viewer.of_version(db, self._home, original) if original else self._viewer(db)
            )
            await run_skill_test(self._services, viewer, lesson)
            self._last_passed = lesson

    async def add(self, lesson: Lesson, scope: Scope) -> Refinement:
        edit = Edit(lesson=writes.checked(lesson), scope=scope)
        for each in await self.entries():
            if (each.lesson.kind, each.lesson.title, each.scope) == (lesson.kind, edit.lesson.title, scope):
                raise UsageError(f"{each.entry_id} already has that title. Edit it, or choose another.")
        await self.check_test(lesson)
        return await self._store.write(lambda db: writes.begin(db, self._viewer(db), "user", "written", [edit]))

    async def change(
        self, version: Version, *, lesson: Lesson | None = None, scope: Scope | None = None, deletes: bool = False
    ) -> Refinement:
        """Edit, promote or remove the lesson that `version` is the latest of."""
        scopes = ["session", "project", "global"]
        if version.lesson.folder:
            raise UsageError(f"{version.lesson.title} is read from {version.lesson.folder}. Change or move it there.")
        if scope and scopes.index(scope) <= scopes.index(version.scope):
            raise UsageError(f"{version.entry_id} already has the {version.scope} scope, and a scope only widens.")
        if version.status != "applied":
            raise UsageError(f"{version.entry_id} is held. Approve or reject r{version.refinement} first.")
        edit = Edit(
            lesson=writes.checked(lesson or version.lesson),
            scope=scope or version.scope,
            entry=version.entry,
            base=version.id,
            is_deletion=deletes,
        )
        await self.check_test(edit.lesson, version)

        def write(db: Tables) -> Refinement:
            viewer = Viewer.of_version(db, self._home, version)
            if later := writes.overtaken_by(db, viewer, replace(version, id=0, base=version.id)):
                raise writes.Overtaken(f"r{later.refinement} has changed {version.lesson.title!r} meanwhile.")
            if scope:
                lesson_trials.require_pass(db, self._home, version)
            trigger = "removed" if deletes else "promoted" if scope else "edited"
            return writes.begin(db, replace(viewer, line=()), "user", trigger, [edit])

        return await self._store.write(write)

    async def plan_rollback(
        self, *ids: str, since: float | None = None, everywhere: bool = False, with_later: bool = False
    ) -> list[Step]:
        """`with_later` adds the refinements that blame finds."""
        return (await self.preview_rollback(*ids, since=since, everywhere=everywhere, with_later=with_later)).steps

    async def preview_rollback(
        self, *ids: str, since: float | None = None, everywhere: bool = False, with_later: bool = False
    ) -> RollbackPlan:
        return await self._store.read(
            lambda db: plan_rollback(db, ids, since, self._project(db, everywhere), with_later)
        )

    async def roll_back(
        self,
        *ids: str,
        since: float | None = None,
        everywhere: bool = False,
        with_later: bool = False,
        reason: str = "",
        settlements: Mapping[int, Settlement] | None = None,
    ) -> Refinement:
        """Returns the rollback, which can be undone in turn. Raises Conflict for a later change that is not settled."""
        for entry, settlement in (settlements or {}).items():
            if isinstance(settlement, Lesson):
                await self.check_test(settlement, (await self.resolve(f"e{entry}"))[-1])

        def write(db: Tables) -> Refinement:
            plan = plan_rollback(db, ids, since, self._project(db, everywhere), with_later)
            for version in plan.rejected:
                writes.reject(db, version, reason or "It followed from a lesson that was rolled back.")
            project = plan.steps[0].head.project if ids else self._viewer(db).project
            return rollback.roll_back(db, project, plan.steps, reason.strip()[:1000], settlements or {})

        return await self._store.write(write)

    async def trial_arms(self, refinement_id: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """For `Options.lessons`: what is in force without a refinement, and with it, whatever its status."""

        return await self._store.read(lambda db: lesson_trials.arms(db, self._viewer(db), refinement_id))

    async def record_trial(self, refinement_id: int, trial: Trial) -> None:
        await self._store.write(lambda db: lesson_trials.record(db, self._home, refinement_id, trial))

    async def blame(self, *ids: str) -> Blame:
        return await self._store.read(lambda db: blame.blame(db, lesson_ids.resolve(db, ids)))

    async def export(self, version: Version, parent: Path) -> Path:
        """Write a skill as a standard folder inside `parent`."""
        if version.lesson.kind != "skill":
            raise UsageError(f"{version.entry_id} is a {version.lesson.label}, and only a skill can be exported.")
        if version.status != "applied" or version.is_deletion:
            raise UsageError(f"{version.entry_id} is not in force, and so is not exported.")
        (written,), folder = await self.with_files(version), parent / standard_name(version.lesson)
        try:
            folder.mkdir(parents=True)
            for name, text in standard_files(version.lesson, written.files).items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_text(text, encoding="utf-8")
        except OSError as error:
            raise UsageError(f"Cannot write {error.filename}: {error.strerror}.") from None
        return folder

    def _kept_from_batch(self, db: Tables, waiting: Waiting) -> str:
        version = waiting.version
        if why := waiting.needs_own_look:
            return why
        if writes.overtaken_by(db, Viewer.of_version(db, self._home, version), version):
            return "overlaps a change"
        if version.scope != "session" and not version.is_deletion:
            try:
                lesson_trials.require_pass(db, self._home, version)
            except UsageError:
                return "needs a trial"
        return ""

    def _project(self, db: Tables, everywhere: bool) -> str | None:
        return None if everywhere else self._viewer(db).project

    def _viewer(self, db: Tables) -> Viewer:
        if self._session_id and db.sessions.some([self._session_id]):
            return Viewer.of_session(db, self._home, self._session_id)
        return Viewer.of_project(db, self._home, self._checkout)


def needs_testing(lesson: Lesson, original: Version | None) -> bool:
    """A stored test has passed on the code that it is stored with."""

    def tested(each: Lesson) -> object:
        return each.name, each.code, each.test, each.dependencies

    return bool(lesson.test) and (original is None or tested(lesson) != tested(original.lesson))
