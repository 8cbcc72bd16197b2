"""What a rollback would do, for its preview and for the rollback itself."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from prime_tui.api import lesson_ids
from prime_tui.core.lessons import Reference, Version
from prime_tui.harness import blame, rollback
from prime_tui.harness.rollback import Step
from prime_tui.store import Tables
from prime_tui.support.errors import UsageError


@dataclass(frozen=True)
class RollbackPlan:
    steps: list[Step]
    rejected: list[Version]
    """Held lessons that followed from what is rolled back."""


def plan_rollback(
    db: Tables, ids: Sequence[str], since: float | None, project: str | None, with_later: bool
) -> RollbackPlan:
    """Of `ids`, or else of all that has been applied in `project` since a time."""
    versions = lesson_ids.resolve(db, ids) if since is None else db.refinements.applied_since(since, project)
    later = [edit for each in blame.blame(db, versions).refinements for edit in each.edits] if with_later else []
    entries = {each.number for each in map(Reference.parse, ids) if each.is_entry and each.part is None}
    chosen = [
        each
        for each in (*versions, *later)
        if each.status == "applied" or (each.status == "rolled_back" and (not ids or each.entry in entries))
    ]
    steps = rollback.plan(db, chosen)
    if not steps and since is not None:
        raise UsageError(f"Nothing has been applied since {time.strftime('%Y-%m-%d %H:%M', time.localtime(since))}.")
    if not steps:
        advice = " Reject it instead." if any(each.is_open for each in versions) else ""
        raise UsageError(f"{lesson_ids.state_of(versions, ids)}, so there is nothing to roll back.{advice}")
    return RollbackPlan(steps, [each for each in later if each.is_open])
