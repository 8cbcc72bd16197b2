"""Where one session works: its directory, its interpreter and the environment of its commands."""

import sys
from pathlib import Path

from prime_tui.agent.briefing import briefing
from prime_tui.config import KernelConfig
from prime_tui.credentials import Secrets
from prime_tui.errors import UsageError
from prime_tui.events import Note
from prime_tui.kernel.calls import HostCalls
from prime_tui.kernel.environment import kernel_environment
from prime_tui.kernel.kernel import Kernel, KernelSpec
from prime_tui.kernel.launcher import Launcher
from prime_tui.kernel.output import Output
from prime_tui.runtime.services import Services
from prime_tui.runtime.setup import Setup
from prime_tui.store import Tables
from prime_tui.store.sessions import SessionInfo


class SessionSite:
    def __init__(self, services: Services, session: SessionInfo) -> None:
        self.session = session
        self.folder = services.home.session_dir(session.id)
        self._services = services
        self._setup: Setup | None = None

    @property
    def setup(self) -> Setup:
        assert self._setup, "reload() comes before any work."
        return self._setup

    @property
    def secrets(self) -> Secrets:
        return self._setup.secrets if self._setup else Secrets()

    @property
    def kernel_config(self) -> KernelConfig:
        return self.setup.config.kernel

    @property
    def environment(self) -> dict[str, str]:
        settings, pass_env = self.setup.settings, self.kernel_config.pass_env
        return kernel_environment(settings.environment, settings.python, self.setup.secrets, pass_env)

    async def reload(self) -> None:
        """Before each run, so that a new key or an edited config needs no restart."""

        def read(db: Tables) -> tuple[SessionInfo, Setup]:
            root = db.sessions.get(self.session.root_id)
            setup = Setup.load(self._services.home, db.trees.settings(root.id), root.project)
            return db.sessions.get(self.session.id), setup

        self.session, self._setup = await self._services.store.read(read)

    def check_directory(self) -> None:
        if not Path(self.session.cwd).is_dir():
            raise UsageError(
                f"This session's directory, {self.session.cwd}, is gone. "
                f"Move the session with: prime-tui -r {self.session.id} --cwd DIR"
            )

    def briefing(self) -> list[Note]:
        python = self.setup.settings.python or f"{sys.version_info.major}.{sys.version_info.minor}, no environment"
        return briefing(self.session.cwd, python, self.setup.secrets)

    def new_output(self) -> Output:
        return Output(self.kernel_config.output_limit, self.folder, self.setup.secrets)

    async def launcher(self) -> Launcher:
        return await self._services.launchers.get(
            self.setup.settings.python, self.environment, fork=self.kernel_config.fork
        )

    async def new_kernel(self, host_calls: HostCalls) -> Kernel:
        self.check_directory()
        launcher = await self.launcher()
        spec = KernelSpec(
            cwd=self.session.cwd,
            project=self.session.project,
            environment=self.environment,
            session_dir=self.folder,
            packages_dir=self._services.launchers.packages_dir(launcher.interpreter, self.session.project),
            secrets=self.setup.secrets,
            interrupt_grace=self.kernel_config.interrupt_grace,
        )
        return Kernel(launcher, spec, host_calls)
