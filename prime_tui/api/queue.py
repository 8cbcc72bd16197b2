"""Editing what the user has queued. Each change returns False if the item was delivered first."""

from collections.abc import Callable

from prime_tui.api.addressing import Address
from prime_tui.core.events import UserMessage
from prime_tui.runtime.goals import goal_state
from prime_tui.runtime.state import user_input
from prime_tui.store import Tables
from prime_tui.store.inbox import InboxItem, Payload


class Queue:
    def __init__(self, session_id: str, address: Address, now: Callable[[], float]) -> None:
        self._session_id = session_id
        self._address = address
        self._now = now

    async def hold_for_edit(self, is_editing: bool) -> None:
        """An item must not be delivered half edited."""
        await self._address(lambda db: user_input.hold_for_edit(db, self._session_id, is_editing))

    async def edit(self, item_id: int, body: Payload) -> bool:
        return await self._on(item_id, lambda db, item: user_input.edit(db, item, body))

    async def drop(self, item_id: int) -> bool:
        return await self._on(item_id, lambda db, item: db.inbox.remove(item))

    async def retype(self, item_id: int) -> bool:
        """Make a follow-up a steer, or the reverse. A queued command runs at once."""
        return await self._on(item_id, user_input.retype)

    async def move(self, item_id: int, step: int) -> bool:
        """Swap with the item before (-1) or after (1). Passing from follow-ups to steers, or back, retypes it."""
        return await self._on(item_id, lambda db, item: user_input.move(db, item, step))

    async def transfer(self, item_id: int, receiver: "Queue") -> bool:
        """To the end of another agent's queue, in one transaction, so that exactly one of the two gets it."""

        def transfer(db: Tables, item: InboxItem) -> None:
            agent = db.sessions.get(receiver._session_id)
            user_input.transfer(db, item, agent)
            db.inbox.notify_owner(self._session_id, needs_acknowledging=False)
            if isinstance(item.body, UserMessage) and not db.sessions.get(agent.id).queue_held:
                goal_state.spoken_to(db, agent, self._now())

        return await self._on(item_id, transfer, receiver._address)

    async def _on(
        self, item_id: int, change: Callable[[Tables, InboxItem], object], address: Address | None = None
    ) -> bool:
        def if_waiting(db: Tables) -> bool:
            item = db.inbox.get(item_id)
            if item is None or item.session_id != self._session_id or item.lane == "control":
                return False
            change(db, item)
            return True

        return await (address or self._address)(if_waiting)
