"""The one place where a text file's encoding is worked out, for the kernel and the host alike.

It uses only the standard library, because a kernel runs on the project's Python.
"""

from __future__ import annotations

import codecs
import contextlib
import re

SAMPLE_BYTES = 65_536
# UTF-32 comes first: its little-endian mark begins with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
# What words in another code page would look like as Windows-1252, and Western words never do.
_OTHER_CODE_PAGE = re.compile(
    rb"(?:[\xb0-\xfe][\xa1-\xfe]){2}|(?:[\x81-\x83][\x80-\xff]){2}"  # Cyrillic, Greek, CJK: four accents in a row.
    # Polish, Slovak: a superscript or a fraction inside a word, other than in a unit of volume.
    rb"|[a-z][a-ln-z][\xb3\xb9\xbe][a-z]|[a-ln-z][\xb3\xb9\xbe][a-z]{2}"
    rb"|\xf8[\xe1\xed]|\xec[\xe8\xf8\x9a\x9e]"  # Czech.
)


class NotText(ValueError):
    """The message completes a sentence that begins with the file's name."""


def encoding_of(data: bytes) -> tuple[bytes, str]:
    """The byte order mark and the encoding. That is "ascii" for a code page of which no more is known."""
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return mark, encoding
    start = data[:SAMPLE_BYTES]
    for encoding, low, high in (("utf-16-le", start[::2], start[1::2]), ("utf-16-be", start[1::2], start[::2])):
        if len(start) % 2 == 0 and high.count(0) > len(high) / 2 and low.count(0) <= len(low) // 20:
            return b"", encoding
    if _is_mostly_utf8(data):
        return b"", "utf-8"
    return b"", "ascii" if _OTHER_CODE_PAGE.search(start) else "cp1252"


def check_text(start: bytes) -> None:
    """Whether a file is text is settled by its first SAMPLE_BYTES, so that the host need not read a large one."""
    encoding = encoding_of(start)[1]
    if b"\0" in start and not encoding.startswith(("utf-16", "utf-32")):
        raise NotText(f"is not text: line {_line_at(start, start.index(0))} has a NUL byte.")
    if encoding == "ascii" and (word := _OTHER_CODE_PAGE.search(start)):
        raise NotText(f"is in an unknown encoding, at line {_line_at(start, word.start())}. Save it as UTF-8.")


def decode(data: bytes) -> str:
    """Text with `\\n` line ends. Raises NotText."""
    check_text(data[:SAMPLE_BYTES])
    mark, encoding = encoding_of(data)
    return data[len(mark) :].decode(encoding, "replace").replace("\r\n", "\n").replace("\r", "\n")


def _is_mostly_utf8(data: bytes) -> bool:
    """UTF-8 may have a few damaged bytes, and Windows-1252 a pair that is valid UTF-8 by chance, as in „Gruß“."""
    with contextlib.suppress(UnicodeDecodeError):
        return data.isascii() or bool(data.decode())
    text = data.decode("utf-8", "ignore")
    damaged, sound = len(data) - len(text.encode()), len(text) - len(text.encode("ascii", "ignore"))
    return damaged <= 2 * sound


def _line_at(data: bytes, position: int) -> int:
    return data.count(b"\n", 0, position) + 1
