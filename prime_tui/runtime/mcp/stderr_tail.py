"""The end of what a server writes to stderr, which is kept for errors and never reaches the terminal."""

import asyncio
import contextlib
import os
from collections.abc import Callable
from typing import TextIO

from prime_tui.support.text import printable

_KEPT_BYTES = 2000
_PIPE_BYTES = 1 << 20


class StderrTail:
    def __init__(self, on_end: Callable[[], None]) -> None:
        """`on_end` is called once every copy of `sink` is closed, which is when the server has gone."""
        self._source, sink = os.pipe()
        self.sink: TextIO = os.fdopen(sink, "w")
        self._on_end = on_end
        self._kept = b""
        self._is_open = True
        os.set_blocking(self._source, False)
        asyncio.get_running_loop().add_reader(self._source, self._read)

    def text(self) -> str:
        self._read()
        return printable(self._kept.decode(errors="replace")).strip()

    def close(self) -> None:
        self._read()
        self.sink.close()
        self._stop_reading()

    def _read(self) -> None:
        if not self._is_open:
            return
        with contextlib.suppress(BlockingIOError):
            if data := os.read(self._source, _PIPE_BYTES):
                self._kept = (self._kept + data)[-_KEPT_BYTES:]
            else:
                self._stop_reading()
                self._on_end()

    def _stop_reading(self) -> None:
        if self._is_open:
            self._is_open = False
            asyncio.get_running_loop().remove_reader(self._source)
            os.close(self._source)
