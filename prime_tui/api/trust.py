"""Whether a project's own config, files and environment may be used. The answer holds for all its worktrees."""

import asyncio
import os
from dataclasses import replace
from pathlib import Path

from prime_tui.core.config import project_config
from prime_tui.harness.in_force import Viewer
from prime_tui.harness.own_files import found_in
from prime_tui.kernel.environment import project_environments
from prime_tui.kernel.venv_origin import is_foreign
from prime_tui.runtime.mcp.project_file import PROJECT_FILE
from prime_tui.store import Store, Tables
from prime_tui.support.paths import Home, project_root, repository_of
from prime_tui.support.text import plural


def needing_trust(home: Home, cwd: Path, *, is_trusted: bool = False) -> list[str]:
    """What the project has that is left unused until it is trusted or, if it `is_trusted`, trusted again."""
    checkout = project_root(cwd)
    files = (project_config(checkout), checkout / PROJECT_FILE, *filter(is_foreign, project_environments(cwd)))
    found = [str(path.relative_to(checkout)) for path in files if not is_trusted and path.exists()]
    viewer = Viewer(home, str(checkout), is_trusted)
    for root in viewer.roots:
        if not viewer.trusts(root) and (count := sum(e.stamp != e.UNREADABLE for e in found_in(root, checkout))):
            what = "hooks" if root.holds == "hooks" else plural(count, root.holds.removesuffix("s"))
            found.append(f"{what} in {root.path.relative_to(checkout)}")
    return found


async def set_trust(store: Store, checkout: str, is_trusted: bool) -> None:
    """Its existing sessions follow, from their next run. An environment follows with their next kernel."""
    project = repository_of(checkout)

    def directories(db: Tables) -> dict[str, str]:
        roots = db.sessions.projects_of_roots().items()
        return {root_id: db.sessions.get(root_id).cwd for root_id, folder in roots if repository_of(folder) == project}

    def change(db: Tables) -> None:
        db.projects.set_trust(project, is_trusted)
        for root_id, cwd in directories(db).items():
            settings, theirs = db.trees.settings(root_id), foreign[cwd] if cwd in foreign else _foreign_pythons(cwd)
            python = settings.python
            if is_trusted:
                python = python or next(filter(os.path.exists, theirs), None)
            elif python in theirs:
                python = None
            db.trees.save_settings(
                root_id, replace(settings, trust_project=is_trusted, trust_extensions=is_trusted, python=python)
            )

    # Git can be slow, so it is asked before the write lock is taken.
    known = set((await store.read(directories)).values())
    foreign = {cwd: await asyncio.to_thread(_foreign_pythons, cwd) for cwd in known}
    await store.write(change)


def _foreign_pythons(cwd: str) -> list[str]:
    return [str(each / "bin/python") for each in project_environments(Path(cwd)) if is_foreign(each)]
