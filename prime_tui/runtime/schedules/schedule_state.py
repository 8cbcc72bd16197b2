"""Transactions on schedules: making, changing and firing them."""

import time
from dataclasses import replace

from prime_tui.core.events import Beat, Note, Notice, RunEnded
from prime_tui.core.goals import Delivery, Schedule
from prime_tui.core.when import When
from prime_tui.runtime.state import lifecycle
from prime_tui.store import Tables
from prime_tui.store.inbox import InboxItem, Lane
from prime_tui.store.sessions import SessionInfo
from prime_tui.support.errors import UsageError
from prime_tui.support.text import one_line

MAX_INSTRUCTION = 10_000
MAX_PER_SESSION = 50


def add(db: Tables, schedule: Schedule) -> Schedule:
    if len(db.schedules.of(schedule.session_id)) >= MAX_PER_SESSION:
        raise UsageError(f"A session can have {MAX_PER_SESSION} schedules. Remove one first.")
    return db.schedules.add(_checked(db, schedule))


def add_for_user(db: Tables, wanted: Schedule) -> Schedule:
    made, session = add(db, wanted), db.sessions.get(wanted.session_id)
    db.sessions.name_after(session.id, made.instruction)
    db.sessions.update(session.id, updated=time.time())
    if session.paused == "stopped":
        lifecycle.unpause(db, session)
    db.events.append(session.id, Notice(f"schedule {made.id}, {made.when.text}: {one_line(made.instruction)}"))
    tell_agent(db, made, f"The user has set heartbeat {made.id} ({made.when.text}). Wait for it.")
    return made


def tell_agent(db: Tables, schedule: Schedule, text: str) -> None:
    """Being an inbox row, it also has to be acknowledged, and so gets the tree an owner."""
    db.inbox.put(schedule.session_id, "quiet", Note("schedule", text))


def change(
    db: Tables,
    schedule: Schedule,
    now: float,
    *,
    instruction: str | None = None,
    when: When | None = None,
    label: str | None = None,
    delivery: Delivery | None = None,
    paused: bool | None = None,
) -> Schedule:
    """One that is resumed keeps its phase, and skips what it missed."""
    next_run, timing = schedule.next_run, when or schedule.when
    if paused or (paused is None and next_run is None):
        next_run = None
        _take_back(db, schedule)
    elif when or next_run is None:
        next_run = timing.after(timing.first, now)[1] if timing.repeats and timing.first <= now else timing.first
    return db.schedules.save(
        _checked(
            db,
            replace(
                schedule,
                instruction=schedule.instruction if instruction is None else instruction,
                label=schedule.label if label is None else label,
                delivery=delivery or schedule.delivery,
                when=timing,
                next_run=next_run,
            ),
        )
    )


def remove(db: Tables, schedule: Schedule) -> None:
    _take_back(db, schedule)
    db.schedules.remove(schedule)
    db.inbox.notify_owner(schedule.session_id, needs_acknowledging=False)


def fire(db: Tables, schedule: Schedule, now: float) -> None:
    """In one transaction with moving it on, so that it fires exactly once whatever happens to the owner."""
    count, next_run = schedule.when.after(schedule.next_run or now, now)
    beat = Beat(schedule.id, schedule.label, schedule.instruction, count)
    lane: Lane = "steer" if schedule.delivery == "steer" else "later"
    for item, waiting in _undelivered(db, schedule):
        db.inbox.change(item, lane=lane, body=replace(beat, count=count + waiting.count))
        break
    else:
        db.inbox.put(schedule.session_id, lane, beat)
        schedule = replace(schedule, runs=schedule.runs + 1)
    if next_run is None:
        db.schedules.remove(schedule)
    else:
        db.schedules.save(replace(schedule, next_run=next_run))


def charge_run(db: Tables, session: SessionInfo) -> None:
    """What a run has cost since its first beat is shared between the schedules whose beats it read."""
    if not (own := db.schedules.of(session.id)):
        return
    beats = db.events.of_type(session.id, Beat, after=db.events.last_id(session.id, RunEnded))
    if charged := [each for each in own if any(beat.schedule == each.id for _, beat in beats)]:
        tokens, cost = db.usage.since(session, beats[0][0].time)
        for each in charged:
            total = None if cost is None or each.cost is None else each.cost + cost / len(charged)
            db.schedules.save(replace(each, tokens=each.tokens + tokens // len(charged), cost=total))


def _undelivered(db: Tables, schedule: Schedule) -> list[tuple[InboxItem, Beat]]:
    pending = db.inbox.pending(schedule.session_id)
    return [(item, item.body) for item in pending if isinstance(item.body, Beat) and item.body.schedule == schedule.id]


def _take_back(db: Tables, schedule: Schedule) -> None:
    for item, _ in _undelivered(db, schedule):
        db.inbox.remove(item)


def _checked(db: Tables, schedule: Schedule) -> Schedule:
    if not 0 < len(schedule.instruction.strip()) <= MAX_INSTRUCTION:
        raise UsageError(f"Say what it is to do, in 1 to {MAX_INSTRUCTION:,} characters.")
    instruction, label = db.redact(schedule.instruction.strip()), one_line(db.redact(schedule.label), 60)
    return replace(schedule, instruction=instruction, label=label)
