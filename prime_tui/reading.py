"""Reading the user's files: within a limit, however they were saved, and with errors that name them."""

from pathlib import Path

from prime_tui.errors import UsageError
from prime_tui.paths import missing_path
from prime_tui.repl import decoding
from prime_tui.text import size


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
