"""Turns changes to skill folders, and to a person's other files, into refinements. Only the store's copy is used.

Who made a change is worked out from when it was made. So it does not matter which process notices it, or how late.
"""

import asyncio
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from prime_tui.core.lessons import Edit, Finding, Lesson, Version
from prime_tui.harness import writes
from prime_tui.harness.in_force import Viewer, files_in_force, in_force
from prime_tui.harness.own_files import found_in, read_file
from prime_tui.harness.roots import Root
from prime_tui.harness.skill_files import Reading, Sighting, read_skill
from prime_tui.store import Store, Tables
from prime_tui.store.projects import KnownFolder
from prime_tui.store.refinements import FOUND
from prime_tui.support.paths import shorten

_CLOCK_SLACK = 0.012
"""Files are stamped by a coarser clock than events are, which runs behind."""
_MOMENTS_CHECKED = 50


@dataclass(frozen=True)
class Suspect:
    session_id: str
    event_id: int | None


@dataclass(frozen=True)
class SkillListing:
    name: str
    description: str
    source: str
    is_in_force: bool
    problems: tuple[str, ...] = ()
    id: str | None = None
    kind: str = "skill"


async def sync(store: Store, viewer: Viewer) -> None:
    known = await store.read(lambda db: db.projects.skill_folders())

    def changes() -> list[tuple[Root, Sighting, Reading]]:
        found = {str(each.folder): (root, each) for root, each in _on_disk(viewer)}
        for path in known.keys() - found.keys():
            if root := viewer.root_of(path):
                found[path] = root, Sighting(Path(path)).vanished()
        return [
            (root, each, read(each))
            for path, (root, each) in found.items()
            if each.stamp != Sighting.UNREADABLE
            if _stamp(viewer, root, each) != (known[path].stamp if path in known else Sighting.GONE)
        ]

    def record(db: Tables) -> None:
        present = db.projects.skill_folders()
        for root, sighting, reading in changed:
            now = present.get(str(sighting.folder))
            if now == known.get(str(sighting.folder)):  # Else another process has just done this.
                lesson_id = _record(db, viewer, root, now.entry if now else None, sighting, reading)
                stamp = _stamp(viewer, root, sighting)
                db.projects.save_skill_folder(str(sighting.folder), KnownFolder(lesson_id, stamp))

    if changed := await asyncio.to_thread(changes):
        await store.write(record)


def read(sighting: Sighting) -> Reading:
    if sighting.stamp == Sighting.GONE:
        return Reading(None)
    return read_skill(sighting) if sighting.kind == "skill" else read_file(sighting)


async def list_files(store: Store, viewer: Viewer) -> list[SkillListing]:
    """All that is on disk, and the skills that were learned."""
    await sync(store, viewer)
    versions = await store.read(lambda db: [*in_force(db, viewer), *files_in_force(db, viewer)])
    by_folder = {each.lesson.folder: each for each in versions}
    by_name = {(each.lesson.kind, each.lesson.name): each for each in versions}

    def listing(root: Root, sighting: Sighting) -> SkillListing:
        reading, used = read(sighting), by_folder.get(str(sighting.folder))
        lesson, why = reading.lesson, ""
        if not used and not viewer.trusts(root):
            trust = "was trusted before it could have these" if viewer.is_trusted else "is not trusted"
            why = f"The project {trust}. `prime-tui trust` changes that."
        elif lesson and not used and (other := by_name.get((lesson.kind, lesson.name))):
            why = f"{shorten(other.lesson.folder or other.entry_id)} has the same name, and is used instead."
        elif lesson and (not used or used.lesson != lesson):
            why = "What is on disk is not in force. `prime-tui harness log` shows why."
        return SkillListing(
            lesson.title if lesson else sighting.name or sighting.folder.name,
            lesson.summary if lesson else "",
            str(sighting.folder),
            bool(used),
            (*reading.problems, *filter(None, [why])),
            used.entry_id if used else None,
            sighting.kind,
        )

    on_disk = await asyncio.to_thread(lambda: [listing(*each) for each in _on_disk(viewer)])
    listed = {each.id for each in on_disk}
    return on_disk + [
        SkillListing(each.lesson.title, each.lesson.summary, f"learned, {each.scope}", True, id=each.entry_id)
        for each in versions
        if each.lesson.kind == "skill" and each.entry_id not in listed
    ]


def _on_disk(viewer: Viewer) -> Iterator[tuple[Root, Sighting]]:
    for root in viewer.roots:
        for sighting in found_in(root, Path(viewer.checkout)):
            if sighting.kind != "script" or viewer.trusts(root):  # An untrusted config could name any file.
                yield root, sighting


def _stamp(viewer: Viewer, root: Root, sighting: Sighting) -> str:
    """A folder that was passed over for want of trust is read again once there is some."""
    return sighting.stamp if sighting.stamp == Sighting.GONE or viewer.trusts(root) else f"{sighting.stamp}?"


def _moves_above(folder: Path) -> Iterator[float]:
    """When the nearest folders above it were linked or moved into place, which changes nothing inside them."""
    for parent in folder.parents[:4]:
        with contextlib.suppress(OSError):
            status = parent.lstat()
            if parent.is_symlink() or status.st_ctime_ns != status.st_mtime_ns:
                yield status.st_ctime


