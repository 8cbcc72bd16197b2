"""Text for people to read: outside text made safe to show, and amounts put in words."""

import re
import unicodedata

_ESCAPE_SEQUENCE = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])",
)
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """What a terminal would leave on screen: no control codes, and only the last state of a progress bar."""
    text = _ESCAPE_SEQUENCE.sub("", text)
    if "\r" in text:
        text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    return _CONTROL.sub("", text)


def revealed(text: str) -> str:
    """For code that is judged by eye: a character that a terminal would hide or act on is written as its escape."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() or each in "\n\t" else ascii(each)[1:-1] for each in text)


def one_line(text: str, limit: int = 200) -> str:
    line = " ".join(printable(text[: limit * 10]).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def plural(number: int, noun: str, many: str = "") -> str:
    return f"{number:,} {noun if number == 1 else many or noun + 's'}"


def listed(names: list[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def first_lines(lines: list[str], most: int = 8) -> list[str]:
    return [*lines[:most], f"and {len(lines) - most:,} more"] if len(lines) > most else lines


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


def tokens(count: float) -> str:
    for unit, scale in (("M", 1e6), ("k", 1e3)):
        if count >= scale:
            return f"{count / scale:.3g}{unit}" if count < 999.5 * scale else f"{count / scale:,.0f}{unit}"
    return f"{count:.0f}"


def slug(text: str) -> str:
    """A name that is easy to type, from the first words."""
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFC", one_line(text)).lower())
    return "-".join(words[:4])[:32].strip("-") or "session"
