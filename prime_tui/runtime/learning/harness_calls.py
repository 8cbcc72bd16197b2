"""The host's side of `rlm.harness`, `refine` and importing a skill."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, get_args

from prime_tui.core.commands import Refine
from prime_tui.core.events import AssistantMessage, Recalled
from prime_tui.core.lessons import NO_HARNESS, Kind, Refinement, Version
from prime_tui.harness import writes
from prime_tui.harness.context_selection import is_importable
from prime_tui.harness.drafts import save_draft
from prime_tui.harness.in_force import Viewer, find, in_force
from prime_tui.harness.proposal import Change, changes_nothing, edit_for
from prime_tui.harness.ranking import relevance
from prime_tui.harness.skill_files import package_of
from prime_tui.kernel.host_calls import HostCalls
from prime_tui.runtime.base.host_arguments import read_arguments
from prime_tui.runtime.feature import Feature
from prime_tui.runtime.learning.refiner import Refiner, ask_to_refine
from prime_tui.store import Tables
from prime_tui.store.lesson_exposures import How
from prime_tui.support.errors import UsageError, suggest

_STATUSES_LISTED = 10


class HarnessCalls(Feature):
    @property
    def host_calls(self) -> HostCalls:
        return {
            "harness.write": self._write,
            "harness.list": self._list,
            "harness.get": self._get,
            "harness.search": self._search,
            "harness.overview": self._overview,
            "refine.run": self._refine,
            "refine.status": self._status,
            "skill.load": self._load_skill,
            "skill.used": self._note_use,
        }

    async def usable(self, kind: Kind, reference: str) -> Version:
        """A lesson that is about to be put to work. One that this agent has only just written is waited for."""
        with self._store.feed.subscribe("harness") as changes:
            while await self._store.read(lambda db: any(each.status == "pending" for each in self._own_open(db, kind))):
                await changes.next()
        return await self._store.write(
            lambda db: self._met(db, "used", [self._find(db, kind, reference)])[0], durable=False
        )

    async def _write(self, change: dict[str, Any]) -> object:
        asked = read_arguments(Change, change, self._context.secrets)

        def write(db: Tables) -> object:
            viewer, cell = self._context.viewer(db), db.events.last_id(self._id, AssistantMessage)
            if not viewer.uses_learned:
                raise UsageError(NO_HARNESS)
            lessons = list({each.entry: each for each in [*in_force(db, viewer), *self._own_open(db)]}.values())
            lessons = [each for each in lessons if not each.is_deletion]
            edit = edit_for(asked if asked.evidence else replace(asked, evidence=(cell,)), viewer, lessons)
            if same := changes_nothing(edit, lessons):
                return _record(self._met(db, "wrote", [same])[0])
            if viewer.is_study:
                withdrawn = next((each for each in lessons if each.id == edit.base), None)
                return _record(draft) if (draft := save_draft(db, viewer, edit) or withdrawn) else None
            (version,) = writes.begin(db, viewer, "agent", "a cell", [edit]).edits
            self._met(db, "wrote", [] if version.is_deletion else [version])
            return _record(version)

        written = await self._store.write(write)
        self._context.features.get(Refiner).wake("reviewing")
        return written

    async def _list(self, kind: str | None) -> object:
        wanted = _kind(kind)
        return await self._reading(lambda lessons: [each for each in lessons if wanted in (None, each.lesson.kind)])

    async def _search(self, text: str, limit: int) -> object:
        def best(lessons: list[Version]) -> list[Version]:
            scores = relevance(lessons, text)
            matches = (
                e for e in lessons if scores[e.entry] or text.lower() in f"{e.lesson.title} {e.lesson.content}".lower()
            )
            return sorted(matches, key=lambda each: (-scores[each.entry], -each.id))[: max(limit, 1)]

        return await self._reading(best)

    async def _get(self, kind: str | None, id: str) -> object:
        def read(db: Tables) -> object:
            (version,) = self._met(db, "read", [self._find(db, _kind(kind), id)])
            written = [each for each in db.refinements.of_entry(version.entry) if not each.undoes]
            if not version.lesson.folder or written[-1].lesson == version.lesson:
                return _record(version)
            # What is on disk has not been approved, so the agent is given the files that were.
            return _record(version) | {"folder": None, "files": db.projects.texts(version.lesson.files)}

        return await self._store.write(read, durable=False)

    async def _overview(self) -> str:
        def read(db: Tables) -> str:
            lessons = self._offered(db)
            lines = [f"{each.entry_id} {each.lesson.label} ({each.scope}): {each.lesson.title}" for each in lessons]
            lines += [f"{each.entry_id} is {each.status}: {each.lesson.title}" for each in self._own_open(db)]
            return "\n".join(lines) or "There are no entries."

        return await self._store.read(read)

    async def _refine(self, instructions: str, scope: str) -> object:
        request = read_arguments(Refine, {"instructions": instructions, "scope": scope}, self._context.secrets)
        refinement = await self._store.write(
            lambda db: ask_to_refine(db, self._context.viewer(db), request, "refine.run()")
        )
        self._context.features.get(Refiner).wake("planning")
        return _status_of(refinement)

    async def _status(self, waits: bool) -> object:
        if waits:
            await self._context.features.get(Refiner).finished()
        recent = await self._store.read(lambda db: db.refinements.of_session(self._id, _STATUSES_LISTED))
        return [_status_of(each) for each in recent]

    async def _load_skill(self, name: str) -> object:
        version = await self.usable("skill", name)
        lesson = version.lesson
        if not is_importable(lesson):
            raise UsageError(
                f"The skill {lesson.title} has no Python. Read it with rlm.harness.get('skill', {name!r})."
            )
        files = (
            await self._store.read(lambda db: db.projects.texts(lesson.files))
            if lesson.folder
            else {f"{name}.py": lesson.code}
        )
        return {
            "version": version.origin,
            "files": files,
            "main": package_of(lesson) or f"{name}.py",
            "dependencies": lesson.dependencies,
        }

    async def _note_use(self, versions: list[int]) -> None:
        await self._store.write(lambda db: self._met(db, "used", db.refinements.versions(versions)), durable=False)

    async def _reading(self, choose: Callable[[list[Version]], list[Version]]) -> object:
        chosen = await self._store.write(lambda db: self._met(db, "listed", choose(self._offered(db))), durable=False)
        return [_record(each) for each in chosen]

    def _offered(self, db: Tables) -> list[Version]:
        """A skill with `disable-model-invocation` is out of the agent's reach until the user has asked for it."""
        recalled = (each.body for each in self._context.journal.events if isinstance(each.body, Recalled))
        shown = {lesson.entry for each in recalled for lesson in each.entries}
        return [e for e in in_force(db, self._context.viewer(db)) if not e.lesson.is_manual or e.entry in shown]

    def _met(self, db: Tables, how: How, versions: list[Version]) -> list[Version]:
        db.exposures.record(self._id, how, db.events.last_id(self._id, AssistantMessage), [e.origin for e in versions])
        return versions

    def _own_open(self, db: Tables, kind: Kind | None = None) -> list[Version]:
        versions = db.refinements.open_versions(self._context.last_viewer.project)
        return [each for each in versions if each.session_id == self._id and kind in (None, each.lesson.kind)]

    def _find(self, db: Tables, kind: Kind | None, reference: str) -> Version:
        viewer: Viewer = self._context.viewer(db)
        try:
            return find(self._offered(db), reference, kind)
        except UsageError as missing:
            try:
                waiting = find(db.refinements.open_versions(viewer.project), reference, kind)
            except UsageError:
                raise missing from None
        name = f"The {waiting.lesson.label} {waiting.lesson.title!r} (r{waiting.refinement})"
        if waiting.status == "pending":
            raise UsageError(f"{name} is still being reviewed. `await refine.wait()` waits for that.")
        raise UsageError(f"{name} is held until a person approves it. {writes.why_held(waiting)}")


