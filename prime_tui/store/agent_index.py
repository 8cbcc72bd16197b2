"""Which sessions a list of agents has to read, and in what order."""

from prime_tui.core.agent_states import AgentFilter, AgentOrder
from prime_tui.store.sessions import SessionInfo
from prime_tui.store.table import Table

_ATTENTION = "id in (select session_id from attention)"
_UNMERGED = "json_extract(work, '$.state') != 'merged'"
_FAILED = "outcome not in ('done', 'interrupted')"
# Each part has an index of its own, so the cost does not follow the size of the store.
_NOTABLE = f"""
    id in (
        select id from sessions where state = 'running'
        union select session_id from attention
        union select id from sessions where is_unread and {_FAILED}
        union select id from sessions where {_UNMERGED}
        union select id from sessions where is_pinned
    )
"""
_MAY_PASS: dict[AgentFilter, str] = {
    "failed": f"({_FAILED} or {_ATTENTION})",
    "blocked": f"({_FAILED} or {_ATTENTION} or state = 'running')",
    "stopped": "(paused is not null or outcome = 'interrupted' or state = 'running')",
    "done": "outcome = 'done'",
    "unread": "is_unread",
    "archived": "is_archived",
}
_SORT_KEYS: dict[AgentOrder, str] = {
    "attention": "updated desc",
    "recent": "updated desc",
    "name": "name collate nocase",
    "cost": "(select cost from totals where account = 'tree:' || sessions.id) desc,"
    " (select input + output from totals where account = 'tree:' || sessions.id) desc",
}


class AgentIndex(Table):
    """`top` limits a query to that agent's descendants. Without one, `project` limits it to a project."""

    def notable(self, top: SessionInfo | None, project: str | None) -> list[str]:
        """Those that run, are pinned or may need the user, and `top` if it is one of them."""
        scope = "+lineage >= ?1 and +lineage < ?1 || 'g' and coalesce(project = ?2, 1)"
        return self._ids(f"{_NOTABLE} and {scope}", *_scope(top, project))

    def archived(self, root_id: str) -> list[str]:
        return self._ids("is_archived and root_id = ?", root_id)

    def level(self, parent_id: str | None, project: str | None, order: AgentOrder, limit: int) -> list[str]:
        """An agent's children or the roots, without the archived ones."""
        if parent_id:
            key = "rowid" if order == "attention" else _SORT_KEYS[order]
            return self._ids(f"parent_id = ? and not is_archived order by {key} limit ?", parent_id, limit)
        where = f"parent_id is null and updated is not null and {'project = ?1' if project else '?1 is null'}"
        return self._ids(f"{where} and not is_archived order by {_SORT_KEYS[order]} limit ?2", project, limit)

    def candidates(
        self, wanted: AgentFilter, top: SessionInfo | None, project: str | None, order: AgentOrder
    ) -> list[str]:
        """At any depth, all that pass a filter and some that do not."""
        scope = "updated is not null and +lineage > ?1 and +lineage < ?1 || 'g' and coalesce(project = ?2, 1)"
        where = f"{_MAY_PASS.get(wanted, _NOTABLE)} and {scope} order by {_SORT_KEYS[order]}"
        return self._ids(where, *_scope(top, project))

    def with_dismissed_work(self) -> set[str]:
        """A dismissal lapses when the work changes."""
        query = "select id from dismissed_work cross join sessions on id = session_id"
        return {row[0] for row in self._db.execute(f"{query} where mark = json_extract(work, '$.mark')")}

    def _ids(self, where: str, *parameters: object) -> list[str]:
        return [row[0] for row in self._db.execute(f"select id from sessions where {where}", parameters)]


def _scope(top: SessionInfo | None, project: str | None) -> tuple[str, str | None]:
    return (top.lineage, None) if top else ("", project)
