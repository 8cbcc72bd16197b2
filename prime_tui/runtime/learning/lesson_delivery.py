"""At each turn boundary, brings an agent's context and kernel in line with the lessons in force."""

import time
from dataclasses import dataclass
from functools import cached_property

from prime_tui.agent.withdrawn_lessons import without_withdrawn
from prime_tui.core.events import CellResult, Compacted, Note, Recalled, Shown, Task, UserMessage, Withdrawn
from prime_tui.core.lessons import Version, python_name, skill_asked_for
from prime_tui.harness.context_selection import in_full, is_importable, select
from prime_tui.harness.in_force import Viewer, in_force
from prime_tui.harness.skill_files import built_in_skills
from prime_tui.providers.types import CHARACTERS_PER_TOKEN
from prime_tui.runtime.feature import Feature, SessionContext
from prime_tui.runtime.learning.skill_watcher import SkillWatcher
from prime_tui.store import Tables
from prime_tui.store.lesson_exposures import Exposure
from prime_tui.store.sessions import SessionInfo

_LOOK_SECONDS = 1
"""Between looks for a folder of skills that did not exist, and so cannot be watched."""
_SHARE_OF_WINDOW = 0.1
_FOCUS_CHARACTERS = 4000
_CELLS_IN_A_REPLY = 4
_BUILT_IN = 0
"""Stands for the id and the version of a skill that ships with prime-tui."""


@dataclass(frozen=True)
class _State:
    revision: int
    lessons: list[Version]
    waiting: list[Version]
    withdrawn: Withdrawn | None
    spec: int | None
    verdicts: dict[int, str]

    @cached_property
    def importable(self) -> dict[str, int]:
        waiting = {each.lesson.name: 0 for each in self.waiting if is_importable(each.lesson)}
        return waiting | {each.lesson.name: each.origin for each in self.lessons if is_importable(each.lesson)}


class LessonDelivery(Feature):
    def __init__(self, context: SessionContext) -> None:
        super().__init__(context)
        self._done_for: object = None
        self._looked_at = 0.0
        self._state: _State | None = None
        self._recorded: set[int] | None = None

    async def after_run(self) -> None:
        """The agent may have written a skill. `Extensions` has the same folders read before a run."""
        await self._services.shared(SkillWatcher).follow(self._context.last_viewer, must_look=True)

    async def before_turn(self) -> None:
        journal = self._context.journal
        if time.monotonic() - self._looked_at > _LOOK_SECONDS:
            self._looked_at = time.monotonic()
            if await self._services.shared(SkillWatcher).follow(self._context.last_viewer):
                await journal.refresh()
        if self._occasion() == self._done_for:
            return
        state = self._state = await self._store.read(self._read)
        if state.withdrawn:
            await self._withdraw(state.withdrawn)
        shown = self._shown()
        if news := await self._news(state, shown):
            await journal.append(news)
            await journal.refresh()
        present = {each.version for each in self._shown().values()} & {each.origin for each in state.lessons}
        if present or self._recorded != present:
            await self._store.write(lambda db: self._record(db, present), durable=False)
            self._recorded = present
        self._done_for = (state.revision, *self._occasion()[1:])

    async def importable_skills(self) -> dict[str, int]:
        state = self._state
        if state is None or (
            (state.lessons or state.waiting)
            and state.revision != await self._store.read(lambda db: db.refinements.revision())
        ):
            state = self._state = await self._store.read(self._read)
        return state.importable

    def _occasion(self) -> tuple[int, int, str, bool]:
        """The choice is made again when any of this changes."""
        events, viewer = reversed(self._context.journal.events), self._context.last_viewer
        latest = next((e.id for e in events if isinstance(e.body, UserMessage | Task | Compacted)), 0)
        return self._context.journal.harness_revision, latest, viewer.checkout, viewer.is_trusted

    def _read(self, db: Tables) -> _State:
        viewer = self._context.viewer(db)
        task = db.events.last(viewer.line[-1].id, Task)
        lessons = in_force(db, viewer)
        return _State(
            db.refinements.revision(),
            lessons,
            db.refinements.open_versions(viewer.project),
            _withdrawal(db, viewer),
            task.spec if task else None,
            db.refinements.verdicts({each.refinement for each in lessons}) if lessons else {},
        )

    async def _withdraw(self, withdrawn: Withdrawn) -> None:
        session_id = self._context.journal.session.id

        def write(db: Tables) -> None:
            db.exposures.record(session_id, "withdrawn", db.events.append(session_id, withdrawn), withdrawn.versions)

        await self._store.write(write)
        await self._context.journal.refresh()

    def _record(self, db: Tables, present: set[int]) -> None:
        session = db.sessions.get(self._context.journal.session.id)
        db.exposures.set_context(session.id, db.branches.leaf(session) or 0, present)

    def _shown(self) -> dict[int, Shown]:
        shown: dict[int, Shown] = {}
        for event in without_withdrawn(self._context.journal.events):
            if isinstance(event.body, Compacted):
                shown = {}
            elif isinstance(event.body, Recalled):
                shown = {entry: each for entry, each in shown.items() if entry not in event.body.retired}
                shown |= {each.entry: each for each in event.body.entries}
        return shown

    async def _news(self, state: _State, shown: dict[int, Shown]) -> Recalled | None:
        journal, folded = self._context.journal, self._context.journal.last_compaction
        said = [each.text for each in folded.user_words] if folded else []
        said += [event.body.text for event in journal.events if isinstance(event.body, UserMessage | Task)]
        names = {python_name(name) for text in said[-3:] if (name := skill_asked_for(text))}
        asked = {
            each.lesson.name: each.entry
            for each in state.lessons
            if each.lesson.kind == "skill" and each.lesson.name in names
        }
        built_in: list[Shown] = []
        if (missing := names - asked.keys()) and _BUILT_IN not in shown:
            skills = (each for each in built_in_skills() if each.name in missing)
            built_in = [Shown(_BUILT_IN, _BUILT_IN, f"The skill {each.title!r}: {in_full(each)}") for each in skills]
        shown.pop(_BUILT_IN, None)
        news = None
        if state.lessons or shown:
            window = (await self._context.model.describe(journal.session.model)).context_window
            tokens = min(self._context.config.refine.context_tokens, (window or 10**9) * _SHARE_OF_WINDOW)
            news = select(
                [e for e in state.lessons if not e.lesson.is_manual or e.lesson.name in names or e.entry in shown],
                shown,
                focus=" ".join(text[:_FOCUS_CHARACTERS] for text in said[-2:]),
                whole={*asked.values(), *filter(None, [state.spec])},
                characters=int(tokens * CHARACTERS_PER_TOKEN),
                now=time.time(),
                verdicts=state.verdicts,
            )
        if built_in:
            news = news or Recalled(())
            return Recalled((*news.entries, *built_in), news.retired, news.hidden)
        return news


