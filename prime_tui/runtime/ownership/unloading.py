"""Which idle agents to unload. Their kernels are saved, and whatever is addressed to them loads them again."""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import dataclass

import psutil

from prime_tui.core.config import KernelConfig


@dataclass(frozen=True)
class Loaded:
    session_id: str
    idle_since: float | None
    """None while it has a run or a job."""
    kernel_pid: int | None


def choose_to_unload(agents: Sequence[Loaded], config: KernelConfig, measures_memory: bool) -> set[str]:
    """Those idle for too long, and then the least recently used, while kernels are too many or too large."""
    memory = {
        each.session_id: _private_bytes(each.kernel_pid) if measures_memory else 0 for each in agents if each.kernel_pid
    }
    chosen = set()
    for agent in sorted(
        (each for each in agents if each.idle_since is not None), key=lambda each: each.idle_since or 0
    ):
        is_over = len(memory) > config.max_live or sum(memory.values()) > config.max_memory_mb * 1_000_000
        if time.time() - (agent.idle_since or 0) >= config.unload_after or (is_over and agent.kernel_pid):
            chosen.add(agent.session_id)
            memory.pop(agent.session_id, None)
    return chosen


def return_free_memory() -> None:
    """glibc keeps the freed pages between live ones, so a process that runs for days would only grow."""
    import ctypes  # Imported late, so that a launch is quicker.

    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def _private_bytes(pid: int) -> int:
    """Forked kernels share most of their pages, which unloading one would not free."""
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        with contextlib.suppress(psutil.AccessDenied):
            return int(process.memory_full_info().uss)
        return int(process.memory_info().rss)
    return 0
