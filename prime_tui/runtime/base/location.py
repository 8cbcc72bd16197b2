"""Where one session's code runs: its machine or sandbox, its interpreter and the environment of its commands."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from prime_tui.agent.instructions import Instructions, load_instructions
from prime_tui.core.config import SandboxConfig
from prime_tui.core.plans import PlanMode
from prime_tui.kernel.environment import find_python, kernel_environment
from prime_tui.kernel.sandbox import Sandbox, check_workspace, find_bubblewrap
from prime_tui.runtime.base import ssh_agent
from prime_tui.runtime.base.import_roots import import_roots
from prime_tui.runtime.base.setup import Setup
from prime_tui.store.sessions import SessionInfo, Worktree
from prime_tui.support.errors import UsageError
from prime_tui.support.paths import Home
from prime_tui.support.text_files import read_text


@dataclass(frozen=True)
class Location:
    home: Home
    session: SessionInfo
    setup: Setup
    worktree: Worktree | None
    """The one that this session works in: its own, or an ancestor's."""

    @classmethod
    def of_line(cls, home: Home, line: Sequence[SessionInfo], setup: Setup) -> "Location":
        """`line` goes from the root down to the session."""
        return cls(home, line[-1], setup, next((each.worktree for each in reversed(line) if each.worktree), None))

    @property
    def folder(self) -> Path:
        return self.home.session_dir(self.session.id)

    @property
    def workspace(self) -> str:
        return self.worktree.path if self.worktree else self.session.project

    @property
    def context(self) -> str | None:
        return None if self.session.parent_id else self.setup.settings.context

    @property
    def gateway(self) -> str | None:
        return self.session.gateway or self.setup.settings.gateway

    @property
    def own_sandbox(self) -> Sandbox | None:
        """Apart from plan mode. A read-only child has one even where its tree has none."""
        if self.setup.settings.sandbox is None and not self.session.read_only:
            return None
        return self._sandbox(self.setup.sandbox_config, self.session.read_only)

    @property
    def sandbox(self) -> Sandbox | None:
        """What confines its code now. Plan mode only takes away writing, so by itself it leaves the network on."""
        own = self.own_sandbox
        if self.setup.settings.plan_mode != "enforced" or self.gateway:
            return own
        return self._sandbox(own.config if own else replace(self.setup.sandbox_config, network=True), read_only=True)

    @property
    def python(self) -> str | None:
        own = (self.worktree or self.setup.settings.copy_of) and find_python(
            Path(self.session.cwd), None, {}, is_trusted=self.setup.settings.trust_project
        )
        return own or self.setup.settings.python

    @property
    def environment(self) -> dict[str, str]:
        python, stored = self.python, self.setup.settings.environment | {"PWD": self.session.cwd}
        if link := ssh_agent.link_for(self.home, self.session.root_id):
            stored[ssh_agent.VARIABLE] = str(link)
        if source := self.worktree.source if self.worktree else self.setup.settings.copy_of:
            theirs = stored.get("PYTHONPATH", "")
            roots = import_roots(self.workspace, self.setup.settings.copy_of or self.session.project, python, theirs)
            stored["PYTHONPATH"] = os.pathsep.join(filter(None, [*roots, theirs]))
            stored["PRIME_TUI_SOURCE"] = source
        if self.sandbox:
            stored |= {"TMPDIR": "/tmp", "XDG_CACHE_HOME": str(self.folder / "scratch/cache")}
            stored = {name: value for name, value in stored.items() if name not in (ssh_agent.VARIABLE, "UV_CACHE_DIR")}
        passed = self.setup.config.kernel.pass_env
        return kernel_environment(stored, python, self.setup.secrets, passed, keeps_secrets=self.sandbox is None)

    @property
    def description(self) -> str:
        """For the model. Empty for an ordinary local kernel."""
        if sandbox := self.own_sandbox:
            writes = "write only in /tmp" if sandbox.read_only else "write only in the project and /tmp"
            network = "on" if sandbox.config.network else "off"
            return f"You are in a sandbox: you can {writes}, and the network is {network}."
        if self.gateway:
            return "But your kernel is on another machine, with its own directory and Python, and cannot start jobs."
        return ""

    def check(self) -> None:
        """Raises UsageError if nothing can run here."""
        require_directory(self.session)
        if self.sandbox:
            if self.gateway:
                raise UsageError(f"This agent's kernel is on {self.gateway}, where its tree's sandbox does not reach.")
            find_bubblewrap()
            check_workspace(Path(self.workspace), self.home)

    def instructions(self) -> list[Instructions]:
        cwd, is_trusted = Path(self.session.cwd), self.setup.settings.trust_project
        # A sandboxed agent can write an import, which must not bring in what the sandbox hides.
        is_trusted, project, own = is_trusted and not self.own_sandbox, Path(self.workspace), self.home.config_dir
        return list(load_instructions(cwd, project, self.read_text, is_trusted=is_trusted, users_folder=own))

    def read_text(self, path: Path, limit: int) -> str:
        """For a file that a kernel may have replaced with a link."""
        return sandbox.read_text(path, limit) if (sandbox := self.own_sandbox) else read_text(path, limit)

    def _sandbox(self, config: SandboxConfig, read_only: bool) -> Sandbox:
        context = Path(self.context) if self.context else None
        return Sandbox(config, self.home, Path(self.workspace), self.folder, read_only, context)


def best_plan_mode(home: Home, project: str | Path, gateway: str | None) -> PlanMode:
    try:
        find_bubblewrap()
        check_workspace(Path(project), home)
    except UsageError:
        return "advisory"
    return "advisory" if gateway else "enforced"


def require_directory(session: SessionInfo) -> None:
    if not os.path.isdir(session.cwd):
        raise UsageError(
            f"This session's directory, {session.cwd}, is gone. "
            f"Move the session with: prime-tui -r {session.id} --cwd DIR"
        )
