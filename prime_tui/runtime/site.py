"""Where one session works: its directory, its interpreter and the environment of its commands."""

import asyncio
import os
import sys
from pathlib import Path

from prime_tui.agent.briefing import briefing
from prime_tui.config import KernelConfig
from prime_tui.credentials import Secrets
from prime_tui.errors import UsageError
from prime_tui.events import Note
from prime_tui.harness.viewer import Viewer
from prime_tui.kernel.calls import HostCalls
from prime_tui.kernel.environment import find_python, kernel_environment
from prime_tui.kernel.interpreter import KernelError
from prime_tui.kernel.kernel import Kernel, KernelSpec
from prime_tui.kernel.launcher import Launcher
from prime_tui.kernel.link import Link, LocalLink, LocalSpec
from prime_tui.kernel.output import Output
from prime_tui.kernel.sandbox import Sandbox, check_workspace, find_bubblewrap
from prime_tui.runtime import gateways, ssh_agent
from prime_tui.runtime.context_file import context_note
from prime_tui.runtime.mcp.roster import Roster
from prime_tui.runtime.services import Services
from prime_tui.runtime.setup import Setup
from prime_tui.runtime.worktrees import import_roots
from prime_tui.store import Tables
from prime_tui.store.sessions import SessionInfo, Worktree
from prime_tui.text import read_text

VALUES_FILE = "context.pickle"
"""In a child's folder: what its parent gave it, bound again in each new kernel."""
_BIND_SECONDS = 600


