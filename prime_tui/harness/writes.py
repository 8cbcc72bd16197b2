"""Every change to a lesson is a refinement, and takes effect only through `_apply`."""

import keyword
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from prime_tui.core.events import Note, Refined
from prime_tui.core.lesson_triage import addressed_to_user, faults, has_code, sentence
from prime_tui.core.lessons import Author, Edit, Finding, Lesson, Refinement, Version
from prime_tui.harness.in_force import Viewer, heads
from prime_tui.store import Tables
from prime_tui.support.errors import PrimeError, UsageError
from prime_tui.support.text import one_line

MAX_TITLE = 120
MAX_CONTENT = 20_000
MAX_CODE = 200_000


class Overtaken(PrimeError):
    """The lesson has changed since this change to it was proposed."""


def checked(lesson: Lesson) -> Lesson:
    """Refuse what could never be a useful lesson."""
    title, content = one_line(lesson.title, 10 * MAX_TITLE), lesson.content.strip()
    if not 0 < len(title) <= MAX_TITLE:
        raise UsageError(f"A title needs 1 to {MAX_TITLE} characters.")
    if not 0 < len(content) <= MAX_CONTENT and not lesson.folder:
        raise UsageError(f"The content needs 1 to {MAX_CONTENT:,} characters. Keep data in a file, and name the file.")
    if len(lesson.code) + len(lesson.test) + len(lesson.reference) > MAX_CODE:
        raise UsageError(f"A skill's code can have {MAX_CODE:,} characters.")
    if lesson.test and not lesson.code:
        raise UsageError("A test needs the code that it tests.")
    if lesson.code:
        if lesson.kind != "skill":
            raise UsageError("Only a skill can have code.")
        if not lesson.name.isidentifier() or keyword.iskeyword(lesson.name):
            raise UsageError(f"A skill with code is imported by its title, and {title!r} cannot be a module's name.")
        if lesson.name in sys.stdlib_module_names:
            raise UsageError(f"Python already has a module named {lesson.name}. Give the skill another title.")
        try:
            compile(lesson.code, lesson.name, "exec", dont_inherit=True)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise UsageError(f"The skill's code is not valid Python: {error}") from None
    return replace(lesson, title=title, content=content)


def begin(
    db: Tables, viewer: Viewer, author: Author, trigger: str, edits: Sequence[Edit], reason: str = ""
) -> Refinement:
    """A person's changes take effect now. Anyone else's wait for the guard."""
    session = viewer.session
    refinement = db.refinements.open(
        author,
        trigger,
        viewer.project,
        session_id=session.id if session else None,
        event_id=db.branches.leaf(session) if session else None,
        reason=reason,
        phase="closed" if author == "user" else "reviewing",
    )
    for edit in edits:
        version = propose(db, refinement, edit)
        if author == "user":
            _apply(db, version)
    return db.refinements.get(refinement.id)


def propose(db: Tables, refinement: Refinement, edit: Edit) -> Version:
    base = db.refinements.version(edit.base)
    if replaced := base if base and base.is_open else None:
        # So that what is judged and shown is always the whole change from the version in force.
        db.refinements.save(replace(replaced, status="superseded"))
        base, edit = db.refinements.version(replaced.base), replace(edit, base=replaced.base)
    session_id, anchor = refinement.session_id, refinement.event_id
    if base and edit.scope == "session" and refinement.author == "user":
        session_id, anchor = base.session_id, base.anchor
    if edit.scope == "session" and anchor is None:
        raise UsageError("This session has not begun, so it cannot have a lesson. Use the project's scope instead.")
    proposed: dict[str, Any] = vars(edit) | {"entry": edit.entry or 0}
    version = db.refinements.add(
        Version(
            **proposed,
            id=0,
            number=0,
            origin=0,
            refinement=refinement.id,
            author=refinement.author,
            created=time.time(),
            project=base.project if base and edit.scope != "global" else refinement.project,
            session_id=session_id,
            anchor=anchor if edit.scope == "session" else None,
        )
    )
    if replaced:
        db.exposures.move(replaced.id, version.id)
    return version


def overtaken_by(db: Tables, viewer: Viewer, version: Version) -> Version | None:
    """The version in force, if it is not one that this change was written on top of."""
    if all(each.id == version.id for each in db.refinements.of_entry(version.entry)):
        return None  # Most lessons have no other version, and finding what is in force is slow where many are.
    if version.scope != "session":  # A study is given fixed lessons, and the project's may have moved on.
        viewer = replace(viewer, lessons=None, drafts=())
    head, base = heads(db, viewer, [version.entry]).get(version.entry), db.refinements.version(version.base)
    return head if head and head.id != version.id and not (base and base.origin == head.origin) else None


