"""The rows of the Agents View. Its cost follows the rows shown and the agents at work, not the store's size."""

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

from prime_tui.store.ledger import Spend
from prime_tui.store.search import Hit
from prime_tui.store.sessions import SessionInfo

if TYPE_CHECKING:
    from prime_tui.store.tables import Tables


@dataclass(frozen=True)
class AgentQuery:
    parent_id: str | None = None
    project: str | None = None
    """For roots: only this project's."""
    search: str = ""
    unfolded: bool = False
    limit: int = 100


@dataclass(frozen=True)
class AgentRow:
    info: SessionInfo
    indent: int
    activity: str
    queued: int
    children: int
    running_below: int
    needing_below: int
    spend: Spend
    """Its own and its descendants'."""
    has_goal: bool = False
    next_beat: float | None = None
    hit: Hit | None = None
    """In a search: the latest place in its conversation that matches."""


@dataclass(frozen=True)
class AgentList:
    rows: list[AgentRow]
    has_more: bool
    running: int
    needing: int


def read_agent_list(db: "Tables", query: AgentQuery, including: str | None = None) -> AgentList:
    """What needs the user comes first, then what is running; an agent ranks as high as any descendant."""
    active = [
        each
        for each in db.sessions.active()
        if (query.parent_id in each.ancestors if query.parent_id else query.project in (None, each.project))
    ]
    needing = Counter(name for each in active if each.needs_user for name in (*each.ancestors, each.id))
    running = Counter(name for each in active if each.state == "running" for name in (*each.ancestors, each.id))

    def level(parent_id: str | None, depth: int) -> list[SessionInfo]:
        on_paths = {path[depth] for each in active if (path := [*each.ancestors, each.id])[depth:]}
        first = [each for each in db.sessions.some(on_paths) if each.parent_id == parent_id]
        rest = (
            db.sessions.children(parent_id, query.limit + 1)
            if parent_id
            else db.sessions.roots(query.project, query.limit + 1)
        )
        found = {each.id: each for each in (*first, *rest)}.values()
        # Children keep the order they were started in. Roots come newest first.
        return sorted(
            found,
            key=lambda s: (
                not needing[s.id],
                not running[s.id],
                s.created if parent_id or running[s.id] else -(s.updated or 0),
            ),
        )

    shown: list[tuple[SessionInfo, int]] = []

    def add(parent_id: str | None, depth: int, indent: int) -> None:
        for session in level(parent_id, depth):
            if len(shown) > query.limit:
                return
            shown.append((session, indent))
            if query.unfolded and db.sessions.count_children(session.id):
                add(session.id, depth + 1, indent + 1)

    hits: dict[str, Hit] = {}
    parent = db.sessions.get(query.parent_id) if query.parent_id else None
    if query.search:
        below, project = (parent.lineage, None) if parent else ("", query.project)
        for hit in db.search.find(query.search, limit=query.limit * 10, below=below, project=project):
            hits.setdefault(hit.event.session_id, hit)
        named = db.sessions.search(query.search, parent, query.project, query.limit + 1)
        by_id = {each.id: each for each in db.sessions.some(hits)}
        shown = [(each, 0) for each in {each.id: each for each in [*named, *map(by_id.__getitem__, hits)]}.values()]
    else:
        add(query.parent_id, parent.depth + 1 if parent else 0, 0)

    def row(session: SessionInfo, indent: int) -> AgentRow:
        is_running = session.state == "running"
        draft = db.drafts.get(session.id) if is_running else None
        return AgentRow(
            session,
            indent,
            activity=draft.headline if draft else "",
            queued=db.inbox.count_from_user(session.id),
            children=db.sessions.count_children(session.id),
            running_below=running[session.id] - is_running,
            needing_below=needing[session.id] - bool(session.needs_user),
            spend=db.usage.of_tree(session.id),
            has_goal=bool(db.goals.active([session.id])),
            next_beat=next((each.next_run for each in db.schedules.of(session.id)), None),
            hit=hits.get(session.id),
        )

    kept = shown[: query.limit]
    if len(shown) > query.limit and not query.search and all(each.id != including for each, _ in kept):
        is_listed = db.sessions.some(filter(None, [including]))
        kept += [(each, 0) for each in is_listed if each.parent_id == query.parent_id and each.updated]
    return AgentList(
        [row(*each) for each in kept],
        has_more=len(shown) > query.limit,
        running=sum(each.state == "running" for each in active),
        needing=sum(bool(each.needs_user) for each in active),
    )
