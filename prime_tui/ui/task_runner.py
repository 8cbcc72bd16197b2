"""Runs what a key asks for, off the message loop. A failure becomes a notice, and the app goes on."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine, Iterator
from typing import Any

from textual.app import App
from textual.dom import DOMNode

from prime_tui.ui.type_ahead import HeldKeys

Work = Coroutine[Any, Any, object]


class TaskRunner:
    def __init__(self, app: App[Any], held_keys: HeldKeys, report: Callable[[Exception], None]) -> None:
        self.held_keys = held_keys
        self.ready_for_keys = asyncio.Event()
        """A dialog sets this once it can take an answer."""
        self._app = app
        self._report = report
        self._turn = asyncio.Lock()
        self._holds_after_answers = False

    async def attempt(self, work: Work) -> None:
        try:
            await work
        except Exception as error:
            self._report(error)

    def start(self, work: Work, owner: DOMNode | None = None) -> None:
        """In the background, for as long as its owner lives."""
        (owner or self._app).run_worker(self.attempt(work), description="")

    def in_order(self, work: Work) -> None:
        """After all that was asked for earlier: an Escape must not overtake a prompt."""

        async def in_turn() -> None:
            async with self._turn:
                await work

        self.start(in_turn())

    def before_next_key(self, work: Work) -> None:
        """Like `in_order`, and keys wait until the work has ended or asks a question."""
        ready = self.ready_for_keys = asyncio.Event()

        async def run() -> None:
            try:
                await work
            finally:
                ready.set()

        self.held_keys.hold_until(ready.wait())
        self.in_order(run())

    @contextlib.contextmanager
    def holding_keys_after_answers(self) -> Iterator[None]:
        """For quick work. What is typed after one of its dialogs waits for its next dialog or its end."""
        self._holds_after_answers = True
        try:
            yield
        finally:
            self._holds_after_answers = False
            self.ready_for_keys.set()

    def on_dialog_answered(self) -> None:
        if self._holds_after_answers:
            self.ready_for_keys.set()
            self.ready_for_keys = asyncio.Event()
            self.held_keys.hold_until(self.ready_for_keys.wait())
