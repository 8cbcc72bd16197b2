"""What a tree runs with: its stored settings, and the config and keys as they are on disk now."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from prime_tui.core.config import Config, SandboxConfig, load_config
from prime_tui.core.credentials import Credentials, Secrets
from prime_tui.kernel.environment import describe_python
from prime_tui.store.trees import TreeSettings
from prime_tui.support.paths import Home


@dataclass(frozen=True)
class Setup:
    settings: TreeSettings
    config: Config
    credentials: Credentials
    secrets: Secrets

    @classmethod
    def load(cls, home: Home, settings: TreeSettings, project: str | Path, models: Iterable[str] = ()) -> "Setup":
        config = load_config(home, Path(project) if settings.trust_project else None)
        credentials = Credentials(home, config, models)
        return cls(settings, config, credentials, credentials.secrets())

    def describe_python(self, cwd: str) -> str:
        return describe_python(self.settings.python, cwd)

    @property
    def sandbox_config(self) -> SandboxConfig:
        """For any agent of the tree that is confined. A read-only child is, even where its tree is not."""
        stored, current = self.settings.sandbox, self.config.sandbox
        return stored.tightened_by(current) if stored else current