def settle(db: Tables, viewer: Viewer, version: Version, findings: Sequence[Finding], review: str) -> None:
    """Act on the guard's findings. `review` is the setting that says what is held."""
    if (now := db.refinements.version(version.id)) is None or now.status != "pending":
        return  # A person was quicker.
    if later := overtaken_by(db, viewer, version):
        findings = [
            *findings,
            Finding("stale", f"Another refinement, r{later.refinement}, has changed this lesson since."),
        ]
    version = replace(version, findings=tuple(findings))
    checks = {finding.check for finding in findings}
    is_risky = bool(findings) or version.scope != "session"
    if not ({"all": True, "none": False}.get(review, is_risky) or checks & {"stale", "untrusted", "untried"}):
        _announce(db, _apply(db, version))
        return
    version = replace(version, status="held")
    if review != "all" and checks <= {"scope", "untried"} and viewer.line:
        version = replace(version, works_in=viewer.line[0].id, sequence=db.refinements.next_sequence())
    _announce(db, db.refinements.save(version))


def keep_if_proven(db: Tables, viewer: Viewer, refinement: Refinement) -> None:
    """For `review = "tested"`. Its lessons were tried together, so they take effect together or not at all."""
    held = [each for each in refinement.edits if each.status == "held"]
    tested = [each for each in refinement.edits if each.status not in ("rejected", "superseded")]
    is_clean = all(
        each.scope == "project" and not (faults(each) or has_code(each) or overtaken_by(db, viewer, each))
        for each in held
    )
    if refinement.trial and refinement.trial.verdict == "better" and is_clean and len(held) == len(tested):
        for version in held:
            _announce(db, _apply(db, version))


def approve(
    db: Tables, viewer: Viewer, version: Version, *, lesson: Lesson | None = None, overwrites: bool = False
) -> None:
    """`viewer` is the one that the change was made for. `lesson` is the person's rewriting of it."""
    if later := overtaken_by(db, viewer, version):
        if not overwrites:
            raise Overtaken(
                f"r{later.refinement} has changed {version.lesson.title!r} since r{version.refinement} was proposed."
            )
        version = replace(version, base=later.id)
    if lesson and lesson != version.lesson:
        old = db.refinements.save(replace(version, status="superseded", decided=time.time()))
        version = db.refinements.add(replace(version, lesson=checked(lesson), author="user", origin=0, findings=()))
        db.exposures.move(old.id, version.id)
    _announce(db, _apply(db, version), by_person=True)
    db.refinements.mark_seen(version.refinement)


def reject(db: Tables, version: Version, reason: str) -> None:
    rejected = db.refinements.save(replace(version, status="rejected", decided=time.time(), verdict=reason))
    _announce(db, rejected, by_person=True)


def reopen(db: Tables, version: Version) -> None:
    """Take back an approval or a rejection. Unlike a rollback, this does not count as turning the lesson down."""
    for other in db.refinements.of_entry(version.entry):
        if version.status == "applied":
            is_later = other.status == "applied" and (other.sequence or 0) > (version.sequence or 0)
            is_in_the_way = is_later or (other.is_open and other.base == version.id)
        else:
            is_in_the_way = bool(version.lesson.folder) and other.id > version.id
        if is_in_the_way:
            title = version.lesson.title
            raise Overtaken(f"Nothing was undone, because r{other.refinement} has changed {title!r} since.")
    _announce(db, db.refinements.save(replace(version, status="held", decided=None, verdict="")), by_person=True)


def why_approval_is_needed(version: Version) -> str:
    """For the user."""
    if version.findings:
        return " ".join(map(addressed_to_user, version.findings))
    if not version.works_in:
        return "Every refinement here needs your approval."
    return (
        f"Saved for {'every project' if version.scope == 'global' else 'the whole project'}, so it needs your approval."
    )


def why_held(version: Version) -> str:
    """For the agent."""
    if version.findings:
        return " ".join(map(sentence, version.findings))
    return "It is saved for more than this session." if version.works_in else "A person reviews every refinement here."


def _apply(db: Tables, version: Version) -> Version:
    return db.refinements.save(
        replace(version, status="applied", decided=time.time(), sequence=db.refinements.next_sequence())
    )


def _announce(db: Tables, version: Version, *, by_person: bool = False) -> None:
    """A line in the chat that it came from and, unless all went as that agent expected, a word to the agent."""
    lesson, name = version.lesson, f"r{version.refinement}"
    change = "removal of the" if version.is_deletion else "edit to the" if version.base else "new"
    subject = f"Your {change} {lesson.label} {lesson.title!r} ({name})"
    if version.status == "held":
        why = why_approval_is_needed(version)
        line = Refined(version.refinement, "held", f"{lesson.label} held: {lesson.title}", why)
        reach = "It works in this tree meanwhile." if version.works_in else "It has no effect. Do not work around that."
        again = " again" if by_person else ""
        word = f"{subject} is held{again} until a person approves it. {why_held(version)} {reach}"
    elif version.status == "rejected":
        line = Refined(version.refinement, "rejected", f"{lesson.label} rejected: {lesson.title}", version.verdict)
        word = f"{subject} was rejected by the user. {version.verdict}"
    else:
        line = Refined(version.refinement, "applied", f"{lesson.label} {version.verb}: {lesson.title}")
        word = f"{subject} was approved by the user." if by_person else ""
    for session in db.sessions.some(filter(None, [version.session_id])):
        db.events.append(session.id, line)
        if word:
            db.inbox.put(session.id, "quiet", Note("refinement", word.strip()))
