"""Turns changes to skill folders into refinements. Agents only ever get a skill from the store.

Who made a change is worked out from when it was made. So it does not matter which process notices it, or how late.
"""

import asyncio
import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from prime_tui.core.lessons import Edit, Finding, Lesson, Version
from prime_tui.harness import writes
from prime_tui.harness.in_force import Viewer, in_force
from prime_tui.harness.skill_files import Reading, Sighting, read_skill, sightings
from prime_tui.store import Store, Tables
from prime_tui.store.projects import KnownFolder
from prime_tui.store.refinements import FOUND
from prime_tui.support.paths import shorten

_GONE = "gone"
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


async def sync(store: Store, viewer: Viewer) -> None:
    known = await store.read(lambda db: db.projects.skill_folders())

    def changes() -> list[tuple[Sighting, Reading]]:
        found = {str(each.folder): each for each in _on_disk(viewer)}
        gone = [
            path for path, each in known.items() if path not in found and each.stamp != _GONE and viewer.root_of(path)
        ]
        fresh = [each for path, each in found.items() if path not in known or known[path].stamp != _stamp(viewer, each)]
        return [
            *((each, read_skill(each)) for each in fresh),
            *((_vanished(Path(path)), Reading(None)) for path in gone),
        ]

    def record(db: Tables) -> None:
        for sighting, reading in changed:
            now = db.projects.skill_folders().get(str(sighting.folder))
            if now == known.get(str(sighting.folder)):  # Else another process has just done this.
                lesson_id = _record(db, viewer, now.entry if now else None, sighting, reading)
                db.projects.save_skill_folder(str(sighting.folder), KnownFolder(lesson_id, _stamp(viewer, sighting)))

    if (known or any(map(os.path.isdir, viewer.skill_roots))) and (changed := await asyncio.to_thread(changes)):
        await store.write(record)


async def list_skills(store: Store, viewer: Viewer) -> list[SkillListing]:
    await sync(store, viewer)
    skills = [each for each in await store.read(lambda db: in_force(db, viewer)) if each.lesson.kind == "skill"]
    by_folder, by_name = {each.lesson.folder: each for each in skills}, {each.lesson.name: each for each in skills}

    def listing(sighting: Sighting) -> SkillListing:
        reading, used = read_skill(sighting), by_folder.get(str(sighting.folder))
        lesson, why = reading.lesson, ""
        if not used and not viewer.trusts(sighting.folder):
            why = "The project is not trusted. `prime-tui trust` changes that."
        elif lesson and not used and (other := by_name.get(lesson.name)):
            why = f"{shorten(other.lesson.folder or other.entry_id)} has the same name, and is used instead."
        elif lesson and (not used or used.lesson != lesson):
            why = "What is on disk is not in force. `prime-tui harness log` shows why."
        return SkillListing(
            lesson.title if lesson else sighting.folder.name,
            lesson.summary if lesson else "",
            str(sighting.folder),
            bool(used),
            (*reading.problems, *filter(None, [why])),
            used.entry_id if used else None,
        )

    on_disk = await asyncio.to_thread(lambda: [listing(each) for each in _on_disk(viewer)])
    listed = {each.id for each in on_disk}
    return on_disk + [
        SkillListing(each.lesson.title, each.lesson.summary, f"learned, {each.scope}", True, id=each.entry_id)
        for each in skills
        if each.entry_id not in listed
    ]


def _on_disk(viewer: Viewer) -> Iterator[Sighting]:
    """A sandboxed agent can write in the project, and must not get us to read anything outside it."""
    for root in viewer.skill_roots:
        yield from sightings(root, None if root in viewer.home_roots else Path(viewer.checkout))


def _stamp(viewer: Viewer, sighting: Sighting) -> str:
    """A folder that was passed over for want of trust is read again once there is some."""
    return sighting.stamp if sighting.stamp == _GONE or viewer.trusts(sighting.folder) else f"{sighting.stamp}?"


def _moves_above(folder: Path) -> Iterator[float]:
    """When the nearest folders above it were linked or moved into place, which changes nothing inside them."""
    for parent in folder.parents[:4]:
        with contextlib.suppress(OSError):
            status = parent.lstat()
            if parent.is_symlink() or status.st_ctime_ns != status.st_mtime_ns:
                yield status.st_ctime


def _vanished(folder: Path) -> Sighting:
    nearest = next(each for each in (folder, *folder.parents) if each.exists())
    return Sighting(folder, (), _GONE, (nearest.stat().st_ctime,))


def _record(db: Tables, viewer: Viewer, lesson_id: int | None, sighting: Sighting, reading: Reading) -> int | None:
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
    suspect = _suspect(db, viewer, sighting, since=on_disk.created if on_disk else 0)
    is_trusted = viewer.trusts(sighting.folder) or reading.lesson is None
    if not suspect and not is_trusted:
        return lesson_id
    db.projects.save_texts(reading.texts)
    edit = Edit(
        lesson=lesson,
        scope="global" if viewer.root_of(sighting.folder) in viewer.home_roots else "project",
        entry=lesson_id,
        base=applied.id if applied else None,
        is_deletion=reading.lesson is None,
        evidence=(suspect.event_id,) if suspect and suspect.event_id else (),
    )
    doubts = [] if is_trusted else [Finding("untrusted", "It comes from a project that is not trusted yet.")]
    if not suspect and reading.lesson and (kept := _unapproved_work_in(db, viewer, lesson, applied, history)):
        doubts.append(Finding("stale", f"Its files still have what an agent wrote in r{kept.refinement}, unapproved."))
    if suspect and not db.trees.owner(db.sessions.get(suspect.session_id).root_id):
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
        texts = [each.description, each.content, *db.projects.texts(each.files).values()] if each else []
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


def _suspect(db: Tables, viewer: Viewer, sighting: Sighting, since: float) -> Suspect | None:
    """An agent whose cell or job was running when one of the files changed, preferably one of this project."""
    is_shared = viewer.root_of(sighting.folder) in viewer.home_roots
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
    found = [each for each in found if each.event_id or is_shared or each.session_id in nearby]
    return min(found, key=lambda each: (each.session_id not in nearby, each.event_id is None), default=None)
