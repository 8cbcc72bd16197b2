"""`shutdown`: ending every process that uses a store."""

import asyncio
import contextlib
import os
import signal
import time

import psutil

from prime_tui.runtime.ownership.background_process import background_owners
from prime_tui.store.wakeups import Wakeups
from prime_tui.support.errors import PrimeError
from prime_tui.support.paths import Home

_SHUTDOWN_SECONDS = 120


async def end_all_processes(home: Home) -> int:
    """Returns how many there were. It does not open the store, so it works when that needs a migration, too."""
    lock = str((home.data_dir / "store.lock").resolve())
    others = set(background_owners(home))
    for pid in set(Wakeups(home.data_dir / "doorbells").other_pids()) - {os.getpid()}:
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            if any(file.path == lock for file in process.open_files()):  # In a container, a pid can be anyone's.
                others.add(process)
    for process in others:
        with contextlib.suppress(psutil.Error):
            process.send_signal(signal.SIGTERM)
    deadline = time.monotonic() + _SHUTDOWN_SECONDS
    while alive := [each.pid for each in others if _is_alive(each)]:
        if time.monotonic() > deadline:
            raise PrimeError(f"Still running after {_SHUTDOWN_SECONDS} s: {', '.join(map(str, alive))}.")
        await asyncio.sleep(0.05)
    return len(others)


def _is_alive(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
