"""The files of a directory at each prompt, in a git directory of our own. The user's repository is only read."""

import asyncio
import contextlib
import os
import shutil
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path

from prime_tui.config import CheckpointConfig
from prime_tui.kernel.interpreter import digest
from prime_tui.paths import Home, private_dir, project_root
from prime_tui.runtime.git import GitError, run_git
from prime_tui.text import size

MAX_FILES = 100_000
MAX_FILE_BYTES = 20_000_000
_ALWAYS_IGNORED = ".venv/\nnode_modules/\n__pycache__/\n"
_REFS = "refs/checkpoints"
_LEFT_OUT = "refs/left-out"
_DIFF = ("diff-tree", "-r", "--no-ext-diff", "--no-color")


class Checkpoints:
    def __init__(self, home: Home, cwd: str, config: CheckpointConfig) -> None:
        self.root = project_root(Path(cwd))
        self._home = home
        self._config = config
        self._git_dir = home.data_dir / "checkpoints" / digest(str(self.root))

    async def take(self, event_id: int, sparing: int | None = None) -> None:
        """`sparing` is one that is about to be used, and must not be pruned for this one's sake."""
        async with self._files_now() as (index, tree):
            others = await self._run("ls-files", "-z", "--others", "--directory", "--no-empty-directory", index=index)
            left_out = (await self._run("hash-object", "-w", "--stdin", data=others)).decode().strip()
            updates = f"update {_REFS}/{event_id} {tree}\nupdate {_LEFT_OUT}/{event_id} {left_out}\n"
            await self._run("update-ref", "--stdin", data=updates.encode())
        await self._prune(sparing)

    async def kept(self) -> list[int]:
        """The events that have one, oldest first."""
        if not self._git_dir.exists():
            return []
        return sorted(map(int, (await self._git("for-each-ref", "--format=%(refname:lstrip=2)", _REFS)).split()))

    async def diff(self, since: int, until: int | None = None) -> str:
        """`until` None is now."""
        if until is not None:
            return await self._git(*_DIFF, "-p", f"{_REFS}/{since}", f"{_REFS}/{until}")
        async with self._files_now() as (_, tree):
            return await self._git(*_DIFF, "-p", f"{_REFS}/{since}", tree)

    async def changes_to_restore(self, event_id: int) -> list[str]:
        """Raises GitError if restoring would destroy something that no checkpoint holds."""
        verbs = {"A": "bring back", "D": "delete"}
        async with self._files_now() as (index, tree):
            rows = await self._git(
                *_DIFF, "--name-status", await self._to_replace(index, tree, event_id), f"{_REFS}/{event_id}"
            )
        return [f"{verbs.get(row[0], 'revert')} {row[2:]}" for row in rows.splitlines()]

    async def restore(self, event_id: int) -> None:
        async with self._files_now() as (index, tree):
            replaced = await self._to_replace(index, tree, event_id)
            await self._git("read-tree", "-m", "-u", replaced, f"{_REFS}/{event_id}", index=index)

    async def _to_replace(self, index: str, tree: str, event_id: int) -> str:
        """The present tree, less the files that the checkpoint left out: their absence from it means nothing."""
        target = f"{_REFS}/{event_id}"

        async def differing(kind: str) -> list[str]:
            return _names(await self._run(*_DIFF, f"--diff-filter={kind}", "--name-only", "-z", tree, target))

        left_out = set(_names(await self._run("cat-file", "blob", f"{_LEFT_OUT}/{event_id}")))
        doomed = set(await differing("D"))
        spared = {name for name in doomed if left_out & {name, *(f"{folder}/" for folder in Path(name).parents)}}
        for name in await differing("A"):
            path = self.root / name
            in_the_way = [
                *(path.rglob("*") if path.is_dir() and not path.is_symlink() else [path]),
                *path.parents[: len(Path(name).parts) - 1],
            ]
            for each in (each for each in in_the_way if each.is_symlink() or each.is_file()):
                found = str(each.relative_to(self.root))
                is_same = each == path and await self._run("cat-file", "blob", f"{target}:{name}") == _start_of(each)
                if found not in doomed - spared and not is_same:
                    raise GitError(f"it would overwrite {found}, which no checkpoint holds")
        if not spared:
            return tree
        await self._run(
            "update-index",
            "--force-remove",
            "-z",
            "--stdin",
            index=index,
            data=b"\0".join(map(os.fsencode, spared)) + b"\0",
        )
        return await self._git("write-tree", index=index)

    @contextlib.asynccontextmanager
    async def _files_now(self) -> AsyncIterator[tuple[str, str]]:
        """An index and its tree. It is a copy, so neither another process nor a crash can leave it locked."""
        try:
            with tempfile.TemporaryDirectory(dir=await self._prepared()) as scratch:
                index, shared = os.path.join(scratch, "index"), self._git_dir / "index"
                with contextlib.suppress(FileNotFoundError):
                    shutil.copy2(shared, index)
                try:
                    async with asyncio.timeout(self._config.timeout):
                        tree = await self._stage(index)
                except TimeoutError:
                    raise GitError(f"reading {self.root} takes over {self._config.timeout:g} s") from None
                yield index, tree
                with contextlib.suppress(FileNotFoundError):
                    os.replace(index, shared)
        except OSError as error:
            raise GitError(str(error)) from error

    async def _stage(self, index: str) -> str:
        async def listed(*flags: str) -> set[bytes]:
            return set((await self._run("ls-files", "-z", "--exclude-standard", *flags, index=index)).split(b"\0")) - {
                b""
            }

        changed, now_ignored = await listed("--others", "--modified"), await listed("--cached", "--ignored")
        if len(changed) > MAX_FILES:
            raise GitError(f"{self.root} has over {MAX_FILES:,} files")
        # A name that ends in a slash is a repository of its own.
        sizes = await asyncio.to_thread(
            self._sizes, {name for name in changed - now_ignored if not name.endswith(b"/")}
        )
        small = {name for name, count in sizes.items() if count <= MAX_FILE_BYTES}
        if (total := sum(sizes[name] for name in small)) > self._config.max_mb * 500_000:
            raise GitError(f"{self.root} has {size(total)} of files that git does not ignore")
        for flags, names in (
            (("--force-remove",), now_ignored | (sizes.keys() - small)),
            (("--add", "--remove", "--replace"), small),
        ):
            if names:
                await self._run(
                    "update-index", *flags, "-z", "--stdin", index=index, data=b"\0".join(sorted(names)) + b"\0"
                )
        return await self._git("write-tree", index=index)

    def _sizes(self, names: set[bytes]) -> dict[bytes, int]:
        sizes = dict.fromkeys(names, 0)
        for name in names:
            with contextlib.suppress(OSError):
                sizes[name] = os.lstat(self.root / os.fsdecode(name)).st_size
        return sizes

    async def _prepared(self) -> Path:
        if not (self._git_dir / "info/attributes").exists():
            await run_git(
                "/", "init", "--quiet", "--bare", "--template=", "--shared=0600", str(private_dir(self._git_dir))
            )
            # Bytes come back as they were, whatever the project says about line ends or filters.
            (private_dir(self._git_dir / "info") / "attributes").write_text(
                "* -text -filter -ident -working-tree-encoding\n"
            )
        ours = (folder.resolve() for folder in (self._home.data_dir, self._home.config_dir, self._home.cache_dir))
        ignored = _ALWAYS_IGNORED + "".join(
            f"/{each.relative_to(self.root)}/\n" for each in ours if each.is_relative_to(self.root)
        )
        with contextlib.suppress(OSError):
            ignored += (self.root / ".git/info/exclude").read_text(errors="replace")
        exclude = self._git_dir / "info/exclude"
        if not exclude.exists() or exclude.read_text(errors="replace") != ignored:
            exclude.write_text(ignored)
        return self._git_dir

    async def _prune(self, sparing: int | None) -> None:
        kept = [each for each in await self.kept() if each != sparing]
        kilobytes = int((await self._git("count-objects")).split()[2])
        is_too_large = kilobytes > self._config.max_mb * 1000
        if is_too_large or len(kept) > self._config.keep:
            # Well below the limit, so that this is seldom needed.
            doomed = kept[: len(kept) // 2] if is_too_large else kept[: -max(1, self._config.keep * 4 // 5)]
            await self._run(
                "update-ref",
                "--stdin",
                data="".join(f"delete {refs}/{each}\n" for each in doomed for refs in (_REFS, _LEFT_OUT)).encode(),
            )
            await self._git("prune", "--expire=1.minute.ago")

    async def _git(self, *words: str, index: str | None = None) -> str:
        return (await self._run(*words, index=index)).decode(errors="replace").rstrip("\n")

    async def _run(self, *words: str, index: str | None = None, data: bytes = b"") -> bytes:
        variables = {"GIT_DIR": str(self._git_dir), "GIT_WORK_TREE": str(self.root)} | (
            {"GIT_INDEX_FILE": index} if index else {}
        )
        return await run_git(str(self.root), *words, variables=variables, data=data)


def _names(listing: bytes) -> list[str]:
    return [os.fsdecode(name) for name in listing.split(b"\0") if name]


def _start_of(path: Path) -> bytes | None:
    """Enough to compare it with anything that a checkpoint can hold."""
    if path.is_symlink():
        return None
    with path.open("rb") as file:
        return file.read(MAX_FILE_BYTES + 1)
