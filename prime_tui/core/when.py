"""When something is to happen: once, at an interval, or by a cron line, in local time."""

import contextlib
import datetime
import math
import os
import re
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from prime_tui.support.errors import UsageError
from prime_tui.support.quantities import parse_duration

EXAMPLES = (
    '"in 30m", "every 10m", "14:30", "tomorrow 9am", "2027-01-31 09:00", "daily at 9:00", or cron, as in "0 9 * * 1-5"'
)

_SHORTEST_INTERVAL = 1
_LONGEST_SECONDS = 3660 * 86_400
_MOST_COUNTED = 100_000
_LOCAL_ZONE = "/etc/localtime"
_UNITS = {"s": "sec(?:ond)?s?", "m": "min(?:ute)?s?", "h": "h(?:ou)?rs?", "d": "days?"}
_SHORTHANDS = {"hourly": "0 * * * *", "daily": "0 0 * * *", "weekly": "0 0 * * 0", "monthly": "0 0 1 * *"}
_DAYS = {"day": "*", "weekday": "1-5"} | {
    name: name[:3] for name in ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
}
_TIME = r"(?:at )?(?P<hour>\d\d?)(?::(?P<minute>\d\d))?(?::(?P<second>\d\d))? ?(?P<half>[ap]m)?"


@dataclass(frozen=True)
class When:
    text: str
    first: float
    interval: float | None = None
    """Elapsed time, which a change of the clocks does not affect."""
    cron: str | None = None
    zone: str | None = None
    """Whose wall clock the cron line reads. It is stored because the next owner may have another TZ."""

    @property
    def repeats(self) -> bool:
        return bool(self.interval or self.cron)

    def pulled_in(self, due: float, now: float) -> float:
        """An interval is never due later than its length from now, unless the clock has been set back."""
        if self.interval and due - now > self.interval:
            return now + ((due - now) % self.interval or self.interval)
        return due

    def after(self, due: float, now: float) -> tuple[int, float | None]:
        """How many times it has fallen due from `due` until now, and when it next will."""
        if self.interval:
            count = math.floor((now - due) / self.interval) + 1
            return count, due + count * self.interval
        count, following = 1, _next_by_cron(self.cron, self.zone, due) if self.cron else None
        while self.cron and following is not None and following <= now:
            count += 1
            following = _next_by_cron(self.cron, self.zone, following if count < _MOST_COUNTED else now)
        return count, following


def parse_when(text: str, now: float) -> When:
    words = " ".join(text.lower().split())
    zone = _local_zone_name()
    try:
        if cron := _cron_of(words):
            if (first := _next_by_cron(cron, zone, now)) is None:
                raise UsageError(f"{text!r} never comes.")
            return When(words, first, cron=cron, zone=zone)
        if (seconds := _seconds_in(re.sub("^(in|every) ", "", words))) is not None:
            if not _SHORTEST_INTERVAL <= seconds <= _LONGEST_SECONDS:
                raise UsageError(f"{text!r} must be between a second and ten years.")
            is_once = words.startswith("in ")
            return When(
                words if is_once else f"every {words.removeprefix('every ')}",
                now + seconds,
                None if is_once else seconds,
            )
        moment = _moment_of(words, datetime.datetime.fromtimestamp(now, _zone(zone))).timestamp()
    except (ValueError, OverflowError) as error:
        cause = f" ({error})" if isinstance(error, _BadCron) else ""
        raise UsageError(f"{text!r:.80} cannot be read as a time{cause}. Write it like {EXAMPLES}.") from None
    if moment <= now:
        raise UsageError(f"{text!r} is in the past.")
    return When(words, moment)


def split_when(line: str, now: float) -> tuple[When, str]:
    """A line that starts with a time and goes on with an instruction, with or without -- between them."""
    if found := re.fullmatch(r"(.*?)\s--(?:\s(.*))?", line, re.DOTALL):
        return parse_when(found[1].strip("\"' "), now), (found[2] or "").strip()
    for word in reversed(list(re.finditer(r"\S+", line))[:5]):
        rest = line[word.end() :].strip()
        with contextlib.suppress(UsageError):
            when = parse_when(line[: word.end()].strip("\"'"), now)
            if re.match(rf"(?i)(at \d|(on )?({'|'.join(_DAYS)})s?\b|tomorrow\b|today\b)", rest):
                break  # The time goes on, in a way that we cannot read.
            return when, rest
    raise UsageError(f"Begin with when it is to run, like {EXAMPLES}. Put -- after it if the text could be part of it.")


class _BadCron(ValueError):
    pass


def _seconds_in(words: str) -> float | None:
    words = re.sub(r"^(?:an? )?(?=second$|minute$|hour$|day$)", "1", words)
    for letter, names in _UNITS.items():
        words = re.sub(rf"(?<![a-z]){names}\b", letter, words)
    with contextlib.suppress(UsageError):
        return parse_duration(words)
    return None


def _cron_of(words: str) -> str | None:
    if found := re.fullmatch(rf"(?:daily|every (?P<day>{'|'.join(_DAYS)})) {_TIME}", words):
        time = _time_of(found)
        return f"{time.minute} {time.hour} * * {_DAYS[found['day'] or 'day']}"
    line = words.removeprefix("cron ")
    return line if re.fullmatch(r"[\d*][\d*/,-]*( \S+){4}", line) else _SHORTHANDS.get(words.removeprefix("@"))


def _moment_of(words: str, now: datetime.datetime) -> datetime.datetime:
    if found := re.fullmatch(rf"(?:(?P<day>today|tomorrow) )?{_TIME}", words):
        moment = datetime.datetime.combine(now.date(), _time_of(found), now.tzinfo)
        is_tomorrow = found["day"] == "tomorrow" or (not found["day"] and moment.timestamp() <= now.timestamp())
        return moment + datetime.timedelta(days=is_tomorrow)
    moment = datetime.datetime.fromisoformat(re.sub(r"\b(at|on) ", "", words).upper())
    return moment if moment.tzinfo else moment.replace(tzinfo=now.tzinfo)


def _time_of(found: re.Match[str]) -> datetime.time:
    hour = int(found["hour"])
    if not (found["minute"] or found["half"]) or (found["half"] and not 1 <= hour <= 12):
        raise ValueError("a bare number could be an hour or an interval")
    hour = hour % 12 + (12 if found["half"] == "pm" else 0) if found["half"] else hour
    return datetime.time(hour, int(found["minute"] or 0), int(found["second"] or 0))


def _next_by_cron(line: str, zone: str | None, moment: float) -> float | None:
    """As in Debian's cron, a fixed time runs once on a day when the clocks skip it or repeat it."""
    from cronsim import CronSim, CronSimError

    try:
        times = CronSim(line.upper(), datetime.datetime.fromtimestamp(moment, _zone(zone)))
        return next((each.timestamp() for each in times if each.timestamp() > moment), None)
    except CronSimError as error:
        raise _BadCron(str(error).lower()) from None


def _local_zone_name() -> str | None:
    name = os.environ.get("TZ", "").removeprefix(":") or _LOCAL_ZONE
    name = os.path.realpath(name).rpartition("zoneinfo/")[2] if name.startswith("/") else name
    with contextlib.suppress(ValueError, KeyError, OSError):
        return ZoneInfo(name).key
    return None


def _zone(name: str | None) -> datetime.tzinfo | None:
    with contextlib.suppress(ValueError, KeyError, OSError):
        if name:
            return ZoneInfo(name)
        if not os.environ.get("TZ"):
            with open(_LOCAL_ZONE, "rb") as file:
                return ZoneInfo.from_file(file)
    return None  # Naive times, which the C library reads as local.
