"""One foreground shell command: its process, and the bounded capture of its output."""

from __future__ import annotations

import collections
import concurrent.futures
import os
import select
import shutil
import signal
import subprocess
import threading
import time

from . import bridge, processes

KEPT_BYTES = 8_000_000
"""Of the start of the output, and as much again of its end."""
_POLL_SECONDS = 0.05


def shell_argv(command: str) -> list[str]:
    return [shutil.which("bash") or "/bin/sh", "-c", command]


class Command:
    def __init__(self, command: str, cwd: str | os.PathLike[str] | None) -> None:
        self._command = command
        self._head = bytearray()
        self._tail: collections.deque[bytes] = collections.deque()
        self._tail_size = 0
        self._dropped = 0
        self._lock = threading.Lock()
        self.exit_code: concurrent.futures.Future[int] = concurrent.futures.Future()
        pipe, write_end = os.pipe()
        try:
            # Its own group, to be killed as a whole; the kernel's session, to end with the kernel.
            self._process = subprocess.Popen(
                shell_argv(command),
                stdin=subprocess.DEVNULL,
                stdout=write_end,
                stderr=write_end,
                cwd=cwd,
                preexec_fn=os.setpgrp,  # noqa: PLW1509 - `process_group` needs Python 3.11
            )
        except BaseException:
            os.close(pipe)
            raise
        finally:
            os.close(write_end)
        threading.Thread(target=self._follow, args=(pipe,), name="bash", daemon=True).start()

    @property
    def output(self) -> str:
        with self._lock:
            gap = f"\n[... {self._dropped:,} bytes dropped ...]\n".encode() if self._dropped else b""
            return b"".join([self._head, gap, *self._tail]).decode(errors="replace")

    def kill(self) -> None:
        """SIGTERM first, so that a program such as git can remove its lock files."""
        processes.signal_group(self._process.pid, signal.SIGTERM)
        concurrent.futures.wait([self.exit_code], 0.5)
        processes.signal_group(self._process.pid, signal.SIGKILL)
        concurrent.futures.wait([self.exit_code], 0.5)

    def _follow(self, pipe: int) -> None:
        """The command ends when its process does. A server that it left behind may hold the pipe for days."""
        poller = select.poll()
        poller.register(pipe, select.POLLIN)
        shown_at, has_news = 0.0, True
        with open(pipe, "rb", buffering=0) as stream:
            while True:
                has_ended = self._process.poll() is not None
                if poller.poll(0 if has_ended else _POLL_SECONDS * 1000):
                    if not (data := stream.read(1 << 20)):
                        break
                    self._keep(data)
                    has_news = True
                if has_ended:
                    break
                if has_news and time.monotonic() - shown_at > 2 * _POLL_SECONDS:
                    bridge.notify("progress", kind="bash", target=self._command, detail=self._last_lines())
                    shown_at, has_news = time.monotonic(), False
            self.exit_code.set_result(self._process.wait())
            while stream.read(65_536):
                pass

    def _last_lines(self) -> str:
        return (self._tail[-1] if self._tail else self._head)[-4000:].decode(errors="replace")

    def _keep(self, data: bytes) -> None:
        with self._lock:
            if len(self._head) < KEPT_BYTES:
                self._head += data
                return
            self._tail.append(data)
            self._tail_size += len(data)
            while self._tail_size > KEPT_BYTES:
                oldest = len(self._tail.popleft())
                self._tail_size -= oldest
                self._dropped += oldest
