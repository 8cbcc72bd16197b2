"""What --json prints. Scripts rely on these fields: add, never rename."""

from prime_tui.api import SessionInfo
from prime_tui.api.automation import Automation
from prime_tui.api.lesson_text import redact
from prime_tui.api.since_last_visit import Digest
from prime_tui.api.user_inbox import Entry, describe_held
from prime_tui.core.events import ApprovalAsked, GateRan
from prime_tui.core.lesson_triage import Waiting
from prime_tui.core.lessons import Refinement, Version
from prime_tui.core.questions import PlanProposed, QuestionAsked
from prime_tui.support.codec import to_plain


def session_record(session: SessionInfo, waiting_on: dict[str, str]) -> dict[str, object]:
    return {
        "id": session.id,
        "name": session.name,
        "parent": session.parent_id,
        "state": session.state,
        "needs_user": session.needs_user is not None,
        "waiting_on": session.needs_user or waiting_on.get(session.id),
        "outcome": session.outcome,
        "unmerged": session.has_unmerged_work,
        "cwd": session.cwd,
        "model": session.model,
        "created": session.created,
        "updated": session.updated,
    }


def inbox_record(entry: Entry) -> dict[str, object]:
    record: dict[str, object] = {
        "id": entry.id,
        "session": entry.agent.id,
        "name": entry.agent.name,
        "kind": entry.kind,
        "text": entry.text,
        "since": entry.since,
        "actions": entry.actions,
    }
    match entry.asked and entry.asked[1]:
        case QuestionAsked() as asked:
            record |= {"text": asked.text, "options": asked.options, "multiple": asked.multiple}
        case PlanProposed(text) | ApprovalAsked(code=text):
            record["text"] = text
    return record


def held_record(refinement: Refinement) -> dict[str, object]:
    return {
        "id": refinement.name,
        "session": refinement.session_id,
        "name": None,
        "kind": "lesson",
        "text": describe_held(refinement),
        "since": refinement.time,
        "actions": ["review"],
    }


def digest_record(digest: Digest) -> dict[str, object]:
    return dict(to_plain(digest), spend=digest.spend.figures())


def automation_record(automation: Automation) -> dict[str, object]:
    goal = automation.goal
    return {
        "goal": goal
        and {
            "objective": goal.objective,
            "status": goal.status,
            "why": goal.why,
            "token_budget": goal.token_budget,
            "tokens_used": automation.goal_tokens,
        },
        "autonomous": to_plain(automation.autonomy),
        "left": to_plain(automation.left),
        "gates": [gate_record(each) for each in automation.gates],
        "schedules": [each.id for each in automation.schedules],
    }


def gate_record(gate: GateRan) -> dict[str, object]:
    return {key: value for key, value in to_plain(gate).items() if key != "type"}


def lesson_record(version: Version) -> dict[str, object]:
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


def change_record(version: Version) -> dict[str, object]:
    return lesson_record(version) | {
        "change": version.verb,
        "status": version.status,
        "effect": version.effect,
        "evidence": version.evidence,
        "findings": to_plain(version.findings),
        "verdict": version.verdict,
    }


def _triage_record(refinement: Refinement, version: Version) -> dict[str, object]:
    triage = Waiting(refinement, version).triage if version.status == "held" else None
    return {"stake": triage and triage.stake, "why_held": triage and triage.reason}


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
        "edits": [change_record(each) | _triage_record(refinement, each) for each in refinement.edits],
    }
