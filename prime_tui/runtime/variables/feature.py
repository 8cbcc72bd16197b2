"""Tells the model about its `context` variable, and moves large idle variables to disk when memory runs short."""

import asyncio
import contextlib
import logging
import re
from dataclasses import dataclass

import psutil

from prime_tui.agent.prompts import prompt
from prime_tui.agent.tool import code_in
from prime_tui.core.events import AssistantMessage, Note
from prime_tui.runtime.base.services import cancel_and_wait
from prime_tui.runtime.feature import Feature, SessionContext, summary_line
from prime_tui.runtime.variables.context_file import context_note
from prime_tui.support.codec import from_plain
from prime_tui.support.errors import PrimeError
from prime_tui.support.text import one_line, plural, size

log = logging.getLogger(__name__)

WORTH_DROPPING_BYTES = 10_000_000
_GROWTH_BEFORE_ASKING_AGAIN = 1.25


@dataclass(frozen=True)
class _Variable:
    name: str
    kind: str
    bytes: int
    idle: int
    """Cells since it was last used."""


@dataclass(frozen=True)
class _Inventory:
    cell: int = 0
    variables: tuple[_Variable, ...] = ()
    on_disk: tuple[str, ...] = ()


class Variables(Feature):
    def __init__(self, context: SessionContext) -> None:
        super().__init__(context)
        self._collected_at_bytes = 0
        self._collecting: asyncio.Task[None] | None = None

    async def before_run(self) -> None:
        context = self._context
        if path := context.location.context:
            reader = await context.model.describe(context.config.child_model or context.session.model)
            note = await asyncio.to_thread(context_note, path, reader.context_window, context.secrets)
            await context.journal.tell_if_changed(note)

    async def state_for_summary(self) -> list[str]:
        inventory = await self._inventory()
        names = [f"{each.name} ({each.kind})" for each in sorted(inventory.variables, key=lambda each: each.idle)]
        return summary_line("In the kernel", names) + summary_line("On disk, for recall(name)", inventory.on_disk)

    async def after_compaction(self) -> None:
        self._start_collecting()

    async def close(self, *, for_good: bool) -> None:
        await cancel_and_wait(self._collecting)

    def _start_collecting(self) -> None:
        if self._collecting is None or self._collecting.done():
            self._collecting = self._services.spawn(self._collect())

    async def after_cells(self) -> None:
        with contextlib.suppress(psutil.Error):
            used = psutil.Process(pid).memory_info().rss if (pid := self._context.kernel.kernel_pid) else 0
            limit = self._context.config.kernel.collect_above_mb * 1_000_000
            if used > max(limit, self._collected_at_bytes * _GROWTH_BEFORE_ASKING_AGAIN):
                self._collected_at_bytes = used
                self._start_collecting()
            self._collected_at_bytes = min(self._collected_at_bytes, used)

    async def _inventory(self) -> _Inventory:
        found = await self._context.kernel.invoke("memory.inventory")
        return _Inventory() if found is None else from_plain(_Inventory, found)

    async def _collect(self) -> None:
        inventory = await self._inventory()
        large = {each.name: each for each in inventory.variables[:40] if each.bytes >= WORTH_DROPPING_BYTES}
        if not large:
            return
        replies = [event.body for event in self._context.journal.events if isinstance(event.body, AssistantMessage)]
        cells = [one_line(code_in(call.arguments), 300) for reply in replies[-5:] for call in reply.calls]
        rows = [f"{v.name}: {v.kind}, {size(v.bytes)}, last used {plural(v.idle, 'cell')} ago" for v in large.values()]
        question = "\n".join(["Variables:", *rows, "", "Latest cells:", *cells])
        try:
            answer = await self._context.aside_model("collector").reply_to(prompt("collect"), question)
        except PrimeError as error:
            log.warning("The collector gave up: %s", error)
            return
        chosen = [name for name in large if name in re.findall(r"\w+", answer)]
        if chosen and (
            dropped := await self._context.kernel.invoke("memory.drop", names=chosen, unless_used_after=inventory.cell)
        ):
            listed = ", ".join(f"{name} ({size(large[name].bytes)})" for name in dropped)
            text = f"To save memory, these variables were moved to disk: {listed}. recall('name') brings one back."
            await self._context.journal.tell_later(Note("collected", text, f"moved to disk: {listed}"))
