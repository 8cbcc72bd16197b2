"""The one place where bytes become text, for the kernel and the host alike.

charset-normalizer names the encoding of whatever is not UTF-8 and has no byte order mark. A kernel runs on the
project's Python, which lacks that library, so it asks the host.
"""

from __future__ import annotations

import base64
import contextlib
import math
import re

from . import bridge

SAMPLE_BYTES = 65_536
UNKNOWN = "ascii"
"""The encoding of a file of which no more is known. An edit can still change its ASCII parts."""
# The library takes Polish, Slovak and Czech for Windows-1252, in which their ł, ą, ľ, ř and ě are ³, ¹, ¾, ø and ì.
_WINDOWS_1250 = re.compile(
    rb"[a-z][a-ln-z][\xb3\xb9\xbe][a-z]|[a-ln-z][\xb3\xb9\xbe][a-z]{2}|\xf8[\xe1\xed]|\xec[\xe8\xf8\x9a\x9e]"
)


class NotText(ValueError):
    """The message completes a sentence that begins with the file's name."""


def decode(data: bytes) -> str:
    """Text with `\\n` line ends. Raises NotText."""
    mark, encoding = check_text(data)
    return data[len(mark) :].decode(encoding, "replace").replace("\r\n", "\n").replace("\r", "\n")


def check_text(data: bytes) -> tuple[bytes, str]:
    """Like `encoding_of`, but raises NotText. Only the first SAMPLE_BYTES can get a file refused."""
    mark, encoding = encoding_of(data)
    start = data[:SAMPLE_BYTES]
    if b"\0" in start and not encoding.startswith(("utf-16", "utf-32")):
        raise NotText(f"is not text: line {_line_at(start, start.index(0))} has a NUL byte.")
    if encoding == UNKNOWN and (accent := re.search(rb"[\x80-\xff]", start)):
        raise NotText(f"is in an unknown encoding, at line {_line_at(start, accent.start())}. Save it as UTF-8.")
    return mark, encoding


def encoding_of(data: bytes) -> tuple[bytes, str]:
    """The byte order mark, if any, and the encoding."""
    for encoding in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8"):
        if data.startswith(mark := "\ufeff".encode(encoding)):
            return mark, encoding
    start = data[:SAMPLE_BYTES]
    if not _may_be_utf16(start) and _is_mostly_utf8(data):
        return b"", "utf-8"
    if not bridge.is_kernel():
        return b"", detect(start)
    with contextlib.suppress(bridge.HostError):  # A process that the kernel has forked cannot ask.
        return b"", bridge.call_blocking("detect_encoding", start=base64.b64encode(start).decode())
    return b"", UNKNOWN


def detect(start: bytes) -> str:
    """For the host. Given more candidates, the library reads short Western texts as Cyrillic or Chinese."""
    from charset_normalizer import from_bytes  # Imported late: nearly every file is UTF-8.

    if _may_be_utf16(start):
        # Given both byte orders, it may prefer the one that makes a short text Chinese.
        order = "utf_16_le" if start[1::2].count(0) > start[::2].count(0) else "utf_16_be"
        match = from_bytes(start, cp_isolation=[order], threshold=1).best()
    else:
        # It finds "£5" and "Hyvää päivää" as garbled as Cyrillic, so it may only refuse a text with a run of accents.
        has_run = re.search(rb"[\x80-\xff]{3}", start)
        match = from_bytes(start, cp_isolation=["cp1252"], threshold=0.2 if has_run else math.inf).best()
    return match.encoding.replace("_", "-") if match and not _WINDOWS_1250.search(start) else UNKNOWN


def _may_be_utf16(start: bytes) -> bool:
    """The library would read almost any bytes as UTF-16, even text with one stray NUL."""
    return start.count(0) > len(start) / 4


def _is_mostly_utf8(data: bytes) -> bool:
    """The library refuses UTF-8 with a damaged byte. Windows-1252 may have a valid pair by chance, as in „Gruß“."""
    with contextlib.suppress(UnicodeDecodeError):
        return data.isascii() or bool(data.decode())
    text = data.decode("utf-8", "ignore")
    damaged, sound = len(data) - len(text.encode()), len(text) - len(text.encode("ascii", "ignore"))
    return damaged <= 2 * sound


def _line_at(data: bytes, position: int) -> int:
    return data.count(b"\n", 0, position) + 1
