"""Controls that reach an agent's descendants, or its whole tree."""

from collections.abc import Sequence
from dataclasses import dataclass

from prime_tui.api.addressing import OWNER_CHECK_SECONDS, Address
from prime_tui.core.config import Approval, Limits
from prime_tui.runtime.base.services import Services
from prime_tui.runtime.state import lifecycle, settings
from prime_tui.runtime.workspace import merging, removal, worktrees
from prime_tui.store import Tables
from prime_tui.store.ledger import Miss, Spend
from prime_tui.store.sessions import SessionInfo


@dataclass(frozen=True)
class UsageReport:
    """`own`, the `children` with their descendants, and `deleted` add up to `total`."""

    own: Spend
    children: list[tuple[SessionInfo, Spend]]
    deleted: Spend
    total: Spend
    tree: Spend
    today: Spend
    agents: int
    """All that the tree has had, itself included."""
    cache_misses: tuple[Miss, ...] = ()


class TreeControls:
    def __init__(self, services: Services, info: SessionInfo, address: Address) -> None:
        self._services = services
        self._store = services.store
        self._id, self._root_id = info.id, info.root_id
        self._address = address

    async def stop(self) -> None:
        """End the runs and jobs of this agent and its descendants. Its parent is told."""
        await self._address(lambda db: lifecycle.stop(db, db.sessions.get(self._id)))

    async def until_stopped(self) -> None:
        def is_going(db: Tables) -> bool:
            agents = [each for each in db.sessions.subtree(db.sessions.get(self._id)) if each.paused == "stopped"]
            return any(each.state == "running" or db.jobs.live(each.id) for each in agents) and bool(
                db.trees.owner(self._root_id)
            )

        with self._store.feed.subscribe("session", "jobs") as changes:
            while await self._store.read(is_going):
                await changes.next(OWNER_CHECK_SECONDS)

    async def pause(self) -> None:
        """This agent and its descendants finish their cells, and send no request until `unpause`."""
        await self._store.write(lambda db: lifecycle.pause(db, db.sessions.get(self._id)))

    async def unpause(self) -> None:
        await self._address(lambda db: lifecycle.unpause(db, db.sessions.get(self._id)))

    async def delete(self) -> None:
        """Remove this agent and its descendants. `kept_work` then says where unmerged work is."""
        await self._address(
            lambda db: lifecycle.mark_for_removal(db, db.sessions.get(self._id), "The user deleted it.")
        )
        await self._store.until_gone(self._id)

    async def set_limits(self, limits: Limits) -> None:
        """Also lets a tree that a budget or a quota has paused try again."""
        await self._address(lambda db: settings.set_limits(db, self._root_id, limits, notice=f"Limits: {limits}."))

    async def set_approval(self, approval: Approval) -> None:
        """Which cells wait for the user, from each agent's next turn. "off" lets those that are waiting run."""
        notice = f"Approval: {approval}."
        await self._store.write(lambda db: settings.set_approval(db, db.sessions.get(self._id), approval, notice))

    async def size(self) -> int:
        """This agent and its descendants."""
        return await self._store.read(lambda db: len(db.sessions.subtree(db.sessions.get(self._id))))

    async def usage(self) -> UsageReport:
        def read(db: Tables) -> UsageReport:
            own, total = db.usage.own(self._id), db.usage.of_tree(self._id)
            children = [(child, db.usage.of_tree(child.id)) for child in db.sessions.children(self._id)]
            deleted = total - own
            for _, spend in children:
                deleted -= spend
            tree, agents = db.usage.of_tree(self._root_id), db.trees.spawned(self._root_id) + 1
            misses = tuple(db.usage.misses(db.sessions.get(self._id)))
            return UsageReport(own, children, deleted, total, tree, db.usage.today(), agents, misses)

        return await self._store.read(read)

    async def diff(self) -> str:
        return await worktrees.diff(await merging.worktree_of(self._services, self._id))

    async def merge_preview(self) -> merging.MergePreview:
        return await merging.preview(self._services, self._id)

    async def merge(self, paths: Sequence[str] | None = None, *, markers: bool = False, plan: str | None = None) -> str:
        """Into its parent's files. `plan` is the digest of a preview."""
        return await merging.merge_into_parent(
            self._services, self._id, paths, markers=markers, by_user=True, digest=plan
        )

    async def resolve(self) -> None:
        """Give it its parent's changes, and the task of settling any conflict."""
        await merging.send_parents_changes(self._services, self._id)
        await self._address(lambda _: None)

    async def work_to_keep(self) -> list[str]:
        """A sentence for each place where deleting it would leave work. Empty only if there is surely none."""
        remains = await removal.survey(self._services, self._id)
        return [sentence for each in remains for sentence in removal.describe(self._services, each)]

    async def reasons_to_keep(self) -> list[str]:
        """Why it should not be deleted unasked."""
        return [each.reason for each in await removal.survey(self._services, self._id)]

    async def kept_work(self) -> list[str]:
        """Once it is deleted, where its work was in fact kept."""
        return await self._store.read(lambda db: db.deletions.kept_of(self._id))
