"""`ask_user` and `plan`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from . import bridge
from .values import Verbatim


class Declined(bridge.HostError):
    """The user chose not to answer."""


async def ask_user(
    question: str, options: Iterable[Any] | None = None, multiple: bool = False, default: Any = None
) -> Any:
    """Ask the user, and wait for their answer. Ask only what you cannot find out or safely assume.

    It returns one of `options`, or the user's own words, which they can always give instead. With `multiple`, it
    returns a list. The wait has no deadline. Where nobody can answer, as in a script, `default` is returned;
    without one, the work is left blocked until somebody does.
    """
    if isinstance(options, str):
        raise TypeError('options must be a list, as in ["yes", "no"].')
    by_text = [] if options is None else [(str(each), each) for each in options]
    defaults = default if isinstance(default, (list, tuple, set)) else [default]
    answer = await _wait(
        "your answer",
        "user.ask",
        text=str(question),
        options=[text for text, _ in by_text],
        multiple=bool(multiple),
        default=None if default is None else [str(each) for each in defaults],
    )
    if answer["how"] == "declined":
        raise Declined("The user chose not to answer. Decide for yourself, and say what you assumed.")
    if answer["how"] == "default":
        print(f"Nobody can answer now, so the default was taken: {default!r}")
        return list(defaults) if multiple else default
    print(f"The user answered: {'; '.join(answer['choices'])}")
    chosen = [dict(by_text).get(each, each) for each in answer["choices"]]
    return chosen if multiple else chosen[0]


class Plan:
    """Your checklist, which the user sees, and proposing a plan for them to approve.

    `.set(["step", ...])`, `.done(n)`, `await .propose(markdown)`
    """

    def set(self, steps: Iterable[str]) -> Verbatim:
        """Replace the checklist. Steps that were done, and are worded the same, stay done. [] removes it."""
        if isinstance(steps, str):
            raise TypeError('plan.set takes a list, as in ["Read the parser", "Fix it"].')
        return Verbatim(bridge.call_blocking("plan.set", steps=[str(each) for each in steps]))

    def done(self, n: int, *more: int) -> Verbatim:
        """Tick off steps by their numbers, counted from 1."""
        return Verbatim(bridge.call_blocking("plan.done", numbers=[int(each) for each in (n, *more)]))

    async def propose(self, markdown: str) -> bool:
        """Show the user a plan, and wait until they approve it, edit it or send it back. True if it is approved."""
        review = await _wait("your review of its plan", "plan.propose", text=str(markdown))
        print(review["text"])
        return bool(review["approved"])

    def __repr__(self) -> str:
        return "<plan: see help(plan)>"


async def _wait(what: str, method: str, **arguments: Any) -> Any:
    try:
        return await bridge.wait_for(what, method, **arguments)
    except bridge.Steered:
        raise bridge.Steered("The user sent a message instead, which you will read next.") from None
