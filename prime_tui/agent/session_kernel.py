"""A session's kernel through its life: started for the first cell, saved as it goes, and brought back."""

import asyncio
import contextlib
import json
import logging
import time
from pathlib import Path
from typing import Any, Literal, Protocol

from prime_tui.agent.hooks import Hooks
from prime_tui.agent.journal import Journal
from prime_tui.agent.prompts import prompt
from prime_tui.agent.tool import CellCall
from prime_tui.core.config import KernelConfig
from prime_tui.core.events import RUNNING_A_CELL, CellResult, Note
from prime_tui.kernel.cell import Cell
from prime_tui.kernel.host_calls import HostCalls
from prime_tui.kernel.kernel import Kernel
from prime_tui.kernel.output import Output
from prime_tui.kernel.snapshots import Restored, Snapshots
from prime_tui.support.errors import PrimeError
from prime_tui.support.text import duration, plural

log = logging.getLogger(__name__)

# Long enough for a burst of quick cells to pass, and short enough to fall while the model is writing.
SAVE_DELAY_SECONDS = 0.5
_SUSPENDED = "Cut short because prime-tui stopped. Its effects are unknown, and children that it started go on."


class KernelHost(Protocol):
    """Where a session's kernel runs. The runtime provides it."""

    folder: Path

    @property
    def kernel_config(self) -> KernelConfig: ...

    def new_output(self, window: int | None) -> Output: ...

    async def start_kernel(self, host_calls: HostCalls) -> Kernel: ...