def _withdrawal(db: Tables, viewer: Viewer) -> Withdrawn | None:
    """For what this branch has met of refused versions since it was last told of them."""
    session = viewer.line[-1]
    exposures = db.exposures.to_the_refused(session)
    on_branch = db.branches.holding(session, {each.event_id for each in exposures})
    untold: dict[int, list[Exposure]] = {}
    for exposure in (each for each in exposures if each.event_id in on_branch):
        if exposure.how == "withdrawn":
            untold.pop(exposure.version_id, None)
        else:
            untold.setdefault(exposure.version_id, []).append(exposure)
    if not untold:
        return None
    refused = {each.id: each for each in db.refinements.versions(untold)}
    met = [
        e for group in untold.values() for e in group if e.how != "listed" or _was_printed(db, e, refused[e.version_id])
    ]
    if not met:
        return None
    since = min(each.event_id for each in met)
    earlier = [
        old.id for each in refused.values() for old in db.refinements.of_entry(each.entry) if old.status == "superseded"
    ]
    return Withdrawn(
        tuple(map(_name, refused.values())),
        (*refused, *earlier),
        since,
        (
            *{each.event_id for each in met if each.how in ("read", "listed", "wrote")},
            *_branch_summaries(db, session, since),
        ),
    )


def _was_printed(db: Tables, listing: Exposure, version: Version) -> bool:
    words = version.lesson.content.partition("\n")[0][:40]
    results = db.events.of_type(listing.session_id, CellResult, after=listing.event_id, limit=_CELLS_IN_A_REPLY)
    return any(words in each.output or repr(words)[1:-1] in each.output for _, each in results)


def _name(version: Version) -> str:
    name = f"the {version.lesson.label} {version.lesson.title!r}"
    reason = f" (their reason: {version.verdict})" if version.verdict else ""
    return (f"version {version.number} of {name}" if version.base else name) + reason


def _branch_summaries(db: Tables, session: SessionInfo, since: int) -> list[int]:
    notes = db.events.all_of_type(session.id, Note)
    return [
        e.id
        for e in notes
        if e.id > since and isinstance(e.body, Note) and e.body.topic == "branch" and "summary" in e.body.caption
    ]
