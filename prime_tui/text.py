"""Text from outside: decoding it, making it safe to show, and wording amounts."""

import contextlib
import datetime
import re
from pathlib import Path

from prime_tui.errors import UsageError
from prime_tui.paths import missing_path
from prime_tui.repl import decoding

_ESCAPE_SEQUENCE = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])",
)
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def decode(data: bytes, source: str) -> str:
    """Decode a text file however it was saved, with `\\n` line ends."""
    if (text := decoding.decode(data)) is None:
        raise UsageError(f"{source} is not text.")
    return text


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except FileNotFoundError:
        raise missing_path("The file", path) from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > limit:
        raise UsageError(f"{path} is larger than the limit of {size(limit)}.")
    return data


def read_text(path: Path, limit: int = 1_000_000) -> str:
    return decode(read_bytes(path, limit), str(path))


def printable(text: str) -> str:
    """What a terminal would leave on screen: no control codes, and only the last state of a progress bar."""
    text = _ESCAPE_SEQUENCE.sub("", text)
    if "\r" in text:
        text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    return _CONTROL.sub("", text)


def one_line(text: str, limit: int = 200) -> str:
    line = " ".join(printable(text[: limit * 10]).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def plural(number: int, noun: str, many: str = "") -> str:
    return f"{number:,} {noun if number == 1 else many or noun + 's'}"


def size(byte_count: float) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if byte_count >= scale:
            return f"{round(byte_count / scale, 1):g} {unit}"
    return f"{byte_count:g} bytes"


def duration(seconds: float) -> str:
    for unit, scale in (("d", 86_400), ("h", 3_600), ("m", 60)):
        if seconds >= 2 * scale:
            return f"{int(seconds // scale)}{unit}"
    return f"{max(0, int(seconds))}s"


def dollars(amount: float) -> str:
    return f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}"


def parse_amount(word: str) -> float:
    """A number as people type it: 1,500, 500k, 2m or $10."""
    found = re.fullmatch(r"\$?(\d{1,3}(?:,\d{3})+|\d[\d_]{0,15}(?:\.\d+)?|\.\d+)([km]?)", word.strip().lower())
    if found is None:
        raise UsageError(f"{word!r} is not an amount such as 20, 2.50 or 500k.")
    return round(float(re.sub("[,_]", "", found[1])) * {"": 1, "k": 1e3, "m": 1e6}[found[2]], 6)


def tokens(count: float) -> str:
    for unit, scale in (("M", 1e6), ("k", 1e3)):
        if count >= scale:
            return f"{count / scale:.3g}{unit}" if count < 999.5 * scale else f"{count / scale:,.0f}{unit}"
    return f"{count:.0f}"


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


def slug(text: str) -> str:
    """A name that is easy to type, from the first words."""
    return "-".join(re.findall(r"[^\W_]+", one_line(text).lower())[:4])[:32].strip("-") or "session"
