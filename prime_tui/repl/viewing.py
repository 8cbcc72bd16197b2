"""`read` and `attach_image`."""

from __future__ import annotations

import base64
import contextlib
import os
from pathlib import Path

from . import bridge, decoding
from .text_files import missing
from .values import Verbatim

MAX_READ_BYTES = 100_000_000
_MAX_IMAGE_BYTES = 50_000_000
_USUAL_LIMIT = 30_000
_ROOM_FOR_NOTES = 300
# Output loses its control characters, and an edit would then miss for no visible reason.
_CONTROL_PICTURES = {code: 0x2400 + code for code in range(32) if chr(code) not in "\t\n"}


class Lines(Verbatim):
    """Numbered lines. The value has all that were asked for, and it shows as many as a cell's output can hold."""

    shown = ""

    def __repr__(self) -> str:
        return self.shown

    __str__ = __repr__

    def __format__(self, specification: str) -> str:
        return format(self[:], specification)

    def _show_if_dropped(self) -> None:
        print(self)


def read(path: str | os.PathLike[str], start: int = 1, end: int | None = None) -> Lines:
    """Show a text file's lines as `number|text`, from start to end, both included. It needs no print.

    A negative start counts from the end. For the plain text, use Path(path).read_text().
    """
    name, file = os.fspath(path), Path(path).expanduser()
    lines = _text_of(name, file).split("\n")
    if not lines[-1]:
        del lines[-1]
    first = max(1, len(lines) + start + 1 if start < 0 else start)
    last = len(lines) if end is None or end == -1 else min(end, len(lines))
    if lines and first > last:
        raise ValueError(f"{name} has {len(lines):,} lines, and none from {start} to {end or 'the end'}.")
    numbered = [f"{number}|{lines[number - 1]}" for number in range(first, last + 1)]
    result = Lines("\n".join(numbered))
    fitting = _as_many_as_fit(numbered)
    result.shown = "\n".join(fitting) or f"[{name} is empty]"
    if len(fitting) < len(numbered):
        following = first + len(fitting)
        call = f"read({name!r}, {following}{'' if end is None else f', {last}'})"
        result.shown += f"\n[Lines {following}-{last} of {len(lines)} did not fit: {call}]"
    bridge.notify("action", kind="read", target=name, summary=f"lines {first}-{last}" if lines else "empty")
    return result


async def attach_image(path: str | os.PathLike[str]) -> None:
    """Look at an image file: it arrives with this cell's output, shrunk if it is large. Plots arrive by themselves."""
    file = Path(path).expanduser()
    if not file.exists():
        raise missing(file, file)
    if file.stat().st_size > _MAX_IMAGE_BYTES:
        raise ValueError(f"{file} is over {_MAX_IMAGE_BYTES // 1_000_000} MB. Save a smaller copy and attach that.")
    await bridge.call("attach_image", name=os.fspath(path), data=base64.b64encode(file.read_bytes()).decode())


def _text_of(name: str, file: Path) -> str:
    if not file.exists():
        raise missing(name, file)
    if not file.is_file():
        raise ValueError(f"{name} is a folder: list it with !ls." if file.is_dir() else f"{name} is not a plain file.")
    if file.stat().st_size > MAX_READ_BYTES:
        raise ValueError(
            f"{name} is over {MAX_READ_BYTES // 1_000_000} MB. Use !sed -n '1,100p', or open it in Python."
        )
    try:
        return decoding.decode(file.read_bytes()).translate(_CONTROL_PICTURES)
    except decoding.NotText as error:
        raise ValueError(f"{name} {error} For a picture, use attach_image.") from None


def _as_many_as_fit(lines: list[str]) -> list[str]:
    """At least one. The output's own limit cuts a line that is longer than that."""
    room = _USUAL_LIMIT
    with contextlib.suppress(bridge.HostError, TimeoutError):
        room = bridge.call_blocking("output_limit") or room
    room -= _ROOM_FOR_NOTES
    for count, line in enumerate(lines):
        room -= len(line) + 1
        if room < 0:
            return lines[: max(1, count)]
    return lines
