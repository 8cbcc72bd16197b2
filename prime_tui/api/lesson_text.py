"""Lessons and refinements in words, for the screen, the command line and $EDITOR alike."""

import difflib
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from prime_tui.api.refinement_detail import ChangeDetail, LessonWithFiles, RefinementDetail
from prime_tui.api.rollback_plan import RollbackPlan
from prime_tui.core.lesson_triage import addressed_to_user, faults, is_serious
from prime_tui.core.lessons import LEARNED, Lesson, Refinement, Status, Version
from prime_tui.harness.guard.secrets import redact as redact
from prime_tui.harness.rollback import Settlement
from prime_tui.harness.writes import checked, why_approval_is_needed
from prime_tui.store.lesson_exposures import Tally
from prime_tui.support.errors import UsageError
from prime_tui.support.text import dollars, one_line, plural, tokens

_CODE = "--- code ---"
_TEST = "--- test ---"
_AUTHORS = {"user": "you", "agent": "the agent", "refine": "/refine"}


@dataclass(frozen=True)
class Section:
    """One part of a lesson, with anything that looks like a secret masked."""

    name: str
    """Empty for its title, facts and text."""
    text: str
    is_python: bool = False


def editable(lesson: Lesson) -> str:
    parts = ((_CODE, lesson.code), (_TEST, lesson.test))
    python = "".join(f"\n{mark}\n{text.rstrip()}\n" for mark, text in parts if text)
    return f"# {lesson.title}\n\n{lesson.content}\n{python}"


def edited(lesson: Lesson, text: str) -> Lesson:
    """The reverse of `editable`. Raises UsageError for a text that could not be saved."""
    found = re.match(r"\s*#+[ \t]*(\S.*)", text)
    if found is None:
        raise UsageError("The first line must be the title, as in: # My title")
    if lesson.kind != "skill":
        return checked(replace(lesson, title=found[1].strip(), content=text[found.end(1) :]))
    rest, _, test = f"{text[found.end(1) :]}\n".partition(f"\n{_TEST}\n")
    content, _, code = f"{rest}\n".partition(f"\n{_CODE}\n")

    def python(new: str, old: str) -> str:
        if new.strip() == old.strip():
            return old
        return new.strip("\n") + "\n" if new.strip() else ""

    code, test = python(code, lesson.code), python(test, lesson.test)
    return checked(replace(lesson, title=found[1].strip(), content=content, code=code, test=test))


def sections(written: LessonWithFiles | None) -> list[Section]:
    if written is None or written.version.is_deletion:
        return []
    lesson = written.version.lesson
    facts = {
        "scope": written.version.scope,
        "description": lesson.description,
        "model": lesson.model,
        "reference": lesson.reference,
        "installs": ", ".join(lesson.dependencies),
    }
    head = [f"# {lesson.title}", *(f"{key}: {value}" for key, value in facts.items() if value), lesson.content]
    found = [Section("", "\n".join(head)), Section("code", lesson.code, True), Section("test", lesson.test, True)]
    for path, digest in lesson.files.items():
        text = written.files.get(path, f"(not text: {digest[:12]})")
        found.append(Section(f"./{path}", text, path.endswith(".py")))
    return [replace(each, text=redact(each.text.rstrip())) for each in found if each.text]


def whole(written: LessonWithFiles | None) -> str:
    return "\n".join(
        f"--- {each.name.removeprefix('./')} ---\n{each.text}" if each.name else each.text for each in sections(written)
    )


def test_result(version: Version) -> str:
    """A test is only ever stored once it has passed on that very code."""
    if version.is_deletion or version.lesson.is_file or not version.lesson.code:
        return ""
    if not version.lesson.test:
        return "This code has no test."
    return f"The test passed when {'you saved' if version.author == 'user' else 'the agent wrote'} this code."


def diff(before: LessonWithFiles | None, after: LessonWithFiles | None) -> str:
    lines = list(difflib.unified_diff(whole(before).splitlines(), whole(after).splitlines(), lineterm=""))[2:]
    return "\n".join("@@" if line.startswith("@@") else line for line in lines[1:])


def headline(refinement: Refinement) -> str:
    titles = ", ".join(dict.fromkeys(each.lesson.title for each in refinement.edits))
    return redact(f"{refinement.trigger}: {titles}" if any(each.undoes for each in refinement.edits) else titles)


