"""Whether a project's own config and skills may be used. The answer holds for all its worktrees."""

import functools
import os
from dataclasses import replace
from pathlib import Path

from prime_tui.config import project_config
from prime_tui.harness.skill_files import sightings
from prime_tui.harness.viewer import Viewer, project_skill_roots
from prime_tui.kernel.environment import is_committed, project_environments
from prime_tui.paths import Home, project_root, repository_of
from prime_tui.runtime.mcp.project_file import PROJECT_FILE
from prime_tui.store import Tables
from prime_tui.text import plural


def needing_trust(home: Home, cwd: Path) -> list[str]:
    """What the project has that is left unused until it is trusted."""
    checkout = project_root(cwd)
    files = (project_config(checkout), checkout / PROJECT_FILE, *filter(is_committed, project_environments(cwd)))
    found = [str(path.relative_to(checkout)) for path in files if path.exists()]
    viewer = Viewer(home, str(checkout), is_trusted=False)
    for root in project_skill_roots(checkout):
        if not viewer.trusts(root) and (count := sum(1 for _ in sightings(root))):
            found.append(f"{plural(count, 'skill')} in {root.relative_to(checkout)}")
    return found


def set_trust(db: Tables, checkout: str, is_trusted: bool) -> None:
    """Its existing sessions follow, from their next run. A committed environment follows with their next kernel."""

    @functools.cache
    def committed_pythons(cwd: str) -> list[str]:
        return [str(each / "bin/python") for each in project_environments(Path(cwd)) if is_committed(each)]

    project = repository_of(checkout)
    db.projects.set_trust(project, is_trusted)
    for root_id, folder in db.sessions.projects_of_roots().items():
        if repository_of(folder) == project:
            settings, theirs = db.trees.settings(root_id), committed_pythons(db.sessions.get(root_id).cwd)
            python = settings.python
            if is_trusted:
                python = python or next(filter(os.path.exists, theirs), None)
            elif python in theirs:
                python = None
            db.trees.save_settings(root_id, replace(settings, trust_project=is_trusted, python=python))
