"""Lets `asyncio.run` work in a cell, and in the code that it calls, although the kernel's own loop is running.

The kernel's loop is set aside meanwhile, as it would be for any other blocking call.
"""

from __future__ import annotations

import asyncio
import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any

_blocked_tasks: list[asyncio.Task[Any] | None] = []


def install() -> None:
    runners: Any = asyncio.runners
    vars(asyncio)["run"] = runners.run = _nestable(runners.run)
    if hasattr(runners, "Runner"):
        runners.Runner.run = _nestable(runners.Runner.run)
    loops: Any = asyncio.BaseEventLoop
    run_until_complete = _nestable(loops.run_until_complete)

    @functools.wraps(run_until_complete)
    def on_any_loop(loop: Any, future: Any) -> Any:
        # `asyncio.get_event_loop()` gives the kernel's loop, which cannot be entered twice.
        if loop.is_running() and loop is asyncio._get_running_loop() and asyncio.iscoroutine(future):
            return asyncio.run(future)
        return run_until_complete(loop, future)

    loops.run_until_complete = on_any_loop


def blocked_task() -> asyncio.Task[Any] | None:
    """The task of the kernel's loop that is inside such a call now."""
    return _blocked_tasks[0] if _blocked_tasks else None


def _nestable(run: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(run)
    def nested(*arguments: Any, **options: Any) -> Any:
        with _running_loop_set_aside():
            return run(*arguments, **options)

    return nested


@contextlib.contextmanager
def _running_loop_set_aside() -> Iterator[None]:
    loop: Any = asyncio._get_running_loop()
    if loop is None:
        yield
        return
    task = asyncio.current_task(loop)
    blocked = _blocked_tasks if threading.current_thread() is threading.main_thread() else []
    blocked.append(task)
    if task:
        asyncio._leave_task(loop, task)
    asyncio._set_running_loop(None)
    try:
        yield
    finally:
        asyncio.set_event_loop(loop)
        asyncio._set_running_loop(loop)
        if task:
            asyncio._enter_task(loop, task)
        blocked.pop()