class SessionKernel:
    def __init__(self, host: KernelHost, journal: Journal, hooks: Hooks) -> None:
        self._host = host
        self._journal = journal
        self._hooks = hooks
        self.snapshots = Snapshots(host.folder)
        self._kernel: Kernel | None = None
        self._cell: Cell | None = None
        self._turn = asyncio.Lock()
        """A kernel runs one thing at a time: a cell, or the start of a save."""
        self._last_cell = self._saved_cell = 0
        self._watcher: asyncio.Task[None] | None = None
        self._saver: asyncio.Task[None] | None = None
        self._pinning: set[asyncio.Task[None]] = set()
        self._is_steered = False

    @property
    def kernel_pid(self) -> int | None:
        return self._kernel.pid if self._kernel else None

    @property
    def is_running(self) -> bool:
        return bool(self._cell and not self._cell.waits)

    @property
    def is_waiting(self) -> bool:
        return bool(self._cell and self._cell.waits)

    async def revive(self) -> Literal["whole", "in part", "empty"] | None:
        """If the model remembers a kernel that is gone, restore it and say how that went, before any more code."""
        if self._kernel or not (self.snapshots.saved() or self._cells_after(self._last_kernel_note())):
            return None
        self._journal.live.begin("restoring the kernel")
        why = ""
        for key in self.snapshots.saved():
            restored = await self._restore(key)
            if isinstance(restored, Restored):
                await self._journal.append(self._restored_note(restored))
                return "in part" if restored.missing or self._cells_after(restored.key) else "whole"
            why = f", because its snapshot could not be read ({restored})"
        await self._journal.append(Note("kernel", prompt("kernel_lost", why=why), "the kernel's variables are gone"))
        return "empty"

    async def run(self, call_id: str, call: CellCall) -> None:
        """Run a cell and record its result, even if we are cancelled meanwhile."""
        live, timeout = self._journal.live, call.timeout or self._host.kernel_config.cell_timeout
        cell = self._cell = Cell(
            call.code, timeout, self._host.new_output(self._journal.session.context_window), live.show_cell
        )
        kernel = None
        async with self._turn:
            try:
                if self._kernel is None:
                    live.begin("starting the kernel", call_id=call_id)
                    self._adopt(await self._host.start_kernel(self._hooks.host_calls))
                kernel = self._kernel
                assert kernel
                await kernel.offer_skills(await self._hooks.importable_skills())
                await kernel.define_functions()
                live.begin(RUNNING_A_CELL, call_id=call_id)
                await kernel.run(cell)
            finally:
                self._explain(cell, kernel)
                self._cell = None
                self._last_cell = await self._journal.append(cell.result(call_id))
                if self._kernel and (self._saver is None or self._saver.done()):
                    self._saver = asyncio.create_task(self._save_soon())

    async def invoke(self, function: str, **arguments: object) -> Any:
        """Between cells, call a function of `repl` that prints JSON. None if there is no kernel, or it failed."""
        async with self._turn:
            if self._kernel is None:
                return None
            succeeded, output = await self._kernel.invoke(
                function, self._host.kernel_config.snapshot_timeout, **arguments
            )
        with contextlib.suppress(ValueError):
            return json.loads(output.rpartition("\n")[2]) if succeeded else None
        return None

    async def pin(self, event_id: int, sparing: int | None = None, *, wait: bool = False) -> None:
        """Keep the kernel's present state as that of an event, for a rewind. No cell waits for the save."""
        async with self._turn:
            key = self._last_cell or max(self.snapshots.saved(), default=0)
            if self._last_cell and key not in self.snapshots.saved() and (wait or self._saved_cell != key):
                await self._save(wait=wait)
        if not key or key in self.snapshots.saved():
            self.snapshots.pin(event_id, key, self._host.kernel_config, sparing)
        elif self._saved_cell == key:
            self._pinning.add(task := asyncio.create_task(self._pin_once_saved(event_id, key)))
            task.add_done_callback(self._pinning.discard)

    async def _pin_once_saved(self, event_id: int, key: int) -> None:
        config = self._host.kernel_config
        deadline = time.monotonic() + config.snapshot_timeout
        while key not in self.snapshots.saved():
            if self._kernel is None or time.monotonic() > deadline:
                return
            await asyncio.sleep(0.02)
        self.snapshots.pin(event_id, key, config)

    async def go_back_to(self, event_id: int, as_of: int) -> None:
        await self.close(keeps_state=False)
        self.snapshots.start_from(self.snapshots, event_id, as_of)

    def set_steered(self, is_steered: bool) -> None:
        self._is_steered = is_steered
        if self._kernel:
            self._kernel.calls.set_steered(is_steered)

    async def close(self, *, keeps_state: bool) -> bool:
        """End the kernel, with a last snapshot or with none at all. False if there was no state."""
        had_state = bool(self._kernel or self.snapshots.saved())
        if keeps_state:
            async with self._turn:
                await self._save(wait=True)
        kernel, self._kernel = self._kernel, None
        for task in filter(None, (self._watcher, self._saver)):
            task.cancel()
        if kernel:
            await kernel.close()
        if not keeps_state:
            self.snapshots.forget()
            self._last_cell = 0
        return had_state

    def _adopt(self, kernel: Kernel) -> None:
        kernel.calls.set_steered(self._is_steered)
        self._kernel = kernel
        self._watcher = asyncio.create_task(self._report_idle_death(kernel))

    async def _restore(self, key: int) -> Restored | str:
        kernel = await self._host.start_kernel(self._hooks.host_calls)
        try:
            await kernel.offer_skills(await self._hooks.importable_skills())
            restored = await self.snapshots.restore(kernel, key, self._host.kernel_config)
            if isinstance(restored, Restored):
                self._last_cell = self._saved_cell = 0
                self._adopt(kernel)
            return restored
        finally:
            if self._kernel is not kernel:
                await kernel.close()

    async def _save_soon(self) -> None:
        while self._kernel and self._saved_cell != self._last_cell:
            await asyncio.sleep(SAVE_DELAY_SECONDS)
            async with self._turn:
                await self._save(wait=False)

    async def _save(self, wait: bool) -> None:
        if self._kernel and self._kernel.is_alive and self._last_cell:
            key = self._last_cell
            if await self.snapshots.save(self._kernel, key, self._host.kernel_config, wait=wait):
                self._saved_cell = key

    def _last_kernel_note(self) -> int:
        """The event at which the model was last told that its kernel is new."""
        events = reversed(self._journal.events)
        return next((e.id for e in events if isinstance(e.body, Note) and e.body.topic == "kernel"), 0)

    def _cells_after(self, event_id: int) -> int:
        bodies = (event.body for event in self._journal.events if event.id > event_id)
        return sum(isinstance(body, CellResult) and body.status not in ("skipped", "invalid") for body in bodies)

    def _restored_note(self, restored: Restored) -> Note:
        later = self._cells_after(restored.key)
        moment = (
            f"before your last {plural(later, 'cell')}, whose changes to variables are lost"
            if later
            else "after your last cell"
        )
        names = "; ".join(f"{name} ({why})" for name, why in restored.missing.items())
        none_missing = "All of them came back." if restored.count else ""
        text = prompt(
            "kernel_restored",
            count=plural(restored.count, "name"),
            age=duration(time.time() - restored.time),
            moment=moment,
            missing=f"These did not come back: {names}." if names else none_missing,
        )
        return Note("kernel", text, "the kernel was restored, in part" if later or names else "")

    def _explain(self, cell: Cell, kernel: Kernel | None) -> None:
        """Tell the model how the cell ended. What state survived a death, it hears from `revive`."""
        ending = {
            "timeout": f"Timed out after {cell.timeout:g} s. Pass a larger timeout, or use a background job.",
            "interrupted": _SUSPENDED if self._journal.is_suspending else self._journal.interruption,
        }.get(cell.status, "")
        if kernel is None:
            cell.status, words = "skipped", "Not run: the kernel had not started."
        elif kernel.is_alive:
            words = ending and (
                ending if self._journal.is_suspending else f"{ending} The kernel and its variables are intact."
            )
        else:
            cause = "did not stop when asked, and was killed." if ending else kernel.cause_of_death()
            words = f"{ending} The kernel {cause if self._kernel is kernel else 'was restarted by the user.'}".strip()
            log.warning("In %s: %s", self._journal.session.id, words)
            self._kernel = None
        if words:
            cell.output.write_line(f"[{words}]")

    async def _report_idle_death(self, kernel: Kernel) -> None:
        await asyncio.shield(kernel.ended)
        if self._kernel is kernel and self._cell is None:
            self._kernel = None
            words = f"The kernel {kernel.cause_of_death()}"
            log.warning("In %s: %s", self._journal.session.id, words)
            with contextlib.suppress(PrimeError):
                await self._journal.tell_later(Note("kernel_died", words, words.splitlines()[0].rstrip(".").lower()))
