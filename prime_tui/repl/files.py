"""`edit` and `attach_image`."""

from __future__ import annotations

import base64
import contextlib
import difflib
import os
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from . import bridge, decoding, imports

_LINE_END = re.compile(r"\r\n|\r|\n")
_MAX_DIFF = 40_000
_MAX_IMAGE_BYTES = 50_000_000


class EditError(ValueError):
    """The text to replace was not found exactly once. The file is unchanged."""


@dataclass(frozen=True, repr=False)
class Edit:
    """A change that was made. `.diff` shows it."""

    path: str
    added: int
    removed: int
    diff: str

    def __repr__(self) -> str:
        return f"edited {self.path}: +{self.added} -{self.removed}"


async def edit(path: str | os.PathLike[str], old_str: str, new_str: str, *, replace_all: bool = False) -> Edit:
    """Replace the one place where old_str stands in a file, or every place with replace_all=True.

    Write line ends as \\n: the file keeps its own, and its encoding and mode. An empty old_str creates
    a new file. If old_str is missing or ambiguous, nothing changes and the error shows the nearest lines.
    """
    name = os.fspath(path)
    file = Path(name).expanduser().resolve()
    if old_str and not file.exists():
        raise FileNotFoundError(f"{name} does not exist.{_similar_file(file)} An empty old_str creates a file.")
    data = file.read_bytes() if file.exists() else b""
    mark, encoding = decoding.encoding_of(data)
    before = data[len(mark) :].decode(encoding, "surrogateescape")  # Encoding it again gives the same bytes.
    after = _replace(name, before, old_str, new_str, replace_all)
    try:
        data = mark + after.encode(encoding, "surrogateescape")
    except UnicodeEncodeError as error:
        saved_as = "an unknown code page" if encoding == "ascii" else encoding
        raise EditError(f"{name} is in {saved_as}, in which {after[error.start]!r} cannot be written.") from None
    _write(file, data)

    lines = list(difflib.unified_diff(before.splitlines(), after.splitlines(), lineterm="", n=2))[2:]
    diff = "\n".join(lines).encode(errors="replace").decode()
    done = Edit(name, sum(line[0] == "+" for line in lines), sum(line[0] == "-" for line in lines), diff)
    bridge.notify("action", kind="edit", target=name, summary=f"+{done.added} −{done.removed}", detail=diff[:_MAX_DIFF])
    imports.watcher.reload_changed()
    return done


async def attach_image(path: str | os.PathLike[str]) -> None:
    """Look at an image file: it arrives with this cell's output, shrunk if it is large. Plots arrive by themselves."""
    file = Path(path).expanduser()
    if not file.exists():
        raise FileNotFoundError(f"{file} does not exist.{_similar_file(file)}")
    if file.stat().st_size > _MAX_IMAGE_BYTES:
        raise ValueError(f"{file} is over {_MAX_IMAGE_BYTES // 1_000_000} MB. Save a smaller copy and attach that.")
    await bridge.call("attach_image", name=os.fspath(path), data=base64.b64encode(file.read_bytes()).decode())


def _replace(name: str, text: str, old: str, new: str, replace_all: bool) -> str:
    if not old:
        if text:
            raise EditError(f"{name} already has content, so old_str must say what to replace.")
        return new
    pattern = re.compile(r"(?:\r\n|\r(?!\n)|(?<!\r)\n)".join(map(re.escape, _LINE_END.split(old))))
    starts = [match.start() for match in re.finditer(f"(?={pattern.pattern})", text)]
    if not starts:
        raise EditError(f"old_str is not in {name}. The nearest lines:\n{_nearest_lines(text, old)}")
    if len(starts) > 1 and not replace_all:
        lines = _LINE_END.split(text)
        numbers = [len(_LINE_END.findall(text, 0, start)) for start in starts[:5]]
        places = "\n  ...\n".join(_numbered(lines, number - 1, number + 2) for number in numbers)
        raise EditError(
            f"old_str is in {name} {len(starts)} times. Include more lines, or pass replace_all=True.\n{places}"
        )

    def replacement(match: re.Match[str]) -> str:
        nearby = _LINE_END.search(text, match.start()) or _LINE_END.search(text)
        return (nearby.group() if nearby else "\n").join(_LINE_END.split(new))

    return pattern.sub(replacement, text)


def _nearest_lines(text: str, wanted: str) -> str:
    lines = _LINE_END.split(text)
    wanted_lines = [line.strip() for line in _LINE_END.split(wanted)]
    # The longest line is the most telling, and anchoring on it keeps this linear in the file's size.
    offset = max(range(len(wanted_lines)), key=lambda index: len(wanted_lines[index]))
    stripped = [line.strip()[:300] for line in lines]
    close = set(difflib.get_close_matches(wanted_lines[offset][:300], set(stripped), n=3, cutoff=0))
    starts = [max(0, index - offset) for index, line in enumerate(stripped) if line in close][:50]

    def likeness(start: int) -> float:
        window = "\n".join(stripped[start : start + len(wanted_lines)])
        return difflib.SequenceMatcher(None, window[:2000], "\n".join(wanted_lines)[:2000]).ratio()

    best = max(starts, key=likeness)
    return _numbered(lines, best - 1, best + min(len(wanted_lines), 30) + 1)


def _numbered(lines: list[str], start: int, stop: int) -> str:
    return "\n".join(f"{index + 1:5}| {lines[index][:300]}" for index in range(max(0, start), min(stop, len(lines))))


def _similar_file(file: Path) -> str:
    with contextlib.suppress(OSError):
        for match in difflib.get_close_matches(file.name, os.listdir(file.parent), n=1):
            return f" Did you mean {match}?"
    return ""


def _write(file: Path, data: bytes) -> None:
    """Replace the file whole, so that a full disk or an interrupt cannot leave half of it."""
    status = file.stat() if file.exists() else None
    # A rename would split a hard link, change the owner, or get round a read-only mode.
    if status is None or status.st_nlink > 1 or status.st_uid != os.getuid() or not os.access(file, os.W_OK):
        file.parent.mkdir(parents=True, exist_ok=True)
        _write_in_place(file, data, status.st_size if status else 0)
        return
    descriptor, temporary = tempfile.mkstemp(dir=file.parent, prefix=".edit-")
    try:
        with open(descriptor, "wb") as stream:
            stream.write(data)
        shutil.copymode(file, temporary)
        os.replace(temporary, file)
    except BaseException:
        os.unlink(temporary)
        raise


def _write_in_place(file: Path, data: bytes, old_size: int) -> None:
    """What is new goes at the end first, so that a full disk is met before anything is overwritten."""
    try:
        with open(file, "ab") as stream:
            stream.write(data[old_size:])
    except PermissionError:
        raise
    except OSError:
        os.truncate(file, old_size)
        raise
    with open(file, "r+b") as stream:
        stream.write(data)
        stream.truncate()
