"""Amounts, durations and past moments, as people type them."""

import contextlib
import datetime
import re

from prime_tui.support.errors import UsageError


def parse_amount(word: str) -> float:
    """A number as people type it: 1,500, 500k, 2m or $10."""
    found = re.fullmatch(r"\$?(\d{1,3}(?:,\d{3}){1,5}|\d[\d_]{0,15}(?:\.\d+)?|\.\d+)([km]?)", word.strip().lower())
    if found is None:
        raise UsageError(f"{word!r} is not an amount such as 20, 2.50 or 500k.")
    return round(float(re.sub("[,_]", "", found[1])) * {"": 1, "k": 1e3, "m": 1e6}[found[2]], 6)


def parse_duration(word: str) -> float:
    """Seconds, from 90s, 15m, 1h30m or 7d."""
    if not re.fullmatch(r"(\d{1,9}(\.\d+)? ?[smhd] ?)+", word := word.strip().lower()):
        raise UsageError(f"{word!r} is not a duration such as 90s, 15m, 12h or 30d.")
    scales = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
    return sum(float(number) * scales[unit] for number, unit in re.findall(r"([\d.]+) ?(\w)", word))


def parse_past(word: str) -> float:
    """A moment, from how long ago it was, or from a local time or date."""
    now, word = datetime.datetime.now(), word.strip()
    with contextlib.suppress(UsageError):
        return now.timestamp() - parse_duration(word.removesuffix("ago"))
    with contextlib.suppress(ValueError, OverflowError):
        if re.fullmatch(r"\d\d?:\d\d(:\d\d)?", word):
            moment = datetime.datetime.combine(now, datetime.time(*map(int, word.split(":"))))  # type: ignore[arg-type]
            return (moment - datetime.timedelta(days=moment > now)).timestamp()
        return datetime.datetime.fromisoformat(word).timestamp()
    raise UsageError(f"{word!r} is not a time such as 2h (ago), 14:30, 2026-12-24 or 2026-12-24T14:30.")
