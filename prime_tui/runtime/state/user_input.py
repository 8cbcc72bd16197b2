"""What the user sends to an agent, and their edits to its queue."""

import time

from prime_tui.agent.prompts import prompt
from prime_tui.core import commands
from prime_tui.core.events import Compact, Message, Note, RunEnded, UserMessage
from prime_tui.runtime.state import lifecycle, settings
from prime_tui.store import Tables
from prime_tui.store.inbox import InboxItem, Lane, Payload
from prime_tui.store.session_state import SessionState
from prime_tui.store.sessions import SessionInfo


def send(db: Tables, session: SessionInfo, lane: Lane, body: Payload, *, releases_queue: bool = True) -> None:
    passes_queue = session.queue_held and (
        (not releases_queue and _has_queue(db, session)) or (lane == "steer" and isinstance(body, Compact))
    )
    joins_held_queue = lane == "later" and session.queue_held and not passes_queue and _has_queue(db, session)
    if not (lane == "control" and isinstance(body, commands.Stop)):  # Stopping sends each agent a row of its own.
        db.inbox.put(session.id, lane, body, from_user=not passes_queue)
    if isinstance(body, UserMessage):
        db.sessions.name_after(session.id, body.text)
        db.sessions.bring_into_view(session)
    if isinstance(body, UserMessage) and not joins_held_queue:
        db.open(SessionState).set(session.id, queue_held=passes_queue)
        if lane == "steer" or session.paused == "stopped":
            lifecycle.unpause(db, session)
    if isinstance(body, UserMessage | commands.RunShell | commands.Btw | commands.Refine | commands.FeatureCommand):
        db.sessions.update(session.id, updated=time.time())
    if lane == "control":
        _take_effect(db, session, body)


def interrupt_and_send(db: Tables, session: SessionInfo, message: UserMessage | None) -> None:
    """End the run, and start the next with the message and any steers that wait. Follow-ups come after that run."""
    send(db, session, "control", commands.Interrupt())
    if message:
        send(db, db.sessions.get(session.id), "steer", message)
    elif _has_queue(db, session):
        carry_on(db, session)


def consume_command(db: Tables, item: InboxItem) -> bool:
    """Remove its row, and store what it changes. False if the user has taken it back meanwhile."""
    if not db.inbox.remove(item):
        return False
    session = db.sessions.get(item.session_id)
    match item.body:
        case commands.SetModel(model):
            settings.set_model(db, session, model, session.thinking)
        case commands.SetThinking(level):
            settings.set_model(db, session, session.model, level)
        case command if item.lane == "later":
            _take_effect(db, session, command)
    return True


def _take_effect(db: Tables, session: SessionInfo, command: Payload) -> None:
    """What a command does to the state, whether it was sent at once or its turn in the queue has come.

    It is not left to the owner, so that a prompt sent straight after an interrupt lifts the hold.
    """
    if isinstance(command, commands.Stop):
        lifecycle.stop(db, session)
    elif isinstance(command, commands.Interrupt | commands.MoveTo):
        db.open(SessionState).set(session.id, queue_held=True)


def carry_on(db: Tables, session: SessionInfo) -> None:
    """Let a held queue go. With nothing queued, go on with a run that was interrupted or failed."""
    last = db.events.last(session.id, RunEnded)
    is_queued = any(item.from_user for item in db.inbox.pending(session.id))
    if last and last.outcome != "done" and session.state != "running" and not (is_queued or session.cut_short):
        db.inbox.put(session.id, "steer", Note("carry_on", prompt("carry_on"), "Continuing the run", wants_reply=True))
    db.open(SessionState).set(session.id, queue_held=False)
    lifecycle.unpause(db, session)


def hold_for_edit(db: Tables, session_id: str, is_editing: bool) -> None:
    db.open(SessionState).hold_for_edit(session_id, is_editing)


def edit(db: Tables, item: InboxItem, body: Payload) -> None:
    db.inbox.change(item, body=body, lane=_lane_for(body, item.lane))


def retype(db: Tables, item: InboxItem) -> None:
    """Make a follow-up a steer, or the reverse. A queued command is sent at once."""
    if isinstance(item.body, Message):
        db.inbox.change(item, lane="steer" if item.lane == "later" else "later")
    else:
        db.inbox.remove(item)
        send(db, db.sessions.get(item.session_id), "control", item.body)


def move(db: Tables, item: InboxItem, step: int) -> None:
    items = [each for each in db.inbox.pending(item.session_id) if each.from_user and each.lane != "control"]
    place = items.index(item) + step
    if 0 <= place < len(items) and _lane_for(item.body, items[place].lane) == items[place].lane:
        order = [each.id for each in items if each.id != item.id]
        order.insert(place, item.id)
        db.inbox.change(item, lane=items[place].lane)
        db.inbox.reorder(item.session_id, order)


def transfer(db: Tables, item: InboxItem, receiver: SessionInfo) -> None:
    """It goes to the end of the receiver's queue, as if the user had sent it there."""
    db.inbox.remove(item)
    send(db, receiver, "later" if receiver.queue_held and _has_queue(db, receiver) else item.lane, item.body)


def _has_queue(db: Tables, session: SessionInfo) -> bool:
    return db.inbox.count_from_user(session.id) > 0


def _lane_for(body: Payload, wanted: Lane) -> Lane:
    """Only a message can steer."""
    return wanted if isinstance(body, Message) else "later"
