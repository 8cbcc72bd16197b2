"""What an evaluation needs beyond an ordinary session's calls."""

import asyncio
import contextlib
import shutil
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from prime_tui.agent.prompts import prompt
from prime_tui.api.client import Client
from prime_tui.api.options import Options
from prime_tui.api.session import Session
from prime_tui.core.config import Limits, WorktreeConfig
from prime_tui.core.events import Usage
from prime_tui.kernel.environment import kernel_environment
from prime_tui.kernel.launcher import kernel_needs
from prime_tui.kernel.sandbox import find_bubblewrap
from prime_tui.providers import prices
from prime_tui.providers.types import ModelSpec
from prime_tui.runtime.base.git import GitError, run_git
from prime_tui.runtime.base.location import Location
from prime_tui.runtime.base.setup import Setup
from prime_tui.runtime.model.budget import require_price
from prime_tui.runtime.schedules import schedule_state
from prime_tui.runtime.state import attention, lifecycle
from prime_tui.runtime.variables.context_file import check_context
from prime_tui.store import Tables
from prime_tui.support.errors import UsageError

_STOP_SECONDS = 10
_TYPICAL_REQUEST = Usage(20_000, 500)


def system_prompt() -> str:
    return prompt("system")


def context_path(path: Path) -> Path:
    """Raises UsageError where `--context` would."""
    return Path(check_context(path)).resolve()


def check_price(model: str, spec: ModelSpec, limits: Limits) -> None:
    """Raises UsageError for a dollar limit on a model whose price is unknown."""
    require_price(model, prices.cost(spec, Usage(1, 1)), limits.budget_usd is not None)


def check_environment(setup: Setup) -> dict[str, str]:
    """A task's check runs the agent's code, so it gets the agent's environment, which has no provider keys."""
    settings = setup.settings
    environment = kernel_environment(settings.environment, settings.python, setup.secrets, setup.config.kernel.pass_env)
    return environment | {"EVAL_PYTHON": settings.python or sys.executable}


async def make_repository(workspace: Path) -> None:
    """Without one of its own, git and prime-tui would take the copy for part of a repository around it."""
    try:
        for words in (("init", "-q"), ("add", "-A"), ("commit", "-qm", "Start", "--allow-empty", "--no-gpg-sign")):
            await run_git(str(workspace), *words)
    except GitError:
        if shutil.which("git"):
            raise
        (workspace / ".git").mkdir()


async def end_tree(client: Client, session: Session, *, ended_well: bool) -> None:
    """End a tree's kernels and jobs. The evaluation reports how it went, so it does not ask for the user."""
    agents = await client.descendants([await session.info()])
    if await client.store.read(lambda db: any(db.jobs.live(each.id) for each in agents)):
        await session.tree.stop()  # Letting go would leave detached jobs running.
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(session.tree.until_stopped(), _STOP_SECONDS)
    await session.let_go()

    def tidy(db: Tables) -> None:
        for agent in db.sessions.subtree(db.sessions.get(session.id)):
            attention.dismiss(db, agent.id)
            for schedule in db.schedules.of(agent.id):
                schedule_state.remove(db, schedule)
        if ended_well:
            for agent in agents:
                lifecycle.restore_holds(db, agent)

    await client.store.write(tidy)


@dataclass(frozen=True)
class Shell:
    """How a check is run."""

    environment: dict[str, str]
    prefix: tuple[str, ...] = ()
    """The sandbox's command."""


def can_sandbox() -> bool:
    try:
        find_bubblewrap()
    except UsageError:
        return False
    return True


async def shell_of(client: Client, session: Session) -> Shell:
    """A replay's commands came from an agent, so they run where its own would. A task file's are the user's."""
    setup = await session.setup()
    if not setup.settings.copy_of:
        return Shell(check_environment(setup))
    location = Location(client.home, await session.info(), setup, None)
    python, sandbox = location.python or sys.executable, location.sandbox
    prefix = sandbox.command(needs=kernel_needs(python)) if sandbox else []
    return Shell(location.environment | {"EVAL_PYTHON": python}, tuple(prefix))


async def as_a_copy_of(client: Client, project: Path, options: Options) -> tuple[Options, WorktreeConfig]:
    """The options of a replay, and how that project has a worktree set up."""
    setup = client.setup_in(client.home, project, Options(trust_project=bool(await client.trust_in(project))))
    python = options.python or setup.settings.python
    return replace(options, python=python, copy_of=str(project), sandbox=can_sandbox()), setup.config.worktree


async def most_cost(client: Client, options: Options, tokens: int) -> float | None:
    """Of that many tokens of an agent's work, of which nearly all are input, if no cache is hit."""
    spec = await client.models.describe(options.model or "", client.setup_in(client.home, ".", options))
    one = prices.cost(spec, _TYPICAL_REQUEST)
    return one and one * tokens / _TYPICAL_REQUEST.total
