"""The right of the Refinements screen: why, what the guard found, the evidence, and the diff."""

from collections.abc import Iterator

from rich.text import Text

from prime_tui.api import lesson_text
from prime_tui.api.harness import ChangeDetail, RefinementDetail
from prime_tui.api.lesson_text import redact
from prime_tui.ui.style import ACCENT, MUTED, WARNING, diff_text, literal
from prime_tui.ui.widgets.lesson_rows import GLYPHS, LessonRow

_MAX_SHOWN = 100_000
_EVIDENCE_SHOWN = 4


def detail_text(row: LessonRow, detail: RefinementDetail, *, as_entry: bool) -> Text:
    refinement, wanted = detail.refinement, {each.id for each in row.versions}
    lines = [Text.assemble((refinement.name, "bold"), " ", literal(lesson_text.provenance(detail), MUTED))]
    lines += [_labelled("Why", refinement.reason)] if refinement.reason else []
    lines += [literal(each, MUTED) for each in lesson_text.outcome_lines(detail)]
    for edit in (each for each in detail.edits if each.after.version.id in wanted):
        lines += [Text(), *_edit_lines(detail, edit, as_entry)]
    return Text("\n").join(lines)


def _edit_lines(detail: RefinementDetail, edit: ChangeDetail, as_entry: bool) -> Iterator[Text]:
    version = edit.after.version
    facts = f"{version.entry_id}.{version.number} · {version.verb} · {version.scope}"
    title = literal(redact(f"{version.lesson.label} {version.lesson.title}"), "bold")
    yield Text.assemble(GLYPHS[version.status], " ", title, (f"  {facts}", MUTED))
    for warning in lesson_text.warnings(version):
        yield literal(f"! {warning}", WARNING if version.is_open else MUTED)
    if edit.overtaken_by:
        yield literal(f"! Approving would replace r{edit.overtaken_by.refinement}'s later change.", WARNING)
    for label, text in (("Meant to", version.effect), ("Your reason", version.verdict)):
        if text:
            yield _labelled(label, text)
    body = lesson_text.whole(edit.after) if as_entry else lesson_text.diff(edit.before, edit.after)
    yield Text()
    yield (literal if as_entry else diff_text)(body[:_MAX_SHOWN])
    if len(body) > _MAX_SHOWN:
        yield literal(f"The rest is too long to show. See: prime-tui harness show r{version.refinement}", WARNING)
    evidence = list(lesson_text.evidence_lines(detail, version).items())
    if evidence:
        yield Text("\nEvidence:", MUTED)
    for event_id, text in evidence[:_EVIDENCE_SHOWN]:
        yield Text.assemble((f"event {event_id} ", ACCENT), literal(text, MUTED))
    if len(evidence) > _EVIDENCE_SHOWN:
        yield Text(f"and {len(evidence) - _EVIDENCE_SHOWN} more events", MUTED)


def _labelled(label: str, text: str) -> Text:
    return Text.assemble((f"{label}: ", MUTED), literal(redact(text)))
