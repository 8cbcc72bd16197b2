"""A project's past prompts as candidates for tasks, with copies of their files that no pruning removes."""

import asyncio
import os
import re
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from prime_tui.kernel.interpreter import digest
from prime_tui.runtime.base.services import Services
from prime_tui.runtime.learning.past_prompts import PastPrompt, prompts_in
from prime_tui.runtime.learning.traces import group_of, studiable_roots
from prime_tui.runtime.workspace.checkpoints import Checkpoints
from prime_tui.runtime.workspace.repository import GITLINK, LINK, Blob, scratch_folder
from prime_tui.store import Tables
from prime_tui.store.sessions import SessionInfo
from prime_tui.support.paths import private_dir

_VENV_FOLDER = re.compile(r"""[^\s()"'=;&|]*venv/bin/""")
_TEST_FILE = re.compile(r"(^|/)(tests?|spec|__tests__|testdata)/|(^|/)(test_|conftest\.)|[._-](test|spec)s?\.\w+$")


@dataclass(frozen=True)
class Candidate:
    id: str
    group: str
    prompt: str
    checks: tuple[str, ...]
    folder: Path
    """Where its files are kept, and what was found out about it."""
    trees: tuple[str, str] | None
    """At its start and at its end. None once the checkpoints have been pruned."""


class PastWork:
    def __init__(self, services: Services, project: Path, checkpoints: Checkpoints) -> None:
        self.project = project
        self._store = services.store
        self._checkpoints = checkpoints
        self._folder = services.home.data_dir / "tasks" / digest(str(project))

    async def candidates(self, check: str | None = None) -> list[Candidate]:
        """Newest first. `check` is tried on every prompt, before its own. The files of deleted sessions are removed."""

        def read(db: Tables) -> list[tuple[SessionInfo, str, PastPrompt]]:
            return [
                (root, group_of(db, root), prompt)
                for root in studiable_roots(db, str(self.project))
                for prompt in prompts_in(e for e in db.events.branch(root.id) if e.session_id == root.id)
            ]

        prompts = sorted(await self._store.read(read), key=lambda each: -each[2].event_id)
        starts = set(await self._checkpoints.kept())
        ends, found = await self._checkpoints.ends() if starts else {}, []
        for root, group, prompt in prompts:
            end = ends.get(prompt.last_steer) if prompt.event_id in starts else None
            trees = (await self._checkpoints.tree_at(prompt.event_id), end) if end else None
            checks = (*filter(None, [check]), *(self._in_a_copy(each, root) for each in prompt.checks))
            folder, within = self._folder / str(prompt.event_id), os.path.relpath(root.cwd, self.project)
            text = prompt.text.replace(str(self.project), ".") + ("" if within == "." else f"\n\nWork in {within}.")
            if folder.exists() or (checks and trees and trees[0] != trees[1]):
                found.append(Candidate(f"{root.name}-{prompt.event_id}", group, text, checks, folder, trees))
        await asyncio.to_thread(self._remove_all_but, {str(prompt.event_id) for _, _, prompt in prompts})
        return found

    async def write_files(self, candidate: Candidate) -> None:
        """The folders `start` and `end`, and `tests` with the tests that the work wrote."""
        assert candidate.trees
        start, end = [await self._files_of(tree) for tree in candidate.trees]
        tests = {path: blob for path, blob in end.items() if start.get(path) != blob and _TEST_FILE.search(path)}
        # A project's tasks share most of their files, so each is stored once and linked.
        shared = private_dir(self._folder / "files")
        missing = {
            _name(blob): blob for blob in {*start.values(), *end.values()} if not os.path.lexists(shared / _name(blob))
        }
        with scratch_folder() as scratch:
            await self._checkpoints.repository.check_out(missing, private_dir(scratch / "new"))
            await asyncio.to_thread(lambda: [shutil.move(scratch / "new" / name, shared / name) for name in missing])
        for name, files in (("start", start), ("end", end), ("tests", tests)):
            await asyncio.to_thread(_link, shared, files, candidate.folder / name)

    def _in_a_copy(self, command: str, root: SessionInfo) -> str:
        """A path into the project would test the project itself. Its virtual environment is not in a copy."""
        within = os.path.relpath(root.cwd, self.project)
        command = _VENV_FOLDER.sub("", command).replace(str(self.project), os.path.relpath(self.project, root.cwd))
        return command if within == "." else f"cd {shlex.quote(within)} && {command}"

    async def _files_of(self, tree: str) -> dict[str, Blob]:
        blobs = await self._checkpoints.repository.blobs(tree)
        return {path: blob for path, blob in blobs.items() if blob.mode != GITLINK}

    def _remove_all_but(self, prompts: set[str]) -> None:
        for folder in self._folder.glob("[0-9]*"):
            if folder.name not in prompts:
                shutil.rmtree(folder, ignore_errors=True)
        for file in self._folder.glob("files/*"):
            if file.lstat().st_nlink == 1:
                file.unlink()


def _name(blob: Blob) -> str:
    return f"{blob.mode}-{blob.id}"


def _link(shared: Path, files: dict[str, Blob], target: Path) -> None:
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir(parents=True)
    for path, blob in files.items():
        (target / path).parent.mkdir(parents=True, exist_ok=True)
        if blob.mode == LINK:
            (target / path).symlink_to(os.readlink(shared / _name(blob)))
        else:
            (target / path).hardlink_to(shared / _name(blob))
