"""An extension's function, as a host call that a cell can await."""

import inspect
import json
import os
from collections.abc import Awaitable, Callable, Iterable

from prime_tui.core.events import Note
from prime_tui.extensions import Refuse, Session
from prime_tui.runtime.extensions.modules import ExtensionFailed, Function
from prime_tui.support.codec import to_plain
from prime_tui.support.errors import PrimeError, UsageError

NO_CALLS = Note("extensions", "The user's extensions no longer add any function to the kernel.")


def as_host_call(function: Function, session: Callable[[], Session]) -> Callable[..., Awaitable[object]]:
    async def call(**arguments: object) -> object:
        try:
            result = await function.call(session(), **arguments)
        except Refuse as refusal:
            raise UsageError(str(refusal)) from None
        except ExtensionFailed as error:
            raise PrimeError(f"The user's extension {function} {error}") from None
        try:
            return json.loads(json.dumps(to_plain(result), default=os.fspath, allow_nan=False))
        except (TypeError, ValueError):
            raise PrimeError(f"The user's extension {function} returned {result!r:.60}, which is not JSON.") from None

    call.__doc__ = f"{function.name}{_signature(function)}\n\n{inspect.getdoc(function.function) or ''}".strip()
    vars(call)["__signature__"] = _signature(function)
    return call


def note_on(functions: Iterable[Function]) -> Note:
    lines = [f"- `await {each.name}{_signature(each)}` {each.summary}".rstrip() for each in functions]
    return (
        Note("extensions", "\n".join(["The user's extensions add these to the kernel:", *lines])) if lines else NO_CALLS
    )


def _signature(function: Function) -> inspect.Signature:
    whole = inspect.signature(function.function)
    return whole.replace(parameters=list(whole.parameters.values())[1:])
