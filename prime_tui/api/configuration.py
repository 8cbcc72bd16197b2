"""All that a run's result depends on, apart from its prompt and its files, so that results can be compared."""

import hashlib
import json
from dataclasses import dataclass, replace
from importlib.metadata import version

from prime_tui.agent.prompts import prompts_digest
from prime_tui.core.config import AutonomyConfig, Config, Limits
from prime_tui.harness.in_force import Viewer, in_force
from prime_tui.store import Tables
from prime_tui.support.codec import to_json, to_plain


@dataclass(frozen=True)
class Configuration:
    version: str
    models: dict[str, str | None]
    prompt_hash: str
    harness: dict[str, str]
    """A digest of the content of each version in force."""
    limits: Limits
    autonomous: AutonomyConfig | None
    goal_token_budget: int | None
    settings: dict[str, object]

    @property
    def fingerprint(self) -> str:
        """Ids differ between stores, so lessons count by their content alone."""
        return _digest(json.dumps(to_plain(self) | {"harness": sorted(self.harness.values())}, sort_keys=True))


def read_configuration(db: Tables, viewer: Viewer, config: Config) -> Configuration:
    session = viewer.line[-1]
    goal, autonomy = db.goals.get(session.id), db.trees.autonomy(session.root_id)
    return Configuration(
        version=version("prime-tui"),
        models={
            "model": session.model,
            "thinking": session.thinking,
            "child": config.child_model,
            "aside": config.aside_model,
            "backup": config.backup_model,
        },
        prompt_hash=prompts_digest(),
        harness={
            f"{e.entry_id}.{e.number}": _digest(to_json(replace(e.lesson, folder=None))) for e in in_force(db, viewer)
        },
        limits=db.trees.limits(session.root_id),
        autonomous=autonomy.config if autonomy else None,
        goal_token_budget=goal.token_budget if goal else None,
        settings={
            "refine": config.refine,
            "compaction": config.compaction,
            "cell_timeout": config.kernel.cell_timeout,
            "output_limit": config.kernel.output_limit,
            "learns": viewer.uses_learned,
        },
    )


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
