"""`--context`: checking the file or folder, and the little that the model is told about it."""

import functools
import io
import os
from collections import Counter
from pathlib import Path

from prime_tui.agent.prompts import prompt
from prime_tui.agent.summary import ASSUMED_WINDOW
from prime_tui.core.credentials import Secrets
from prime_tui.core.events import Note
from prime_tui.repl import context, decoding
from prime_tui.support.errors import UsageError
from prime_tui.support.paths import absolute, missing_path, storable
from prime_tui.support.text import plural, printable, size

_PREVIEW = 500
_LARGEST_SLICE = 100_000


def check_context(path: str | Path) -> str:
    """Returns the absolute path."""
    path = storable(absolute(path))
    if not os.path.exists(path):
        raise missing_path("The context", path)
    if not (path.is_file() or path.is_dir()) or not os.access(path, os.R_OK):
        raise UsageError(f"The context {path} must be a file or a folder that you can read.")
    if path.is_file() and path.stat().st_size > context.MAX_FILE_BYTES:
        raise UsageError(
            f"The context {path} is {size(path.stat().st_size)}, and the limit is 1 GB. Split it into a folder."
        )
    if path.is_dir():
        try:
            context.list_files(str(path))
        except ValueError as error:
            raise UsageError(f"The context {error}") from None
    return str(path)


def context_note(path: str, window: int | None, secrets: Secrets) -> Note:
    """`window` is that of the model which reads the slices."""
    try:
        shape, start = _describe(path, os.stat(path).st_mtime_ns)
    except (OSError, ValueError) as error:
        cause = f"{error.strerror}." if isinstance(error, OSError) else error
        return Note("context", f"The user's data, {path}, cannot be read: {cause}", "the context is unreadable")
    # As many characters as the window has tokens fill about a third of it.
    slice_size = max(1000, min(window or ASSUMED_WINDOW, _LARGEST_SLICE) // 1000 * 1000)
    text = prompt("context", shape=shape, start=secrets.redact(start)[:_PREVIEW], slice=f"{slice_size:,}")
    return Note("context", text, f"context: {Path(path).name}")


@functools.lru_cache(maxsize=16)
def _describe(path: str, _modified: int) -> tuple[str, str]:
    """Its shape, and how it begins."""
    if os.path.isdir(path):
        names = context.list_files(path)
        total = sum(os.path.getsize(os.path.join(path, name)) for name in names)
        kinds = Counter(Path(name).suffix or "no suffix" for name in names).most_common(5)
        detail = f"{plural(len(names), 'file')}, {size(total)} ({', '.join(f'{n} {kind}' for kind, n in kinds)})"
        return f"a mapping from relative path to content, for {detail}", printable("\n".join(names[:10]))
    amount = f"{size(os.path.getsize(path))}, from {Path(path).name}"
    with open(path, "rb") as file:
        try:
            mark, encoding = decoding.check_text(start := file.read(decoding.SAMPLE_BYTES))
        except decoding.NotText:
            return f"bytes, {amount}", repr(start[:40])
        file.seek(len(mark))
        text, lines, first, last = io.TextIOWrapper(file, encoding, "replace"), 0, "", "\n"
        while chunk := text.read(1 << 20):
            lines, first, last = lines + chunk.count("\n"), first or chunk[: 2 * _PREVIEW], chunk[-1]
    return f"a str of {plural(lines + (last != chr(10)), 'line')}, {amount}", printable(first)
