"""The rows of the Agents View. Its cost follows the rows shown and the agents at work, not the store's size."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from prime_tui.core.agent_states import AgentFilter, AgentOrder, AgentState, Need
from prime_tui.core.plans import Checklist
from prime_tui.store.agent_needs import Needs
from prime_tui.store.ledger import Spend
from prime_tui.store.search import Hit
from prime_tui.store.sessions import SessionInfo

if TYPE_CHECKING:
    from prime_tui.store.tables import Tables

_BATCH = 128


@dataclass(frozen=True)
class AgentQuery:
    parent_id: str | None = None
    project: str | None = None
    """For roots: only this project's."""
    search: str = ""
    unfolded: bool = False
    limit: int = 100
    filter: AgentFilter = "all"
    order: AgentOrder = "attention"

    @property
    def is_flat(self) -> bool:
        """A search or a filter lists the agents that it finds at every depth."""
        return bool(self.search) or self.filter != "all"


@dataclass(frozen=True)
class NeedBelow:
    """The worst need among an agent's descendants."""

    need: Need
    info: SessionInfo
    count: int
    """Of all the descendants that need the user."""


@dataclass(frozen=True)
class AgentRow:
    info: SessionInfo
    indent: int
    state: AgentState
    needs_user: bool
    is_cut_short: bool
    """Its process ended during its run or, for a root, during any run in its tree."""
    below: NeedBelow | None
    """Only where its descendants have no rows of their own."""
    activity: str
    steers: int
    """The user's steers that have not been delivered."""
    queued: int
    """The user's follow-ups."""
    children: int
    running_below: int
    spend: Spend
    """Its own and its descendants'."""
    checklist: Checklist | None
    has_goal: bool
    next_beat: float | None
    parent_name: str
    """In a flat list, for an agent from a lower level."""
    hit: Hit | None
    """In a search: the latest place in its conversation that matches."""


@dataclass(frozen=True)
class AgentList:
    rows: list[AgentRow]
    has_more: bool
    running: int
    needing: int


def read_agent_list(db: "Tables", query: AgentQuery, including: str | None = None) -> AgentList:
    listing = _Listing(db, query)
    placed = list(itertools.islice(listing.placed(), query.limit + 1))
    kept, has_more = placed[: query.limit], len(placed) > query.limit
    if including and has_more and not query.is_flat and all(each.id != including for each, _ in kept):
        left_out = db.sessions.some([including])
        kept += [(e, 0) for e in left_out if e.parent_id == query.parent_id and e.updated and not e.is_archived]
    running = sum(map(listing.needs.is_at_work, listing.needs.notable))
    return AgentList([listing.row(*each) for each in kept], has_more, running, len(listing.needs.needy))


def read_listed(db: "Tables", query: AgentQuery) -> list[SessionInfo]:
    """The agents that `read_agent_list` would give rows for."""
    return [each for each, _ in itertools.islice(_Listing(db, query).placed(), query.limit)]


class _Listing:
    def __init__(self, db: "Tables", query: AgentQuery) -> None:
        self._db = db
        self._query = query
        self._top = db.sessions.get(query.parent_id) if query.parent_id else None
        self._hits: dict[str, Hit] = {}
        self.needs = Needs(db, self._top, query.project)
        # By parent: those that are listed however far down they would come, and even if they are archived.
        self._always_listed: defaultdict[str | None, set[str]] = defaultdict(set)
        for each in self.needs.notable:
            if each.state == "running" or each.id in self.needs.of:
                for parent_id, child_id in itertools.pairwise([None, *each.ancestors, each.id]):
                    self._always_listed[parent_id].add(child_id or "")
            elif each.is_pinned and not each.is_archived:
                self._always_listed[each.parent_id].add(each.id)

    def placed(self) -> Iterator[tuple[SessionInfo, int]]:
        """Each with its indent."""
        query = self._query
        if not query.is_flat:
            return self._level(query.parent_id, 0)
        found = self._found() if query.search else self._filtered()
        return ((each, 0) for each in found if query.filter == "all" or self.needs.passes(each, query.filter))

    def row(self, info: SessionInfo, indent: int) -> AgentRow:
        db, needs, query = self._db, self.needs, self._query
        draft = db.drafts.get(info.id) if info.state == "running" else None
        lanes = db.inbox.lanes_from_user(info.id)
        worst = None if query.is_flat or query.unfolded else needs.worst_below.get(info.id)
        is_lower = query.is_flat and info.parent_id != query.parent_id
        return AgentRow(
            info,
            indent,
            needs.state(info),
            needs_user=info.id in needs.of,
            is_cut_short=info.cut_short or info.id in needs.cut_short_roots,
            below=NeedBelow(needs.of[worst.id], worst, needs.count_below[info.id]) if worst else None,
            activity=draft.headline if draft else "",
            steers=lanes.count("steer"),
            queued=lanes.count("later"),
            children=db.sessions.count_children(info.id),
            running_below=needs.running_below(info),
            spend=db.usage.of_tree(info.id),
            checklist=db.checklists.get(info.id),
            has_goal=bool(db.goals.active([info.id])),
            next_beat=next((each.next_run for each in db.schedules.of(info.id)), None),
            parent_name=db.sessions.get(info.parent_id).name if is_lower and info.parent_id else "",
            hit=self._hits.get(info.id),
        )

    def _level(self, parent_id: str | None, indent: int) -> Iterator[tuple[SessionInfo, int]]:
        query = self._query
        ids = self._db.agents.level(parent_id, query.project, query.order, query.limit + 1)
        for info in sorted(self._read([*ids, *sorted(self._always_listed[parent_id])]), key=self._rank):
            yield info, indent
            if query.unfolded:
                yield from self._level(info.id, indent + 1)

    def _filtered(self) -> list[SessionInfo]:
        query, needs = self._query, self.needs
        candidates = self._read(self._db.agents.candidates(query.filter, self._top, query.project, query.order))
        page = itertools.islice((each for each in candidates if needs.passes(each, query.filter)), query.limit + 1)
        return sorted({each.id: each for each in (*page, *needs.notable)}.values(), key=self._rank)

    def _found(self) -> Iterator[SessionInfo]:
        """Those whose name, task or last words match come before those that only mention it."""
        db, query, top = self._db, self._query, self._top
        below, project = (top.lineage, None) if top else ("", query.project)
        for hit in db.search.find(query.search, limit=query.limit * 10, below=below, project=project):
            self._hits.setdefault(hit.event.session_id, hit)
        named = db.sessions.search(query.search, top, query.project, query.limit + 1)
        return self._read([*(each.id for each in named), *self._hits])

    def _read(self, ids: list[str]) -> Iterator[SessionInfo]:
        """In that order, each once, and only as many as are asked for."""
        ids, known = list(dict.fromkeys(ids)), {each.id: each for each in self.needs.notable}
        for start in range(0, len(ids), _BATCH):
            batch = ids[start : start + _BATCH]
            known |= {each.id: each for each in self._db.sessions.some([each for each in batch if each not in known])}
            yield from (known[each] for each in batch if each in known)

    def _rank(self, info: SessionInfo) -> tuple[bool, int, float]:
        """Agents that rank alike keep the store's order."""
        if self._query.order != "attention":
            return not info.is_pinned, 0, 0
        # Rows that are at work must not trade places each time that one of them is updated.
        is_steady = info.parent_id is not None or self.needs.running_in[info.id]
        urgency = self.needs.urgency(info, with_descendants=not self._query.is_flat)
        return not info.is_pinned, urgency, info.created if is_steady else -(info.updated or 0)
