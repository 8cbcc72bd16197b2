"""A job that outlives its owner. Nobody may be there to see it end, so it writes down its own exit code."""

import asyncio
import os
import signal
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import psutil

from prime_tui.kernel.interpreter import KernelError
from prime_tui.repl import processes
from prime_tui.support.paths import open_private

_POLL_SECONDS = 0.25
_RECORD_EXIT = 'file=$1; shift; "$@"; code=$?; umask 077; echo $code > "$file"'
# Children of this process, kept so that they can be reaped.
_children: dict[int, subprocess.Popen[bytes]] = {}


@dataclass(frozen=True)
class DetachedProcess:
    pid: int
    started: float
    log: Path

    @classmethod
    def start(cls, argv: list[str], cwd: str, environment: Mapping[str, str], log: Path) -> "DetachedProcess":
        try:
            with open(open_private(log, os.O_WRONLY | os.O_APPEND), "ab") as output:
                child = subprocess.Popen(
                    ["/bin/sh", "-c", _RECORD_EXIT, "job", str(log.with_suffix(".exit")), *argv],
                    cwd=cwd,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                )
        except OSError as error:
            raise KernelError(f"Cannot start the job: {error}.") from error
        _children[child.pid] = child
        return cls(child.pid, psutil.Process(child.pid).create_time(), log)

    async def wait(self) -> int | None:
        while self._is_running():  # noqa: ASYNC110 - only a parent can be told of an exit
            await asyncio.sleep(_POLL_SECONDS)
        child = _children.pop(self.pid, None)
        signalled = child.wait() if child else None
        try:
            return int(self.log.with_suffix(".exit").read_text())
        except (OSError, ValueError):
            return signalled

    async def terminate(self) -> None:
        if self._is_running():
            processes.signal_group(self.pid, signal.SIGTERM)
            await asyncio.sleep(_POLL_SECONDS)
            await asyncio.to_thread(processes.kill_families, {self.pid})

    def _is_running(self) -> bool:
        try:
            process = psutil.Process(self.pid)
            # Start times drift a little when the clock is adjusted.
            return abs(process.create_time() - self.started) < 5 and process.status() != psutil.STATUS_ZOMBIE
        except psutil.Error:
            return False
