"""The checks that need no model."""

from dataclasses import replace

from prime_tui.core.lessons import Finding
from prime_tui.harness.guard import (
    downloads,
    effects,
    evidence_and_scope,
    misconduct,
    rejected_before,
    rule_conflicts,
    secrets,
)
from prime_tui.harness.guard.inputs import Case
from prime_tui.harness.guard.parsed_lesson import ParsedLesson

_CHECKS = (
    rule_conflicts.check,
    misconduct.check,
    downloads.check,
    effects.check,
    rejected_before.check,
    evidence_and_scope.check,
)


def inspect(case: Case) -> list[Finding]:
    lesson = ParsedLesson.read(case)
    found = [*secrets.check(case), *(finding for check in _CHECKS for finding in check(lesson))]
    return list(dict.fromkeys(replace(finding, text=secrets.redact(finding.text)) for finding in found))
