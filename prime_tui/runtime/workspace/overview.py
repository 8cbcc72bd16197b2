"""A first look at a directory, which spares the model the turn that it would spend on `ls` and `git status`."""

import asyncio
import contextlib
import os
from pathlib import Path

from prime_tui.runtime.base.git import GitError, run_git, without_local_programs
from prime_tui.support.paths import project_root
from prime_tui.support.text import one_line, plural

_MAX_NAMES = 60
_MAX_CHANGES = 15
_SECONDS = 3


async def overview(cwd: str) -> str:
    lines = [await asyncio.to_thread(_top_level, cwd)]
    if not (project_root(Path(cwd)) / ".git").exists():
        return f"{lines[0]}\nIt is not a git repository."
    with contextlib.suppress(GitError, TimeoutError):  # The model can still ask git itself.
        async with asyncio.timeout(_SECONDS):
            lines += await _status(cwd)
    return "\n".join(lines)


def _top_level(cwd: str) -> str:
    try:
        with os.scandir(cwd) as entries:
            names = [each.name + ("/" if each.is_dir(follow_symlinks=False) else "") for each in entries]
    except OSError as error:
        return f"The directory cannot be listed: {error.strerror}."
    names = sorted(set(names) - {".git", ".git/"}, key=lambda name: (name.startswith("."), name[-1] != "/", name))
    shown = ", ".join(one_line(name, 80) for name in names[:_MAX_NAMES]) or "none"
    more = f", and {len(names) - _MAX_NAMES:,} more" if len(names) > _MAX_NAMES else ""
    return f"When this conversation began, the directory had: {shown}{more}"


async def _status(cwd: str) -> list[str]:
    words = ("-c", "color.status=false", "status", "--short", "--branch", "--no-ahead-behind", "--ignore-submodules")
    listing = await run_git(cwd, *words, variables=await without_local_programs(cwd))
    branch, *changes = listing.decode(errors="replace").splitlines()
    lines = [f"Git branch: {one_line(branch.removeprefix('## ').partition('...')[0])}. "]
    lines[0] += f"{plural(len(changes), 'uncommitted change')}:" if changes else "No uncommitted changes."
    lines += (change[:3] + one_line(change[3:]) for change in changes[:_MAX_CHANGES])
    return [*lines, "..."] if len(changes) > _MAX_CHANGES else lines
