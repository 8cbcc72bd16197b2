"""Reading a directory into a git tree, at about the cost of `git status`.

An index of our own remembers what each file was like, so only those that changed are read. In a large repository it
starts as a copy of the project's, and files that are the same as in the last commit are never copied at all.
"""

import asyncio
import contextlib
import json
import os
import shutil
import stat
import time
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from prime_tui.runtime.base.git import GitError, without_local_programs
from prime_tui.runtime.workspace.plan import parents_of
from prime_tui.runtime.workspace.repository import GITLINK, Repository
from prime_tui.support.text import size

MAX_FILES = 100_000
MAX_FILE_BYTES = 20_000_000
BORROW_FROM_FILES = 2000
"""A smaller repository is copied, so that its checkpoints outlive even the loss of its .git."""
_UNFILTERED = ":(attr:!filter !ident !working-tree-encoding)"
_CLOCK_SECONDS = 2


@dataclass
class Reading:
    """A directory at one moment, and what the next reading need not find out again."""

    tree: str = ""
    left_out: list[str] = field(default_factory=list)
    """What is ignored, as files and whole folders."""
    uncovered: list[str] = field(default_factory=list)
    """Files that are too large, and other repositories, whose names end in a slash."""
    modes: dict[str, int] = field(default_factory=dict)
    """Those that a new file or folder would not get by itself."""
    folders: list[str] = field(default_factory=list)
    """git does not notice a change to a folder's mode."""
    recent: list[str] = field(default_factory=list)
    """Changed so shortly before that git, which counts whole seconds, could miss a further change of mode."""
    tracked_but_ignored: list[str] = field(default_factory=list)
    rules: str = ""
    """Changes whenever the ignore rules or the project's index may have."""
    borrowed_from: str | None = None
    """The project's commit that has the files which we have not copied."""

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self)))

    @classmethod
    def load(cls, path: Path) -> "Reading":
        with contextlib.suppress(FileNotFoundError, ValueError):
            return cls(**json.loads(path.read_text()))
        return cls()