def _kind(word: str | None) -> Kind | None:
    kinds: dict[str | None, Kind | None] = {None: None, "note": "prompt_note", "prompt": "prompt_note"}
    kinds |= {each: each for each in get_args(Kind)}
    if word not in kinds:
        raise UsageError(f"There is no kind {word!r}.{suggest(str(word), get_args(Kind))}")
    return kinds[word]


def _record(version: Version) -> dict[str, object]:
    lesson = version.lesson
    return {
        "id": version.entry_id,
        "kind": lesson.kind,
        "scope": version.scope,
        "title": lesson.title,
        "content": lesson.content,
        "version": version.number,
        "status": version.status,
        "refinement": f"r{version.refinement}",
        "author": version.author,
        "code": lesson.code,
        "reference": lesson.reference,
        "folder": lesson.folder,
        "module": lesson.name if is_importable(lesson) else None,
    }


def _status_of(refinement: Refinement) -> dict[str, object]:
    edits = [
        {"id": each.entry_id, "title": each.lesson.title, "status": each.status}
        | ({"why": writes.why_held(each)} if each.status == "held" else {})
        for each in refinement.edits
    ]
    status = refinement.status if edits or refinement.phase != "closed" else "no edits"
    return {"id": refinement.name, "status": status, "reason": refinement.reason, "edits": edits}
