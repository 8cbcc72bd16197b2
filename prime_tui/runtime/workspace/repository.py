"""A checkout's files as git trees. It works on copies of the user's index, and never moves HEAD or runs a hook."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from prime_tui.runtime.base.git import GitError, run_git

LINK, GITLINK, EXECUTABLE = "120000", "160000", "100755"
DIFF = ("diff-tree", "-r", "--no-ext-diff", "--no-textconv", "--no-color")
_NOT_SPARSE = ("-c", "core.sparseCheckout=false")
_OPTIONS = ("-c", "core.safecrlf=false", "-c", "core.splitIndex=false", "-c", "core.ignoreStat=false")


@dataclass(frozen=True)
class Blob:
    mode: str
    id: str


@dataclass(frozen=True)
class Difference:
    """The two paths differ for a file that was renamed."""

    old_path: str
    path: str
    old: Blob | None
    new: Blob | None


@dataclass(frozen=True)
class Snapshot:
    tree: str
    repositories: tuple[str, ...]
    """Submodules and other repositories inside it, whose files are not in the tree."""
    mixed: tuple[str, ...] = ()
    """In a child's work: files in which its changes cannot be told from those of the set-up."""


class Repository:
    def __init__(self, path: str | Path, variables: Mapping[str, str] | None = None) -> None:
        self.path = str(path)
        self._variables = dict(variables or {})

    async def run(self, *words: str, index: Path | None = None, data: bytes = b"", most: int = 0) -> bytes:
        """`most` is the highest exit code that is not a failure."""
        if not os.path.isdir(self.path):
            raise GitError(f"{self.path} no longer exists.")
        variables = self._variables | ({"GIT_INDEX_FILE": str(index)} if index else {})
        return await run_git(self.path, *_OPTIONS, *words, variables=variables, data=data, most=most)

    async def text(self, *words: str, index: Path | None = None, data: bytes = b"", most: int = 0) -> str:
        return (await self.run(*words, index=index, data=data, most=most)).decode(errors="replace").rstrip("\n")

    async def names(self, *words: str, index: Path | None = None, data: bytes = b"", most: int = 0) -> list[str]:
        """For a command that is given -z."""
        return [
            each for each in os.fsdecode(await self.run(*words, index=index, data=data, most=most)).split("\0") if each
        ]

    async def resolve(self, name: str) -> str | None:
        """None only if git says that there is no such thing. Any other failure is raised."""
        return await self.text("rev-parse", "--quiet", "--verify", name, most=1) or None

    async def store(self, data: bytes) -> str:
        """Returns the id of a blob with exactly these bytes."""
        return await self.text("hash-object", "-w", "--stdin", "--no-filters", data=data)

    async def write_tree(self, index: Path) -> str:
        return await self.text("write-tree", index=index)

    async def has(self, tree: str) -> bool:
        return await self.resolve(f"{tree}^{{tree}}") is not None

    async def git_path(self, name: str) -> Path:
        return Path(self.path, await self.text("rev-parse", "--git-path", name))

    async def snapshot(self) -> Snapshot:
        """Every file that is tracked or not ignored, as it is on disk."""
        with scratch_folder() as scratch:
            index = scratch / "index"
            with contextlib.suppress(FileNotFoundError):  # The copy spares git from reading unchanged files.
                shutil.copy2(await self.git_path("index"), index)
            rows = await self.names(*_NOT_SPARSE, "ls-files", "-z", "-v", "--stage", index=index)
            tracked = [row.split("\t", 1) for row in rows]
            # People tell git to overlook a file that they have edited for their own machine.
            overlooked = [path for facts, path in tracked if facts[0] in "hsS" and self._is_on_disk(path)]
            if overlooked:
                await self.update_index(index, ["--no-assume-unchanged"], overlooked)
                await self.update_index(index, ["--no-skip-worktree"], overlooked)
            if tracked:
                await self.run(*_NOT_SPARSE, "add", "--update", index=index)
            others = await self.names("ls-files", "-z", "--others", "--exclude-standard", index=index)
            await self.update_index(index, ["--add", "--remove", "--replace"], [e for e in others if e[-1] != "/"])
            linked = [path for facts, path in tracked if facts[2:8] == GITLINK and any(Path(self.path, path).glob("*"))]
            nested = [each[:-1] for each in others if each[-1] == "/"]
            return Snapshot(await self.write_tree(index), (*linked, *nested))

    async def update_index(self, index: Path, flags: list[str], paths: Iterable[str]) -> None:
        if data := b"".join(os.fsencode(path) + b"\0" for path in paths):
            await self.run(*_NOT_SPARSE, "update-index", *flags, "-z", "--stdin", index=index, data=data)

    async def differences(self, old: str, new: str, *, renames: bool = False) -> list[Difference]:
        """Between two trees, leaving out submodules."""
        fields = iter(await self.names(*DIFF, "-z", "--raw", "-M" if renames else "--no-renames", old, new))
        found = []
        for header in fields:
            old_mode, new_mode, old_id, new_id, status = header[1:].split()
            old_path = next(fields)
            path = next(fields) if status[0] == "R" else old_path
            before, after = (
                None if mode in ("000000", GITLINK) else Blob(mode, name)
                for mode, name in ((old_mode, old_id), (new_mode, new_id))
            )
            if before or after:
                found.append(Difference(old_path, path, before, after))
        return found

    async def blobs(self, tree: str) -> dict[str, Blob]:
        rows = (row.split("\t", 1) for row in await self.names("ls-tree", "-r", "-z", tree))
        return {path: Blob(facts[:6], facts.split()[2]) for facts, path in rows}

    async def attribute(self, name: str, paths: Iterable[str]) -> dict[str, str]:
        """What .gitattributes says, for the paths of which it says anything."""
        data = b"".join(os.fsencode(path) + b"\0" for path in paths)
        fields = os.fsdecode(await self.run("check-attr", "-z", "--stdin", name, data=data)).split("\0")
        return {path: value for path, value in zip(fields[::3], fields[2::3], strict=False) if value != "unspecified"}

    async def tree_with(self, tree: str, changes: Mapping[str, Blob | None]) -> str:
        with scratch_folder() as scratch:
            await self.run("read-tree", tree, index=scratch / "index")
            await self.set_entries(scratch / "index", changes, len(await self.text("rev-parse", tree)))
            return await self.write_tree(scratch / "index")

    async def check_out(self, files: Mapping[str, Blob], folder: Path) -> None:
        """Into an empty folder, with the line ends and filters that these paths get in the checkout."""
        if files:
            index = folder.with_suffix(".index")
            await self.set_entries(index, files, 0)
            words = ("-c", "core.symlinks=true", "checkout-index", "--all", f"--prefix={folder}/")
            await self.run(*words, index=index)

    async def commit(self, tree: str, message: str, *parents: str | None) -> str:
        """On no branch."""
        flags = [word for parent in dict.fromkeys(filter(None, parents)) for word in ("-p", parent)]
        return await self.text("commit-tree", "--no-gpg-sign", "-m", message, *flags, tree)

    async def set_entries(self, index: Path | None, entries: Mapping[str, Blob | None], id_length: int) -> None:
        """With no `index`, it changes the user's own."""
        rows = (
            f"{blob.mode} {blob.id}\t{path}\0" if blob else f"0 {'0' * id_length}\t{path}\0"
            for path, blob in sorted(entries.items(), key=lambda entry: entry[1] is not None)
        )
        await self.run("update-index", "-z", "--index-info", index=index, data=os.fsencode("".join(rows)))

    def _is_on_disk(self, path: str) -> bool:
        return os.path.lexists(os.path.join(self.path, path))


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    try:
        with tempfile.TemporaryDirectory(prefix=f"prime-tui-{os.getpid()}-", ignore_cleanup_errors=True) as folder:
            yield Path(folder)
    except OSError as error:
        raise GitError(f"{error.strerror}: {error.filename}" if error.filename else str(error)) from error
