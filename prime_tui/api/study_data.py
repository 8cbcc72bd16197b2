"""Writing the files that a study's agent reads."""

import itertools
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from prime_tui.agent.prompts import prompt
from prime_tui.core.events import CellResult
from prime_tui.core.lessons import Edit, Version
from prime_tui.core.studies import Study
from prime_tui.harness.guard.secrets import redact
from prime_tui.runtime.learning import traces
from prime_tui.runtime.learning.guard_input import outside_text_in
from prime_tui.runtime.learning.traces import Trace
from prime_tui.store import Tables
from prime_tui.support.codec import to_plain
from prime_tui.support.paths import repository_of, write_private
from prime_tui.support.text import one_line

MOST_CHARACTERS = 50_000_000
_NAMED_FILE = re.compile(r"(?<![\w/:.~-])(?:[\w.-]+/)+[\w-]+\.\w{1,5}\b")
_IN_A_DIGEST = 6


def new_traces(db: Tables, study: Study) -> tuple[list[Trace], dict[str, int]]:
    """Of the newest trees, up to a limit, and how far that reads each agent. The rest stays new."""
    found, read_to, room = list[Trace](), dict[str, int](), MOST_CHARACTERS
    for root in traces.studiable_roots(db, study.project):
        if room > 0 and study.roles.get(traces.group_of(db, root)) == "study" and traces.has_news(db, root):
            for agent in db.sessions.subtree(root):
                if (trace := traces.trace_of(db, agent, db.studies.read_to(agent.id))).events:
                    found.append(trace)
                    read_to[agent.id], room = trace.events[-1].id, room - sum(len(e.text) for e in trace.events)
    return found, read_to


def traces_of_runs(db: Tables, results: Mapping[str, str]) -> list[Trace]:
    """`results` says, for each run's session, how it was graded."""
    agents = (agent for root in db.sessions.some(results) for agent in db.sessions.subtree(root))
    return [traces.trace_of(db, agent, 0, results.get(agent.id, "")) for agent in agents]


def lesson_files(db: Tables, study: Study, hidden: set[str]) -> dict[str, object]:
    project = repository_of(study.project)
    others = (*db.refinements.refused(project), *db.refinements.open_versions(project))
    return {
        "lessons.json": [_in_force(db, each, Path(study.project)) for each in db.refinements.versions(study.lessons)],
        "turned_down.json": [
            {"title": each.lesson.title, "content": each.lesson.content, "status": each.status, "reason": each.verdict}
            for each in others
            if not traces.came_from(db, each, hidden)
        ],
    }


def with_sources(db: Tables, study: Study, edits: Sequence[Edit]) -> list[Edit]:
    """A draft that cites no history may rest on any of it, so the guard is shown any outside text in it."""
    own = {each.id for root in db.sessions.some(filter(None, [study.session_id])) for each in db.sessions.subtree(root)}
    outside = (
        event.id
        for agent, last in study.read_to.items()
        for event, _ in db.events.of_type(agent, CellResult, after=db.studies.read_to(agent))
        if event.id <= last and any(outside_text_in(event))
    )
    first = tuple(itertools.islice(outside, 1))
    return [
        replace(edit, evidence=edit.evidence + first)
        if all(each.session_id in own for each in db.events.some(edit.evidence))
        else edit
        for edit in edits
    ]


def write_json(folder: Path, files: Mapping[str, object]) -> None:
    for name, value in files.items():
        write_private(folder / name, json.dumps(_redacted(to_plain(value)), ensure_ascii=False, indent=1))


def write_background(folder: Path, project_files: str) -> None:
    write_private(folder / "base_prompt.md", prompt("system"))
    write_private(folder / "project_files.txt", project_files)


def digest(found: Sequence[Trace]) -> str:
    """A few places to start from."""
    lines = [f"{each.agent} {each.result}" for each in found if each.result.startswith("failed")]
    lines += [f"{each.agent} [{moment.id}] {moment.text}" for each in found for moment in each.moments]
    shown = "".join(f"- {redact(one_line(line, 200))}\n" for line in lines[:_IN_A_DIGEST])
    return f"\nFailures and moments to start from ({len(lines):,} in all):\n{shown}" if lines else ""


def _in_force(db: Tables, version: Version, project: Path) -> dict[str, object]:
    lesson, exposures = version.lesson, db.exposures.of([version.origin])
    named = _NAMED_FILE.findall(lesson.content) if version.scope == "project" and not lesson.folder else []
    return {
        "id": version.entry_id,
        "kind": lesson.kind,
        "scope": "read-only" if lesson.folder else version.scope,
        "title": lesson.title,
        "content": lesson.description or lesson.content,
        "code": lesson.code,
        "author": version.author,
        "turns_in_context": db.exposures.count_turns([version.origin]),
        "times_read_or_run": sum(each.how in ("read", "used") for each in exposures),
        "trial": db.refinements.verdicts([version.refinement]).get(version.refinement),
        "missing_files": [name for name in named if not (project / name).exists()],
    }


def _redacted(value: object) -> object:
    match value:
        case str():
            return redact(value)
        case list():
            return list(map(_redacted, value))
        case dict():
            return {key: _redacted(each) for key, each in value.items()}
    return value
