"""Many agents at once: finding those that need the user, putting the list in order, and steering a group."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import get_args

from prime_tui.api.session import Session
from prime_tui.api.slash_commands import parse_for_inbox, send_line
from prime_tui.core.agent_states import AgentOrder
from prime_tui.runtime.ownership.owner import Owner
from prime_tui.runtime.state import attention
from prime_tui.store import Tables
from prime_tui.store.agent_list import AgentQuery, read_listed
from prime_tui.store.agent_needs import Needs
from prime_tui.store.inbox import InboxItem
from prime_tui.store.sessions import SessionInfo
from prime_tui.support.errors import PrimeError, UsageError

_ORDER = "agents.order"
_MOST_LISTED = 1_000_000


@dataclass(frozen=True)
class Failure:
    agent: SessionInfo
    error: PrimeError


@dataclass(frozen=True)
class Sent:
    text: str
    receivers: int
    waiting: list[InboxItem]
    """What had not been delivered yet, straight after sending."""
    failures: list[Failure]


class Agents:
    def __init__(self, owner: Owner) -> None:
        self._owner = owner
        self._store = owner.services.store

    async def some(self, ids: Iterable[str]) -> list[SessionInfo]:
        """Those that still exist, each before its descendants."""
        wanted = list(ids)
        return await self._store.read(lambda db: db.sessions.some(wanted))

    async def all_listed(self, query: AgentQuery) -> list[SessionInfo]:
        """The whole of a list, also beyond the page that has been read."""
        return await self._store.read(lambda db: read_listed(db, replace(query, limit=_MOST_LISTED)))

    async def in_need(self, project: str | None = None) -> list[SessionInfo]:
        """Those that need the user, at any depth. The worst come first."""
        return await self._store.read(lambda db: Needs(db, project=project).needy)

    async def next_in_need(self, after: str | None, project: str | None = None) -> SessionInfo | None:
        """After the last comes the first again. It is `after` itself if no other needs the user."""
        needy = await self.in_need(project)
        place = next((place + 1 for place, each in enumerate(needy) if each.id == after), 0)
        return needy[place % len(needy)] if needy else None

    async def order(self) -> AgentOrder:
        stored = await self._store.read(lambda db: db.preferences.get(_ORDER))
        orders: tuple[AgentOrder, ...] = get_args(AgentOrder)
        return next((each for each in orders if each == stored), "attention")

    async def set_order(self, order: AgentOrder) -> None:
        await self._store.write(lambda db: db.preferences.set(_ORDER, order))

    async def set_pinned(self, agents: Sequence[SessionInfo], is_pinned: bool) -> None:
        await self._change(agents, lambda db, each: db.sessions.update(each.id, is_pinned=is_pinned))

    async def set_archived(self, agents: Sequence[SessionInfo], is_archived: bool) -> None:
        """Archiving also dismisses how their runs, and those of their descendants, have ended."""

        def archive(db: Tables, agent: SessionInfo) -> None:
            db.sessions.update(agent.id, is_archived=is_archived)
            if is_archived:
                for each in db.sessions.subtree(agent):
                    attention.dismiss_failure(db, each.id)

        await self._change(agents, archive)

    async def mark_read(self, agents: Sequence[SessionInfo]) -> None:
        """With their descendants."""

        def mark(db: Tables, agent: SessionInfo) -> None:
            for each in db.sessions.subtree(agent):
                if each.is_unread:
                    db.sessions.update(each.id, is_unread=False)

        await self._change(agents, mark)

    async def send(self, agents: Sequence[SessionInfo], line: str, *, queued: bool, interrupts: bool) -> Sent:
        """A prompt or a command. If it is wrong for any of them, as with an unknown skill, none gets it."""
        sessions = {each.id: Session(self._owner, each) for each in agents}
        by_tree = {each.root_id: each for each in sessions.values()}  # Trees may differ in the user's own commands.
        parsed = {root_id: await parse_for_inbox(each, line) for root_id, each in by_tree.items()}
        messages = {}
        for agent in agents:
            try:
                if command := parsed[agent.root_id]:
                    await sessions[agent.id].check(command)
                else:
                    messages[agent.id] = await sessions[agent.id].compose(line)
            except UsageError as error:
                if len(agents) == 1:
                    raise
                raise UsageError(f"Nothing was sent. {agent.name}: {error}") from error

        async def send(session: Session) -> None:
            if command := parsed[session.root_id]:
                await session.command(command, queued=queued)
            elif interrupts:
                await session.interrupt_and_send(messages[session.id])
            elif len(agents) == 1:
                await send_line(session, line, queued=queued)  # Only words meant for one agent answer its question.
            else:
                await session.prompt(messages[session.id], "follow_up" if queued else "steer")

        def pending(db: Tables) -> list[InboxItem]:
            items = (item for each in agents for item in db.inbox.pending(each.id))
            return [item for item in items if item.from_user and item.lane != "control"]

        earlier = {item.id for item in await self._store.read(pending)}
        failures = await self.for_each(agents, send)
        waiting = [item for item in await self._store.read(pending) if item.id not in earlier]
        return Sent(line, len(agents) - len(failures), waiting, failures)

    async def undelivered(self, sent: Sent) -> int:
        return len(await self._store.read(lambda db: _still_waiting(db, sent)))

    async def take_back(self, sent: Sent) -> int:
        """All that is still undelivered, in one transaction. Returns how many agents will now not get it."""

        def remove(db: Tables) -> int:
            items = _still_waiting(db, sent)
            for item in items:
                db.inbox.remove(item)
                db.inbox.notify_owner(item.session_id, needs_acknowledging=False)
            return len(items)

        return await self._store.write(remove)

    async def for_each(
        self, agents: Sequence[SessionInfo], action: Callable[[Session], Awaitable[object]]
    ) -> list[Failure]:
        """All at once, so that one whose owner is slow or gone does not hold up the others."""

        async def attempt(agent: SessionInfo) -> Failure | None:
            try:
                await action(Session(self._owner, agent))
            except PrimeError as error:
                return Failure(agent, error)
            return None

        return list(filter(None, await asyncio.gather(*map(attempt, agents))))

    async def _change(self, agents: Sequence[SessionInfo], change: Callable[[Tables, SessionInfo], None]) -> None:
        def change_all(db: Tables) -> None:
            for agent in db.sessions.some(each.id for each in agents):
                change(db, agent)

        await self._store.write(change_all)


def _still_waiting(db: Tables, sent: Sent) -> list[InboxItem]:
    """One that the user has since edited is no longer what was sent."""
    return [now for item in sent.waiting if (now := db.inbox.get(item.id)) and now.body == item.body]
