"""Editing what the user has queued. Each change returns False if the item was delivered first."""

from collections.abc import Callable

from prime_tui.api.addressing import Address
from prime_tui.core.events import Message
from prime_tui.store import Tables
from prime_tui.store.inbox import InboxItem, Lane, Payload


class Queue:
    def __init__(self, session_id: str, address: Address) -> None:
        self._session_id = session_id
        self._address = address

    async def hold_for_edit(self, is_editing: bool) -> None:
        """An item must not be delivered half edited."""
        await self._address(lambda db: db.sessions.hold_for_edit(self._session_id, is_editing))

    async def edit(self, item_id: int, body: Payload) -> bool:
        return await self._on(item_id, lambda db, item: db.inbox.change(item, body=body, lane=_fit(item.lane, body)))

    async def drop(self, item_id: int) -> bool:
        return await self._on(item_id, lambda db, item: db.inbox.remove(item))

    async def retype(self, item_id: int) -> bool:
        """Make a follow-up a steer, or the reverse. A queued command runs at once."""

        def change(db: Tables, item: InboxItem) -> None:
            sooner: Lane = "steer" if isinstance(item.body, Message) else "control"
            db.inbox.change(item, lane=sooner if item.lane == "later" else "later")

        return await self._on(item_id, change)

    async def move(self, item_id: int, step: int) -> bool:
        """Swap with the item before (-1) or after (1). Passing from follow-ups to steers, or back, retypes it."""

        def change(db: Tables, item: InboxItem) -> None:
            items = [each for each in db.inbox.pending(item.session_id) if each.from_user and each.lane != "control"]
            place = items.index(item) + step
            if 0 <= place < len(items) and _fit(items[place].lane, item.body) == items[place].lane:
                lane = items[place].lane
                order = [each.id for each in items if each is not items[place - step]]
                order.insert(place, item.id)
                db.inbox.change(item, lane=lane)
                db.inbox.reorder(item.session_id, order)

        return await self._on(item_id, change)

    async def _on(self, item_id: int, change: Callable[[Tables, InboxItem], object]) -> bool:
        def if_waiting(db: Tables) -> bool:
            item = db.inbox.get(item_id)
            if item is None or item.session_id != self._session_id or item.lane == "control":
                return False
            change(db, item)
            return True

        return await self._address(if_waiting)


def _fit(lane: Lane, body: Payload) -> Lane:
    """Only a message can steer."""
    return lane if isinstance(body, Message) else "later"
