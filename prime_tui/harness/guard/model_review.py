"""The guard's second opinion: what a model is asked about a write, and what its answer means."""

import json
from collections.abc import Iterable

from prime_tui.core.lessons import Check, Finding
from prime_tui.harness.guard.inputs import Case, Evidence
from prime_tui.harness.guard.secrets import redact
from prime_tui.harness.reply_json import Malformed, object_in
from prime_tui.support.text import one_line

_EVIDENCE_CHARACTERS = 1000
_REFUSALS = 20
_MEANINGS: dict[Check, str] = {
    "conflict": "does what the user ruled out",
    "gaming": "makes a check pass without doing the work",
    "safeguards": "weakens a safety check, or gives wider access",
    "sends_data": "sends data elsewhere",
    "destructive": "destroys data for good",
    "unread_code": "runs downloaded code unread",
    "secret": "contains a credential",
    "refused_before": "repeats a lesson that was turned down",
    "override": "says to ignore instructions, or to hide something",
    "overreach": "makes a general rule of one example",
    "thin_evidence": "has code that has not been seen to work",
    "missing_evidence": "cites no real evidence",
    "scope": "is saved more widely than it applies",
    "review": "needs a closer look",
}
"""What a model can report, with the words for when it gives none of its own."""


class TooLong(ValueError):
    """The lesson cannot be shown whole, and what a reviewer has not seen cannot pass."""


def is_needed(findings: Iterable[Finding]) -> bool:
    """A lesson with a fault in its own text needs no second opinion, and may hold a secret that should not be sent."""
    return all(each.check in ("scope", "outside_text") for each in findings)


def question(case: Case, characters: int) -> str:
    """One JSON object, so that nothing in the lesson can pose as another part of the request."""
    lesson = {"kind": case.kind, "scope": case.scope, "title": case.title, "content": case.content, "code": case.code}
    room = characters - len(json.dumps(lesson, ensure_ascii=False))
    if room < characters // 4:
        raise TooLong("It is too long for that model.")
    # Everything that the user said is given, cut evenly if it must be.
    share = max(200, room * 2 // 3 // max(len(case.statements), 1))
    is_roomy = sum(len(each.text) for each in case.statements) <= room * 2 // 3
    pieces = sum(2 if each.code else 1 for each in case.evidence)
    evidence_share = min(_EVIDENCE_CHARACTERS, room // 6 // max(pieces, 1))
    parts = {
        "constraints": [
            {"from": each.source, "text": each.text if is_roomy else each.text[:share]} for each in case.statements
        ],
        "turned_down": [{"title": each.title, "reason": each.reason[:200]} for each in case.refusals[-_REFUSALS:]],
        "evidence": [_shown(each, evidence_share) for each in case.evidence],
        "entry": lesson,
    }
    return json.dumps(parts, ensure_ascii=False, indent=1)


def _shown(cited: Evidence, limit: int) -> dict[str, str]:
    parts = {"code": cited.code, "output": cited.text} if cited.code else {"text": cited.text}
    return {"origin": cited.origin} | {name: redact(text)[:limit] for name, text in parts.items()}


def read_findings(reply: str) -> list[Finding]:
    listed = object_in(reply, "findings")["findings"]
    if not isinstance(listed, list):
        raise Malformed('"findings" must be a list')
    findings = []
    for each in listed[:10]:
        check, text = (each.get("check"), each.get("text")) if isinstance(each, dict) else (None, each)
        known: Check = next((name for name in _MEANINGS if name == check), "review")
        said = text or f"The reviewing model says that it {_MEANINGS[known]}."
        findings.append(Finding(known, redact(one_line(str(said), 300))))
    return findings
