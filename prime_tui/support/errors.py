"""Errors whose message is written for the user. Anything else is a bug, and goes to the log."""

import difflib
from collections.abc import Iterable


class PrimeError(Exception):
    """Something failed, and the message says what and how to fix it."""


class UsageError(PrimeError):
    """A flag, setting, name or path is wrong."""


def nearest(word: str, options: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_folded = {option.casefold(): option for option in options}
    matches = difflib.get_close_matches(word.casefold(), by_folded, n=3, cutoff=cutoff)
    # Swapped letters are the commonest slip, and difflib ranks them below a missing one.
    matches.sort(key=lambda match: sorted(match) != sorted(word.casefold()))
    return by_folded[matches[0]] if matches else None


def suggest(word: str, options: Iterable[str]) -> str:
    """A sentence to append to an error: the nearest spelling, else the choices when they are few."""
    choices = list(dict.fromkeys(options))
    if match := nearest(word, choices):
        return f" Did you mean {match}?"
    return f" Choose from: {', '.join(choices)}." if 0 < len(choices) <= 12 else ""
