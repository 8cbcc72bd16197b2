"""Where people keep their skills, commands, subagent specs, extensions and hooks."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from prime_tui.core.config import project_config
from prime_tui.support.paths import Home

Holds = Literal["skills", "commands", "agents", "extensions", "hooks", "packages"]
_SHARED: tuple[tuple[str, Holds], ...] = (
    (".agents/skills", "skills"),
    (".claude/skills", "skills"),
    (".claude/commands", "commands"),
    (".claude/agents", "agents"),
)
OWN_FOLDERS: tuple[Holds, ...] = ("skills", "commands", "agents", "extensions")


@dataclass(frozen=True)
class Root:
    path: Path
    """A folder or, for hooks, a config file."""
    holds: Holds
    is_users: bool
    """Else it is the project's."""

    @property
    def runs_code(self) -> bool:
        return self.holds in ("extensions", "hooks")


def roots_of(home: Home, checkout: Path) -> list[Root]:
    """Where two things have one name, the earlier root's is used."""
    users = [
        *_beside(home.config_file, Path.home(), is_users=True),
        Root(home.packages_dir, "packages", is_users=True),
    ]
    taken = {each.path for each in users}  # The project may be the home folder.
    return [
        each for each in _beside(project_config(checkout), checkout, is_users=False) if each.path not in taken
    ] + users


def _beside(config: Path, top: Path, *, is_users: bool) -> list[Root]:
    return [
        *(Root(config.parent / name, name, is_users) for name in OWN_FOLDERS),
        *(Root(top / name, holds, is_users) for name, holds in _SHARED),
        Root(config, "hooks", is_users),
    ]
