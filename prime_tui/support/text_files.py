"""Reading the user's files: within a limit, however they were saved, and with errors that name them."""

import os
from pathlib import Path

from prime_tui.repl import decoding
from prime_tui.support.errors import UsageError
from prime_tui.support.paths import missing_path
from prime_tui.support.text import size

MAX_TEXT_BYTES = 1_000_000


def decode(data: bytes, source: str) -> str:
    """Decode a text file however it was saved, with `\\n` line ends."""
    try:
        return decoding.decode(data)
    except decoding.NotText as error:
        raise UsageError(f"{source} {error}") from None


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            # A pipe has no size, so it is only known to be too large once that much has come.
            if os.fstat(file.fileno()).st_size <= limit and len(data := file.read(limit + 1)) <= limit:
                return data
    except FileNotFoundError:
        raise missing_path("The file", path) from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    raise UsageError(f"{path} is larger than the limit of {size(limit)}.")


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    return decode(read_bytes(path, limit), str(path))


def mistake(path: Path, line: int | None, problem: object) -> UsageError:
    return UsageError(f"{path}{f', line {line}' if line else ''}: {problem}")