class SessionSite:
    def __init__(self, services: Services, session: SessionInfo) -> None:
        self.session = session
        self.folder = services.home.session_dir(session.id)
        self._services = services
        self._setup: Setup | None = None
        self._checkout = session.project
        self._confined: Launcher | None = None
        self._starting = asyncio.Lock()
        self._worktree: Worktree | None = None
        """The one that this session works in: its own, or an ancestor's."""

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
    def gateway(self) -> str | None:
        return self.session.gateway or self.setup.settings.gateway

    @property
    def sandbox(self) -> Sandbox | None:
        """A read-only child has one even where its tree has none."""
        stored, current = self.setup.settings.sandbox, self.setup.config.sandbox
        if stored is None and not self.session.read_only:
            return None
        config = stored.tightened_by(current) if stored else current
        context = Path(self._context) if self._context else None
        return Sandbox(config, self._services.home, Path(self._workspace), self.folder, self.session.read_only, context)

    @property
    def _workspace(self) -> str:
        return self._worktree.path if self._worktree else self.session.project

    @property
    def python(self) -> str | None:
        own = self._worktree and find_python(Path(self.session.cwd), None, {})
        return own or self.setup.settings.python

    @property
    def environment(self) -> dict[str, str]:
        python, stored = self.python, self.setup.settings.environment | {"PWD": self.session.cwd}
        if link := ssh_agent.link_for(self._services.home, self.session.root_id):
            stored[ssh_agent.VARIABLE] = str(link)
        if self._worktree:
            theirs = stored.get("PYTHONPATH", "")
            roots = import_roots(self._worktree, self.session.project, python, theirs)
            stored["PYTHONPATH"] = os.pathsep.join(filter(None, [*roots, theirs]))
            stored["PRIME_TUI_SOURCE"] = self._worktree.source
        if self.sandbox:
            stored |= {"TMPDIR": "/tmp", "XDG_CACHE_HOME": str(self.folder / "scratch/cache")}
            stored = {name: value for name, value in stored.items() if name not in (ssh_agent.VARIABLE, "UV_CACHE_DIR")}
        passed = self.kernel_config.pass_env
        return kernel_environment(stored, python, self.setup.secrets, passed, keeps_secrets=self.sandbox is None)

    async def reload(self) -> None:
        """Before each run, so that a new key or an edited config needs no restart."""

        def read(db: Tables) -> tuple[list[SessionInfo], Setup]:
            line = [*db.sessions.some(self.session.ancestors), db.sessions.get(self.session.id)]
            return line, Setup.load(self._services.home, db.trees.settings(line[0].id), line[0].project)

        line, self._setup = await self._services.store.read(read)
        self._checkout = line[0].project
        self.session = line[-1]
        self._worktree = next((each.worktree for each in reversed(line) if each.worktree), None)

    def viewer(self, db: Tables) -> Viewer:
        return Viewer.of_session(db, self._services.home, self.session.id)

    @property
    def last_viewer(self) -> Viewer:
        """Its project and trust as of the last reload, without asking the store."""
        return Viewer(self._services.home, self._checkout, self.setup.settings.trust_project)

    def check_directory(self) -> None:
        if not Path(self.session.cwd).is_dir():
            raise UsageError(
                f"This session's directory, {self.session.cwd}, is gone. "
                f"Move the session with: prime-tui -r {self.session.id} --cwd DIR"
            )
        if self.sandbox:
            if self.gateway:
                raise UsageError(f"This agent's kernel is on {self.gateway}, where its tree's sandbox does not reach.")
            find_bubblewrap()
            check_workspace(Path(self._workspace), self._services.home)

    def read_text(self, path: Path, limit: int) -> str:
        """For a file that a kernel may have replaced with a link."""
        return sandbox.read_text(path, limit) if (sandbox := self.sandbox) else read_text(path, limit)

    def briefing(self) -> list[Note]:
        python = self.python or f"{sys.version_info.major}.{sys.version_info.minor}, no environment"
        place = ""
        if sandbox := self.sandbox:
            writes = "write only in /tmp" if sandbox.read_only else "write only in the project and /tmp"
            network = "on" if sandbox.config.network else "off"
            place = f"You are in a sandbox: you can {writes}, and the network is {network}."
        elif self.gateway:
            place = "But your kernel is on another machine, with its own directory and Python, and cannot start jobs."
        notes = briefing(self.session.cwd, python, self.setup.secrets, place, self.read_text)
        notes = [*notes, self.mcp_roster().note()]
        return [*notes, context_note(self._context)] if self._context else notes

    def mcp_roster(self) -> Roster:
        return Roster(self._services.home, self.setup, self._checkout, self.sandbox is not None)

    def new_output(self, window: int | None) -> Output:
        """In a small window, one cell's output gets about a sixth of it."""
        limit = self.kernel_config.output_limit
        return Output(min(limit, window * 2 // 3) if window else limit, self.folder, self.setup.secrets)

    async def launcher(self) -> Launcher:
        launchers, fork = self._services.launchers, self.kernel_config.fork
        if self.sandbox is None:
            return await launchers.get(self.python, self.environment, fork=fork)
        async with self._starting:
            if self._confined is None or not self._confined.is_alive:
                self._confined = await launchers.start_one(
                    self.python, self.environment, fork=fork, sandbox=self.sandbox
                )
            return self._confined

    async def close(self) -> None:
        if self._confined:
            await self._confined.close()

    async def _link(self) -> Link:
        if self.gateway:
            return gateways.link_to(self._services.store, self.gateway, self.setup.config, self.session.root_id)
        launcher = await self.launcher()
        # What a confined kernel installs must never be imported by one that is not.
        shared = self._services.launchers.packages_dir(launcher.interpreter, self.session.project)
        packages = self.folder / "scratch/packages/own" if self.sandbox else shared
        return LocalLink(
            launcher, LocalSpec(self.session.cwd, self._workspace, self.environment, self.folder, packages)
        )

    async def start_kernel(self, host_calls: HostCalls) -> Kernel:
        self.check_directory()
        spec = KernelSpec(self._workspace, self.folder, self.setup.secrets, self.kernel_config.interrupt_grace)
        if self.gateway:  # A cluster can take minutes, and starts many at once.
            await (kernel := Kernel(await self._link(), spec, host_calls)).start()
        else:
            link = await self._link()
            async with self._services.kernel_boots:
                try:
                    await (kernel := Kernel(link, spec, host_calls)).start()
                except KernelError:  # One that was killed as it started says nothing about the next.
                    await (kernel := Kernel(await self._link(), spec, host_calls)).start()
        try:
            await self._bind_context(kernel)
        except BaseException:
            await kernel.close()
            raise
        return kernel

    @property
    def _context(self) -> str | None:
        return None if self.session.parent_id else self.setup.settings.context

    async def _bind_context(self, kernel: Kernel) -> None:
        values = self.folder / VALUES_FILE
        if self._context or values.exists():
            function = "context.bind_path" if self._context else "context.bind_values"
            succeeded, output = await kernel.invoke(
                function, _BIND_SECONDS, path=await kernel.reach(Path(self._context or values))
            )
            if not succeeded:
                kernel.tell_next_cell(f"The context could not be loaded: {output.rpartition(chr(10))[2]}")
