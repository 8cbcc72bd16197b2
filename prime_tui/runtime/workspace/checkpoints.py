"""The files of a directory at each prompt, in a git directory of our own. The user's repository is only read."""

import asyncio
import contextlib
import json
import os
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from prime_tui.core.config import CheckpointConfig
from prime_tui.kernel.interpreter import digest
from prime_tui.runtime.base.git import GitError, run_git
from prime_tui.runtime.workspace.checkpoint_index import Reader, Reading, usual_modes
from prime_tui.runtime.workspace.plan import (
    Entry,
    FilesRefused,
    InTheWay,
    Plan,
    make_plan,
    parents_of,
    repository_around,
    shown,
)
from prime_tui.runtime.workspace.repository import DIFF, EXECUTABLE, LINK, Blob, Repository, scratch_folder
from prime_tui.support.paths import Home, private_dir, project_root, write_private
from prime_tui.support.text import listed

_ALWAYS_IGNORED = ".venv/\nnode_modules/\n__pycache__/\n"
_REFS, _LEFT_OUT, _MODES = "refs/checkpoints", "refs/left-out", "refs/modes"
_ENDS, _LATEST = "refs/ends", "refs/latest"
_SETTINGS = {
    "core.fileMode": "true",
    "core.symlinks": "true",
    "core.sparseCheckout": "false",
    "index.skipHash": "false",
}


class _Borrowing(Repository):
    """It reads the user's objects too. It writes without them, since git touches an object that it already has."""

    def __init__(self, own: Repository, variables: Mapping[str, str]) -> None:
        super().__init__(own.path, variables)
        self._own = own

    async def store(self, data: bytes) -> str:
        return await self._own.store(data)

    async def write_tree(self, index: Path) -> str:
        return await self._own.text("write-tree", "--missing-ok", index=index)


