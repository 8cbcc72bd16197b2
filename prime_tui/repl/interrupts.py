"""Makes SIGINT end a cell whatever it is doing.

Stock ipykernel does not wake a cell that is parked in an `await`, nor break into blocking code in a
cell that has one.
"""

from __future__ import annotations

import asyncio
import signal


class Interrupts:
    def __init__(self) -> None:
        self._cell: asyncio.Task[object] | None = None
        self._received = 0

    def arm(self) -> None:
        """Call from the task that runs the cell. ipykernel puts its own handler back afterwards."""
        self._cell = asyncio.current_task()
        self._received = 0
        signal.signal(signal.SIGINT, self._on_signal)

    def disarm(self) -> None:
        self._cell = None

    def _on_signal(self, *_: object) -> None:
        cell = self._cell
        if cell is None:
            return
        self._received += 1
        loop = cell.get_loop()
        running = asyncio.current_task(loop)
        if running is cell:
            # The second signal gets past `except KeyboardInterrupt`.
            raise KeyboardInterrupt if self._received == 1 else asyncio.CancelledError
        loop.call_soon_threadsafe(cell.cancel)
        if running is not None:
            # A KeyboardInterrupt in any other task would stop the kernel's event loop.
            raise asyncio.CancelledError
