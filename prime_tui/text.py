"""Text from outside: decoding it, making it safe to show, and wording amounts."""

import codecs
import re
from pathlib import Path

from prime_tui.errors import UsageError
from prime_tui.paths import missing_path

# UTF-32 comes first: its little-endian mark begins with UTF-16's.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_ESCAPE_SEQUENCE = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])",
)
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def decode(data: bytes, source: str) -> str:
    """Decode a text file however it was saved, with `\\n` line ends."""
    encoding = next((name for mark, name in _BYTE_ORDER_MARKS if data.startswith(mark)), None)
    if encoding is None and b"\0" in data:
        encoding = _unmarked_utf16(data)
        if encoding is None:
            raise UsageError(f"{source} is not text.")
    try:
        text = data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        if encoding:
            raise UsageError(f"{source} is not valid {error.encoding} at byte {error.start}.") from None
        # A few damaged bytes in UTF-8 must not turn its other accents into mojibake.
        is_damaged_utf8 = not data.decode("utf-8", "ignore").isascii()
        text = data.decode("utf-8" if is_damaged_utf8 else "cp1252", "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _unmarked_utf16(data: bytes) -> str | None:
    for encoding, low, high in (("utf-16-le", data[::2], data[1::2]), ("utf-16-be", data[1::2], data[::2])):
        if len(data) % 2 == 0 and high.count(0) > len(high) / 2 and 0 not in low:
            return encoding
    return None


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
