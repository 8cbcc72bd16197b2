"""Wakes the other processes on a store after a commit, so that none of them has to poll quickly.

Each process listens on a FIFO of its own. A ring carries nothing: the store says what changed.
"""

import asyncio
import contextlib
import errno
import os
import secrets
from collections.abc import Callable, Iterator
from pathlib import Path

from prime_tui.support.paths import private_dir

_WATCHING = ".watching"


class Wakeups:
    def __init__(self, folder: Path) -> None:
        # A FIFO only connects processes of one machine, and a home can be shared by several.
        self._folder = private_dir(folder / os.uname().nodename)
        self._name = f"{os.getpid()}-{secrets.token_hex(4)}"
        self._path = self._folder / self._name
        self._descriptor: int | None = None

    def listen(self, on_ring: Callable[[], None]) -> None:
        # Opened under a hidden name first: a FIFO with no reader is taken for a dead process's.
        hidden = self._folder / f".{self._name}"
        try:
            os.mkfifo(hidden, 0o600)
        except OSError:
            return  # No FIFOs on this file system. The feed's slow poll still sees every change.
        descriptor = self._descriptor = os.open(hidden, os.O_RDWR | os.O_NONBLOCK)
        hidden.rename(self._path)

        def answer() -> None:
            with contextlib.suppress(BlockingIOError):
                os.read(descriptor, 65_536)
            on_ring()

        asyncio.get_running_loop().add_reader(descriptor, answer)

    def ring(self) -> None:
        for _, descriptor in self._listeners():
            with contextlib.suppress(OSError):  # A full FIFO has rung enough.
                os.write(descriptor, b".")

    def other_pids(self) -> list[int]:
        return sorted({int(name.partition("-")[0]) for name, _ in self._listeners()})

    def mark_watching(self, is_watching: bool) -> None:
        """Tell owners that a screen is open, so that they flush drafts often."""
        with contextlib.suppress(OSError):
            self._path = self._path.rename(self._folder / (self._name + _WATCHING if is_watching else self._name))

    def anyone_watching(self) -> bool:
        return any(name.endswith(_WATCHING) for name in self._names())

    def close(self) -> None:
        if self._descriptor is not None:
            asyncio.get_running_loop().remove_reader(self._descriptor)
            self._path.unlink(missing_ok=True)
            os.close(self._descriptor)
            self._descriptor = None

    def _names(self) -> list[str]:
        try:
            return [name for name in os.listdir(self._folder) if not name.startswith(".")]
        except OSError:
            return []

    def _listeners(self) -> Iterator[tuple[str, int]]:
        for name in self._names():
            if name.startswith(self._name):
                continue
            try:
                descriptor = os.open(self._folder / name, os.O_WRONLY | os.O_NONBLOCK)
            except OSError as error:
                if error.errno == errno.ENXIO:
                    (self._folder / name).unlink(missing_ok=True)
                continue
            try:
                yield name, descriptor
            finally:
                os.close(descriptor)
