"""Starting one session's kernel in its place: on a shared launcher, on a confined one, or on a gateway."""

import asyncio
from pathlib import Path

from prime_tui.kernel.calls import HostCalls
from prime_tui.kernel.interpreter import KernelError
from prime_tui.kernel.kernel import Kernel, KernelSpec
from prime_tui.kernel.launcher import Launcher
from prime_tui.kernel.link import Link, LocalLink, LocalSpec
from prime_tui.runtime import gateways
from prime_tui.runtime.place import Place
from prime_tui.runtime.services import Services

VALUES_FILE = "context.pickle"
"""In a child's folder: what its parent gave it, bound again in each new kernel."""
_BIND_SECONDS = 600


class KernelStarter:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._confined: Launcher | None = None
        self._starting = asyncio.Lock()

    async def start(self, place: Place, host_calls: HostCalls) -> Kernel:
        place.check()
        spec = KernelSpec(place.workspace, place.folder, place.setup.secrets, place.setup.config.kernel.interrupt_grace)
        kernel = Kernel(await self._link(place), spec, host_calls)
        if place.gateway:  # A cluster can take minutes, and starts many at once.
            await kernel.start()
        else:
            async with self._services.kernel_boots:
                try:
                    await kernel.start()
                except KernelError:  # One that was killed as it started says nothing about the next.
                    kernel = Kernel(await self._link(place), spec, host_calls)
                    await kernel.start()
        try:
            await _bind_context(kernel, place)
        except BaseException:
            await kernel.close()
            raise
        return kernel

    async def launcher(self, place: Place) -> Launcher:
        launchers, fork = self._services.launchers, place.setup.config.kernel.fork
        if place.sandbox is None:
            return await launchers.get(place.python, place.environment, fork=fork)
        async with self._starting:
            if self._confined is None or not self._confined.is_alive:
                self._confined = await launchers.start_one(
                    place.python, place.environment, fork=fork, sandbox=place.sandbox
                )
            return self._confined

    async def close(self) -> None:
        if self._confined:
            await self._confined.close()

    async def _link(self, place: Place) -> Link:
        session = place.session
        if place.gateway:
            return gateways.link_to(self._services.store, place.gateway, place.setup.config, session.root_id)
        launcher = await self.launcher(place)
        # What a confined kernel installs must never be imported by one that is not.
        shared = self._services.launchers.packages_dir(launcher.interpreter, session.project)
        packages = place.folder / "scratch/packages/own" if place.sandbox else shared
        return LocalLink(launcher, LocalSpec(session.cwd, place.workspace, place.environment, place.folder, packages))


async def _bind_context(kernel: Kernel, place: Place) -> None:
    values = place.folder / VALUES_FILE
    if place.context or values.exists():
        function = "context.bind_path" if place.context else "context.bind_values"
        path = await kernel.reach(Path(place.context or values))
        succeeded, output = await kernel.invoke(function, _BIND_SECONDS, path=path)
        if not succeeded:
            last_line = output.rpartition("\n")[2]
            kernel.tell_next_cell(f"The context could not be loaded: {last_line}")
