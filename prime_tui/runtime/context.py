"""One loaded session's surroundings, read again before each run: what its agent is told, and given to work with."""

import asyncio
import sys

from prime_tui.agent.briefing import briefing
from prime_tui.agent.model import Model
from prime_tui.core.config import KernelConfig
from prime_tui.core.credentials import Secrets
from prime_tui.core.events import Note
from prime_tui.harness.in_force import Viewer
from prime_tui.kernel.host_calls import HostCalls
from prime_tui.kernel.kernel import Kernel
from prime_tui.kernel.launcher import Launcher
from prime_tui.kernel.output import Output
from prime_tui.runtime.base.location import Location
from prime_tui.runtime.base.services import Services
from prime_tui.runtime.base.setup import Setup
from prime_tui.runtime.kernels.context_file import context_note
from prime_tui.runtime.kernels.starter import KernelStarter
from prime_tui.runtime.mcp.server_list import ServerList
from prime_tui.runtime.workspace.overview import overview
from prime_tui.store import Tables
from prime_tui.store.sessions import SessionInfo


class SessionContext:
    def __init__(self, services: Services, session: SessionInfo) -> None:
        self.session = session
        self.folder = services.home.session_dir(session.id)
        self._services = services
        self._location: Location | None = None
        self._checkout = session.project
        self._starter = KernelStarter(services)

    @property
    def location(self) -> Location:
        assert self._location, "reload() comes before any work."
        return self._location

    @property
    def setup(self) -> Setup:
        return self.location.setup

    @property
    def secrets(self) -> Secrets:
        return self.setup.secrets if self._location else Secrets()

    @property
    def kernel_config(self) -> KernelConfig:
        return self.setup.config.kernel

    async def reload(self) -> None:
        """Before each run, so that a new key or an edited config needs no restart."""
        home = self._services.home

        def read(db: Tables) -> tuple[list[SessionInfo], Setup]:
            line = [*db.sessions.some(self.session.ancestors), db.sessions.get(self.session.id)]
            root = line[0]
            return line, Setup.load(home, db.trees.settings(root.id), root.project, db.sessions.models(root.id))

        line, setup = await self._services.store.read(read)
        self._checkout, self.session = line[0].project, line[-1]
        worktree = next((each.worktree for each in reversed(line) if each.worktree), None)
        self._location = Location(home, self.session, setup, worktree)

    def viewer(self, db: Tables) -> Viewer:
        return Viewer.of_session(db, self._services.home, self.session.id)

    @property
    def last_viewer(self) -> Viewer:
        """Its project and trust as of the last reload, without asking the store."""
        return Viewer(self._services.home, self._checkout, self.setup.settings.trust_project)

    async def briefing(self, model: Model) -> list[Note]:
        notes = await asyncio.to_thread(self._standing_notes)
        if path := self.location.context:
            reader = await model.describe(self.setup.config.child_model or self.session.model)
            notes.append(await asyncio.to_thread(context_note, path, reader.context_window, self.secrets))
        return notes

    async def overview(self) -> str:
        return "" if self.location.gateway else self.secrets.redact(await overview(self.session.cwd))

    def _standing_notes(self) -> list[Note]:
        location, limit = self.location, self.kernel_config.output_limit
        python = location.python or f"{sys.version_info.major}.{sys.version_info.minor}, no environment"
        facts = [location.description]
        if limit != KernelConfig.output_limit:
            facts.append(f"Here a cell's output is cut at {limit:,} characters.")
        notes = briefing(self.session.cwd, python, self.secrets, " ".join(facts).strip(), location.instructions())
        return [*notes, self.mcp_servers().note()]

    def mcp_servers(self) -> ServerList:
        return ServerList(self._services.home, self.setup, self._checkout, self.location.sandbox is not None)

    def new_output(self, window: int | None) -> Output:
        """In a small window, one cell's output gets about a sixth of it."""
        limit = self.kernel_config.output_limit
        limit = min(limit, window * 2 // 3) if window else limit
        return Output(limit, self.folder, self.secrets, is_remote=bool(self.location.gateway))

    async def launcher(self) -> Launcher:
        return await self._starter.launcher(self.location)

    async def start_kernel(self, host_calls: HostCalls) -> Kernel:
        return await self._starter.start(self.location, host_calls)

    async def close(self) -> None:
        await self._starter.close()
