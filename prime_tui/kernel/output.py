"""A cell's output as the host keeps it: the head, the tail, and a capped file with all of it."""

import contextlib
import os
import secrets
from pathlib import Path
from typing import TextIO

from prime_tui.core.credentials import Secrets
from prime_tui.repl.output import SENT_IN_FULL
from prime_tui.support.paths import open_private
from prime_tui.support.text import printable

SPILL_LIMIT = 12_000_000
"""Characters. Somewhat more than a kernel sends in full, so that the file also gets the end."""
_LONGEST_OPEN_LINE = 65_536
_FROM_HISTORY = "[e for e in await history.events() if e.role == 'output'][-1].text"


class Output:
    def __init__(self, limit: int, spill_dir: Path, keys: Secrets, *, is_remote: bool = False) -> None:
        """A remote kernel cannot open the file, and is told another way to it."""
        self.limit = limit
        self._keys = keys
        self._is_remote = is_remote
        self._spill_path = spill_dir / f"output-{secrets.token_hex(4)}.txt"
        self._spill: TextIO | None = None
        self._spill_failure = ""
        self._head = ""
        self._tail = ""
        self._size = self._received = self._line_ends = 0
        # A key can arrive in two pieces, so the last few characters are only redacted once more follow.
        self._held_back = ""
        self._hold = max(map(len, keys.values), default=1) - 1
        self._open_line = ""
        """A progress bar may still overwrite it, so it does not count towards the limit yet."""

    def write(self, text: str) -> None:
        self._received += len(text)
        text = self._keys.redact(self._held_back + text)
        cut = max(0, len(text) - self._hold)
        self._held_back = text[cut:]
        ended, line_end, line = (self._open_line + text[:cut]).rpartition("\n")
        self._keep(ended + line_end)
        self._open_line = line[line.rstrip("\r").rfind("\r") + 1 :]
        if len(self._open_line) > _LONGEST_OPEN_LINE:
            self._keep(self._open_line)
            self._open_line = ""

    def write_line(self, text: str) -> None:
        is_mid_line = (self._held_back or self._open_line or self._tail or "\n")[-1] != "\n"
        self.write(f"\n{text}\n" if is_mid_line else f"{text}\n")

    @property
    def spill(self) -> str | None:
        return str(self._spill_path) if self._spill else None

    def recent(self, characters: int = 4000) -> str:
        return printable((self._tail + self._open_line + self._held_back)[-characters:])

    def finish(self) -> str:
        self._keep(self._open_line + self._held_back)
        self._open_line = self._held_back = ""
        if self._size <= self.limit:
            return self._tail.rstrip()
        if self._spill:
            with contextlib.suppress(OSError):
                self._spill.close()
        # More of the end than of the start: that is where summaries and errors are. A short line is never split.
        head, tail = self._head[: self.limit // 3], self._tail[self.limit // 3 :]
        if (end := head.rfind("\n")) > len(head) // 2:
            head = head[: end + 1]
        if 0 <= (end := tail.find("\n")) < len(tail) // 2:
            tail = tail[end + 1 :]
        return "\n".join([head.removesuffix("\n"), *self._gap(head, tail), tail]).rstrip()

    def _gap(self, head: str, tail: str) -> list[str]:
        """Which lines are missing, and how to get them."""
        missing, path = self._size - len(head) - len(tail), str(self._spill_path)
        first = head.count("\n") + 1
        is_cut_at_line = self._tail[-len(tail) - 1] == "\n"
        last = self._line_ends - tail.count("\n") + (0 if is_cut_at_line else 1)
        if self._received > SENT_IN_FULL:  # Past that, the kernel has dropped some that were never counted here.
            what, where = f"at least {missing:,} characters from line {first}", f"the first {SENT_IN_FULL:,} are"
            call = f"read({path!r}, {first})"
        elif first < last or (is_cut_at_line and head.endswith("\n") and missing < self.limit):
            what, where = f"lines {first}-{last} ({missing:,} characters)", "all of it is"
            call = f"read({path!r}, {first}, {last})"
        else:
            what, where = f"{missing:,} characters of line {first}", "all of it is"
            call = f"open({path!r}).read()[{len(head)}:{len(head) + missing}]"
        if self._spill_failure:
            return [f"[... {what} left out; {self._spill_failure} ...]"]
        return [
            f"[... {what} left out; {where} in {path} ...]",
            f"[To see more: {_FROM_HISTORY if self._is_remote else call}]",
        ]

    def _keep(self, text: str) -> None:
        text = printable(text)
        if self._size + len(text) > self.limit and self._size < SPILL_LIMIT and not self._spill_failure:
            self._write_spill(text[: SPILL_LIMIT - self._size])
        self._size += len(text)
        self._line_ends += text.count("\n")
        self._head += text[: self.limit - len(self._head)]
        self._tail = (self._tail + text[-self.limit :])[-self.limit :]

    def _write_spill(self, text: str) -> None:
        try:
            if self._spill is None:
                descriptor = open_private(self._spill_path, os.O_WRONLY)
                self._spill = open(descriptor, "w", encoding="utf-8", errors="replace")  # noqa: SIM115
                self._spill.write(self._tail)
            self._spill.write(text)
        except OSError as error:
            self._spill_failure = f"they could not be saved: {error.strerror}"
