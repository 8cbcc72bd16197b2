"""What an evaluation needs beyond an ordinary session's calls."""

import asyncio
import contextlib
import shutil
import sys
from pathlib import Path

from prime_tui.agent.prompts import prompt
from prime_tui.api.client import Client
from prime_tui.api.session import Session
from prime_tui.core.config import Limits
from prime_tui.core.events import Usage
from prime_tui.kernel.environment import kernel_environment
from prime_tui.providers import prices
from prime_tui.providers.types import ModelSpec
from prime_tui.runtime.base.git import GitError, run_git
from prime_tui.runtime.base.setup import Setup
from prime_tui.runtime.model.budget import require_price
from prime_tui.runtime.schedules import schedule_state
from prime_tui.runtime.state import attention, lifecycle
from prime_tui.runtime.variables.context_file import check_context
from prime_tui.store import Tables

_STOP_SECONDS = 10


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
