"""What compaction is told of the world, and the collector that moves a kernel's idle values to disk."""

import asyncio
import contextlib
import logging
import re
from dataclasses import dataclass

import psutil

from prime_tui.agent.journal import Journal
from prime_tui.agent.model import Reconsider
from prime_tui.agent.prompts import prompt
from prime_tui.agent.session_kernel import SessionKernel
from prime_tui.agent.summary import Unseen, ask_once
from prime_tui.agent.tool import code_in
from prime_tui.core.config import CompactionConfig
from prime_tui.core.events import AssistantMessage, Note
from prime_tui.runtime.base.services import Services
from prime_tui.runtime.context import SessionContext
from prime_tui.runtime.learning.refiner import Refiner
from prime_tui.runtime.model.client import ModelClient
from prime_tui.runtime.state import lifecycle
from prime_tui.store import Tables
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


class IdleVariables:
    def __init__(
        self,
        services: Services,
        site: SessionContext,
        journal: Journal,
        workbench: SessionKernel,
        door: ModelClient,
        learner: Refiner,
    ) -> None:
        self._services = services
        self._site = site
        self._journal = journal
        self._workbench = workbench
        self._door = door
        self._learner = learner
        self._collected_at_bytes = 0
        self.collecting: asyncio.Task[None] | None = None

    @property
    def compaction_config(self) -> CompactionConfig:
        return self._site.setup.config.compaction

    @property
    def aside_model(self) -> str | None:
        return self._site.setup.config.aside_model

    async def live_state(self) -> list[str]:
        session_id = self._site.session.id

        def read(db: Tables) -> tuple[list[str], list[str]]:
            children = sorted(db.sessions.children(session_id), key=lambda each: (not each.owes_outcome, -each.created))
            described = [
                f"{each.name} ({lifecycle.status_of(db, each)}: {one_line(each.task, 60)})" for each in children[:50]
            ]
            return described, [f"{job.id} ({one_line(job.command, 60)})" for job in db.jobs.live(session_id)]

        children, jobs = await self._services.store.read(read)
        inventory = await self._inventory()
        names = [f"{each.name} ({each.kind})" for each in sorted(inventory.variables, key=lambda each: each.idle)]
        lists = {
            "Your children": children,
            "Running jobs": jobs,
            "In the kernel": names,
            "On disk, for recall(name)": inventory.on_disk,
        }
        return [f"{label}: {'; '.join(items)}." for label, items in lists.items() if items]

    async def after_compaction(self) -> None:
        self._start_collecting()
        if self._site.setup.config.refine.before_compaction:  # It reads the whole events, not their summary.
            await self._learner.refine_unasked("a compaction")

    def _start_collecting(self) -> None:
        if self.collecting is None or self.collecting.done():
            self.collecting = self._services.spawn(self._collect())

    async def after_cells(self) -> None:
        await self._learner.refine_if_failing(self._journal.events)
        with contextlib.suppress(psutil.Error):
            used = psutil.Process(pid).memory_info().rss if (pid := self._workbench.kernel_pid) else 0
            limit = self._site.kernel_config.collect_above_mb * 1_000_000
            if used > max(limit, self._collected_at_bytes * _GROWTH_BEFORE_ASKING_AGAIN):
                self._collected_at_bytes = used
                self._start_collecting()
            self._collected_at_bytes = min(self._collected_at_bytes, used)

    async def _inventory(self) -> _Inventory:
        found = await self._workbench.invoke("memory.inventory")
        return _Inventory() if found is None else from_plain(_Inventory, found)

    async def _collect(self) -> None:
        inventory = await self._inventory()
        large = {each.name: each for each in inventory.variables[:40] if each.bytes >= WORTH_DROPPING_BYTES}
        if not large:
            return
        replies = [event.body for event in self._journal.events if isinstance(event.body, AssistantMessage)]
        cells = [one_line(code_in(call.arguments), 300) for reply in replies[-5:] for call in reply.calls]
        rows = [f"{v.name}: {v.kind}, {size(v.bytes)}, last used {plural(v.idle, 'cell')} ago" for v in large.values()]
        try:
            model = await self._door.describe(self.aside_model or self._journal.session.model)
            question = "\n".join(["Variables:", *rows, "", "Latest cells:", *cells])
            answer = await ask_once(
                self._door, model, prompt("collect"), question, purpose="collector", progress=Unseen()
            )
        except (PrimeError, Reconsider) as error:
            log.warning("The collector gave up: %s", error)
            return
        chosen = [name for name in large if name in re.findall(r"\w+", answer)]
        if chosen and (
            dropped := await self._workbench.invoke("memory.drop", names=chosen, unless_used_after=inventory.cell)
        ):
            listed = ", ".join(f"{name} ({size(large[name].bytes)})" for name in dropped)
            text = f"To save memory, these variables were moved to disk: {listed}. recall('name') brings one back."
            await self._services.store.write(
                lambda db: db.inbox.put(
                    self._site.session.id, "quiet", Note("collected", text, f"moved to disk: {listed}")
                )
            )