class Checkpoints:
    def __init__(self, home: Home, cwd: str, config: CheckpointConfig) -> None:
        self.root = project_root(Path(cwd))
        self._cwd = Path(cwd)
        self._home = home
        self._config = config
        self.git_dir = home.data_dir / "checkpoints" / digest(str(self.root))
        self._variables = {"GIT_DIR": str(self.git_dir), "GIT_WORK_TREE": str(self.root)}
        self._variables["GIT_CONFIG_PARAMETERS"] = " ".join(f"'{key}={value}'" for key, value in _SETTINGS.items())
        self._own = Repository(self.root, self._variables)

    async def read(self) -> Reading:
        """The files as they are now. The index is a copy, so no other process or crash can leave it locked."""
        try:
            with tempfile.TemporaryDirectory(dir=await self._prepared(), prefix="scratch-") as scratch:
                index, shared = Path(scratch, "index"), self.git_dir / "index"
                with contextlib.suppress(FileNotFoundError):
                    shutil.copy2(shared, index)
                # A reading is named after the index that it goes with, since another process may be saving its own.
                last = Reading.load(self.git_dir / f"reading-{_identity(index)}")
                async with asyncio.timeout(self._config.timeout):
                    now = await Reader(self._own, self.git_dir, index, self._config.max_mb * 500_000).read(last)
                if now.tree != last.tree:
                    await self._own.run("update-ref", _LATEST, now.tree)
                self._remember(index, now)
                return now
        except TimeoutError:
            await self._drop_unused()
            raise GitError(f"reading {self.root} takes over {self._config.timeout:g} s") from None
        except OSError as error:
            raise GitError(error.strerror or str(error)) from error

    async def take(self, event_id: int, reading: Reading | None = None, sparing: int | None = None) -> None:
        """`sparing` is one that is about to be used, and must not be pruned for this one's sake."""
        reading = reading or await self.read()
        facts = (os.fsencode("\0".join([*reading.left_out, *reading.uncovered])), json.dumps(reading.modes).encode())
        blobs = await asyncio.gather(*(self._own.text("hash-object", "-w", "--stdin", data=each) for each in facts))
        targets = zip((_REFS, _LEFT_OUT, _MODES), (reading.tree, *blobs), strict=True)
        updates = "".join(f"update {refs}/{event_id} {target}\n" for refs, target in targets)
        await self._own.run("update-ref", "--stdin", data=updates.encode())
        await self._prune(sparing)

    async def take_end(self, prompt_id: int) -> None:
        """The files as the work on a prompt has left them. It is pruned with that prompt's own."""
        await self._own.run("update-ref", f"{_ENDS}/{prompt_id}", (await self.read()).tree)

    async def ends(self) -> dict[int, str]:
        """The tree, by prompt."""
        listing = await self._own.text("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", _ENDS)
        return {int(row.split()[0]): row.split()[1] for row in listing.splitlines()}

    async def kept(self) -> list[int]:
        """The events that have one, oldest first."""
        if not (self.git_dir / "info/attributes").exists():
            return []
        return sorted(map(int, (await self._own.text("for-each-ref", "--format=%(refname:lstrip=2)", _REFS)).split()))

    async def tree_at(self, event_id: int | None) -> str:
        """None is now."""
        return (
            (await self.read()).tree if event_id is None else await self._own.text("rev-parse", f"{_REFS}/{event_id}")
        )

    async def comparable(self, since: int, until: int | None) -> tuple[str, str, list[str]]:
        """Two trees, without the files that only one side left out, and those files. None is now.

        A file that has become too large or ignored would look deleted, and one that has ceased to be would look new.
        """
        git, old = self.repository, await self.tree_at(since)
        if until is None:
            now = await self.read()
            new, not_in_new = now.tree, {*now.left_out, *now.uncovered}
        else:
            new, not_in_new = await self.tree_at(until), await self._left_out_of(until)
        differences, not_in_old = await git.differences(old, new), await self._left_out_of(since)
        deleted = [each.path for each in differences if not each.new and _is_among(each.path, not_in_new)]
        added = [each.path for each in differences if not each.old and _is_among(each.path, not_in_old)]
        return (
            await git.tree_with(old, dict.fromkeys(deleted)) if deleted else old,
            await git.tree_with(new, dict.fromkeys(added)) if added else new,
            sorted([*deleted, *added]),
        )

    async def diff(self, since: int, until: int | None = None) -> str:
        return await self.repository.text(*DIFF, "-p", await self.tree_at(since), await self.tree_at(until))

    async def plan(self, now: Reading, event_id: int | None, exactly: Mapping[str, Entry | None]) -> Plan:
        """From the files as they were just read to a checkpoint, and for some paths to `exactly` this.

        Raises FilesRefused if that would destroy something that the reading does not hold.
        """
        wanted, held, modes = await self._changes_to(now, event_id) if event_id else ({}, {}, {})
        wanted |= exactly
        around = await asyncio.to_thread(lambda: {path: repository_around(self.root, path) for path in wanted})
        wanted = {path: entry for path, entry in wanted.items() if not around[path]}
        try:
            plan = await asyncio.to_thread(
                make_plan, self.root, wanted, folder_modes=modes, tidies=not exactly, in_use=self._cwd
            )
        except InTheWay as refusal:
            raise FilesRefused(f"{refusal}, which no checkpoint holds") from None
        for step in plan.files:
            was, stays = (each and each.kind != "folder" and each.content for each in (step.before, step.after))
            if was and was not in (stays, held.get(step.path)) and step.path not in exactly:
                if step.path in held:
                    raise FilesRefused(f"{shown(step.path)} was changed meanwhile")
                raise FilesRefused(f"it would overwrite {shown(step.path)}, which no checkpoint holds")
        await self._require_contents(plan, exactly)
        uncovered = sorted({*now.uncovered, *(f"{each}/" for each in around.values() if each)})
        reasons = (
            f"{shown(each)}: {'another git repository' if each[-1] == '/' else 'too large'}" for each in uncovered
        )
        return replace(plan, left=tuple(reasons))

    async def fetch(self, contents: set[str], folder: Path) -> None:
        """Write these into an empty folder, in files named by content."""
        await self.repository.check_out({each: Blob("100644", each) for each in contents}, folder)

    async def _changes_to(
        self, now: Reading, event_id: int
    ) -> tuple[dict[str, Entry | None], dict[str, str], dict[str, int]]:
        """What each path should become, what the reading holds for it, and the modes of folders."""
        git = self.repository
        left_out = await self._left_out_of(event_id)
        has_modes = await git.resolve(f"{_MODES}/{event_id}")
        modes: dict[str, int] = json.loads(await git.run("cat-file", "blob", has_modes)) if has_modes else now.modes
        with scratch_folder() as scratch:
            file_mode, folder_mode = usual_modes(scratch)

        def entry(path: str, blob: Blob) -> Entry:
            if blob.mode == LINK:
                return Entry("link", content=blob.id)
            return Entry("file", modes.get(path, folder_mode if blob.mode == EXECUTABLE else file_mode), blob.id)

        wanted: dict[str, Entry | None] = {}
        held: dict[str, str] = {}
        differences = await git.differences(now.tree, f"{_REFS}/{event_id}")
        for each in differences:
            # That a file is not in a checkpoint which left it out means nothing.
            if each.new or not _is_among(each.path, left_out):
                wanted[each.path] = entry(each.path, each.new) if each.new else None
            held |= {each.path: each.old.id} if each.old else {}
        if other_modes := {path for path, _ in modes.items() ^ now.modes.items()} - {each.path for each in differences}:
            for path, blob in (await git.blobs(now.tree)).items():
                if path in other_modes:
                    wanted[path], held[path] = entry(path, blob), blob.id
        return wanted, held, {folder: modes.get(folder, folder_mode) for path in wanted for folder in parents_of(path)}

    async def _left_out_of(self, event_id: int) -> set[str]:
        return set(await self.repository.names("cat-file", "blob", f"{_LEFT_OUT}/{event_id}"))

    async def _require_contents(self, plan: Plan, exactly: Mapping[str, object]) -> None:
        """A rewritten history can take borrowed files with it."""
        needed = {s.after.content: s.path for s in plan.steps if s.after and s.after.content and s.path not in exactly}
        answers = await self.repository.text(
            "cat-file", "--batch-check", data="".join(f"{e}\n" for e in needed).encode()
        )
        if gone := [shown(needed[row.split()[0]]) for row in answers.splitlines() if row.endswith("missing")]:
            raise FilesRefused(f"the project's repository no longer has the earlier {listed(gone)}")

    @property
    def repository(self) -> Repository:
        with contextlib.suppress(FileNotFoundError):
            objects = json.dumps(os.fsdecode((self.git_dir / "borrowed").read_bytes()), ensure_ascii=False)
            return _Borrowing(self._own, self._variables | {"GIT_ALTERNATE_OBJECT_DIRECTORIES": objects})
        return self._own

    def _remember(self, index: Path, reading: Reading) -> None:
        reading.save(saved := index.with_name("reading"))
        name = f"reading-{_identity(index)}"
        saved.replace(self.git_dir / name)
        with contextlib.suppress(FileNotFoundError):  # An empty directory has none.
            index.replace(self.git_dir / "index")
        for old in self.git_dir.glob("reading-*"):
            if old.name != name:
                old.unlink(missing_ok=True)

    async def _prepared(self) -> Path:
        if not (self.git_dir / "info/attributes").exists():
            words = ("init", "--quiet", "--bare", "--template=", "--shared=0600", "--object-format=sha1")
            await run_git("/", *words, str(private_dir(self.git_dir)))
            # Bytes come back as they were, whatever the project says about line ends or filters.
            write_private(self.git_dir / "info/attributes", "* -text -filter -ident -working-tree-encoding\n")
        ours = (folder.resolve() for folder in (self._home.data_dir, self._home.config_dir, self._home.cache_dir))
        ignored = _ALWAYS_IGNORED + "".join(
            f"/{each.relative_to(self.root)}/\n" for each in ours if each.is_relative_to(self.root)
        )
        with contextlib.suppress(OSError):
            ignored += (self.root / ".git/info/exclude").read_text(errors="replace")
        exclude = self.git_dir / "info/exclude"
        if not exclude.exists() or exclude.read_bytes() != ignored.encode():
            write_private(exclude, ignored)
        return self.git_dir

    async def _prune(self, sparing: int | None) -> None:
        numbers, counted = await asyncio.gather(self.kept(), self._own.text("count-objects"))
        kept = [each for each in numbers if each != sparing]
        is_too_large = int(counted.split()[2]) > self._config.max_mb * 1000
        if is_too_large or len(kept) > self._config.keep:
            # Well below the limit, so that this is seldom needed.
            doomed = kept[: len(kept) // 2] if is_too_large else kept[: -max(1, self._config.keep * 4 // 5)]
            deletions = "".join(
                f"delete {refs}/{each}\n" for each in doomed for refs in (_REFS, _LEFT_OUT, _MODES, _ENDS)
            )
            await self._own.run("update-ref", "--stdin", data=deletions.encode())
            await self.repository.run("prune", "--expire=1.minute.ago")

    async def _drop_unused(self) -> None:
        """A first reading that ran out of time must not leave its copies behind."""
        with contextlib.suppress(GitError):
            if not await self.kept() and not any(self.git_dir.glob("scratch-*")):
                await asyncio.to_thread(shutil.rmtree, self.git_dir, ignore_errors=True)


def _is_among(path: str, names: set[str]) -> bool:
    """A folder's name ends in a slash."""
    return not names.isdisjoint([path, *(f"{folder}/" for folder in parents_of(path))])


def _identity(index: Path) -> str:
    """An index ends in its own checksum."""
    with contextlib.suppress(OSError), index.open("rb") as file:
        file.seek(-20, os.SEEK_END)
        return file.read().hex()
    return "empty"
