"""Lessons and refinements in words, for the screen, the command line and $EDITOR alike."""

import difflib
import re
from dataclasses import replace
from pathlib import Path

from prime_tui.agent.transcript import role_and_text
from prime_tui.api.harness import LessonWithFiles, RefinementDetail
from prime_tui.core.lessons import Lesson, Refinement, Version
from prime_tui.harness.guard.secrets import redact as redact
from prime_tui.harness.writes import checked, why_approval_is_needed
from prime_tui.store.lesson_exposures import Tally
from prime_tui.support.errors import UsageError
from prime_tui.support.text import dollars, one_line, plural, tokens

_CODE = "--- code ---"
_AUTHORS = {"user": "you", "agent": "the agent", "refine": "the refiner"}


def editable(lesson: Lesson) -> str:
    code = f"\n{_CODE}\n{lesson.code.rstrip()}\n" if lesson.code else ""
    return f"# {lesson.title}\n\n{lesson.content}\n{code}"


def edited(lesson: Lesson, text: str) -> Lesson:
    """The reverse of `editable`. Raises UsageError for a text that could not be saved."""
    found = re.match(r"\s*#+[ \t]*(\S.*)", text)
    if found is None:
        raise UsageError("The first line must be the title, as in: # My title")
    content, _, code = text[found.end(1) :].partition(f"\n{_CODE}\n")
    if code.strip() != lesson.code.strip():
        lesson = replace(lesson, code=code.strip("\n") + "\n" if code else "", test="")
    return checked(replace(lesson, title=found[1].strip(), content=content.strip()))


def whole(written: LessonWithFiles | None) -> str:
    """A lesson in full, with anything that looks like a secret masked."""
    if written is None or written.version.is_deletion:
        return ""
    lesson = written.version.lesson
    facts = {
        "scope": written.version.scope,
        "description": lesson.description,
        "model": lesson.model,
        "reference": lesson.reference,
        "installs": ", ".join(lesson.dependencies),
    }
    files = {path: written.files.get(path, f"(not text: {digest[:12]})") for path, digest in lesson.files.items()}
    parts = [
        f"# {lesson.title}",
        *(f"{name}: {value}" for name, value in facts.items() if value),
        lesson.content,
        *(
            f"--- {name} ---\n{text.rstrip()}"
            for name, text in [("code", lesson.code), ("test", lesson.test), *files.items()]
            if text
        ),
    ]
    return redact("\n".join(parts))


def diff(before: LessonWithFiles | None, after: LessonWithFiles | None) -> str:
    lines = list(difflib.unified_diff(whole(before).splitlines(), whole(after).splitlines(), lineterm=""))[2:]
    return "\n".join("@@" if line.startswith("@@") else line for line in lines[1:])


def id_within(refinement: Refinement, version: Version) -> str:
    place = [each.id for each in refinement.edits].index(version.id) + 1
    return f"{refinement.name}.{place}" if len(refinement.edits) > 1 else refinement.name


def headline(refinement: Refinement) -> str:
    titles = ", ".join(dict.fromkeys(each.lesson.title for each in refinement.edits))
    return redact(f"{refinement.trigger}: {titles}" if any(each.undoes for each in refinement.edits) else titles)


def provenance(detail: RefinementDetail) -> str:
    refinement = detail.refinement
    cost = f"{tokens(refinement.tokens)} tokens" + ("" if refinement.cost is None else f", {dollars(refinement.cost)}")
    parts = [
        f"by {_AUTHORS[refinement.author]}" + (f" in {detail.session_name}" if detail.session_name else ""),
        " ".join(filter(None, [refinement.trigger, one_line(refinement.instructions, 100)])),
        cost if refinement.tokens else "",
    ]
    return " · ".join(filter(None, parts))


def warnings(version: Version) -> list[str]:
    """What the guard found, or else why the lesson is held."""
    if version.findings or version.status != "held":
        return [each.text for each in version.findings]
    return [why_approval_is_needed(version) + (" The tree that wrote it uses it already." if version.works_in else "")]


def evidence_lines(detail: RefinementDetail, version: Version) -> dict[int, str]:
    """By event: what the guard quotes, and then what the lesson cites."""
    lines = {}
    for event_id in (*(each.event_id for each in version.findings if each.event_id), *version.evidence):
        seen = role_and_text(event.body) if (event := detail.evidence.get(event_id)) else None
        lines[event_id] = redact(f"{seen[0]}: {one_line(seen[1], 160)}") if seen else "(there is no such event)"
    return lines


def outcome_lines(detail: RefinementDetail) -> list[str]:
    def rate(tally: Tally) -> str:
        return f"{tally.failed} of {tally.run}" if tally.run else "none run"

    outcome, trial = detail.outcome, detail.refinement.trial
    lines = [f"Trial on {Path(trial.tasks).name}: {trial}."] if trial else []
    if not outcome.turns:
        return lines
    reach = f"Used in {plural(outcome.turns, 'turn')} of {plural(outcome.sessions, 'session')}"
    lines.append(f"{reach}; cells read or ran it {plural(outcome.uses, 'time')}." if outcome.uses else f"{reach}.")
    pairs = {"cells": (outcome.before, outcome.after), "gates": (outcome.gates_before, outcome.gates_after)}
    for name, (before, after) in pairs.items():
        if before.run or after.run:
            lines.append(f"Failed {name}: {rate(before)} before, {rate(after)} with it.")
    return lines
