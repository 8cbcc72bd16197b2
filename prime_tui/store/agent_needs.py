"""How each agent stands and whether it needs the user, added up for the agents above it."""

from collections import Counter
from typing import TYPE_CHECKING, get_args

from prime_tui.core.agent_states import AgentFilter, AgentState, Need
from prime_tui.core.attention import AttentionKind
from prime_tui.core.events import Outcome
from prime_tui.store.sessions import SessionInfo

if TYPE_CHECKING:
    from prime_tui.store.tables import Tables

_RANK = {need: rank for rank, need in enumerate(get_args(Need))}
_OF_ATTENTION: dict[AttentionKind, Need] = {
    "approval": "asking",
    "question": "asking",
    "plan": "asking",
    "failed": "failed",
}
_OF_OUTCOME: dict[Outcome | None, Need] = {
    "failed": "failed",
    "misconfigured": "failed",
    "limit": "blocked",
    "blocked": "blocked",
    "gate_failed": "blocked",
}


class Needs:
    """Of the agents below `top`, or else of a project, or else of every project."""

    def __init__(self, db: "Tables", top: SessionInfo | None = None, project: str | None = None) -> None:
        self._db = db
        self._archived: dict[str, set[str]] = {}
        self._dismissed = db.agents.with_dismissed_work()
        notable = db.sessions.some(db.agents.notable(top, project))
        running = (each for each in notable if each.state == "running")
        self.running_in = Counter(name for each in running for name in (*each.ancestors, each.id))
        """For each agent, itself included."""
        # Opening any agent of a tree that was cut short resumes all of it, so its root stands for the tree.
        self.cut_short_roots = {e.root_id for e in notable if e.cut_short and not (e.paused or e.attention or top)}
        notable += db.sessions.some(self.cut_short_roots - {each.id for each in notable})
        self.notable = [each for each in notable if not top or each.id != top.id]
        self.of = {each.id: need for each in self.notable if (need := self._need(each))}
        needy = (each for each in self.notable if each.id in self.of)
        self.needy = sorted(needy, key=lambda each: (_RANK[self.of[each.id]], each.created))
        """The worst first, and then the oldest."""
        self.count_below = Counter(name for each in self.needy for name in each.ancestors)
        self.worst_below = {name: each for each in reversed(self.needy) for name in each.ancestors}
        self._at_work_below = Counter(name for e in self.notable if self.is_at_work(e) for name in e.ancestors)

    def is_at_work(self, info: SessionInfo) -> bool:
        """A run that waits for the user is open, but is not counted or filtered as running."""
        return info.state == "running" and info.id not in self.of

    def running_below(self, info: SessionInfo) -> int:
        return self._at_work_below[info.id]

    def state(self, info: SessionInfo) -> AgentState:
        if need := self.of.get(info.id):
            return need
        if info.state == "running":
            return info.paused or "running"
        if info.cut_short:
            return info.paused or "stopped"
        if trouble := _OF_OUTCOME.get(info.outcome):
            return trouble
        if info.paused:
            return info.paused
        if info.owes_outcome or self.running_in[info.id]:
            return "waiting"
        return "stopped" if info.outcome == "interrupted" else "done" if info.outcome else "idle"

    def urgency(self, info: SessionInfo, *, with_descendants: bool) -> int:
        """Lower is more urgent: each need in turn, then what is running, then the rest."""
        worst = self.worst_below.get(info.id) if with_descendants else None
        ranks = [_RANK[self.of[each.id]] for each in (info, worst) if each and each.id in self.of]
        return min(ranks, default=len(_RANK) + (not self.running_in[info.id]))

    def passes(self, info: SessionInfo, wanted: AgentFilter) -> bool:
        if wanted == "archived":
            return info.is_archived
        if self._is_put_away(info) and info.state != "running" and info.id not in self.of:
            return False
        match wanted:
            case "needs you":
                return info.id in self.of
            case "running":
                return self.is_at_work(info)
            case "unread":
                return info.is_unread
            case "unmerged":
                return info.has_unmerged_work
            case "stopped":
                return self.state(info) in ("paused", "stopped")
        return self.state(info) == wanted

    def _need(self, info: SessionInfo) -> Need | None:
        if info.attention:
            return min((_OF_ATTENTION.get(each.kind, "blocked") for each in info.attention), key=_RANK.__getitem__)
        if info.id in self.cut_short_roots:
            return "blocked"
        if info.state == "running" or info.cut_short or self._is_put_away(info):
            return None
        # A failure that only the parent was told of counts until the user has seen it.
        if info.is_unread and (trouble := _OF_OUTCOME.get(info.outcome)):
            return trouble
        # While anything runs under its parent, the parent may yet merge the work itself.
        is_left = not self.running_in[info.parent_id or ""] and info.id not in self._dismissed
        return info.work.state if info.work and info.work.state != "merged" and is_left else None

    def _is_put_away(self, info: SessionInfo) -> bool:
        """Whether it is archived, or an agent above it is."""
        if info.root_id not in self._archived:
            self._archived[info.root_id] = set(self._db.agents.archived(info.root_id))
        return not self._archived[info.root_id].isdisjoint([*info.ancestors, info.id])
