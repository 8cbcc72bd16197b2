"""Taking chosen changes back out of a session's own directory. Later edits to the same files stay."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from prime_tui.core.events import Note
from prime_tui.core.moments import Moment
from prime_tui.runtime.base.git import GitError
from prime_tui.runtime.base.services import Services
from prime_tui.runtime.workspace.checkpoint_index import usual_modes
from prime_tui.runtime.workspace.checkpoints import Checkpoints
from prime_tui.runtime.workspace.file_changes import FileChanges
from prime_tui.runtime.workspace.merge_plan import with_run_bits
from prime_tui.runtime.workspace.plan import Entry, FilesRefused, Plan, make_plan, shown
from prime_tui.runtime.workspace.repository import DIFF, EXECUTABLE, LINK, Blob, Difference, scratch_folder
from prime_tui.runtime.workspace.three_way import three_way
from prime_tui.store import Tables
from prime_tui.support.errors import PrimeError
from prime_tui.support.paths import private_dir
from prime_tui.support.text import listed

_SHOWN_TO_AGENT = 6000


async def revert(services: Services, checkpoints: Checkpoints, seen: str, wanted: str, agents: Sequence[str]) -> int:
    """Change the files as the tree `seen` would change to become `wanted`. Returns how many changed.

    The agents are told, and /undo in the first one's chat takes it back.
    """
    git, changes = checkpoints.repository, services.shared(FileChanges)
    try:
        async with changes.exclusive():
            now, theirs = await checkpoints.tree_at(None), await git.differences(seen, wanted, renames=True)
            merged = await three_way(git, seen, now, theirs, ("now", "reverted"), markers=False)
            if merged.conflicts:
                names = listed([shown(each.path) for each in merged.conflicts])
                raise FilesRefused(f"the same lines of {names} have been changed again since")
            result = await git.tree_with(now, merged.changes)
            if not (differences := await git.differences(now, result)):
                return 0
            patch = await git.text(*DIFF, "-p", "-U1", "-M", now, result)
            cut = "\n[... and more]" if len(patch) > _SHOWN_TO_AGENT else ""
            text = f"The user has reverted some changes. Do not make them again.\n{patch[:_SHOWN_TO_AGENT]}{cut}"
            note = Note("reverted", text, f"reverted changes to {listed([shown(e.path) for e in differences], 3)}")

            def tell(db: Tables) -> None:
                for agent in db.sessions.some(agents):
                    db.inbox.put(agent.id, "quiet", note)
                    if agent.id == agents[0] and not db.trees.settings(agent.root_id).no_harness:
                        db.moments.add(agent.root_id, Moment("revert", agent.id, db.branches.leaf(agent) or 0, text))

            with scratch_folder() as scratch:
                plan = await asyncio.to_thread(_plan, checkpoints.root, differences, usual_modes(scratch))
                await checkpoints.fetch(
                    {e.new.id for e in differences if e.new}, contents := private_dir(scratch / "new")
                )
                await changes.apply(
                    plan, contents, session_id=agents[0], kind="revert", label="the revert", bases={}, commit=tell
                )
            return len(differences)
    except (FilesRefused, GitError) as refusal:
        raise PrimeError(f"Nothing was reverted, because {str(refusal).rstrip('.')}.") from refusal


def _plan(root: Path, differences: list[Difference], usual: tuple[int, int]) -> Plan:
    def entry(path: Path, blob: Blob | None) -> Entry | None:
        if blob is None:
            return None
        if blob.mode == LINK:
            return Entry("link", content=blob.id)
        mode = path.stat().st_mode & 0o7777 if path.is_file() and not path.is_symlink() else usual[0]
        return Entry("file", with_run_bits(mode, blob.mode == EXECUTABLE), blob.id)

    plan = make_plan(root, {each.path: entry(root / each.path, each.new) for each in differences})
    read = {each.path: each.old.id for each in differences if each.old}
    for step in plan.files:
        if step.before and step.before.kind != "folder" and step.before.content != read.get(step.path):
            why = "was changed meanwhile" if step.path in read else "is in the way, and no checkpoint holds it"
            raise FilesRefused(f"{shown(step.path)} {why}")
    return plan