def _record(
    db: Tables, viewer: Viewer, root: Root, lesson_id: int | None, sighting: Sighting, reading: Reading
) -> int | None:
    """Returns the id of the folder's lesson, if it has one."""
    history = db.refinements.of_entry(lesson_id) if lesson_id else []
    on_disk = next((each for each in reversed(history) if not each.undoes and each.status != "superseded"), None)
    applied = max((each for each in history if each.status == "applied"), key=lambda e: e.sequence or 0, default=None)
    if on_disk and reading.lesson == _content(on_disk).lesson:
        return lesson_id
    for version in history:
        if version.is_open:  # What it proposed is no longer there to approve.
            db.refinements.save(replace(version, status="superseded"))
    lesson = reading.lesson or (applied.lesson if applied else None)
    if lesson is None or reading.lesson == _content(applied).lesson:
        return lesson_id
    suspect = _suspect(db, viewer, root, sighting, since=on_disk.created if on_disk else 0)
    is_trusted = viewer.trusts(root) or reading.lesson is None
    if not suspect and not is_trusted:
        return lesson_id
    db.projects.save_texts(reading.texts)
    edit = Edit(
        lesson=lesson,
        scope="project" if not root.is_users and sighting.folder.is_relative_to(viewer.checkout) else "global",
        entry=lesson_id,
        base=applied.id if applied else None,
        is_deletion=reading.lesson is None,
        evidence=(suspect.event_id,) if suspect and suspect.event_id else (),
    )
    doubts = [] if is_trusted else [Finding("untrusted", "It comes from a project that is not trusted yet.")]
    if not suspect and reading.lesson and (kept := _unapproved_work_in(db, viewer, lesson, applied, history)):
        doubts.append(Finding("stale", f"Its files still have what an agent wrote in r{kept.refinement}, unapproved."))
    if suspect and lesson.kind != "skill":
        doubts.append(Finding("agent_changed", "It changed while an agent's code was running."))
    elif suspect and not db.trees.owner(db.sessions.get(suspect.session_id).root_id):
        doubts.append(Finding("review", "The guard has not read it, because its agent had stopped running."))
    trigger = f"a change to {shorten(sighting.folder)}"
    if not (suspect or doubts):
        return (
            writes.begin(db, replace(viewer, line=()), "user", trigger if lesson_id else FOUND, [edit]).edits[0].entry
        )
    refinement = db.refinements.open(
        "agent",
        trigger,
        viewer.project,
        session_id=suspect.session_id if suspect else None,
        event_id=suspect.event_id if suspect else None,
        reason="The files changed while an agent's code was running." if suspect else "",
        phase="closed" if doubts else "reviewing",
    )
    version = writes.propose(db, refinement, edit)
    if doubts:
        writes.settle(db, viewer, version, doubts, "all")
    elif suspect:
        db.inbox.notify_owner(suspect.session_id, needs_acknowledging=False)
    return version.entry


def _unapproved_work_in(
    db: Tables, viewer: Viewer, lesson: Lesson, applied: Version | None, history: list[Version]
) -> Version | None:
    """An agent's change, here or in another worktree, of which half or more is still in the files."""

    def lines(each: Lesson | None) -> set[str]:
        texts = [each.description, each.content, each.code, *db.projects.texts(each.files).values()] if each else []
        return {line.strip() for text in texts for line in text.split("\n")} - {""}

    present, approved = lines(lesson), lines(_content(applied).lesson)
    elsewhere = [*db.refinements.refused(viewer.project), *db.refinements.open_versions(viewer.project)]
    for version in (*(each for each in history if each.is_open), *elsewhere):
        if version.author != "user" and version.lesson.folder and version.lesson.name == lesson.name:
            added = lines(version.lesson) - lines(_content(db.refinements.version(version.base)).lesson) - approved
            if added and 2 * len(added & present) >= len(added):
                return version
    return None


def _content(version: Version | None) -> Reading:
    return Reading(None if version is None or version.is_deletion else version.lesson)


def _suspect(db: Tables, viewer: Viewer, root: Root, sighting: Sighting, since: float) -> Suspect | None:
    """An agent whose cell or job was running when one of the files changed, preferably one of this project."""
    moments = sorted(
        {round(each, 2) for each in (*sighting.changed, *_moves_above(sighting.folder)) if each >= since - 1},
        reverse=True,
    )
    found = []
    for moment in moments[:_MOMENTS_CHECKED]:
        start, end = moment - _CLOCK_SLACK / 2, moment + _CLOCK_SLACK
        found += [Suspect(each.session_id, each.id) for each in db.events.replies_awaiting_cells(start, end)]
        found += [Suspect(session_id, None) for session_id in db.jobs.sessions_at_work(start, end)]
    nearby = {each.id for each in db.sessions.some(s.session_id for s in found) if each.project == viewer.checkout}
    found = [each for each in found if each.event_id or root.is_users or each.session_id in nearby]
    return min(found, key=lambda each: (each.session_id not in nearby, each.event_id is None), default=None)
