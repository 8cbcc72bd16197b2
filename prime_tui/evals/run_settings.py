"""How tasks are run, and what makes two runs the same one for resuming."""

import hashlib
import math
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

from prime_tui.api import Client, NoModel, Options
from prime_tui.api.evaluation import check_price, system_prompt
from prime_tui.evals.shared_budget import Amount
from prime_tui.evals.task_file import Suite, Task
from prime_tui.evals.workspace import digest_of
from prime_tui.support.codec import to_json
from prime_tui.support.errors import UsageError
from prime_tui.support.paths import Home
from prime_tui.support.text import slug


@dataclass(frozen=True, kw_only=True)
class Plan:
    repeats: int = 1
    parallel: int = 4
    run_tokens: int = 500_000
    run_seconds: float = 600.0
    check_seconds: float = 120.0
    learns: bool = False
    """Each task is given what those before it have learned, so they run in order."""
    is_fresh: bool = False
    out: Path | None = None

    def folder(self, home: Home, suite: Suite, kind: str) -> Path:
        return self.out or home.data_dir / "evals" / f"{kind}-{slug(suite.name)}-{fingerprint(str(suite.path))[:8]}"


@dataclass(frozen=True)
class Configuration:
    options: Options
    """With the model filled in, and without the budgets, which are not a run's."""
    budget: Amount
    per_run: Amount
    fingerprint: str


async def configure(client: Client, options: Options, plan: Plan) -> Configuration:
    """Raises UsageError for whatever would make every run fail."""
    setup = client.setup_in(client.home, ".", replace(options, trust_project=False))
    config, model = setup.config, options.model or setup.credentials.default_model()
    if model is None:
        raise NoModel
    spec = await client.models.describe(model, setup)
    check_price(model, spec, options.applied_to(config.limits))
    budget = Amount(options.budget_tokens or math.inf, options.budget_usd or math.inf)
    options = replace(options, model=model, name=None, budget_tokens=None, budget_usd=None)
    # Budgets, repeats, keys and timeouts for the network are left out, so that changing them resumes.
    parts = (
        (version("prime-tui"), system_prompt(), options, options.applied_to(config.limits)),
        (spec.api, replace(spec.config, price=None), config.thinking, config.child_model, config.aside_model),
        (config.backup_model, config.kernel, config.compaction, config.refine),
        (plan.run_tokens, plan.run_seconds, plan.check_seconds, plan.learns),
    )
    per_run = Amount(plan.run_tokens, config.limits.budget_usd or math.inf)
    return Configuration(options, budget, per_run, fingerprint(*parts))


def hidden_paths(home: Home, suite: Suite, task: Task) -> frozenset[Path]:
    """The home holds keys, and the answers of earlier runs."""
    return suite.hidden_from(task) | {each.resolve() for each in (home.config_dir, home.data_dir, home.cache_dir)}


def contents_of(home: Home, suite: Suite) -> dict[str, str]:
    """A fingerprint for each task id, over its words and all its files."""
    digests: dict[tuple[Path, frozenset[Path]], str] = {}
    contents = {}
    for task in suite.tasks:
        hidden = hidden_paths(home, suite, task)
        paths = [task.context, task.folder, *(task.check.files if task.check else ()), *filter(None, [task.tests])]
        try:
            for path in paths:
                if path and (path, hidden) not in digests:
                    digests[path, hidden] = digest_of(path, hidden)
        except OSError as error:
            raise UsageError(f"Cannot read {error.filename}, for {task.id}: {error.strerror}.") from None
        files = [path and digests[path, hidden] for path in paths]
        contents[task.id] = fingerprint(
            task.prompt, task.expected, task.check and task.check.command, files, task.scorer
        )
    return contents


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(to_json(parts).encode()).hexdigest()[:16]
