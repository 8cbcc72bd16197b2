"""The record of runs: one JSON line when each starts and one when it ends, on disk before anything goes on."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Literal

from prime_tui.evals.workspace import RESULTS_FILE
from prime_tui.support.codec import from_json, to_json
from prime_tui.support.errors import UsageError
from prime_tui.support.file_lock import FileLock

Status = Literal["passed", "failed", "error", "unfinished", "started"]
"""The model has "failed"; an "error" is the infrastructure's. The budget or the user leaves a run "unfinished"."""


@dataclass(frozen=True, kw_only=True)
class Run:
    key: str
    """Of the task's content, the configuration and the repeat."""
    configuration: str
    task: str
    content: str
    """The same for tasks that differ only in their ids."""
    repeat: int
    status: Status = "started"
    score: float | None = None
    """From 0 to 1, for a run that was scored. Only 1 is a pass. Release 0.1.0 did not write it."""
    reason: str = ""
    answer: str = ""
    session: str = ""
    session_name: str = ""
    tokens: int = 0
    cost: float | None = 0.0
    seconds: float = 0.0
    lessons: tuple[int, ...] = ()
    """In force when it ended."""

    @property
    def has_passed(self) -> bool:
        return self.status == "passed"

    @property
    def points(self) -> float:
        return float(self.has_passed) if self.score is None else self.score

    @property
    def is_scored(self) -> bool:
        return self.status in ("passed", "failed")


class Results:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._runs: dict[tuple[str, str], Run] = {}
        self._scored: dict[str, Run] = {}
        file.seek(0)
        data = file.read()
        for line in data.splitlines():
            with contextlib.suppress(ValueError):  # A line that a crash cut short. Its run is done again.
                self._remember(from_json(Run, line.decode()))
        if data and not data.endswith(b"\n"):
            file.write(b"\n")

    @classmethod
    @contextlib.contextmanager
    def open(cls, folder: Path) -> Iterator["Results"]:
        with contextlib.ExitStack() as stack:
            lock = FileLock(folder / RESULTS_FILE)
            stack.callback(lock.release)
            try:
                if not lock.acquire():
                    raise UsageError(f"Another evaluation is writing to {folder}. Wait for it, or use --out.")
                file = stack.enter_context((folder / RESULTS_FILE).open("a+b"))
            except OSError as error:
                raise UsageError(f"Cannot write results to {folder}: {error.strerror}.") from None
            yield cls(file)

    @property
    def runs(self) -> list[Run]:
        """Every attempt, including those that were tried again."""
        return list(self._runs.values())

    def scored(self, key: str) -> Run | None:
        return self._scored.get(key)

    def add(self, run: Run) -> None:
        self._file.write(to_json(run).encode() + b"\n")
        self._file.flush()
        os.fsync(self._file.fileno())
        self._remember(run)

    def clear(self) -> None:
        self._file.truncate(0)
        self._runs.clear()
        self._scored.clear()

    def _remember(self, run: Run) -> None:
        self._runs[run.key, run.session] = run
        if run.is_scored:
            self._scored[run.key] = run
