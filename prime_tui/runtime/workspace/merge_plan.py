"""From a merge of git trees to a plan for the files on disk, which have modes and line ends that git does not see."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from prime_tui.runtime.base.git import GitError
from prime_tui.runtime.workspace.plan import Entry, FilesRefused, Plan, inspect, make_plan, parents_of, shown
from prime_tui.runtime.workspace.repository import DIFF, EXECUTABLE, Difference, Repository, scratch_folder
from prime_tui.runtime.workspace.three_way import Choice, Merged, three_way
from prime_tui.store.sessions import Worktree
from prime_tui.support.text import listed


@dataclass(frozen=True)
class PreparedMerge:
    plan: Plan
    contents: Path
    merged: Merged
    summary: str
    changed: list[Difference]
    """What it does to the checkout."""


@contextlib.asynccontextmanager
async def prepare_merge(
    target: str,
    worktree: Worktree,
    theirs: list[Difference],
    names: tuple[str, str],
    *,
    markers: bool,
    choices: Mapping[str, Choice] | None = None,
) -> AsyncIterator[PreparedMerge]:
    """The plan that brings their changes into a checkout, with the new files ready."""
    checkout = Repository(target)
    ours = (await checkout.snapshot()).tree
    merged = await three_way(checkout, worktree.base, ours, theirs, names, markers=markers, choices=choices)
    result = await checkout.tree_with(ours, merged.changes)
    changed = {each.path: each for each in await checkout.differences(ours, result)}
    with scratch_folder() as scratch:
        await checkout.check_out({path: blob for path, blob in merged.changes.items() if blob}, scratch / "files")
        edited = {path: each.old for path, each in changed.items() if each.old and each.new}
        await checkout.check_out(edited, scratch / "ours")
        for path in edited:
            await _keep_what_git_does_not_store(checkout, path, scratch / "ours" / path, scratch / "files" / path)
        origin = Path(worktree.path if target == worktree.source else worktree.source)
        plan = await asyncio.to_thread(_plan, Path(target), origin, merged, changed, scratch)
        # What the plan saw is what was merged only if the files have stood still in between.
        moved = {each.path for each in await checkout.differences(ours, (await checkout.snapshot()).tree)}
        if late := [shown(path) for path in sorted(moved & merged.changes.keys())]:
            raise FilesRefused(f"{listed(late)} was changed meanwhile")
        summary = await checkout.text(
            *DIFF, "-M", "--stat=200", "--stat-graph-width=20", "--stat-count=50", ours, result
        )
        yield PreparedMerge(plan, scratch, merged, summary, list(changed.values()))


async def _keep_what_git_does_not_store(checkout: Repository, path: str, stored: Path, new: Path) -> None:
    """A file can differ from what git would check out: in its line ends, or by what a filter strips."""
    files = (Path(checkout.path, path), stored, new)
    if any(each.is_symlink() or not each.is_file() for each in files):
        return
    on_disk, as_stored, merged = [await asyncio.to_thread(each.read_bytes) for each in files]
    if on_disk == as_stored:
        return
    for before, after in ((b"\n", b"\r\n"), (b"\r\n", b"\n")):
        if on_disk == as_stored.replace(before, after):
            new.write_bytes(merged.replace(before, after))
            return
    try:
        new.write_bytes(await checkout.run("merge-file", "--stdout", *map(str, files)))
    except GitError:
        raise FilesRefused(
            f"{shown(path)} would lose content that git does not store, such as a filter strips"
        ) from None


def _plan(root: Path, origin: Path, merged: Merged, changed: dict[str, Difference], scratch: Path) -> Plan:
    """A file keeps its mode, apart from whether it can be run. A new one has the mode that it was made with."""
    wanted: dict[str, Entry | None] = dict.fromkeys(merged.changes)
    renamed_from = {each.path: each.old_path for each in merged.taken}
    for path, blob in merged.changes.items():
        if blob and (entry := inspect(new := scratch / "files" / path)):
            if entry.kind == "link":
                (scratch / entry.content).write_bytes(os.fsencode(os.readlink(new)))
            else:
                new.rename(scratch / entry.content)
                models = (root / path, root / renamed_from.get(path, path), origin / path)
                modes = (each.stat().st_mode & 0o7777 for each in models if each.is_file() and not each.is_symlink())
                mode, old = next(modes, entry.mode), changed[path].old if path in changed else None
                if old and old.mode != blob.mode:
                    mode = with_run_bits(mode, blob.mode == EXECUTABLE)
                entry = replace(entry, mode=mode)
            wanted[path] = entry
    folders = {folder: origin / folder for path in wanted for folder in parents_of(path)}
    folder_modes = {name: path.stat().st_mode & 0o7777 for name, path in folders.items() if path.is_dir()}
    plan = make_plan(root, wanted, folder_modes=folder_modes)
    unknown = [
        shown(step.path)
        for step in plan.steps
        if step.before and step.before.kind != "folder" and not (step.path in changed and changed[step.path].old)
        if not (step.after and step.after.content == step.before.content)
    ]
    if unknown:
        raise FilesRefused(f"it would overwrite ignored files: {listed(unknown)}")
    return plan


def with_run_bits(mode: int, can_run: bool) -> int:
    if can_run == bool(mode & 0o100):
        return mode
    return mode | (mode & 0o444) >> 2 if can_run else mode & ~0o111
