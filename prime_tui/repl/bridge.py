"""Calls from the kernel to the host: out on a comm, and back on the control channel.

The control channel has its own thread, so a reply gets through however busy the cell is.
"""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import itertools
import os
from collections.abc import Iterator
from typing import Any

TARGET = "prime_tui"
REPLY = "prime_tui_reply"
DEADLINE_SECONDS = 120.0

_UNANSWERED = "The host did not answer {} in time. It may or may not have happened."

_Reply = concurrent.futures.Future[Any]
_ids = itertools.count(1)
_pending: dict[int, _Reply] = {}
_requests: dict[int, dict[str, Any]] = {}
_comm: Any = None
_kernel_pid = 0


class HostError(RuntimeError):
    """The host could not do what was asked."""


class LimitReached(HostError):
    """A limit of this tree of agents, which no agent can raise."""


class MergeConflict(HostError):
    """A child's changes clash with its parent's files, which were left as they were."""


class Steered(Exception):
    """The user sent a message, which ends a wait. Whatever was awaited goes on."""


def connect(kernel: Any) -> None:
    import comm

    global _comm, _kernel_pid
    kernel.control_handlers[REPLY] = _on_reply
    _comm = comm.create_comm(target_name=TARGET)
    _kernel_pid = os.getpid()


def is_kernel() -> bool:
    """False where the host has imported this package."""
    return __package__ == "prime_repl"


def notify(method: str, /, **arguments: Any) -> None:
    """Tell the host something that needs no answer."""
    if os.getpid() == _kernel_pid:
        _comm.send({"method": method, "arguments": arguments})


def call_blocking(method: str, /, **arguments: Any) -> Any:
    with _request(method, arguments) as reply:
        concurrent.futures.wait([reply], DEADLINE_SECONDS)
        return _outcome(reply, _UNANSWERED.format(method))


async def call(method: str, /, **arguments: Any) -> Any:
    with _request(method, arguments) as reply:
        await _until_done(reply, DEADLINE_SECONDS)
        return _outcome(reply, _UNANSWERED.format(method))


async def wait_for(what: str, method: str, timeout: float | None = None, /, **arguments: Any) -> Any:
    """A call that lasts as long as other work does. It pauses the cell's deadline, and a steer ends it."""
    with _request(method, arguments, what, steerable=True) as reply:
        await _until_done(reply, timeout)
        return _outcome(reply, f"Stopped waiting for {what} after {timeout} s. It goes on; you can wait again.")


async def call_slowly(what: str, method: str, /, **arguments: Any) -> Any:
    """A call whose deadlines the host keeps. It pauses the cell's, and a steer does not throw its work away."""
    with _request(method, arguments, what) as reply:
        await _until_done(reply, None)
        return _outcome(reply, "")


@contextlib.contextmanager
def _request(
    method: str, arguments: dict[str, Any], waits_for: str | None = None, steerable: bool = False
) -> Iterator[_Reply]:
    if os.getpid() != _kernel_pid:
        raise HostError(f"{method} only works in the kernel's own process, not in one that it forked.")
    call_id = next(_ids)
    reply = _pending[call_id] = _Reply()
    try:
        _requests[call_id] = {
            "id": call_id,
            "method": method,
            "arguments": arguments,
            "waits_for": waits_for,
            "steerable": steerable,
        }
        _comm.send(_requests[call_id])
        yield reply
    finally:
        del _requests[call_id]
        if _pending.pop(call_id, None):
            notify("cancel", id=call_id)


async def _until_done(reply: _Reply, timeout: float | None) -> None:
    await asyncio.wait([asyncio.wrap_future(reply)], timeout=timeout)


def _outcome(reply: _Reply, if_late: str) -> Any:
    if not reply.done():
        raise TimeoutError(if_late)
    content = reply.result()
    if "error" not in content:
        return content["value"]
    known: list[type[Exception]] = [ValueError, Steered, *HostError.__subclasses__()]
    kinds = {kind.__name__: kind for kind in known}
    raise kinds.get(content["kind"], HostError)(content["error"])


def _on_reply(_stream: object, _identities: object, message: dict[str, Any]) -> None:
    if "id" not in message["content"]:  # The connection dropped. The host knows which of these it has had.
        for request in list(_requests.values()):
            _comm.send(request)
    elif reply := _pending.pop(message["content"]["id"], None):
        reply.set_result(message["content"])
