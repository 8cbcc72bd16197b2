"""Removing the file checkpoints that no session can rewind to any more."""

import asyncio
import contextlib
import json
import os
import shutil
from pathlib import Path

from prime_tui.core.config import CheckpointConfig
from prime_tui.runtime.base.git import GitError
from prime_tui.runtime.workspace.checkpoints import Checkpoints
from prime_tui.runtime.workspace.repository import Repository
from prime_tui.store import Store
from prime_tui.support.paths import Home


async def remove_unused_checkpoints(home: Home, store: Store) -> list[str]:
    """Returns a sentence for each folder that had to be left as it is."""
    problems = []
    for folder in sorted(home.data_dir.glob("checkpoints/*")):
        try:
            await _clean(home, store, folder)
        except (GitError, OSError) as error:
            problems.append(f"Could not clear the checkpoints in {folder}: {error}")
    return problems


async def _clean(home: Home, store: Store, folder: Path) -> None:
    git = Repository(folder, _variables(folder))
    names = (await git.text("for-each-ref", "--format=%(refname)")).split() if (folder / "HEAD").exists() else []
    # Each ref that belongs to an event ends in its id.
    events = {name: int(last) for name in names if (last := name.rpartition("/")[2]).isdecimal()}
    wanted, directories = await store.read(lambda db: (db.events.in_use(events.values()), db.sessions.directories()))
    if not wanted and all(Checkpoints(home, cwd, CheckpointConfig()).git_dir != folder for cwd in directories):
        await asyncio.to_thread(shutil.rmtree, folder)
    elif names:
        deletions = "".join(f"delete {name}\n" for name, event_id in events.items() if event_id not in wanted)
        await git.run("update-ref", "--stdin", data=deletions.encode())
        # Newer objects may belong to a checkpoint that is being taken right now.
        await git.run("prune", "--expire=1.minute.ago")


def _variables(folder: Path) -> dict[str, str]:
    variables = {"GIT_DIR": str(folder)}
    with contextlib.suppress(FileNotFoundError):
        borrowed = os.fsdecode((folder / "borrowed").read_bytes())
        variables["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = json.dumps(borrowed, ensure_ascii=False)
    return variables
