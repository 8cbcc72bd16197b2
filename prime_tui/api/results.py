"""Following a tree until it has settled, and its result."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

from prime_tui.api.addressing import OWNER_CHECK_SECONDS
from prime_tui.api.automation import read_automation
from prime_tui.api.questions import OpenQuestion, QuestionControls, blocked_text, open_in_tree
from prime_tui.core.events import Event, GateRan, Outcome, RunEnded
from prime_tui.core.questions import QuestionAsked
from prime_tui.runtime.ownership.owner import Owner
from prime_tui.runtime.state import pending_work
from prime_tui.store import Tables
from prime_tui.store.ledger import Spend
from prime_tui.store.sessions import SessionInfo
from prime_tui.support.errors import PrimeError, UsageError

EXIT_CODES: dict[Outcome, int] = {
    "done": 0,
    "failed": 1,
    "misconfigured": 2,
    "limit": 3,
    "blocked": 3,
    "gate_failed": 4,
    "interrupted": 130,
}
# Reading after each commit of a quick agent would slow the agent down.
_GATHER_SECONDS = 0.05


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    text: str
    """The answer, or what went wrong."""
    spend: Spend = Spend()
    """Of the whole tree, over its whole life."""
    limit: str | None = None
    """The one that ended it."""
    gates: tuple[GateRan, ...] = ()
    """From the last time that they ran."""

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.outcome]


@dataclass(frozen=True)
class _Progress:
    events: list[Event]
    is_settled: bool
    is_limited: bool
    questions: list[OpenQuestion]
    has_input: bool


class Follower:
    def __init__(
        self, owner: Owner, info: SessionInfo, questions_of: Callable[[SessionInfo], QuestionControls]
    ) -> None:
        self._owner = owner
        self._store = owner.services.store
        self._id, self._root_id = info.id, info.root_id
        self._questions_of = questions_of
        self._is_new = info.updated is None
        self._followed_to: int | None = None
        self._sent_after = 0

    def start(self, db: Tables) -> None:
        """Call in each transaction that sends something. The first marks where following begins."""
        if self._followed_to is None:
            # A new session's first events, such as a warning, were written before anyone could follow.
            earlier = db.events.branch(self._id) if self._is_new else []
            self._followed_to = self._sent_after = earlier[0].id - 1 if earlier else db.events.latest_id()

    async def events(self, waits_for_quota: bool, waits_for_user: bool) -> AsyncIterator[Event]:
        problems: list[PrimeError] = []
        with (
            self._store.feed.subscribe("events", "session", "inbox", "jobs", "usage") as changes,
            self._owner.services.listening(problems.append),
        ):
            while not problems:
                was_moving = self._owner.is_moving(self._root_id)
                now = await self._store.read(lambda db: self._progress(db, waits_for_quota))
                for event in now.events:
                    self._followed_to = event.id
                    yield event
                if now.is_settled or (now.is_limited and not self._owner.is_running_cells(self._root_id)):
                    return
                is_asking = bool(now.questions) and not waits_for_user
                if is_asking and not await self._take_defaults(now):
                    # An agent hands work to another through the store, so it is looked at between two quiet moments.
                    is_moving = was_moving or now.has_input or now.events or self._owner.is_moving(self._root_id)
                    if not is_moving:
                        return
                if now.events and not isinstance(now.events[-1].body, RunEnded):
                    await asyncio.sleep(_GATHER_SECONDS)
                changed = await changes.next(_GATHER_SECONDS if is_asking else OWNER_CHECK_SECONDS)
                if not changed:
                    await self._owner.find_an_owner(self._root_id)
                elif not now.events and all(each.topic == "usage" for each in changed):
                    await asyncio.sleep(_GATHER_SECONDS)  # `rlm.map` makes thousands of these.
        raise problems[0]

    def result(self, db: Tables) -> Result:
        spend, pause = db.usage.of_tree(self._root_id), db.trees.pause(self._root_id)
        if pause and not db.trees.is_settled(self._root_id):
            return Result("limit", pause.text, spend, pause.cause)
        if questions := open_in_tree(db, self._root_id):
            return Result("blocked", "\n\n".join(blocked_text(agent, asked) for agent, _, asked in questions), spend)
        end = db.events.last(self._id, RunEnded, after=self._sent_after)
        below = db.sessions.subtree(db.sessions.get(self._id))[1:]
        if end and end.outcome == "done" and (held := [each.name for each in below if each.owes_outcome]):
            return Result("limit", f"Unfinished, because the user interrupted or paused: {', '.join(held)}.", spend)
        if end is None:
            return Result("interrupted", "No run took place.", spend)
        return Result(end.outcome, end.text, spend, end.limit, read_automation(db, self._id).gates)

    async def _take_defaults(self, now: _Progress) -> bool:
        """Returns whether any question had one."""
        has_taken = False
        for agent, asked_id, asked in now.questions:
            if isinstance(asked, QuestionAsked) and asked.default is not None:
                has_taken = True
                with contextlib.suppress(UsageError):  # It has been answered meanwhile.
                    await self._questions_of(agent).take_default(asked, asked_id)
        return has_taken

    def _progress(self, db: Tables, waits_for_quota: bool) -> _Progress:
        if self._followed_to is None:
            self._followed_to = db.events.latest_id()
        pause, questions = db.trees.pause(self._root_id), open_in_tree(db, self._root_id)
        is_limited = (
            pause is not None
            and not (pause.cause == "quota" and waits_for_quota)
            and (pause.until is None or pause.until > time.time())
            and not any(each.lineage.startswith(self._root_id) for each in db.usage.in_flight())
        )
        agents = db.sessions.with_work(self._root_id) if questions else []
        return _Progress(
            db.events.in_tree(self._root_id, after=self._followed_to),
            db.trees.is_settled(self._root_id),
            is_limited,
            questions,
            any(each.state != "running" and pending_work.has_input(db, each) for each in agents),
        )
