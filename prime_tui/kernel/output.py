"""A cell's output as the host keeps it: the head, the tail, and a capped file with all of it."""

import contextlib
import os
import secrets
from pathlib import Path
from typing import TextIO

from prime_tui.credentials import Secrets
from prime_tui.paths import open_private
from prime_tui.repl.output import SENT_IN_FULL
from prime_tui.text import printable

SPILL_LIMIT = 12_000_000
"""Characters. Somewhat more than a kernel sends in full, so that the file also gets the end."""


class Output:
    def __init__(self, limit: int, spill_dir: Path, keys: Secrets) -> None:
        self._limit = limit
        self._keys = keys
        self._spill_path = spill_dir / f"output-{secrets.token_hex(4)}.txt"
        self._spill: TextIO | None = None
        self._spill_failure = ""
        self._head = ""
        self._tail = ""
        self._size = 0
        # A key can arrive in two pieces, so the last few characters are only redacted once more follow.
        self._held_back = ""
        self._hold = max(map(len, keys.values), default=1) - 1

    def write(self, text: str) -> None:
        text = self._keys.redact(self._held_back + text)
        cut = max(0, len(text) - self._hold)
        self._held_back = text[cut:]
        self._keep(text[:cut])

    def write_line(self, text: str) -> None:
        is_mid_line = (self._held_back or self._tail or "\n")[-1] != "\n"
        self.write("\n" * is_mid_line + text + "\n")

    @property
    def spill(self) -> str | None:
        return str(self._spill_path) if self._spill else None

    def recent(self, characters: int = 4000) -> str:
        return printable((self._tail + self._held_back)[-characters:])

    def finish(self) -> str:
        self._keep(self._held_back)
        self._held_back = ""
        if self._size <= self._limit:
            return printable(self._tail).rstrip()
        if self._spill:
            with contextlib.suppress(OSError):
                self._spill.close()
        # More of the end than of the start: that is where summaries and errors are.
        head, tail = self._head[: self._limit // 3], self._tail[self._limit // 3 :]
        is_whole = self._size <= SENT_IN_FULL  # Past that, the kernel has dropped some that were never counted here.
        saved = "all of it is" if is_whole else f"the first {SENT_IN_FULL:,} are"
        where = self._spill_failure or f"{saved} in {self._spill_path}"
        count = f"{'' if is_whole else 'at least '}{self._size - len(head) - len(tail):,}"
        gap = f"[... {count} characters left out; {where} ...]"
        return printable(f"{head}\n{gap}\n{tail}").rstrip()

    def _keep(self, text: str) -> None:
        if self._size + len(text) > self._limit and self._size < SPILL_LIMIT and not self._spill_failure:
            self._write_spill(text[: SPILL_LIMIT - self._size])
        self._size += len(text)
        self._head += text[: self._limit - len(self._head)]
        self._tail = (self._tail + text[-self._limit :])[-self._limit :]

    def _write_spill(self, text: str) -> None:
        try:
            if self._spill is None:
                descriptor = open_private(self._spill_path, os.O_WRONLY)
                self._spill = open(descriptor, "w", encoding="utf-8", errors="replace")  # noqa: SIM115
                self._spill.write(self._tail)
            self._spill.write(text)
        except OSError as error:
            self._spill_failure = f"they could not be saved: {error.strerror}"
