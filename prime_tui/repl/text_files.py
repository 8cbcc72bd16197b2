"""A text file as an edit needs it: read and written back with its own encoding, and never left half written."""

from __future__ import annotations

import contextlib
import difflib
import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from . import decoding


@dataclass(frozen=True)
class TextFile:
    name: str
    """As the model wrote it."""
    path: Path
    exists: bool
    mark: bytes
    encoding: str
    text: str
    """With its own line ends. Encoding it again gives the same bytes."""

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> TextFile:
        file = Path(path).expanduser().resolve()
        data = file.read_bytes() if (exists := file.exists()) else b""
        mark, encoding = decoding.encoding_of(data)
        return cls(os.fspath(path), file, exists, mark, encoding, data[len(mark) :].decode(encoding, "surrogateescape"))

    def save(self, text: str) -> None:
        """Raises UnicodeEncodeError, with nothing written, if its encoding lacks a character."""
        _write(self.path, self.mark + text.encode(self.encoding, "surrogateescape"))


def missing(name: object, file: Path, advice: str = "") -> FileNotFoundError:
    similar = []
    with contextlib.suppress(OSError):
        similar = difflib.get_close_matches(file.name, os.listdir(file.parent), n=1)
    return FileNotFoundError(
        " ".join([f"{name} does not exist.", *(f"Did you mean {each}?" for each in similar), advice]).strip()
    )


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
