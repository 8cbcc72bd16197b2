"""A project's history as the data that a study is given."""

from collections.abc import Collection
from dataclasses import dataclass

from prime_tui.agent.transcript import clipped, role_and_text
from prime_tui.core.events import AssistantMessage, CellResult, Event, GateRan, RunEnded
from prime_tui.core.lessons import Version
from prime_tui.core.moments import has_failed
from prime_tui.store import Tables
from prime_tui.store.sessions import SessionInfo

_ONE_EVENT = 20_000


@dataclass(frozen=True)
class Step:
    id: int
    role: str
    text: str


@dataclass(frozen=True)
class Trace:
    agent: str
    parent: str | None
    result: str
    moments: list[Step]
    events: list[Step]


def studiable_roots(db: Tables, project: str) -> list[SessionInfo]:
    """Newest first. Evaluations, studies and trees that learn nothing are left out."""
    settings = ((root, db.trees.settings(root.id)) for root in db.sessions.roots(project))
    return [root for root, each in settings if each.lessons is None and not each.no_harness]


def group_of(db: Tables, session: SessionInfo) -> str:
    """Its root, or for a fork that of the session whose events it shares."""
    root = db.sessions.get(session.root_id)
    shared = db.events.some(filter(None, [root.fork_point]))
    origins = [each for each in db.sessions.some(each.session_id for each in shared) if each.root_id != root.id]
    return group_of(db, origins[0]) if origins else root.id


def has_news(db: Tables, root: SessionInfo) -> bool:
    return any(
        db.events.last_id(each.id, AssistantMessage) > db.studies.read_to(each.id) for each in db.sessions.subtree(root)
    )


def trace_of(db: Tables, agent: SessionInfo, after: int, result: str = "") -> Trace:
    """Branches that were abandoned are in it too: they are where things went wrong."""
    steps = [step for event in db.events.of_session(agent.id, after=after) if (step := _step(event))]
    moments = [Step(e.event_id, e.kind, f"{e.happened}. {e.text}".strip()) for e in db.moments.of_agent(agent.id)]
    parent = next((each.name for each in db.sessions.some(filter(None, [agent.parent_id]))), None)
    return Trace(agent.name, parent, result or agent.outcome or "", [e for e in moments if e.id > after], steps)


def came_from(db: Tables, version: Version, groups: Collection[str]) -> bool:
    """Whether any version of that lesson was written in one of those groups, or cites one."""
    history = db.refinements.of_entry(version.entry)
    cited = db.events.some({event_id for each in history for event_id in each.evidence})
    sessions = {each.session_id for each in cited} | {each.session_id for each in history if each.session_id}
    return any(group_of(db, each) in groups for each in db.sessions.some(sessions))


def _step(event: Event) -> Step | None:
    match body := event.body:
        case GateRan():
            seen = "gate", f"{body.command} {'passed' if body.passed else 'failed'}"
        case RunEnded() if body.outcome != "done":
            seen = "end", f"{body.outcome}: {body.text}"
        case CellResult() if has_failed(body):
            seen = "error", body.output
        case _:
            seen = role_and_text(body) or ("", "")
    return Step(event.id, seen[0], clipped(seen[1], _ONE_EVENT)) if seen[0] else None
