"""The host's side of `agent_message` and `agent_observe`."""

import contextlib
from dataclasses import dataclass
from typing import Any, Literal

from prime_tui.agent.transcript import role_and_text
from prime_tui.core.events import AgentMessage, Event, Note, Notice, Role
from prime_tui.kernel.host_calls import HostCalls
from prime_tui.runtime.base.host_arguments import read_arguments
from prime_tui.runtime.children import message_loops
from prime_tui.runtime.feature import Feature
from prime_tui.runtime.model.budget import LimitReached
from prime_tui.runtime.state import attention, outcomes
from prime_tui.store import Tables
from prime_tui.store.inbox import Lane
from prime_tui.store.sessions import SessionInfo
from prime_tui.support.errors import PrimeError, UsageError, suggest

MAX_MESSAGE = 50_000
_LISTED_ROOTS = 50
_OBSERVED_CHARACTERS = 2000
_SEEN_FROM_THE_RECEIVER: dict[Role, Role] = {"parent": "child", "child": "parent", "sibling": "sibling"}
_LANES: dict[str, Lane] = {"steer": "steer", "follow_up": "later", "quiet": "quiet"}


@dataclass(frozen=True)
class _Outgoing:
    text: str
    receiver_role: Role
    receiver_name: str | None
    mode: Literal["steer", "follow_up", "quiet"]


class Messages(Feature):
    @property
    def host_calls(self) -> HostCalls:
        return {"message.send": self._send, "message.agents": self._agents, "observe": self._observe}

    async def _send(self, message: dict[str, Any]) -> str:
        outgoing = read_arguments(_Outgoing, message, self._context.secrets)
        if not 0 < len(outgoing.text.strip()) <= MAX_MESSAGE:
            raise UsageError(f"A message needs 1 to {MAX_MESSAGE:,} characters. Put more in a file, and send its path.")
        receiver, refusal = await self._store.write(lambda db: self._post(db, outgoing))
        if refusal:
            raise LimitReached(refusal)
        if receiver.root_id != self._context.session.root_id and outgoing.mode != "quiet":
            with contextlib.suppress(PrimeError):  # It is stored, and the next owner will deliver it.
                await self._context.address(receiver)
        return f"Sent to {receiver.name}." + (
            f" It is {receiver.paused}, and will read it later." if receiver.paused else ""
        )

    def _post(self, db: Tables, outgoing: _Outgoing) -> tuple[SessionInfo, str]:
        sender, role = db.sessions.get(self._id), outgoing.receiver_role
        if sender.paused == "stopped":
            raise LimitReached("This agent has been stopped.")
        receiver = self._receiver(db, sender, role, outgoing.receiver_name)
        lane, refusal = _LANES[outgoing.mode], ""
        if message_loops.exchanges_in_a_row(db, sender.id, receiver.id) >= message_loops.MAX_EXCHANGES:
            # Quiet ones too: a receiver that is still running would read it, and answer.
            return receiver, self._pause_pair(db, sender, receiver)
        limits = db.trees.limits(sender.root_id)
        if lane != "quiet" and receiver.root_id != sender.root_id and (limits.budget_tokens or limits.budget_usd):
            lane = "quiet"
            refusal = (
                f"Waking {receiver.name} would spend outside this tree's budget. Your message waits for its next turn."
            )
        if lane == "later" and role == "child" and receiver.state != "running" and not receiver.owes_outcome:
            lane = "steer"  # There is nothing to follow.
        db.inbox.put(
            receiver.id, lane, AgentMessage(sender.id, sender.name, _SEEN_FROM_THE_RECEIVER[role], outgoing.text)
        )
        db.inbox.notify_owner(receiver.id, needs_acknowledging=receiver.root_id != sender.root_id)
        if role == "child" and lane != "quiet":
            outcomes.expect_outcome(db, receiver)
        return db.sessions.get(receiver.id), refusal

    def _pause_pair(self, db: Tables, sender: SessionInfo, receiver: SessionInfo) -> str:
        names = " and ".join(sorted([sender.name, receiver.name]))
        notice = Notice(
            f"{names} have exchanged {message_loops.MAX_EXCHANGES} messages with no other work, so no more are "
            "delivered. A prompt from the user, or other work, lifts this.",
            "warning",
        )
        for agent in (sender, receiver):
            if db.events.last(agent.id, Notice) != notice:
                db.events.append(agent.id, notice)
        attention.message_loop_stopped(db, sender.id, notice.text)
        return f"{notice.text} Your message was not sent: finish your turn, or do other work."

    def _receiver(self, db: Tables, sender: SessionInfo, role: Role, name: str | None) -> SessionInfo:
        relatives = _relatives(db, sender, role, limit=-1)
        if name is None and len(relatives) == 1 and (role != "sibling" or sender.parent_id):
            return relatives[0]
        if found := next((each for each in relatives if name in (each.name, each.id)), None):
            return found
        if not relatives:
            raise UsageError(
                f"You have no {role}. An agent can only message its parent, its children and its siblings."
            )
        problem = f"Say which {role}, with receiver_name=." if name is None else f"{name!r} is not your {role}."
        hint = suggest(name or "", (each.name for each in relatives))
        raise UsageError(f"{problem} An agent can only message its parent, its children and its siblings.{hint}")

    async def _agents(self) -> object:
        def read(db: Tables) -> object:
            own = db.sessions.get(self._id)
            return [
                {
                    "name": each.name,
                    "role": role,
                    "status": outcomes.status_of(db, each),
                    "task": each.task[:200],
                    "id": each.id,
                }
                for role in _SEEN_FROM_THE_RECEIVER
                for each in _relatives(db, own, role, _LISTED_ROOTS)
            ]

        return await self._store.read(read)

    async def _observe(self, name: str, limit: int) -> object:
        def read(db: Tables) -> list[Event]:
            own = db.sessions.get(self._id)
            below = sorted(db.sessions.subtree(own)[1:], key=lambda each: each.depth)
            visible = [*below, *_relatives(db, own, "parent", -1), *_relatives(db, own, "sibling", -1)]
            if found := next((each for each in visible if name in (each.name, each.id)), None):
                return db.events.branch(found.id, limit=min(max(limit, 1), 100) * 4)
            hint = suggest(str(name), (each.name for each in visible))
            raise UsageError(f"{name!r} is not your parent, a sibling or a descendant.{hint}")

        seen = [each for event in await self._store.read(read) if (each := _observed(event))]
        return seen[-max(limit, 1) :]


def _relatives(db: Tables, agent: SessionInfo, role: Role, limit: int) -> list[SessionInfo]:
    """`limit` bounds only the roots of a project, which can be many and old."""
    if role == "child":
        return db.sessions.children(agent.id)
    if role == "parent":
        return db.sessions.some(filter(None, [agent.parent_id]))
    if not agent.parent_id and db.trees.settings(agent.id).is_study:
        return []  # Some of the project's sessions are held out from it.
    peers = db.sessions.children(agent.parent_id) if agent.parent_id else db.sessions.roots(agent.project, limit)
    return [each for each in peers if each.id != agent.id]


def _observed(event: Event) -> dict[str, str] | None:
    found = None if isinstance(event.body, Note) else role_and_text(event.body)
    return {"role": found[0], "text": found[1][:_OBSERVED_CHARACTERS]} if found else None
