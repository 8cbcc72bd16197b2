"""Slows a goal's continuations while they do little, as when the agent polls something that cannot wake it."""

import time
from collections.abc import Sequence

from prime_tui.agent.live_draft import LiveDraft
from prime_tui.core.events import CellResult, Event, Notice
from prime_tui.runtime.goals.continuation import is_continuation, is_free_to_go_on, is_news
from prime_tui.store import Store, Tables

UNIT_SECONDS = 1.0
_BRIEF_CELLS = 2
_BRIEF_TURNS_ALLOWED = 5
_LONGEST_UNITS = 120
_MENTIONED_UNITS = 5
_EVENTS_READ = 200
_SLOWED = Notice("The goal's turns are doing little, so it waits longer between them, up to 2 minutes.")


async def rest(store: Store, live: LiveDraft, session_id: str) -> None:
    """At the end of a run that a continuation will follow. Anything that comes for the agent ends it."""

    def is_undisturbed(db: Tables) -> bool:
        has_mail = any(item.lane != "quiet" for item in db.inbox.pending(session_id))
        return (
            not has_mail and bool(db.goals.active([session_id])) and is_free_to_go_on(db, db.sessions.get(session_id))
        )

    def due(db: Tables) -> float:
        goal = db.goals.active([session_id]).get(session_id)
        if goal is None or goal.files_changed_at > goal.judged_to or not is_undisturbed(db):
            return 0
        begun = _brief_turns(db.events.branch(session_id, after=goal.files_changed_at, limit=_EVENTS_READ))
        excess = len(begun) - _BRIEF_TURNS_ALLOWED
        # Counted from the turn's start, so an agent that already waits in its cells is not slowed.
        paced = begun[0] + min(2**excess, _LONGEST_UNITS) * UNIT_SECONDS if excess > 0 else 0
        return max(paced, time.time() + goal.idle * UNIT_SECONDS if goal.idle else 0)

    def mention(db: Tables) -> None:
        """A log shows no countdown, and would look hung."""
        if db.events.last(session_id, Notice) != _SLOWED:
            db.events.append(session_id, _SLOWED)

    with store.feed.subscribe("inbox", "session", sessions=[session_id]) as changes:
        if (until := await store.read(due)) > time.time():
            live.begin("waiting before going on; a message ends the wait", until)
            if until - time.time() > _MENTIONED_UNITS * UNIT_SECONDS:
                await store.write(mention)
            while (left := until - time.time()) > 0 and await store.read(is_undisturbed):
                await changes.next(left)


def _brief_turns(events: Sequence[Event]) -> list[float]:
    """When each of the latest continuations began, newest first, back to one with news, an edit or several cells."""
    begun, cells = list[float](), 0
    for event in reversed(events):
        if is_continuation(body := event.body):
            begun, cells = [*begun, event.time], 0
        elif isinstance(body, CellResult):
            cells += 1
            if cells > _BRIEF_CELLS or any(action.kind == "edit" for action in body.actions):
                break
        elif is_news(body):
            break
    return begun
