"""What to tell an agent of the lessons in force, given what its context already holds."""

import datetime
from collections.abc import Collection, Mapping, Sequence
from types import MappingProxyType

from prime_tui.core.events import Recalled, Shown
from prime_tui.core.lessons import Lesson, Version
from prime_tui.harness.ranking import ranked, relevance
from prime_tui.harness.skill_files import package_of

_OVERDRAFT = 2
"""A prefix only grows. Once the budget is used, what is new or matches a later prompt may still take this multiple."""


def select(
    lessons: Sequence[Version],
    shown: Mapping[int, Shown],
    *,
    focus: str,
    whole: Collection[int],
    characters: int,
    now: float,
    verdicts: Mapping[int, str] = MappingProxyType({}),
) -> Recalled | None:
    """None if there is no news. The lessons in `whole` were asked for by name, and are given uncut."""
    scores = relevance(lessons, focus)
    used = sum(len(each.text) for each in shown.values())
    newest_shown = max((each.version for each in shown.values()), default=0)
    chosen = []
    for version in ranked(lessons, scores, now, verdicts):
        known = shown.get(version.entry)
        is_pressing = bool(shown) and (scores[version.entry] > 0 or version.id > newest_shown)
        room, text = characters * (_OVERDRAFT if is_pressing else 1) - used, _in_brief(version, characters // 3)
        if not known and version.entry not in whole and len(text) > room:
            continue  # Of thousands, nearly all end here, before their headings are made.
        full = Shown(version.entry, version.origin, _heading(version) + in_full(version.lesson))
        brief = Shown(version.entry, version.origin, _heading(version) + text)
        if known == full or (known == brief and version.entry not in whole):
            continue
        if version.entry in whole:
            chosen.append(full)
        elif known or len(brief.text) <= room:
            chosen.append(brief)
            used += len(brief.text)
    present = {each.entry for each in lessons}
    retired = tuple(sorted(shown.keys() - present))
    hidden = len(present - shown.keys() - {each.entry for each in chosen})
    return Recalled(tuple(chosen), retired, hidden) if chosen or retired else None


def in_full(lesson: Lesson) -> str:
    facts = [
        f"Its files are in rlm.harness.get('skill', {lesson.title!r}).folder" if lesson.folder and lesson.files else "",
        f"In Python: import {lesson.name}" if is_importable(lesson) else "",
        f"Reference: {lesson.reference}" if lesson.reference else "",
    ]
    return "\n".join(filter(None, [lesson.content or lesson.description, *facts]))


def is_importable(lesson: Lesson) -> bool:
    return bool(lesson.code or (lesson.files and package_of(lesson)))


def _heading(version: Version) -> str:
    date = datetime.datetime.fromtimestamp(version.created, datetime.UTC).date()
    source = (
        ""
        if version.lesson.folder
        else f", {version.scope}, from {'the user' if version.author == 'user' else 'an agent'}, {date}"
    )
    return f"[{version.entry_id}] {version.lesson.label} {version.lesson.title!r}{source}: "


def _in_brief(version: Version, limit: int) -> str:
    lesson = version.lesson
    if lesson.kind == "skill":
        return lesson.summary[:limit] + (f" (import {lesson.name})" if is_importable(lesson) else "")
    if lesson.kind == "subagent":
        return f"{lesson.summary[:limit]} (rlm(task, spec={version.entry_id!r}))"
    return lesson.content if len(lesson.content) <= limit else f"{lesson.content[:limit]} [...]"
