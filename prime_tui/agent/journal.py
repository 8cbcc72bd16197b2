"""An agent's view of its own session in the store: its branch, and the inbox that feeds it."""

import time
from collections.abc import Awaitable, Callable
from typing import Unpack

from prime_tui.agent.live_draft import LiveDraft
from prime_tui.core.config import Approval
from prime_tui.core.events import (
    ApprovalAsked,
    AssistantMessage,
    Body,
    CellResult,
    Compact,
    Compacted,
    Event,
    FeatureEvent,
    Message,
    Note,
    Notice,
    RunEnded,
    Spoken,
    ToolCall,
    UserMessage,
)
from prime_tui.store import Store, Tables
from prime_tui.store.inbox import InboxItem
from prime_tui.store.sessions import SessionChanges, SessionInfo
from prime_tui.support.errors import PrimeError
from prime_tui.support.text import one_line

RetryStore = Callable[[Callable[[], Awaitable[None]]], Awaitable[None]]
"""Repeats a step until the store takes it."""

UNDECIDED = FeatureEvent("cell_undecided", "prime-tui stopped before the cell was allowed or denied")
"""Until the user is asked again, this shows that the cell never began."""


class PromptRefused(PrimeError):
    """It ends the run, unless the agent has other work."""


def deliverable(session: SessionInfo, pending: list[InboxItem]) -> list[InboxItem]:
    """The rows that nothing holds back. A control comes first: it may be an interrupt sent before them."""
    if session.paused or any(item.lane == "control" for item in pending):
        return []
    return [item for item in pending if not (item.from_user and session.queue_held)]


def is_user_steer(item: InboxItem) -> bool:
    return item.lane == "steer" and item.from_user and not isinstance(item.body, Compact)


