"""One ordered, bounded stream for all that a cell prints, from Python, C or a subprocess."""

from __future__ import annotations

import codecs
import contextlib
import ctypes
import fcntl
import io
import os
import select
import sys
import threading
import time
from typing import Any

SENT_IN_FULL = 10_000_000
"""Characters per cell. Past them only the most recent go on to the host."""
_TAIL = 20_000
_TAIL_SECONDS = 0.25
_BUSY_PIPE_BYTES, _IDLE_PIPE_BYTES = 1 << 20, 1 << 16
_F_SETPIPE_SZ = 1031
_IONBF = 2


class CellOutput(io.TextIOBase):
    encoding = "utf-8"
    errors = "replace"

    def __init__(self, stream: Any, pipe: int) -> None:
        self._stream = stream
        self._pipe = pipe
        self._pid = os.getpid()
        self._lock = threading.RLock()
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._room = SENT_IN_FULL
        self._tail = ""
        self._dropped = 0
        self._writes = self._flushed_writes = 0
        self._tail_sent = 0.0
        self.buffer = open(1, "wb", buffering=0, closefd=False)  # noqa: SIM115

    @classmethod
    def install(cls) -> CellOutput:
        """ipykernel's own capture of descriptors is not synchronised with the end of a cell, and loses lines."""
        read_end, write_end = os.pipe()
        os.set_blocking(read_end, False)
        os.dup2(write_end, 1)
        os.dup2(write_end, 2)
        os.close(write_end)
        _unbuffer_c_output()
        stream: Any = sys.stdout
        stream.flush_interval = 0.05
        output = sys.stdout = sys.stderr = cls(stream, read_end)
        threading.Thread(target=output._follow_descriptors, name="output", daemon=True).start()
        return output

    def write(self, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        if os.getpid() != self._pid:
            self.buffer.write(text.encode(errors="replace"))
            return len(text)
        with self._lock:
            self._drain()
            self._forward(text)
        return len(text)

    def flush(self) -> None:
        # The reader thread must not get ahead of a result that ipykernel is about to publish.
        if os.getpid() == self._pid and self._room > 0:
            with self._lock:
                self._drain()
            self._flush_stream()

    def close(self) -> None:
        """Code that closes its stdout must not silence later cells."""

    def fileno(self) -> int:
        return 1

    def writable(self) -> bool:
        return True

    def reconfigure(self, **_: object) -> None:
        """Scripts call this on stdout to ask for UTF-8, which it is already."""

    def begin_cell(self) -> None:
        sys.stdout = sys.stderr = self
        self._room = SENT_IN_FULL
        self._resize_pipe(_BUSY_PIPE_BYTES)

    def end_cell(self) -> None:
        with self._lock:
            self._drain()
            self._send_tail()
        self._resize_pipe(_IDLE_PIPE_BYTES)
        self._flush_stream()

    def _resize_pipe(self, size: int) -> None:
        """Nothing can read it while C code holds the GIL. Pipes share a quota, so it is only large in a cell."""
        with contextlib.suppress(OSError):
            if sys.platform == "linux":
                fcntl.fcntl(self._pipe, _F_SETPIPE_SZ, size)

    def _flush_stream(self) -> None:
        """Each flush waits for another thread, and ipykernel asks for several a cell."""
        if (writes := self._writes) != self._flushed_writes:
            self._stream.flush()
            self._flushed_writes = writes  # Only now, or the cell could end ahead of another thread's flush.

    def _send(self, text: str) -> None:
        if text:
            self._stream.write(text.encode(errors="replace").decode())
            self._writes += 1

    def _follow_descriptors(self) -> None:
        with contextlib.suppress(OSError):
            while select.select([self._pipe], [], []):
                with self._lock:
                    if not self._drain():
                        return

    def _drain(self) -> bool:
        """False once nothing can write to the pipe any more."""
        try:
            data = os.read(self._pipe, 1 << 20)
        except BlockingIOError:
            return True
        self._forward(self._decoder.decode(data))
        return bool(data)

    def _forward(self, text: str) -> None:
        sent = min(len(text), self._room)
        if sent:
            self._room -= sent
            self._send(text[:sent])
        if sent < len(text):
            self._dropped += len(text) - sent
            self._tail = (self._tail + text[max(sent, len(text) - _TAIL) :])[-_TAIL:]
            if time.monotonic() - self._tail_sent > _TAIL_SECONDS:
                self._send_tail()

    def _send_tail(self) -> None:
        if lost := self._dropped - len(self._tail):
            self._send(f"\n[... {lost:,} characters dropped ...]\n")
        self._send(self._tail)
        self._tail, self._dropped, self._tail_sent = "", 0, time.monotonic()


def _unbuffer_c_output() -> None:
    """On a pipe, C's stdout would keep what a cell printed until some later cell filled its buffer."""
    with contextlib.suppress(OSError, ValueError):
        libc = ctypes.CDLL(None)
        stdout = ctypes.c_void_p.in_dll(libc, "__stdoutp" if sys.platform == "darwin" else "stdout")
        libc.setvbuf(stdout, None, _IONBF, ctypes.c_size_t(0))
    if isinstance(sys.__stdout__, io.TextIOWrapper):
        sys.__stdout__.reconfigure(line_buffering=True)
