"""The one place where a text file's encoding is worked out, for the kernel and the host alike."""

from __future__ import annotations

import codecs

# UTF-32 comes first: its little-endian mark begins with UTF-16's.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
SAMPLE_BYTES = 65_536


def encoding_of(start: bytes) -> str | None:
    """From the start of a file. None if it is not text. UTF-8 may yet turn out to be Windows-1252."""
    for mark, encoding in _BYTE_ORDER_MARKS:
        if start.startswith(mark):
            return encoding
    if b"\0" not in start:
        return "utf-8"
    for encoding, low, high in (("utf-16-le", start[::2], start[1::2]), ("utf-16-be", start[1::2], start[::2])):
        if len(start) % 2 == 0 and high.count(0) > len(high) / 2 and 0 not in low:
            return encoding
    return None


def decode(data: bytes) -> str | None:
    """Text with `\\n` line ends, or None for bytes that are not text."""
    encoding = encoding_of(data[:SAMPLE_BYTES])
    if encoding is None:
        return None
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        # A few damaged bytes in UTF-8 must not turn its other accents into mojibake.
        is_legacy = encoding == "utf-8" and data.decode("utf-8", "ignore").isascii()
        text = data.decode("cp1252" if is_legacy else encoding, "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")