class Reader:
    def __init__(self, ours: Repository, git_dir: Path, index: Path, max_bytes: int) -> None:
        self._ours = ours
        self._root = Path(ours.path)
        self._git_dir = git_dir
        self._index = index
        self._max_bytes = max_bytes
        self.file_mode, self.folder_mode = usual_modes(index.parent)

    async def read(self, last: Reading) -> Reading:
        """`last` is what the index was last used for."""
        now = Reading(modes=dict(last.modes), tracked_but_ignored=last.tracked_but_ignored, rules=self._rules())
        now.borrowed_from, started = last.borrowed_from, time.time()
        project = await self._project() if now.rules != last.rules else None
        if now.rules != last.rules and last.borrowed_from and not await _has_commit(project, last.borrowed_from):
            self._index.unlink(missing_ok=True)
            last, now.borrowed_from = Reading(), None
        if project and not self._index.exists():
            now.borrowed_from = await self._borrow(project)
        changed, new, ignored = await asyncio.gather(
            self._names("diff-files", "--name-only"),
            self._names("ls-files", "--others", "--exclude-standard"),
            self._names("ls-files", "--others", "--ignored", "--exclude-standard", "--directory"),
        )
        if len(new) > MAX_FILES:
            raise GitError(f"{self._root} has over {MAX_FILES:,} files")
        dropped: set[str] = set()
        if now.rules != last.rules or any(os.path.basename(each) == ".gitignore" for each in (*changed, *new)):
            listing = ("ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
            if project := project or await self._project():
                with contextlib.suppress(GitError):
                    now.tracked_but_ignored = await project.names(*listing)
            dropped = set(await self._ours.names(*listing, index=self._index)) - set(now.tracked_but_ignored)
        fresh = {*changed, *now.tracked_but_ignored, *(each for each in new if each[-1] != "/")} - dropped
        looked_at = {
            *fresh,
            *last.recent,
            *last.modes,
            *last.folders,
            *([] if last.tree else await self._names("ls-files")),
        }
        statuses = await asyncio.to_thread(self._statuses, looked_at)
        files = {path: statuses[path] for path in fresh if path in statuses and _is_file(statuses[path])}
        small = {path for path, status in files.items() if status.st_size <= MAX_FILE_BYTES}
        if (total := sum(files[path].st_size for path in small)) > self._max_bytes:
            raise GitError(f"{self._root} has {size(total)} of files that git does not ignore")
        await self._ours.update_index(self._index, ["--force-remove"], sorted(dropped | (fresh - small)))
        await self._ours.update_index(self._index, ["--add", "--remove", "--replace"], sorted(small))
        is_same = last.tree and not (fresh or dropped)
        now.tree = last.tree if is_same else await self._ours.text("write-tree", "--missing-ok", index=self._index)
        # git also names a folder that merely has nothing but ignored files in it.
        mixed = {f"{folder}/" for path in ignored for folder in parents_of(path)}
        now.left_out = sorted(({*ignored, *dropped} - mixed) - small)
        now.uncovered = sorted({*(files.keys() - small), *(each for each in new if each[-1] == "/")})
        now.modes = {
            path: stat.S_IMODE(status.st_mode) for path, status in statuses.items() if self._is_unusual(status)
        }
        now.folders = [path for path, status in statuses.items() if stat.S_ISDIR(status.st_mode)]
        now.recent = [path for path, status in statuses.items() if status.st_ctime > started - _CLOCK_SECONDS]
        return now

    async def _names(self, *words: str) -> list[str]:
        return await self._ours.names(*words, "-z", index=self._index)

    def _rules(self) -> str:
        dot_git = self._root / ".git"
        with contextlib.suppress(OSError):
            if dot_git.is_file():
                dot_git = self._root / dot_git.read_text().removeprefix("gitdir:").strip()
        marks = []
        for path in (self._git_dir / "info/exclude", dot_git / "index"):
            with contextlib.suppress(OSError):
                marks.append((path.stat().st_mtime_ns, path.stat().st_size))
        return str(marks)

    async def _project(self) -> Repository | None:
        with contextlib.suppress(GitError):
            if (self._root / ".git").exists():
                variables = await without_local_programs(str(self._root))
                return Repository(self._root, variables | {"GIT_CEILING_DIRECTORIES": str(self._root.parent)})
        return None

    async def _borrow(self, project: Repository) -> str | None:
        """Start from the project's index, keeping only entries whose committed bytes are the very bytes on disk."""
        try:
            head = await project.resolve("HEAD")
            rows = await project.names("ls-tree", "-r", "-l", "-z", head) if head else []
            if len(rows) < BORROW_FROM_FILES or len(head or "") != 40:
                return None
            shutil.copy2(await project.git_path("index"), self._index)
            await project.run("-c", "index.sparse=false", "update-index", "--no-split-index", index=self._index)
            plain = set(await project.names("ls-files", "-z", "--", _UNFILTERED))
            entries = [row.split("\t", 1) for row in await self._names("ls-files", "-v", "--stage")]
            committed = {path: facts.split() for facts, path in (row.split("\t", 1) for row in rows)}

            def is_same(facts: str, path: str) -> bool:
                mode, _, blob, length = committed.get(path, (GITLINK, "", "", ""))
                if mode == GITLINK or path not in plain or facts != f"H {mode} {blob} 0":
                    return False
                with contextlib.suppress(OSError):  # Converted line ends show in the size.
                    return os.lstat(f"{self._root}/{path}").st_size == int(length) <= MAX_FILE_BYTES
                return False

            others = await asyncio.to_thread(lambda: [path for facts, path in entries if not is_same(facts, path)])
            await self._ours.update_index(self._index, ["--force-remove"], dict.fromkeys(others))
            (self._git_dir / "borrowed").write_bytes(os.fsencode((await project.git_path("objects")).resolve()))
        except (GitError, FileNotFoundError):
            self._index.unlink(missing_ok=True)
            return None
        return head

    def _statuses(self, paths: Iterable[str]) -> dict[str, os.stat_result]:
        """Of these and the folders above them. What lies beyond a link counts as missing."""
        found: dict[str, os.stat_result | None] = {}

        def look(path: str) -> os.stat_result | None:
            if path not in found:
                found[path] = None
                folder = path.rpartition("/")[0]
                if not folder or ((above := look(folder)) and stat.S_ISDIR(above.st_mode)):
                    with contextlib.suppress(OSError):
                        found[path] = os.lstat(f"{self._root}/{path}")
            return found[path]

        for path in paths:
            look(path)
        return {path: status for path, status in found.items() if status}

    def _is_unusual(self, status: os.stat_result) -> bool:
        usual = self.folder_mode if stat.S_ISDIR(status.st_mode) or status.st_mode & 0o100 else self.file_mode
        return not stat.S_ISLNK(status.st_mode) and stat.S_IMODE(status.st_mode) != usual


def usual_modes(scratch: Path) -> tuple[int, int]:
    """Of a new file and a new folder. Asking for the umask itself would change it for every thread."""
    (probe := scratch / "probe").mkdir(exist_ok=True)
    mode = probe.stat().st_mode & 0o777
    return mode & 0o666, mode


def _is_file(status: os.stat_result) -> bool:
    return stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)


async def _has_commit(project: Repository | None, commit: str) -> bool:
    with contextlib.suppress(GitError):
        return bool(project and await project.resolve(f"{commit}^{{commit}}"))
    return False
