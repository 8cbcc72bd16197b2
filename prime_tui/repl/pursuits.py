"""`goal` and `rlm_heartbeat`."""

from __future__ import annotations

from typing import Any

from . import bridge
from .values import Record, id_of


class Goal:
    """An objective that you are prompted to go on with, across turns, until you complete it.

    `await .create(objective, token_budget=None)`, `await .get()`, `await .complete()`, `await .block(why)`
    You are not prompted while your children or jobs are live: their ends wake you.
    """

    async def create(self, objective: str, token_budget: int | None = None) -> Record:
        """Only when the user has asked for long work. The budget counts your descendants too."""
        return Record(await bridge.call("goal.create", objective=objective, token_budget=token_budget))

    async def get(self) -> Record | None:
        """Its .objective, .status, .token_budget, .tokens_used and .continuations, or None."""
        found = await bridge.call("goal.get")
        return Record(found) if found else None

    async def complete(self) -> Record:
        """Say that it is met. Where there are gates, they run when you end your turn, and must agree."""
        return Record(await bridge.call("goal.complete"))

    async def block(self, why: str) -> Record:
        """Say what you need from the user, and then end your turn. Their next message resumes the goal."""
        return Record(await bridge.call("goal.block", why=str(why)))

    def __repr__(self) -> str:
        return "<goal: see help(goal)>"


class Heartbeats:
    """Instructions that come back to you on a schedule, also when nobody is watching.

    `await .create(instruction, interval="5m")`, `await .list()`, `await .update(id, ...)`, `await .delete(id)`
    Each beat costs a turn, so delete one when it has done its work. You cannot change one that the user set.
    """

    async def create(
        self, instruction: str, interval: str = "5m", label: str | None = None, delivery_mode: str | None = None
    ) -> Record:
        """`interval` is "10m", "in 30m" (once), a time, or a cron line. `delivery_mode` is "steer" or "follow_up"."""
        fields = {"instruction": instruction, "interval": interval, "label": label, "delivery_mode": delivery_mode}
        made = Record(await bridge.call("heartbeat.create", **fields))
        bridge.notify("action", kind="beat", target=f"{made.interval}: {instruction[:200]}")
        return made

    async def list(self) -> list[Record]:
        """Each with .id, .label, .instruction, .interval, .delivery_mode, .next_run and .set_by."""
        return [Record(each) for each in await bridge.call("heartbeat.list")]

    async def update(
        self,
        id: Any,
        instruction: str | None = None,
        interval: str | None = None,
        label: str | None = None,
        delivery_mode: str | None = None,
        paused: bool | None = None,
    ) -> Record:
        """By id or label. What you leave out stays as it is."""
        fields = {"instruction": instruction, "interval": interval, "label": label, "delivery_mode": delivery_mode}
        return Record(await bridge.call("heartbeat.update", id=id_of(id), paused=paused, **fields))

    async def delete(self, id: Any) -> None:
        """By id or label."""
        await bridge.call("heartbeat.delete", id=id_of(id))

    def __repr__(self) -> str:
        return "<rlm_heartbeat: see help(rlm_heartbeat)>"
