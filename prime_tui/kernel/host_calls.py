"""Answers a kernel's calls to the host. Each one resolves or fails: none is left hanging."""

import asyncio
import contextlib
import inspect
import itertools
import logging
from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from prime_tui.kernel.cell import Cell
from prime_tui.support.codec import to_plain
from prime_tui.support.errors import PrimeError, UsageError

log = logging.getLogger(__name__)

HostCalls = Mapping[str, Callable[..., Awaitable[object]]]
"""By method name. Arguments arrive as keywords; the result goes back as JSON."""
FUNCTION_PREFIX = "function."
"""A call under this prefix is also an async function in the kernel, with the rest of its name."""

_STEERED = "The user sent a message, so this cell stopped waiting for {}. That work goes on, and its end will wake you."


_REPLY_LOST = "That call was carried out, but its reply was lost when the connection dropped."
_REPLIES_KEPT = 16
_calling_cell: ContextVar[Cell | None] = ContextVar("calling_cell", default=None)


def caller_is_listening() -> bool:
    """For a handler: false once the cell that made the call has ended, as after a `gather` that failed."""
    cell = _calling_cell.get()
    return cell is not None and not cell.has_ended


@dataclass(frozen=True)
class _Call:
    task: asyncio.Task[None]
    waits_for: str | None
    """Only for a wait that a steer ends."""


class CallServer:
    def __init__(
        self, handlers: HostCalls, send_reply: Callable[[dict[str, Any]], object], may_repeat: bool = False
    ) -> None:
        """With `may_repeat`, a call or its reply can be lost, and the kernel then sends the call again."""
        self._handlers = handlers
        self._send = send_reply
        self._replies: dict[int, dict[str, Any] | None] | None = {} if may_repeat else None
        self._calls: dict[int, _Call] = {}
        self._is_steered = False

    def accept(self, request: dict[str, Any], cell: Cell | None) -> None:
        call_id, waits_for = request["id"], request["waits_for"] if request["steerable"] else None
        if call_id in self._calls:
            return
        if self._replies and call_id in self._replies:
            self._send(self._replies[call_id] or {"id": call_id, "kind": "HostError", "error": _REPLY_LOST})
            return
        self._calls[call_id] = _Call(asyncio.create_task(self._answer(request, cell)), waits_for)
        if waits_for and self._is_steered:
            self.set_steered(True)

    def cancel(self, call_id: int) -> None:
        if call := self._calls.pop(call_id, None):
            call.task.cancel()

    def set_steered(self, is_steered: bool) -> None:
        """While a steer from the user is waiting, no call may wait on other work."""
        self._is_steered = is_steered
        for call_id, call in list(self._calls.items()):
            if is_steered and call.waits_for:
                self.cancel(call_id)
                self._send_reply({"id": call_id, "kind": "Steered", "error": _STEERED.format(call.waits_for)})

    def close(self) -> None:
        for call_id in list(self._calls):
            self.cancel(call_id)

    def _send_reply(self, reply: dict[str, Any]) -> None:
        if self._replies is not None:
            self._replies[reply["id"]] = reply
            for old in itertools.islice(reversed(self._replies), _REPLIES_KEPT, _REPLIES_KEPT + 1):
                self._replies[old] = None
        self._send(reply)

    async def _answer(self, request: dict[str, Any], cell: Cell | None) -> None:
        waits_for = request["waits_for"]
        _calling_cell.set(cell)
        reply: dict[str, Any]
        try:
            with cell.waiting_for(waits_for) if cell and waits_for else contextlib.nullcontext():
                reply = {"value": to_plain(await self._call(request["method"], request["arguments"]))}
        except PrimeError as error:
            reply = {
                "kind": "ValueError" if isinstance(error, UsageError) else type(error).__name__,
                "error": str(error),
            }
        except Exception as error:
            log.exception("The host call %s failed", request["method"])
            reply = {"kind": "HostError", "error": f"{request['method']} failed in the host: {error!r}"}
        if self._calls.pop(request["id"], None):
            self._send_reply({"id": request["id"], **reply})

    async def _call(self, method: str, arguments: dict[str, Any]) -> object:
        if method not in self._handlers:
            raise PrimeError(f"The host has no call named {method}.")
        try:
            inspect.signature(self._handlers[method]).bind(**arguments)
        except TypeError as error:
            raise UsageError(f"{method}: {error}") from None
        return await self._handlers[method](**arguments)
