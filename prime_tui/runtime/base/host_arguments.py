"""A host call's arguments as a dataclass. They come from a cell, so they may be anything."""

from collections.abc import Mapping
from typing import TypeVar

from prime_tui.core.credentials import Secrets
from prime_tui.support.codec import ShapeError, from_plain
from prime_tui.support.errors import UsageError

T = TypeVar("T")


def read_arguments(kind: type[T], given: Mapping[str, object], secrets: Secrets) -> T:
    """Keys are redacted here, since what a cell sends is stored, and shown to other agents."""
    redacted = {name: secrets.redact(value) if isinstance(value, str) else value for name, value in given.items()}
    return read_verbatim(kind, redacted)


def read_verbatim(kind: type[T], given: Mapping[str, object]) -> T:
    """For arguments that are passed on and never stored."""
    try:
        arguments: T = from_plain(kind, dict(given))
    except ShapeError as error:
        raise UsageError(str(error)) from None
    return arguments
