"""A session's kernel through its life: started for the first cell, and replaced when it dies."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Protocol

from prime_tui.agent.journal import Journal
from prime_tui.agent.prompts import prompt
from prime_tui.agent.tool import CellCall
from prime_tui.config import KernelConfig
from prime_tui.events import RUNNING_A_CELL, Note
from prime_tui.kernel.calls import HostCalls
from prime_tui.kernel.cell import Cell
from prime_tui.kernel.kernel import Kernel
from prime_tui.kernel.output import Output

log = logging.getLogger(__name__)


class Site(Protocol):
    """Where a session works. The runtime provides it."""

    @property
    def kernel_config(self) -> KernelConfig: ...

    def briefing(self) -> list[Note]: ...

    def new_output(self) -> Output: ...

    async def start_kernel(self, host_calls: HostCalls) -> Kernel: ...


class Workbench:
    def __init__(
        self, site: Site, journal: Journal, host_calls: HostCalls, tell_model: Callable[[Note], Awaitable[None]]
    ) -> None:
        self._site = site
        self._journal = journal
        self._host_calls = host_calls
        self._tell_model = tell_model
        self._kernel: Kernel | None = None
        self._watcher: asyncio.Task[None] | None = None
        self._is_busy = False
        self._is_steered = False

    async def run(self, call_id: str, call: CellCall) -> None:
        """Run a cell and record its result, even if we are cancelled meanwhile."""
        live = self._journal.live
        cell = Cell(
            call.code, call.timeout or self._site.kernel_config.cell_timeout, self._site.new_output(), live.show_cell
        )
        kernel = None
        self._is_busy = True
        try:
            if self._kernel is None:
                live.begin("starting the kernel", call_id=call_id)
            kernel = await self._started()
            live.begin(RUNNING_A_CELL, call_id=call_id)
            await kernel.run(cell)
        finally:
            self._is_busy = False
            if kernel is None:
                cell.status = "skipped"
                cell.output.write_line("[Not run: the kernel had not started.]")
            else:
                self._explain(cell, kernel)
            await self._journal.append(cell.result(call_id))

    @property
    def has_kernel(self) -> bool:
        return self._kernel is not None

    def set_steered(self, is_steered: bool) -> None:
        self._is_steered = is_steered
        if self._kernel:
            self._kernel.calls.set_steered(is_steered)

    async def close(self) -> bool:
        """End the kernel. False if there was none."""
        kernel, self._kernel = self._kernel, None
        if self._watcher:
            self._watcher.cancel()
        if kernel:
            await kernel.close()
        return kernel is not None

    async def _started(self) -> Kernel:
        if self._kernel is None:
            kernel = await self._site.start_kernel(self._host_calls)
            kernel.calls.set_steered(self._is_steered)
            self._kernel = kernel
            self._watcher = asyncio.create_task(self._report_idle_death(kernel))
        return self._kernel

    def _explain(self, cell: Cell, kernel: Kernel) -> None:
        """Tell the model how the cell ended, and what state survived."""
        if self._journal.is_suspending and cell.status == "interrupted":
            cell.output.write_line("[Cut short because prime-tui stopped. Children go on; check before you repeat it.]")
            return
        ending = {
            "timeout": f"Timed out after {cell.timeout:g} s. Pass a larger timeout, or use a background job.",
            "interrupted": "Interrupted by the user.",
        }.get(cell.status)
        if kernel.is_alive:
            if ending:
                cell.output.write_line(f"[{ending} The kernel and its variables are intact.]")
            return
        if self._kernel is not kernel:
            cause = "was restarted by the user."
        else:
            cause = "did not stop when asked, and was killed." if ending else kernel.cause_of_death()
        log.warning("The kernel of %s %s", self._journal.session.id, cause)
        cell.output.write_line(f"[{ending + ' ' if ending else ''}{prompt('kernel_lost', cause=cause)}]")
        self._kernel = None

    async def _report_idle_death(self, kernel: Kernel) -> None:
        await asyncio.shield(kernel.ended)
        if self._kernel is kernel and not self._is_busy:
            self._kernel = None
            cause = kernel.cause_of_death()
            log.warning("The idle kernel of %s %s", self._journal.session.id, cause)
            await self._tell_model(kernel_lost(cause))


def kernel_lost(cause: str) -> Note:
    return Note("kernel", prompt("kernel_lost", cause=cause), caption=f"the kernel {cause.splitlines()[0].rstrip('.')}")
