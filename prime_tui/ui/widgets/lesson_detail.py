"""The right of the Refinements screen: what the guard found, the lesson with its code, and the evidence."""

import difflib
from collections.abc import Iterator

from rich.text import Text

from prime_tui.api import lesson_text
from prime_tui.api.lesson_evidence import Happening
from prime_tui.api.lesson_list import LessonRow
from prime_tui.api.lesson_text import Section, redact
from prime_tui.api.refinement_detail import ChangeDetail, RefinementDetail
from prime_tui.core.lessons import Trial
from prime_tui.support.text import listed, printable
from prime_tui.ui.style import ERROR, MUTED, SUCCESS, WARNING, literal
from prime_tui.ui.transcript.markdown import highlighted

_MAX_SHOWN = 100_000
_MAX_HIGHLIGHTED = 20_000
_HAPPENINGS_SHOWN = 8
_CONTEXT_LINES = 3
_BAR = 12


def lesson_detail(row: LessonRow, detail: RefinementDetail, *, as_entry: bool) -> Text:
    """What decides the matter comes first, since a small terminal shows only that."""
    refinement, wanted = detail.refinement, {each.id for each in row.versions}
    parts: list[Text] = []
    for edit in (each for each in detail.edits if each.after.version.id in wanted):
        parts += [*_edit_parts(edit, as_entry, refinement.reason if len(wanted) == 1 else ""), Text()]
    if refinement.reason and len(wanted) > 1:
        parts[:0] = [_labelled("Why", refinement.reason), Text()]
    if refinement.trial:
        parts[:0] = [*_trial_parts(refinement.trial, len(refinement.edits)), Text()]
    facts = [f"{refinement.name} {lesson_text.provenance(detail)}", *lesson_text.outcome_lines(detail)]
    return Text("\n").join([*parts, *(literal(each, MUTED) for each in facts)])


def _trial_parts(trial: Trial, lessons: int) -> Iterator[Text]:
    color = {"better": SUCCESS, "worse": ERROR}.get(trial.verdict, "")
    together = f" Its {lessons} lessons were tried together." if lessons > 1 else ""
    yield Text.assemble((f"Tested: {trial.verdict_in_words}. ", f"bold {color}"), f"{trial.story}.{together}")
    bars = [(each, f"{each:.0%}") for each in trial.scores] or [
        (each / trial.pairs, str(each)) for each in trial.passed
    ]
    for arm, (share, count) in zip(("without", "with"), bars, strict=False):
        filled = round(_BAR * share)
        yield Text.assemble((f"  {arm:<8}", MUTED), "█" * filled, ("░" * (_BAR - filled), MUTED), f" {count}")
    for label, passes in (("Now pass", True), ("Now fail", False)):
        if names := list(dict.fromkeys(each.task for each in trial.changed if each.passes_now == passes)):
            yield _labelled(label, listed(names, 3))


def _marked(mark: str, text: str, style: str) -> Text:
    return literal(f"{mark} " + text.replace("\n", "\n  "), style)


def _edit_parts(edit: ChangeDetail, as_entry: bool, why: str) -> Iterator[Text]:
    version = edit.after.version
    verb = version.verb
    if version.status not in ("applied", "rolled_back"):
        verb = "a removal" if version.is_deletion else "a change" if version.base else "new"
    facts = f"  {version.lesson.label} {version.exact_id} · {verb} · {version.scope}"
    yield Text.assemble(literal(redact(version.lesson.title), "bold"), (facts, MUTED))
    if fate := lesson_text.fate(edit):
        yield literal(fate, WARNING)
    if version.verdict:
        yield _labelled("Your reason", version.verdict)
    for mark, text in lesson_text.warnings(edit):
        color = ERROR if mark == "‼" else WARNING
        yield _marked(mark, text, color if version.is_open else MUTED) if mark else literal(text, MUTED)
    yield Text()
    yield from _content(edit, as_entry)
    reasons = [_labelled(label, text) for label, text in (("Why", why), ("Meant to", version.effect)) if text]
    if reasons:
        yield from (Text(), *reasons)
    for heading, happenings in edit.evidence.sections.items():
        yield Text(f"\n{heading}", "bold")
        for each in happenings[:_HAPPENINGS_SHOWN]:
            yield from _happening(each)
        if (more := len(happenings) - _HAPPENINGS_SHOWN) > 0:
            yield Text(f"and {more} more", MUTED)


def _content(edit: ChangeDetail, as_entry: bool) -> Iterator[Text]:
    """A new lesson is shown as it reads, and a change with + and - beside its lines."""
    version, room = edit.after.version, _MAX_SHOWN
    old = {each.name: each for each in lesson_text.sections(None if as_entry else edit.before)}
    new = {each.name: each for each in lesson_text.sections(edit.after)}
    for name in new | old:
        before, after = old.get(name), new.get(name)
        if before == after and name not in ("", "test"):
            continue
        if name:
            yield literal(f"\n{name.removeprefix('./') if '/' in name else name.capitalize()}", "bold")
        if old and before != after:
            yield Text("\n").join(_changed_lines(_lines(before, room), _lines(after, room)))
        else:
            # The first two lines of a lesson are its title and its scope, which are shown above.
            yield Text("\n").join(_lines(after, room)[0 if name else 2 :])
        if (room := room - max(len(each.text) for each in (before, after) if each)) < 0:
            yield literal(f"The rest is too long to show. See: prime-tui harness show r{version.refinement}", WARNING)
            break
    if result := lesson_text.test_result(version):
        yield _marked("✓", result, SUCCESS) if version.lesson.test else literal(result, WARNING)


def _lines(section: Section | None, limit: int) -> list[Text]:
    if section is None:
        return []
    text = section.text[:limit]
    if section.is_python and len(text) <= _MAX_HIGHLIGHTED:
        return list(highlighted(text, "python").split("\n", allow_blank=True))
    return [literal(each) for each in text.split("\n")]


def _changed_lines(old: list[Text], new: list[Text]) -> Iterator[Text]:
    def signed(sign: str, color: str, text: Text) -> Text:
        # Highlighted code keeps its own colours, so there the sign alone says what changed.
        return Text.assemble((sign, f"bold {color}"), text, style="" if text.spans else color)

    matcher = difflib.SequenceMatcher(None, [each.plain for each in old], [each.plain for each in new])
    for number, group in enumerate(matcher.get_grouped_opcodes(_CONTEXT_LINES)):
        if number or group[0][1]:
            yield Text("…", MUTED)
        for tag, old_start, old_end, new_start, new_end in group:
            if tag == "equal":
                yield from (Text.assemble(" ", each) for each in new[new_start:new_end])
            else:
                yield from (signed("-", ERROR, Text(each.plain)) for each in old[old_start:old_end])
                yield from (signed("+", SUCCESS, each) for each in new[new_start:new_end])


def _happening(happening: Happening) -> Iterator[Text]:
    heading = literal(happening.heading)
    if happening.kind == "python":
        lines = highlighted(happening.text, "python").split("\n")
        heading = Text.assemble((">>> ", MUTED), Text.assemble(("\n... ", MUTED)).join(lines))
    elif happening.session_id is None:
        heading = literal(f"Event {happening.event_id}: {happening.text}", WARNING)
    yield Text.assemble(heading, (f"  ✗ {printable(happening.failure)}" if happening.failure else "", ERROR))
    if happening.output:
        yield _marked(" ", happening.output, MUTED)


def _labelled(label: str, text: str) -> Text:
    return Text.assemble((f"{label}: ", MUTED), literal(redact(text)))
