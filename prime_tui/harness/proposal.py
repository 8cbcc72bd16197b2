"""The changes that a cell or /refine asks for, checked one by one.

The errors here go to the model, whose prompts call a lesson an entry.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from prime_tui.core.lessons import Edit, Kind, Lesson, Scope, Version
from prime_tui.harness.in_force import Viewer, find
from prime_tui.harness.reply_json import Malformed, object_in
from prime_tui.harness.writes import checked
from prime_tui.support.codec import ShapeError, from_plain
from prime_tui.support.errors import UsageError

MAX_EDITS = 20
_SPELLINGS = {
    "note": "prompt_note",
    "prompt": "prompt_note",
    "prompt note": "prompt_note",
    "local": "session",
    "add": "create",
    "remove": "delete",
}


@dataclass(frozen=True)
class Change:
    """A write, as a cell or /refine asks for it. What is None stays as it is."""

    action: Literal["create", "update", "delete"] = "create"
    kind: Kind | None = None
    id: str | None = None
    scope: Scope | None = None
    title: str | None = None
    content: str | None = None
    code: str | None = None
    test: str | None = None
    reference: str | None = None
    dependencies: tuple[str, ...] | None = None
    model: str | None = None
    effect: str = ""
    evidence: tuple[int, ...] = ()


@dataclass(frozen=True)
class Proposal:
    reason: str
    edits: list[Edit]


def edit_for(change: Change, viewer: Viewer, lessons: list[Version], default_scope: Scope = "session") -> Edit:
    """Creating what already has a namesake in the same scope changes that one, so that lessons do not pile up."""
    names = ("title", "content", "code", "test", "reference", "dependencies", "model")
    given: dict[str, Any] = {name: value for name in names if (value := getattr(change, name)) is not None}
    if viewer.is_study:
        change = replace(change, scope="project")
    if change.action == "create":
        if change.kind is None:
            raise UsageError("A new entry needs a kind: prompt_note, memory, skill or subagent.")
        lesson, scope = checked(replace(Lesson(change.kind, "", ""), **given)), change.scope or default_scope
        base = next((each for each in reversed(lessons) if _is_namesake(each, lesson, scope, viewer)), None)
    else:
        base = find(lessons, change.id or change.title or "", change.kind)
        if base.lesson.folder:
            raise UsageError(f"{base.lesson.title} is read from {base.lesson.folder}. Change it there.")
        if not _is_writable(base, viewer):
            raise UsageError(
                f"{base.entry_id} belongs to an agent above you, or to an evaluation. Make an entry of your own."
            )
        scope = max(base.scope, change.scope or "session", key=["session", "project", "global"].index)
        if given.get("code", base.lesson.code) != base.lesson.code:
            given.setdefault("test", "")
        lesson = base.lesson if change.action == "delete" else checked(replace(base.lesson, **given))
    if viewer.lessons is not None and not viewer.is_study:  # What an evaluation learns stays in its tree.
        scope = "session"
    return Edit(
        lesson=lesson,
        scope=scope,
        entry=base.entry if base else None,
        base=base.id if base else None,
        is_deletion=change.action == "delete",
        effect=change.effect[:1000],
        evidence=tuple(dict.fromkeys(change.evidence))[:50],
    )


def changes_nothing(edit: Edit, lessons: Sequence[Version]) -> Version | None:
    """The version that already says this."""
    same = (each for each in lessons if (each.id, each.lesson, each.scope) == (edit.base, edit.lesson, edit.scope))
    return None if edit.is_deletion else next(same, None)


def read_proposal(reply: str, viewer: Viewer, lessons: list[Version], default_scope: Scope) -> Proposal:
    if re.fullmatch(r"\W*nothing to learn\W*", reply, re.IGNORECASE):
        return Proposal("", [])
    answer = object_in(reply, "edits")
    listed = answer["edits"] or []
    if not isinstance(listed, list) or len(listed) > MAX_EDITS:
        raise Malformed(f'"edits" must be a list of at most {MAX_EDITS}')
    edits, problems = list[Edit](), []
    for number, plain in enumerate(listed, 1):
        try:
            edit = edit_for(from_plain(Change, _tidied(plain)), viewer, lessons, default_scope)
            if edit.entry and any(edit.entry == each.entry for each in edits):
                raise UsageError("another edit changes the same entry.")
        except (ShapeError, UsageError) as error:
            problems.append(f"edit {number}: {error}")
        else:
            edits += [] if changes_nothing(edit, lessons) else [edit]
    if problems:
        raise Malformed(" ".join(problems))
    return Proposal(str(answer.get("reason") or "")[:1000], edits)


def _tidied(plain: Any) -> Any:
    """Harmless liberties. A test is dropped, since nothing has run it."""
    if not isinstance(plain, dict):
        return plain
    known = {each.name for each in fields(Change)} - {"test"}
    tidy = {key: value for key, value in plain.items() if key in known and value not in (None, "")}
    for key in tidy.keys() & {"action", "kind", "scope"}:
        tidy[key] = _SPELLINGS.get(str(tidy[key]).lower(), str(tidy[key]).lower())
    if "id" in tidy:
        tidy["id"] = str(tidy["id"])
    return tidy | {"evidence": [int(each) for each in re.findall(r"\b\d{1,15}\b", str(tidy.get("evidence", "")))]}


def _is_namesake(version: Version, lesson: Lesson, scope: Scope, viewer: Viewer) -> bool:
    old = version.lesson
    has_title = (
        old.name == lesson.name != "" if lesson.kind == "skill" else old.title.casefold() == lesson.title.casefold()
    )
    is_same = has_title or (_plainly(old.content), old.code) == (_plainly(lesson.content), lesson.code)
    return (
        is_same
        and (old.kind, version.scope) == (lesson.kind, scope)
        and not old.folder
        and _is_writable(version, viewer)
    )


def _plainly(text: str) -> str:
    """Without what cannot change its meaning. Case can, past the first letter: -v is not -V."""
    text = re.sub(r"^(?:[Tt]he|[Aa]n?) ", "", " ".join(text.split())).removesuffix(".")
    return text[:1].lower() + text[1:]


def _is_writable(version: Version, viewer: Viewer) -> bool:
    if version.id < 0 or version.id in (viewer.lessons or ()):
        return viewer.is_study
    return version.scope != "session" or version.session_id not in [each.id for each in viewer.line[:-1]]
