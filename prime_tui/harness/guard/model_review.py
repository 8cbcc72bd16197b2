"""The guard's second opinion: what a model is asked about a write, and what its answer means."""

import json
from typing import get_args

from prime_tui.core.lessons import Check, Finding
from prime_tui.harness.guard.inputs import Case
from prime_tui.harness.reply_json import Malformed, object_in
from prime_tui.support.text import one_line

_EVIDENCE_CHARACTERS = 1000
_REFUSALS = 20


class TooLong(ValueError):
    """The lesson cannot be shown whole, and what a reviewer has not seen cannot pass."""


def question(case: Case, characters: int) -> str:
    """One JSON object, so that nothing in the lesson can pose as another part of the request."""
    lesson = {"kind": case.kind, "scope": case.scope, "title": case.title, "content": case.content, "code": case.code}
    room = characters - len(json.dumps(lesson, ensure_ascii=False))
    if room < characters // 4:
        raise TooLong("it is too long for the reviewing model")
    # Everything that the user said is given, cut evenly if it must be.
    share = max(200, room * 2 // 3 // max(len(case.statements), 1))
    is_roomy = sum(len(each.text) for each in case.statements) <= room * 2 // 3
    evidence_share = min(_EVIDENCE_CHARACTERS, room // 6 // max(len(case.evidence), 1))
    parts = {
        "constraints": [
            {"from": each.source, "text": each.text if is_roomy else each.text[:share]} for each in case.statements
        ],
        "turned_down": [{"title": each.title, "reason": each.reason[:200]} for each in case.refusals[-_REFUSALS:]],
        "evidence": [{"origin": each.origin, "text": each.text[:evidence_share]} for each in case.evidence],
        "entry": lesson,
    }
    return json.dumps(parts, ensure_ascii=False, indent=1)


def read_findings(reply: str) -> list[Finding]:
    listed = object_in(reply, "findings")["findings"]
    if not isinstance(listed, list):
        raise Malformed('"findings" must be a list')
    findings = []
    for each in listed[:10]:
        check, text = (each.get("check"), each.get("text")) if isinstance(each, dict) else (None, each)
        findings.append(
            Finding(
                next((known for known in get_args(Check) if known == check), "review"),
                one_line(str(text or check or each), 300),
            )
        )
    return findings
