"""Makes SIGINT end a cell whatever it is doing.

Stock ipykernel does not wake a cell that is parked in an `await`, nor break into blocking code in a
cell that has one.
"""

from __future__ import annotations

import asyncio
import contextlib
import signal
import threading
from types import FrameType
from typing import Any

from . import event_loops

_RETRY_SECONDS = 0.05


class Interrupts:
    def __init__(self, kernel: Any) -> None:
        self._cell: asyncio.Task[object] | None = None
        self._received = 0
        # ipykernel's own handlers can raise inside its machinery, which loses the reply or ends the kernel.
        kernel.pre_handler_hook = kernel.post_handler_hook = lambda: None
        kernel._cancel_on_sigint = lambda _: contextlib.nullcontext()

    def arm(self) -> None:
        """Call from the task that runs the cell."""
        self._cell = asyncio.current_task()
        self._received = 0
        signal.signal(signal.SIGINT, self._on_signal)

    def disarm(self) -> None:
        self._cell = None

    def _on_signal(self, _number: int, frame: FrameType | None) -> None:
        cell = self._cell
        if cell is None:
            return
        loop = cell.get_loop()
        running = event_loops.blocked_task() or asyncio.current_task(loop)
        if running is cell and not _is_in_a_cell(frame):
            # IPython is about to start the code, or has just finished it.
            threading.Timer(_RETRY_SECONDS, self._repeat, [cell]).start()
            return
        self._received += 1
        if running is cell:
            # The second signal gets past `except KeyboardInterrupt`.
            raise KeyboardInterrupt if self._received == 1 else asyncio.CancelledError
        loop.call_soon_threadsafe(cell.cancel)
        if running is not None:
            # A KeyboardInterrupt in any other task would stop the kernel's event loop.
            raise asyncio.CancelledError

    def _repeat(self, cell: object) -> None:
        if self._cell is cell:
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)


def _is_in_a_cell(frame: FrameType | None) -> bool:
    """Under a cell's top level: IPython calls functions of cells too, as when it formats their exceptions."""
    while frame and not (
        frame.f_code.co_filename.startswith("<cell") and frame.f_code.co_name.startswith(("<module", "<cell"))
    ):
        frame = frame.f_back
    return frame is not None
