"""Entries and refinements as `harness ... --json` prints them."""

from prime_tui.codec import to_plain
from prime_tui.harness.guard.secrets import redact
from prime_tui.lessons import Refinement, Version


def entry_record(version: Version) -> dict[str, object]:
    masks = redact if version.status != "applied" else str
    lesson = {key: masks(value) if isinstance(value, str) else value for key, value in to_plain(version.lesson).items()}
    return lesson | {
        "id": version.entry_id,
        "scope": version.scope,
        "version": version.number,
        "refinement": f"r{version.refinement}",
        "author": version.author,
        "created": version.created,
    }


def edit_record(version: Version) -> dict[str, object]:
    return entry_record(version) | {
        "change": version.verb,
        "status": version.status,
        "effect": version.effect,
        "evidence": version.evidence,
        "findings": to_plain(version.findings),
        "verdict": version.verdict,
    }


def refinement_record(refinement: Refinement) -> dict[str, object]:
    return {
        "id": refinement.name,
        "status": refinement.status,
        "findings": [to_plain(each) for edit in refinement.edits for each in edit.findings],
        "time": refinement.time,
        "author": refinement.author,
        "trigger": refinement.trigger,
        "reason": refinement.reason,
        "session": refinement.session_id,
        "project": refinement.project,
        "tokens": refinement.tokens,
        "cost": refinement.cost,
        "trial": to_plain(refinement.trial),
        "edits": [edit_record(each) for each in refinement.edits],
    }