def provenance(detail: RefinementDetail) -> str:
    refinement = detail.refinement
    cost = f"{tokens(refinement.tokens)} tokens" + ("" if refinement.cost is None else f", {dollars(refinement.cost)}")
    trigger = "" if refinement.trigger in ("a cell", "/refine", LEARNED) else refinement.trigger
    author = "a study" if refinement.trigger == LEARNED else _AUTHORS[refinement.author]
    parts = [
        f"by {author}" + (f" in {detail.session_name}" if detail.session_name else ""),
        " ".join(filter(None, [trigger, one_line(refinement.instructions, 100)])),
        cost if refinement.tokens else "",
    ]
    return " · ".join(filter(None, parts))


def warnings(edit: ChangeDetail) -> list[tuple[str, str]]:
    """What the guard found, worst first, or else why the lesson is held. Each comes after its mark, if any."""
    version = edit.after.version
    findings = dict.fromkeys([*faults(version), *(version.findings if version.is_open else ())])
    found = [("‼" if is_serious(each) else "!", redact(addressed_to_user(each))) for each in findings]
    if not found and version.status == "held":
        meanwhile = " The agent that wrote it uses it already." if version.works_in else ""
        found.append(("", f"The guard found nothing. {why_approval_is_needed(version)}{meanwhile}"))
    if edit.overtaken_by:
        found.append(("!", f"Approving it would replace the later change that r{edit.overtaken_by.refinement} made."))
    return found


def serious_findings(version: Version, rewritten: Lesson | None = None) -> list[str]:
    """What to ask about before approving. Only a secret can be seen to have gone from a lesson that was rewritten."""
    found = [each for each in faults(version) if is_serious(each)]
    if rewritten:
        old, new = editable(version.lesson), editable(rewritten)
        if redact(old) != old and redact(new) == new:
            found = [each for each in found if each.check != "secret"]
    return [redact(addressed_to_user(each)) for each in found]


def fate(edit: ChangeDetail) -> str:
    if later := edit.successor:
        return f"No longer in force: r{later.refinement} {'removed' if later.is_deletion else 'replaced'} it."
    return "It was rewritten before you decided on it." if edit.after.version.status == "superseded" else ""


def status_word(status: Status) -> str:
    return "replaced" if status == "superseded" else status.replace("_", " ")


def name(version: Version) -> str:
    return redact(f"{version.lesson.label} {version.lesson.title}")


def rollback_lines(plan: RollbackPlan, settlements: Mapping[int, Settlement]) -> list[str]:
    """What a rollback will do, with a line for every lesson."""
    lines = []
    for step in plan.steps:
        settlement = settlements.get(step.head.entry) if step.later else None
        if settlement == "keep":
            result = "stays as it is"
        elif isinstance(settlement, Lesson):
            result = "becomes what you wrote"
        elif step.later and settlement is None:
            result = f"was changed later, by r{step.later[-1].refinement}"
        elif step.target is None or step.target.is_deletion:
            result = "is removed"
        else:
            result = f"goes back to how r{step.target.refinement} left it"
        lines.append(f"r{step.chosen[0].refinement} {name(step.head)}: {result}")
    return lines + [f"r{each.refinement} {name(each)}: is held, and will be rejected" for each in plan.rejected]


def outcome_lines(detail: RefinementDetail) -> list[str]:
    def rate(tally: Tally) -> str:
        return f"{tally.failed} of {tally.run}" if tally.run else "0 of 0"

    outcome, trial = detail.outcome, detail.refinement.trial
    lines = [f"Trial on {Path(trial.tasks).name}: {trial}."] if trial else []
    if not outcome.turns:
        return lines
    reach = f"Used in {plural(outcome.turns, 'turn')} of {plural(outcome.sessions, 'session')}"
    lines.append(f"{reach}; cells read or ran it {plural(outcome.uses, 'time')}." if outcome.uses else f"{reach}.")
    pairs = {"cells": (outcome.before, outcome.after), "gates": (outcome.gates_before, outcome.gates_after)}
    for what, (before, after) in pairs.items():
        if before.run or after.run:
            lines.append(f"{what.capitalize()} that failed: {rate(before)} before this lesson, {rate(after)} with it.")
    return lines
