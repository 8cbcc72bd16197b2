"""One execution: what it has produced so far, and its deadline."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterator

from prime_tui.core.events import Action, CellResult, CellStatus, Image
from prime_tui.kernel.output import Output

MAX_IMAGES = 8
MAX_ACTIONS = 100
"""Of each kind, so that many reads cannot hide an edit."""


class Cell:
    def __init__(self, code: str, timeout: float, output: Output, on_change: Callable[["Cell"], None]) -> None:
        self.code = code
        self.timeout = timeout
        self.output = output
        self.status: CellStatus = "interrupted"
        self.has_ended = False
        self.images: list[Image] = []
        self.actions: list[Action] = []
        self.current: Action | None = None
        """A call that is still going."""
        self.waits: list[str] = []
        self._on_change = on_change
        self._started = time.monotonic()
        self._deadline = self._started + timeout
        self._paused_at = 0.0
        self._deadline_moved = asyncio.Event()

    @property
    def waiting_for_what(self) -> str:
        distinct = list(dict.fromkeys(self.waits))
        return ", ".join(distinct[:2]) + (f" and {len(distinct) - 2} more" if len(distinct) > 2 else "")

    def changed(self) -> None:
        self._on_change(self)

    def add_action(self, action: Action) -> None:
        self.current = None
        if sum(each.kind == action.kind for each in self.actions) < MAX_ACTIONS:
            self.actions.append(action)
        self.changed()

    def add_image(self, image: Image) -> None:
        if len(self.images) < MAX_IMAGES:
            self.images.append(image)
        else:
            self.output.write_line(f"[{image.name} is not shown: a cell can show {MAX_IMAGES} images]")

    def start_clock(self) -> None:
        """Starting the kernel does not count against the cell."""
        self._started = time.monotonic()
        self._deadline = self._started + self.timeout

    def allow(self, seconds: float) -> None:
        """Make room for a command that has a longer timeout of its own, and for reporting it."""
        self._deadline = max(self._deadline, time.monotonic() + seconds + 5)

    @contextlib.contextmanager
    def waiting_for(self, what: str) -> Iterator[None]:
        """Waiting is not running: the deadline stands still."""
        if not self.waits:
            self._paused_at = time.monotonic()
        self.waits.append(what)
        self.changed()
        try:
            yield
        finally:
            self.waits.remove(what)
            if not self.waits:
                self._deadline += time.monotonic() - self._paused_at
                self._deadline_moved.set()
            self.changed()

    async def overdue(self) -> None:
        while self.waits or time.monotonic() < self._deadline:
            self._deadline_moved.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(None if self.waits else self._deadline - time.monotonic()):
                    await self._deadline_moved.wait()

    def result(self, call_id: str) -> CellResult:
        seconds = round(time.monotonic() - self._started, 3)
        output = self.output.finish()
        return CellResult(
            call_id, self.status, output, tuple(self.images), tuple(self.actions), seconds, self.output.spill
        )
