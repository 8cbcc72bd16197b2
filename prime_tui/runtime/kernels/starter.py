"""Starting one session's kernel in its location: on a shared launcher, on a confined one, or on a gateway."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from prime_tui.core.config import KernelConfig
from prime_tui.kernel.host_calls import HostCalls
from prime_tui.kernel.interpreter import KernelError
from prime_tui.kernel.kernel import Kernel, KernelSpec
from prime_tui.kernel.launcher import Launcher
from prime_tui.kernel.link import Link
from prime_tui.kernel.local_link import LocalLink, LocalSpec
from prime_tui.kernel.output import Output
from prime_tui.runtime.base.location import Location
from prime_tui.runtime.base.services import Services
from prime_tui.runtime.kernels import gateways

VALUES_FILE = "context.pickle"
"""In a child's folder: what its parent gave it, bound again in each new kernel."""
_BIND_SECONDS = 600


class KernelStarter:
    def __init__(self, services: Services, folder: Path, location: Callable[[], Location]) -> None:
        self.folder = folder
        self._services = services
        self._location = location
        self._confined: dict[bool, Launcher] = {}
        """By whether it is read-only. Plan mode changes that, and jobs that were started before go on."""
        self._starting = asyncio.Lock()

    @property
    def kernel_config(self) -> KernelConfig:
        return self._location().setup.config.kernel

    def new_output(self, window: int | None) -> Output:
        """In a small window, one cell's output gets about a sixth of it."""
        location, limit = self._location(), self.kernel_config.output_limit
        limit = min(limit, window * 2 // 3) if window else limit
        return Output(limit, self.folder, location.setup.secrets, is_remote=bool(location.gateway))

    async def start_kernel(self, host_calls: HostCalls) -> Kernel:
        location = self._location()
        location.check()
        spec = KernelSpec(
            location.workspace, location.folder, location.setup.secrets, location.setup.config.kernel.interrupt_grace
        )
        kernel = Kernel(await self._link(location), spec, host_calls)
        if location.gateway:  # A cluster can take minutes, and starts many at once.
            await kernel.start()
        else:
            async with self._services.kernel_boots:
                try:
                    await kernel.start()
                except KernelError:  # One that was killed as it started says nothing about the next.
                    kernel = Kernel(await self._link(location), spec, host_calls)
                    await kernel.start()
        try:
            await kernel.define_functions()
            await _bind_context(kernel, location)
        except BaseException:
            await kernel.close()
            raise
        return kernel

    async def launcher(self) -> Launcher:
        location = self._location()
        launchers, fork = self._services.launchers, location.setup.config.kernel.fork
        if location.sandbox is None:
            return await launchers.get(location.python, location.environment, fork=fork)
        async with self._starting:
            launcher = self._confined.get(location.sandbox.read_only)
            if launcher is None or not launcher.is_alive:
                launcher = self._confined[location.sandbox.read_only] = await launchers.start_one(
                    location.python, location.environment, fork=fork, sandbox=location.sandbox
                )
            return launcher

    async def close(self) -> None:
        for launcher in self._confined.values():
            await launcher.close()

    async def _link(self, location: Location) -> Link:
        session = location.session
        if location.gateway:
            return gateways.link_to(self._services.store, location.gateway, location.setup.config, session.root_id)
        launcher = await self.launcher()
        # What a confined kernel installs must never be imported by one that is not.
        shared = self._services.launchers.packages_dir(launcher.interpreter, session.project)
        packages = location.folder / "scratch/packages/own" if location.sandbox else shared
        return LocalLink(
            launcher, LocalSpec(session.cwd, location.workspace, location.environment, location.folder, packages)
        )


async def _bind_context(kernel: Kernel, location: Location) -> None:
    values = location.folder / VALUES_FILE
    if location.context or values.exists():
        function = "context.bind_path" if location.context else "context.bind_values"
        path = await kernel.reach(Path(location.context or values))
        succeeded, output = await kernel.invoke(function, _BIND_SECONDS, path=path)
        if not succeeded:
            last_line = output.rpartition("\n")[2]
            kernel.tell_next_cell(f"The context could not be loaded: {last_line}")
