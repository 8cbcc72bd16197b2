"""Warming up a session's kernel, restarting it, and shutting down those that a crash left on a gateway."""

import asyncio
import contextlib
import importlib

from prime_tui.agent.prompts import prompt
from prime_tui.core.commands import RestartKernel
from prime_tui.core.events import Note, Notice
from prime_tui.runtime.feature import Feature
from prime_tui.runtime.kernels import gateways
from prime_tui.store import Tables
from prime_tui.store.inbox import InboxItem
from prime_tui.support.errors import PrimeError


class KernelControl(Feature):
    async def on_load(self) -> None:
        if self._context.is_set_up and not self._context.session.parent_id:
            self._services.spawn(gateways.shut_down_strays(self._store, self._context.config, self._id))

    async def before_run(self) -> None:
        if not (self._context.location.gateway or self._context.location.sandbox):
            self._services.spawn(self._warm_up())

    async def carry_out_command(self, item: InboxItem) -> None:
        if not isinstance(item.body, RestartKernel):
            return
        had_kernel = await self._context.kernel.close(keeps_state=False)

        def tell(db: Tables) -> None:
            if had_kernel:
                text = prompt("kernel_lost", why=", because the user restarted it")
                db.inbox.put(self._id, "quiet", Note("kernel", text))
            db.events.append(self._id, Notice("The kernel was restarted."))

        await self._store.write(tell)

    async def _warm_up(self) -> None:
        """The launcher does its imports while the model writes. If it cannot, the first cell will say so."""
        with contextlib.suppress(PrimeError):
            await self._context.kernel_starter.launcher()
            await asyncio.to_thread(importlib.import_module, "prime_tui.kernel.connection")
