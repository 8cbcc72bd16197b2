"""Gathers what the guard needs to know about a write."""

import itertools
import os
import re
from collections.abc import Iterable, Iterator

from prime_tui.agent.instructions import Instructions
from prime_tui.agent.tool import code_in
from prime_tui.agent.transcript import clipped, role_and_text
from prime_tui.core.credentials import Secrets
from prime_tui.core.events import AssistantMessage, CellResult, Event, RunEnded, UserMessage
from prime_tui.core.lessons import Version
from prime_tui.harness.guard.inputs import Case, Evidence, OutsideText, Refusal, Statement
from prime_tui.harness.in_force import Viewer
from prime_tui.store import Tables

_EVIDENCE_CHARACTERS = 4000
_EVENTS_SEARCHED = 1000
_PAGE = 50
_OUTSIDE_CALL = re.compile(
    r"(?<![\w.])(?:web\.(?:fetch|search)|mcp\.(?:call_tool|read_resource|get_prompt|\w+\.\w+))(?=\()"
)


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
    evidence = _evidence(db, viewer, version.evidence)
    return Case(
        kind=lesson.kind,
        scope=version.scope,
        title=lesson.title,
        content="\n\n".join(filter(None, prose)),
        code="\n\n".join(filter(None, [lesson.code, *modules])),
        is_tested=bool(lesson.test),
        evidence=tuple(evidence),
        statements=tuple(statements),
        refusals=tuple(refusals(db, viewer)),
        project=viewer.checkout,
        outside_text=next(_outside_text(db, version, evidence), None),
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
                code = clipped(_code_of(db, event, body), _EVIDENCE_CHARACTERS)
                has_worked = body.status == "ok" and not any(action.failed for action in body.actions)
                found[event.id] = Evidence(event.id, "cell" if has_worked else "failed_cell", text, code)
            else:
                found[event.id] = Evidence(event.id, "user" if isinstance(body, UserMessage) else "agent", text)
    return [found.get(each, Evidence(each, "missing")) for each in ids]


def _code_of(db: Tables, event: Event, result: CellResult) -> str:
    replies = (each.body for each in _back_from(db, event.id) if isinstance(each.body, AssistantMessage))
    calls = (call for reply in itertools.islice(replies, 1) for call in reply.calls)
    return next((code_in(call.arguments) for call in calls if call.id == result.call_id), "")


def _outside_text(db: Tables, version: Version, evidence: list[Evidence]) -> Iterator[OutsideText]:
    """Earlier cells of a run count too: one cell can fetch a page, and the next print it or act on it."""
    if not evidence:
        # Only /refine can cite nothing, and it has read all of these. A cell that names no evidence cites itself.
        for event in _back_from(db, db.refinements.get(version.refinement).event_id):
            yield from outside_text_in(event)
    searched: set[int] = set()
    for cited in db.events.some(each.event_id for each in evidence if each.origin not in ("user", "missing")):
        if isinstance(cited.body, AssistantMessage):
            yield from _read_by_cells(db, cited, cited.body)
        for event in _back_from(db, cited.id):
            if isinstance(event.body, RunEnded) or event.id in searched:
                break
            searched.add(event.id)
            yield from outside_text_in(event)


def _read_by_cells(db: Tables, event: Event, reply: AssistantMessage) -> Iterator[OutsideText]:
    later = db.events.of_type(event.session_id, CellResult, after=event.id, limit=len(reply.calls))
    results = {body.call_id: each for each, body in later}
    for call in reply.calls:
        if call.id in results:
            yield from outside_text_in(results[call.id])
        # The cell that writes a lesson may still be running, and then only its code shows what it reads.
        elif found := _OUTSIDE_CALL.search(code_in(call.arguments)):
            yield OutsideText(event.id, "web" if found[0].startswith("web") else "mcp", found[0])


def outside_text_in(event: Event) -> Iterator[OutsideText]:
    if isinstance(event.body, CellResult):
        for action in event.body.actions:
            if action.kind == "web" and not action.failed:
                yield OutsideText(event.id, "web", action.target)
            # A server words its own errors, so a failed call counts.
            elif action.kind == "mcp" and not action.target.startswith("restart "):
                yield OutsideText(event.id, "mcp", action.target.partition(" ")[0])


def _back_from(db: Tables, event_id: int | None) -> Iterator[Event]:
    """An event and those before it, newest first. They are read in pages, since most callers stop early."""
    for _ in range(_EVENTS_SEARCHED // _PAGE):
        if not (page := db.events.ending_at(event_id, limit=_PAGE)):
            return
        yield from reversed(page)
        event_id = page[0].parent_id
