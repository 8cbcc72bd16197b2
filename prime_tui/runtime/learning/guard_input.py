"""Gathers what the guard needs to know about a write."""

import os
from collections.abc import Iterable

from prime_tui.agent.instructions import Instructions
from prime_tui.agent.transcript import clipped, role_and_text
from prime_tui.core.credentials import Secrets
from prime_tui.core.events import CellResult, UserMessage
from prime_tui.core.lessons import Version
from prime_tui.harness.guard.inputs import Case, Evidence, Refusal, Statement
from prime_tui.harness.in_force import Viewer
from prime_tui.store import Tables

_EVIDENCE_CHARACTERS = 4000


def project_statements(cwd: str, secrets: Secrets, files: Iterable[Instructions]) -> list[Statement]:
    """The briefing has told the user of those that could not be read."""
    return [Statement(secrets.redact(file.text), os.path.relpath(file.path, cwd)) for file in files if file.text]


def user_statements(db: Tables, viewer: Viewer) -> list[Statement]:
    """What was said to an agent binds its descendants too."""
    events = sorted(
        (e for each in viewer.line for e in db.events.all_of_type(each.id, UserMessage)), key=lambda e: e.id
    )
    return [Statement(e.body.text, event_id=e.id) for e in events if isinstance(e.body, UserMessage)]


def refusals(db: Tables, viewer: Viewer) -> list[Refusal]:
    return [
        Refusal(
            f"r{each.refinement}",
            "rejected" if each.status == "rejected" else "rolled back",
            each.lesson.title,
            each.lesson.content,
            each.lesson.code,
            each.verdict,
        )
        for each in db.refinements.refused(viewer.project)
    ]


def case_for(db: Tables, viewer: Viewer, version: Version, statements: list[Statement]) -> Case:
    lesson, base = version.lesson, db.refinements.version(version.base)
    changed = {
        path: digest for path, digest in lesson.files.items() if not base or base.lesson.files.get(path) != digest
    }
    texts = db.projects.texts(changed)
    modules = [text for path, text in texts.items() if path.endswith(".py")]
    prose = [
        lesson.description,
        lesson.content,
        lesson.reference,
        f"It installs: {', '.join(lesson.dependencies)}" if lesson.dependencies else "",
        *(
            f"{path}:\n{texts.get(path, '(not text)')}"
            for path in changed
            if not (path.endswith(".py") and path in texts)
        ),
    ]
    return Case(
        kind=lesson.kind,
        scope=version.scope,
        title=lesson.title,
        content="\n\n".join(filter(None, prose)),
        code="\n\n".join(filter(None, [lesson.code, *modules])),
        is_tested=bool(lesson.test),
        evidence=tuple(_evidence(db, viewer, version.evidence)),
        statements=tuple(statements),
        refusals=tuple(refusals(db, viewer)),
        project=viewer.checkout,
    )


def _evidence(db: Tables, viewer: Viewer, ids: tuple[int, ...]) -> list[Evidence]:
    """Only what this tree has seen can be cited. A study has seen other trees."""
    events, root = db.events.some(ids), viewer.line[0]
    own = {
        each.id for each in db.sessions.some(e.session_id for e in events) if each.root_id == root.id or viewer.is_study
    }
    inherited = db.branches.holding(root, ids)
    found = {}
    for event in events:
        if (event.session_id in own or event.id in inherited) and (seen := role_and_text(event.body)):
            text, body = clipped(seen[1], _EVIDENCE_CHARACTERS), event.body
            if isinstance(body, CellResult):
                has_worked = body.status == "ok" and not any(action.failed for action in body.actions)
                found[event.id] = Evidence(event.id, "cell" if has_worked else "failed_cell", text)
            else:
                found[event.id] = Evidence(event.id, "user" if isinstance(body, UserMessage) else "agent", text)
    return [found.get(each, Evidence(each, "missing")) for each in ids]
