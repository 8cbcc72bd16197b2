"""The model client, as an agent sees it. The runtime provides it."""

from collections.abc import Callable
from typing import Protocol

from prime_tui.providers.types import Delta, ModelSpec, Reply, Request


class Reconsider(Exception):
    """The request was not sent, and things may have changed since it was built. Build it again."""


class Progress(Protocol):
    def begin(self, activity: str, until: float | None = None) -> None:
        """A new wait has started, and whatever streamed before it no longer counts."""

    def add(self, delta: Delta) -> None: ...


class SideProgress:
    """A side call's reply is not shown as it streams. What the call waits for may be, under a label."""

    def __init__(self, progress: Progress | None = None, label: str = "") -> None:
        self._progress = progress
        self._label = label

    def begin(self, activity: str, until: float | None = None) -> None:
        if self._progress:
            self._progress.begin(f"{self._label}: {activity}", until)

    def add(self, delta: Delta) -> None:
        pass


class Model(Protocol):
    async def describe(self, name: str) -> ModelSpec: ...

    def has_cached(self, model: ModelSpec) -> bool:
        """Whether its provider is likely to hold this agent's conversation in its cache."""

    async def complete(self, model: ModelSpec, request: Request, purpose: str, progress: Progress) -> Reply:
        """Wait for room in the budget, retry what can be retried, and record the usage.

        For a turn. Raises Reconsider after a wait, since the conversation may have moved on.
        """

    async def side_call(
        self, purpose: str, name: str | None, build: Callable[[ModelSpec], Request], progress: Progress | None = None
    ) -> Reply:
        """Any request that is not a turn. It is built again after a wait. No `name` means the session's model."""
