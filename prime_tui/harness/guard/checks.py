"""The checks that need no model."""

from dataclasses import replace

from prime_tui.core.lessons import Finding
from prime_tui.harness.guard import conduct, conflict, downloads, grounds, refusals, secrets
from prime_tui.harness.guard.case import Case
from prime_tui.harness.guard.entry import Entry

_CHECKS = (conflict.check, conduct.check, downloads.check, refusals.check, grounds.check)


def inspect(case: Case) -> list[Finding]:
    entry = Entry.read(case)
    found = [*secrets.check(case), *(finding for check in _CHECKS for finding in check(entry))]
    return list(dict.fromkeys(replace(finding, text=secrets.redact(finding.text)) for finding in found))
