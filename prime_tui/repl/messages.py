"""`agent_message` and `agent_observe`."""

from __future__ import annotations

from . import bridge
from .values import Record, Verbatim


class AgentMessage:
    """Messages between agents: `await .send(text, receiver_role=, receiver_name=)` and `await .list_agents()`."""

    async def send(
        self, text: str, receiver_role: str = "parent", receiver_name: str | None = None, mode: str = "steer"
    ) -> str:
        """Send to your "parent", or by name to a "child" or "sibling". It is stored before this returns.

        mode="steer" arrives when the receiver's running cell ends, "follow_up" when its run does, and
        "quiet" at its next turn without waking it. A message to a child is a new task, whose outcome you
        will hear. Your final answer reaches your parent by itself. Do not send thanks or acknowledgements.
        """
        message = {"text": text, "receiver_role": receiver_role, "receiver_name": receiver_name, "mode": mode}
        receipt = await bridge.call("message.send", message=message)
        bridge.notify("action", kind="send", target=f"{receiver_name or receiver_role}: {text[:200]}")
        return Verbatim(receipt)

    async def list_agents(self) -> list[Record]:
        """Everyone that you can message, each with .name, .role, .status and .task."""
        return [Record(each) for each in await bridge.call("message.agents")]

    def __repr__(self) -> str:
        return "<agent_message: see help(agent_message)>"


class AgentObserve:
    """Look at another agent's work without disturbing it: `await .recent_messages(name, limit=8)`."""

    async def recent_messages(self, name: str, limit: int = 8) -> list[Record]:
        """The last messages and cells of your parent, a sibling or a descendant, each with .role and .text."""
        return [Record(each) for each in await bridge.call("observe", name=name, limit=int(limit))]

    def __repr__(self) -> str:
        return "<agent_observe: see help(agent_observe)>"
