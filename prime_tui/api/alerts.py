"""Which agents have just finished, or have come to need the user."""

import asyncio
import functools
from collections.abc import AsyncIterator
from dataclasses import dataclass

from prime_tui.core.events import RunEnded
from prime_tui.store import Store, Tables
from prime_tui.store.sessions import SessionInfo

# A swarm that ends at once should make one sound.
GATHER_SECONDS = 0.5


@dataclass(frozen=True)
class Alert:
    session: SessionInfo
    needs_user: bool


async def follow_alerts(store: Store) -> AsyncIterator[list[Alert]]:
    with store.feed.subscribe("session") as changes:
        start, active = await store.read(lambda db: (db.events.latest_id(), db.sessions.active()))
        told_of_need = {each.id: {row.text for row in each.attention} for each in active}
        told_of_end: dict[str, int] = {}

        def read(db: Tables, ids: set[str]) -> list[Alert]:
            alerts = []
            for session in db.sessions.some(ids):
                ended = db.events.last_id(session.id, RunEnded)
                is_new = ended > told_of_end.get(session.id, start)
                needs = {row.text for row in session.attention}
                if needs - told_of_need.pop(session.id, set()):
                    alerts.append(Alert(session, needs_user=True))
                    told_of_end[session.id] = ended
                elif is_new and _has_finished(db, session):
                    told_of_end[session.id] = ended
                    # A failure that only the parent was told of is in the Inbox too.
                    has_failed = session.outcome not in ("done", "interrupted")
                    alerts += [] if session.paused else [Alert(session, needs_user=has_failed)]
                if needs:
                    told_of_need[session.id] = needs
            return alerts

        while True:
            ids = {change.session_id for change in await changes.next()}
            await asyncio.sleep(GATHER_SECONDS)
            ids |= {change.session_id for change in await changes.next(0)}
            if alerts := await store.read(functools.partial(read, ids=ids)):
                yield alerts


def _has_finished(db: Tables, session: SessionInfo) -> bool:
    if session.parent_id:
        return session.state != "running" and not session.owes_outcome
    return db.trees.is_settled(session.id)
