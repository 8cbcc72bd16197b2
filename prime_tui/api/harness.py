"""Reviewing, editing and rolling back what agents have learned. Every change made here is a person's."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from prime_tui.api import lesson_list
from prime_tui.api.lesson_evidence import Evidence, evidence_for
from prime_tui.api.lesson_list import LessonRow
from prime_tui.api.skill_tests import run_skill_test
from prime_tui.core.config import RefineConfig, load_config
from prime_tui.core.lesson_triage import Waiting
from prime_tui.core.lessons import Edit, Lesson, Reference, Refinement, Scope, Trial, Version
from prime_tui.harness import blame, rollback, skill_sync, writes
from prime_tui.harness.blame import Blame, Outcome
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
class LessonWithFiles:
    """A lesson as one refinement left it, with the text of its files."""

    version: Version
    files: dict[str, str]


@dataclass(frozen=True)
class ChangeDetail:
    before: LessonWithFiles | None
    after: LessonWithFiles
    overtaken_by: Version | None
    """For a held lesson: the later change that approving it would replace."""
    successor: Version | None
    """For an applied one: the change that has replaced or removed it."""
    evidence: Evidence


@dataclass(frozen=True)
class RefinementDetail:
    refinement: Refinement
    session_name: str | None
    edits: list[ChangeDetail]
    outcome: Outcome


@dataclass(frozen=True)
class Batch:
    """The held lessons that can be approved together, and the others with what keeps each of them out."""

    ready: list[Waiting]
    left: list[tuple[Waiting, str]]


@dataclass(frozen=True)
class RollbackPlan:
    steps: list[Step]
    rejected: list[Version]
    """Held lessons that followed from what is rolled back."""


class Harness:
    """As seen from a project, or from one of its sessions. An id is r12, r12.2, e7 or e7.3: see `Reference`."""

    def __init__(self, services: Services, checkout: str, session_id: str | None = None) -> None:
        self._services = services
        self._store = services.store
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
        return await self._store.read(lambda db: _resolve(db, ids))

    async def detail(self, refinement_id: int) -> RefinementDetail:
        def edit_detail(db: Tables, version: Version) -> ChangeDetail:
            base = db.refinements.version(version.base)
            later = writes.overtaken_by(db, self._viewer_of(db, version), version) if version.is_open else None
            return ChangeDetail(
                _with_files(db, base) if base else None,
                _with_files(db, version),
                later,
                lesson_list.successor(version, db.refinements.applied_of([version.entry])),
                evidence_for(db, version),
            )

        def read(db: Tables) -> RefinementDetail:
            refinement = db.refinements.get(refinement_id)
            return RefinementDetail(
                refinement,
                next((each.name for each in db.sessions.some([refinement.session_id or ""])), None),
                [edit_detail(db, each) for each in refinement.edits],
                blame.outcome(db, refinement),
            )

        return await self._store.read(read)

    async def with_files(self, *versions: Version) -> list[LessonWithFiles]:
        return await self._store.read(lambda db: [_with_files(db, each) for each in versions])

    async def mark_seen(self, refinement_id: int) -> None:
        await self._store.write(lambda db: db.refinements.mark_seen(refinement_id), durable=False)

    async def approve(self, *ids: str, lesson: Lesson | None = None, overwrites: bool = False) -> list[Version]:
        """Put held lessons in force at once; one can be given a new `lesson` first. Returns them as they were.

        Raises Overtaken, and approves none, if one of them has changed since and `overwrites` is false.
        A new `lesson` that has a test must pass it.
        """
        if lesson:
            await self.check_test(lesson, _awaiting_review(await self.resolve(*ids), ids, "approve")[0])

        def write(db: Tables) -> list[Version]:
            waiting = _awaiting_review(_resolve(db, ids), ids, "approve")
            if lesson and len(waiting) > 1:
                raise UsageError(
                    f"Only one lesson can be rewritten at a time. Name it, as in r{waiting[0].refinement}.1."
                )
            for version in waiting:
                if version.scope != "session" and not version.is_deletion:
                    self._check_trial(db, version)
                writes.approve(db, self._viewer_of(db, version), version, lesson=lesson, overwrites=overwrites)
            return waiting

        return await self._store.write(write)

    async def reject(self, *ids: str, reason: str = "") -> list[Version]:
        """The reason is given to the agent, and to later refinements."""

        def write(db: Tables) -> list[Version]:
            waiting = _awaiting_review(_resolve(db, ids), ids, "reject")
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
            versions = _resolve(db, ids)
            decided = [
                each
                for each in versions
                if each.status in ("applied", "rejected") and db.refinements.get(each.refinement).author != "user"
            ]
            if not decided:
                raise UsageError(f"{_state_of(versions, ids)}, and has no approval or rejection to undo.")
            for version in sorted(decided, key=lambda each: -(each.sequence or 0)):
                writes.reopen(db, version)
            return decided

        return await self._store.write(write)

    async def check_test(self, lesson: Lesson, original: Version | None = None) -> None:
        """Run the test of a skill that the user has written or rewritten. Raises SkillTestFailed."""
        lesson = writes.checked(lesson)
        # The screen runs a test before it saves, so that it can show the wait.
        if needs_testing(lesson, original) and lesson != self._last_passed:
            viewer = await self._store.read(lambda db: self._viewer_of(db, original) if original else self._viewer(db))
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
            viewer = self._viewer_of(db, version)
            if later := writes.overtaken_by(db, viewer, replace(version, id=0, base=version.id)):
                raise writes.Overtaken(f"r{later.refinement} has changed {version.lesson.title!r} meanwhile.")
            if scope:
                self._check_trial(db, version)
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
        return await self._store.read(lambda db: RollbackPlan(*self._plan(db, ids, since, everywhere, with_later)))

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
            steps, waiting = self._plan(db, ids, since, everywhere, with_later)
            for version in waiting:
                writes.reject(db, version, reason or "It followed from a lesson that was rolled back.")
            project = steps[0].head.project if steps and ids else self._viewer(db).project
            return rollback.roll_back(db, project, steps, reason.strip()[:1000], settlements or {})

        return await self._store.write(write)

    async def trial_arms(self, refinement_id: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """For `Options.lessons`: what is in force without a refinement, and with it, whatever its status."""

        def read(db: Tables) -> tuple[tuple[int, ...], tuple[int, ...]]:
            edits = [each for each in db.refinements.get(refinement_id).edits if each.status != "superseded"]
            edits = [each for each in edits if each.status != "rejected"] or edits
            if not edits:
                raise UsageError(f"r{refinement_id} has no lessons to try.")
            if all(each.lesson.is_file for each in edits):
                raise UsageError(f"r{refinement_id} is of a kind that no trial uses: {edits[0].lesson.label}.")
            changed = {each.entry for each in edits}
            common = [each.id for each in in_force(db, self._viewer(db)) if each.entry not in changed]
            return (*common, *(each.base for each in edits if each.base)), (*common, *(each.id for each in edits))

        return await self._store.read(read)

    async def record_trial(self, refinement_id: int, trial: Trial) -> None:
        def write(db: Tables) -> None:
            db.refinements.set_trial(refinement_id, trial)
            refinement = db.refinements.get(refinement_id)
            viewer = self._viewer_of(db, refinement.edits[0])
            if self._config_of(viewer).review == "tested":
                writes.keep_if_proven(db, viewer, refinement)

        await self._store.write(write)

    async def blame(self, *ids: str) -> Blame:
        return await self._store.read(lambda db: blame.blame(db, _resolve(db, ids)))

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
        if writes.overtaken_by(db, self._viewer_of(db, version), version):
            return "overlaps a change"
        if version.scope != "session" and not version.is_deletion:
            try:
                self._check_trial(db, version)
            except UsageError:
                return "needs a trial"
        return ""

    def _project(self, db: Tables, everywhere: bool) -> str | None:
        return None if everywhere else self._viewer(db).project

    def _check_trial(self, db: Tables, version: Version) -> None:
        """Before a lesson takes effect beyond its session. An earlier trial of the same text counts."""
        if not version.lesson.is_file and self._config_of(self._viewer_of(db, version)).require_trial:
            same = (each for each in db.refinements.of_entry(version.entry) if each.lesson == version.lesson)
            trials = [trial for each in same if (trial := db.refinements.get(each.refinement).trial)]
            if not any(each.verdict == "better" for each in trials):
                state = f"its trial says {trials[-1].verdict!r}" if trials else "it has had none"
                raise UsageError(
                    f"refine.require_trial asks for a passed trial, and {state}. "
                    f"Press t, or run: prime-tui harness trial r{version.refinement} TASKS"
                )

    def _config_of(self, viewer: Viewer) -> RefineConfig:
        return load_config(self._services.home, Path(viewer.checkout) if viewer.is_trusted else None).refine

    def _viewer(self, db: Tables) -> Viewer:
        if self._session_id and db.sessions.some([self._session_id]):
            return Viewer.of_session(db, self._services.home, self._session_id)
        return Viewer.of_project(db, self._services.home, self._checkout)

    def _viewer_of(self, db: Tables, version: Version) -> Viewer:
        """The one that it was written for."""
        if version.session_id and db.sessions.some([version.session_id]):
            return Viewer.of_session(db, self._services.home, version.session_id)
        return Viewer.of_project(db, self._services.home, version.project)

    def _plan(
        self, db: Tables, ids: Sequence[str], since: float | None, everywhere: bool, with_later: bool
    ) -> tuple[list[Step], list[Version]]:
        """The steps, and the held lessons that go with them."""
        if since is not None:
            versions = db.refinements.applied_since(since, self._project(db, everywhere))
        else:
            versions = _resolve(db, ids)
        later = [edit for each in blame.blame(db, versions).refinements for edit in each.edits] if with_later else []
        lesson_ids = {each.number for each in map(Reference.parse, ids) if each.is_entry and each.part is None}
        chosen = [
            each
            for each in (*versions, *later)
            if each.status == "applied" or (each.status == "rolled_back" and (not ids or each.entry in lesson_ids))
        ]
        steps = rollback.plan(db, chosen)
        if not steps and since is not None:
            raise UsageError(
                f"Nothing has been applied since {time.strftime('%Y-%m-%d %H:%M', time.localtime(since))}."
            )
        if not steps:
            advice = " Reject it instead." if any(each.is_open for each in versions) else ""
            raise UsageError(f"{_state_of(versions, ids)}, so there is nothing to roll back.{advice}")
        return steps, [each for each in later if each.is_open]


def needs_testing(lesson: Lesson, original: Version | None) -> bool:
    """A stored test has passed on the code that it is stored with."""

    def tested(each: Lesson) -> object:
        return each.name, each.code, each.test, each.dependencies

    return bool(lesson.test) and (original is None or tested(lesson) != tested(original.lesson))


def _resolve(db: Tables, ids: Sequence[str]) -> list[Version]:
    found: dict[int, Version] = {}
    for word in ids:
        reference = Reference.parse(word)
        versions = (
            db.refinements.of_entry(reference.number)
            if reference.is_entry
            else db.refinements.get(reference.number).edits
        )
        if reference.part is not None:
            versions = versions[reference.part - 1 : reference.part] if reference.part else ()
        if not versions:
            raise UsageError(f"There is no lesson {word}.")
        found |= {each.id: each for each in versions}
    return sorted(found.values(), key=lambda each: each.id)


def _awaiting_review(versions: list[Version], ids: Sequence[str], verb: str) -> list[Version]:
    if waiting := [each for each in versions if each.is_open]:
        return waiting
    advice = " Roll it back instead." if verb == "reject" and any(e.status == "applied" for e in versions) else ""
    raise UsageError(f"{_state_of(versions, ids)}, so there is nothing to {verb}.{advice}")


def _state_of(versions: Sequence[Version], ids: Sequence[str]) -> str:
    states = " or ".join(dict.fromkeys(each.status.replace("_", " ") for each in versions))
    return f"{', '.join(ids)} {'is' if len(ids) == 1 else 'are'} {states}"


def _with_files(db: Tables, version: Version) -> LessonWithFiles:
    return LessonWithFiles(version, db.projects.texts(version.lesson.files))
