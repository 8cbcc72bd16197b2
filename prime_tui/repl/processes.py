"""Finding and ending the processes that a kernel or a job has started. Standard library only."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
from typing import NamedTuple

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_KILL_ROUNDS = 20


class _Process(NamedTuple):
    pid: int
    parent: int
    session: int


def adopt_orphans() -> None:
    """On Linux, become the parent of descendants that daemonise, so that they can still be found."""
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def die_with_parent() -> None:
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def kill_families(leaders: set[int]) -> None:
    """Kill the members of the sessions that these pids lead and all their descendants, sparing the caller."""
    # More than one round, because a victim may fork between the listing and the signal.
    for _ in range(_KILL_ROUNDS):
        table = _living()
        doomed = {each.pid for each in table if each.session in leaders}
        while more := {each.pid for each in table if each.parent in doomed} - doomed:
            doomed |= more
        doomed.discard(os.getpid())
        if not doomed:
            return
        for pid in doomed:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL)


def signal_group(leader: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, number)


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, int(value), 0, 0, 0)


def _living() -> list[_Process]:
    return _from_proc() if sys.platform == "linux" else _from_ps()


def _from_proc() -> list[_Process]:
    table = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, ValueError), open(f"/proc/{name}/stat", "rb") as file:
            state, parent, _, session = file.read().rpartition(b")")[2].split()[:4]
            if state != b"Z":
                table.append(_Process(int(name), int(parent), int(session)))
    return table


def _from_ps() -> list[_Process]:
    table = []
    for line in subprocess.check_output(["/bin/ps", "-axo", "pid=,ppid=,state="]).splitlines():
        with contextlib.suppress(OSError, ValueError):
            pid, parent, state = line.split()
            if not state.startswith(b"Z"):
                table.append(_Process(int(pid), int(parent), os.getsid(int(pid))))
    return table
