"""The one door to the model, as an agent sees it. The runtime stands behind it."""

from typing import Protocol

from prime_tui.providers.types import Delta, ModelSpec, Reply, Request


class Reconsider(Exception):
    """The request was not sent, and things may have changed since it was built. Build it again."""


class Progress(Protocol):
    def begin(self, activity: str, until: float | None = None) -> None:
        """A new wait has started, and whatever streamed before it no longer counts."""

    def add(self, delta: Delta) -> None: ...


class Model(Protocol):
    async def describe(self, name: str) -> ModelSpec: ...

    def has_cached(self, model: ModelSpec) -> bool:
        """Whether its provider is likely to hold this agent's conversation in its cache."""

    async def complete(self, model: ModelSpec, request: Request, purpose: str, progress: Progress) -> Reply:
        """Wait for room in the budget, retry what can be retried, and record the usage."""