class Journal:
    def __init__(self, store: Store, session: SessionInfo, live: LiveDraft, retry_store: RetryStore) -> None:
        self.session = session
        self.events: list[Event] = []
        self.is_steered = False
        """A steer from the user was waiting when the store was last read."""
        self.is_suspending = False
        """The run is being cancelled because its owner is leaving, and will go on under the next."""
        self.interruption = "Interrupted by the user."
        """What a cell that is cancelled is told."""
        self.harness_revision = 0
        self.approval: Approval = "off"
        self.live = live
        self._store = store
        self._retry_store = retry_store

    @property
    def awaits_reply(self) -> bool:
        for event in reversed(self.events):
            match event.body:
                case AssistantMessage() | RunEnded():
                    return False
                case Note(wants_reply=False):
                    continue
                case Compacted(kept_from=None, is_mid_run=is_mid_run):
                    return is_mid_run
                case body if isinstance(body, Spoken | CellResult):
                    return True
        return bool(self.last_compaction and self.last_compaction.is_mid_run)

    @property
    def last_compaction(self) -> Compacted | None:
        return next((e.body for e in reversed(self.events) if isinstance(e.body, Compacted)), None)

    @property
    def asked_compaction(self) -> Compact | None:
        """A request for one that nothing has answered yet."""
        for event in reversed(self.events):
            if isinstance(event.body, Compact):
                return event.body
            if isinstance(event.body, Compacted | AssistantMessage | RunEnded | Notice):
                break
        return None

    @property
    def last_reply(self) -> AssistantMessage | None:
        return next((e.body for e in reversed(self.events) if isinstance(e.body, AssistantMessage)), None)

    @property
    def unanswered_calls(self) -> list[ToolCall]:
        answered = set()
        for event in reversed(self.events):
            if isinstance(event.body, CellResult):
                answered.add(event.body.call_id)
            elif isinstance(event.body, AssistantMessage):
                return [call for call in event.body.calls if call.id not in answered]
        return []

    @property
    def has_undecided_cell(self) -> bool:
        """Whether the first unanswered call was waiting for approval when an owner ended."""
        for event in reversed(self.events):
            if event.body == UNDECIDED:
                return True
            if isinstance(event.body, ApprovalAsked | AssistantMessage | CellResult):
                break
        return self.session.awaits_approval

    def last_note(self, topic: str) -> Note | None:
        folded = self.last_compaction
        notes = [
            *(e.body for e in reversed(self.events) if isinstance(e.body, Note)),
            *(folded.standing if folded else ()),
        ]
        return next((note for note in notes if note.topic == topic), None)

    async def refresh(self) -> list[InboxItem]:
        """Read what has been added to the branch, by anyone. Returns the inbox rows that could be delivered."""
        session_id, branch_id, known = self.session.id, self.session.branch_id, self.events[-1].id if self.events else 0

        def read(db: Tables) -> tuple[SessionInfo, list[Event], list[InboxItem]]:
            session, self.harness_revision = db.sessions.get(session_id), db.refinements.revision()
            self.approval = db.trees.approval(session.root_id)
            fresh = db.events.branch(session_id, after=known) if known and session.branch_id == branch_id else None
            if fresh is None or any(isinstance(event.body, Compacted) for event in fresh):
                return session, db.events.context(session_id), db.inbox.pending(session_id)
            return session, before + fresh, db.inbox.pending(session_id)

        before = self.events
        self.session, self.events, pending = await self._store.read(read)
        due = deliverable(self.session, pending)
        self.is_steered = any(map(is_user_steer, due))
        return due

    async def from_context_at(self, event_id: int) -> list[Event]:
        """The context as it was at an earlier event, and all of the branch since."""
        session_id = self.session.id
        return await self._store.read(
            lambda db: db.events.context_at(event_id) + db.events.branch(session_id, after=event_id)
        )

    async def append(self, *bodies: Body, **changes: Unpack[SessionChanges]) -> int:
        """Returns the id of the last event."""
        session_id, ids = self.session.id, []
        self.live.forget()

        def write(db: Tables) -> None:
            db.drafts.clear(session_id)
            for body in bodies:
                ids.append(db.events.append(session_id, body))
            db.sessions.update(session_id, **changes | SessionChanges(updated=time.time()))

        await self._retry_store(lambda: self._store.write(write))  # A reply or a result cannot be had again.
        return ids[-1]

    async def tell_later(self, message: Message) -> None:
        """The model reads it at its next turn, but it starts none."""
        await self._store.write(lambda db: db.inbox.put(self.session.id, "quiet", message))

    async def tell_if_changed(self, note: Note, *, is_empty: bool = False) -> bool:
        """For a standing note. One that `is_empty` is only worth saying to withdraw an earlier one."""
        told = self.last_note(note.topic)
        if is_news := note != told and (told is not None or not is_empty):
            await self.append(note)
        return is_news

    async def deliver(self, before_prompt: Callable[[UserMessage], Awaitable[list[Note]]]) -> None:
        """Move the inbox's due messages to the branch, each exactly once, and bring `events` up to date.

        A prompt is followed by the notes that `before_prompt` gives it. One that is refused never reaches the branch.
        """
        if not (due := await self.refresh()):
            return
        session_id, is_working = self.session.id, self.awaits_reply
        checked: dict[UserMessage, list[Note] | PromptRefused] = {}

        def unchecked(items: list[InboxItem]) -> list[UserMessage]:
            bodies = (item.body for item in items if item.lane != "later")
            return [body for body in bodies if isinstance(body, UserMessage) and body not in checked]

        def move(db: Tables) -> list[UserMessage]:
            """Does nothing, and returns them, if more prompts have come meanwhile."""
            due = deliverable(db.sessions.get(session_id), db.inbox.pending(session_id))
            due = [item for item in due if item.lane != "later"]
            if not (newer := unchecked(due)) and (is_working or any(item.lane == "steer" for item in due)):
                for item in due:
                    assert isinstance(item.body, Message), "Commands only travel in the control and later lanes."
                    db.inbox.remove(item)
                    for body in _as_delivered(item.body, checked):
                        db.events.append(session_id, body)
            return newer

        prompts = unchecked(due)
        while True:
            for message in prompts:
                try:
                    checked[message] = await before_prompt(message)
                except PromptRefused as error:
                    checked[message] = error
            if not (prompts := await self._store.write(move)):
                break
        await self.refresh()
        for refusal in (each for each in checked.values() if isinstance(each, PromptRefused)):
            if not self.awaits_reply:
                raise refusal
            await self.append(Notice(str(refusal), "error"))


def _as_delivered(message: Message, checked: dict[UserMessage, list[Note] | PromptRefused]) -> list[Body]:
    if not isinstance(message, UserMessage):
        return [message]
    if isinstance(notes := checked[message], PromptRefused):
        return [FeatureEvent("prompt_refused", f"not sent: {one_line(message.text, 80)}", message.text)]
    return [message, *notes]
