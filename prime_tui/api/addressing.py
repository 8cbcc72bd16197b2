"""What the parts of a session share for reaching its owner."""

from collections.abc import Callable
from typing import Protocol, TypeVar

from prime_tui.store import Tables

T = TypeVar("T")
# An owner's death is the one change that nobody announces.
OWNER_CHECK_SECONDS = 1.0


class Address(Protocol):
    """Commits a transaction, and sees to it that the tree has an owner who knows."""

    async def __call__(self, transaction: Callable[[Tables], T]) -> T: ...
