"""The difference between two git trees, read a file at a time, and what is left of it without some of its hunks."""

import asyncio
import re
from collections.abc import Collection

from prime_tui.core.diffs import ChangedFile, Fold, Hunk, Left, parse_hunks
from prime_tui.repl import decoding
from prime_tui.runtime.workspace.plan import parents_of, shown
from prime_tui.runtime.workspace.repository import DIFF, EXECUTABLE, LINK, Blob, Difference, Repository
from prime_tui.support.errors import UsageError

_GENERATED = re.compile(
    r"(.*/)?([^/]*\.(lock|lockb|min\.js|min\.css|map|snap|pb\.go)|[^/]*_pb2(_grpc)?\.pyi?"
    r"|package-lock\.json|pnpm-lock\.yaml|go\.sum)"
)
_OF_TWO_FILES = (
    *("-c", "diff.suppressBlankEmpty=false", "diff", "--no-ext-diff", "--no-textconv", "--no-color", "--text"),
    *("--unified=3", "--inter-hunk-context=0", "--diff-algorithm=myers"),
)


class Comparison:
    def __init__(self, repository: Repository, old: str, new: str) -> None:
        self.repository = repository
        self.old = old
        self.new = new
        self.files: list[ChangedFile] = []
        """Those that are folded come last."""
        self.differences: dict[str, Difference] = {}
        self._hunks: dict[str, list[Hunk]] = {}

    @classmethod
    async def of(cls, repository: Repository, old: str, new: str, only: Collection[str] | None = None) -> "Comparison":
        made = cls(repository, old, new)
        found, counts = await asyncio.gather(repository.differences(old, new, renames=True), made._counts())
        made.differences = {each.path: each for each in found if only is None or each.path in only}
        marks = await repository.attribute("linguist-generated", made.differences)
        generated = {path: value in ("set", "true") for path, value in marks.items()}
        files = (_file(each, counts.get(path), generated.get(path)) for path, each in made.differences.items())
        made.files = sorted(files, key=lambda each: (each.fold is not None, each.path))
        return made

    async def hunks(self, file: ChangedFile) -> list[Hunk]:
        if file.path not in self._hunks:
            patch = b"" if file.fold == "binary" else await self._patch(self.differences[file.path])
            self._hunks[file.path] = await asyncio.to_thread(lambda: parse_hunks(_text(patch)))
        return self._hunks[file.path]

    async def patch(self, files: Collection[ChangedFile], *, is_exact: bool = False) -> bytes:
        """With `is_exact`, `git apply` can take it, binary files included."""
        words = (*DIFF, "-p", "-M", "--ignore-submodules=all", *(["--binary"] if is_exact else []))
        others = dict.fromkeys(self.differences.keys() - {each.path for each in files}, ())
        return await self.repository.run(*words, self.old, await self.without(dict(others)))

    async def paths_with(self, text: str) -> set[str]:
        """The files with that text in their path or in a changed line, in either case."""
        pattern = re.sub(r"[][\\.*+?^$(){}|]", r"\\\g<0>", text)
        found = await self.repository.names(*DIFF, "-M", "-z", "--name-only", "-i", f"-G{pattern}", self.old, self.new)
        return {*found, *(path for path in self.differences if text.lower() in path.lower())}

    async def without(self, left: Left) -> str:
        """The new tree, with those changes taken back."""
        restored: dict[str, Blob | None] = {}
        for file in self.files:
            difference = self.differences[file.path]
            if keys := left.get(file.path):
                kept = [each for each in await self.hunks(file) if each.key not in keys]
                restored[file.path] = await self._with_only(kept, difference)
            elif file.path in left:
                restored.setdefault(file.path, None)
                restored[file.old_path] = difference.old
        self._require_room_for(restored)
        return await self.repository.tree_with(self.new, restored) if restored else self.new

    def _require_room_for(self, restored: dict[str, Blob | None]) -> None:
        """Where a file and a folder have changed places, git would make room by dropping what was taken."""
        files = {path for path, blob in restored.items() if blob}
        folders = {folder: path for path in files for folder in parents_of(path)}
        for path in (path for path, each in self.differences.items() if each.new and path not in restored):
            if other := folders.get(path) or next((each for each in parents_of(path) if each in files), None):
                raise UsageError(f"{shown(path)} has taken the place of {shown(other)}. Take both, or leave both.")

    async def _with_only(self, hunks: list[Hunk], difference: Difference) -> Blob:
        """It works on the files' own bytes, so no encoding or line end is changed."""
        assert difference.new  # A deleted file has one hunk, and so is left whole.
        old, new = [_byte_lines(await self._read(each)) for each in (difference.old, difference.new)]
        for hunk in reversed(hunks):
            old[hunk.old.start : hunk.old.stop] = new[hunk.new.start : hunk.new.stop]
        return Blob(difference.new.mode, await self.repository.store(b"".join(old)))

    async def _patch(self, difference: Difference) -> bytes:
        old, new = difference.old, difference.new
        if old and new:
            return await self.repository.run(*_OF_TWO_FILES, old.id, new.id)
        if not (data := (await self._read(new or old)).removesuffix(b"\n")):
            return b""
        sign, count = b"+" if new else b"-", data.count(b"\n") + 1
        header = b"@@ -0,0 +1,%d @@\n" % count if new else b"@@ -1,%d +0,0 @@\n" % count
        return header + sign + data.replace(b"\n", b"\n" + sign)

    async def _read(self, blob: Blob | None) -> bytes:
        return await self.repository.run("cat-file", "blob", blob.id) if blob else b""

    async def _counts(self) -> dict[str, tuple[int, int]]:
        """The lines added and removed. A binary file is left out."""
        fields, counts = iter(await self.repository.names(*DIFF, "-z", "--numstat", "-M", self.old, self.new)), {}
        for field in fields:
            added, removed, path = field.split("\t", 2)
            path = path or (next(fields), next(fields))[1]  # A rename has both names in fields of their own.
            if added != "-":
                counts[path] = (int(added), int(removed))
        return counts


def _file(difference: Difference, counts: tuple[int, int] | None, is_generated: bool | None) -> ChangedFile:
    old, new, path = difference.old, difference.new, difference.path
    fold: Fold | None = None
    if counts is None:
        fold = "binary"
    elif new is None:
        fold = "deleted"
    elif _GENERATED.fullmatch(path) if is_generated is None else is_generated:
        fold = "generated"
    remark = ""
    if new and new.mode != (old.mode if old else "100644"):
        remark = {LINK: "a link", EXECUTABLE: "executable"}.get(new.mode, "a plain file")
        remark = f"now {remark}" if old else remark
    return ChangedFile(
        path,
        difference.old_path,
        "D" if new is None else "A" if old is None else "M" if path == difference.old_path else "R",
        *(counts or (0, 0)),
        fold,
        remark,
    )


def _byte_lines(data: bytes) -> list[bytes]:
    """As git counts them: a lone carriage return ends no line."""
    return re.findall(rb"[^\n]*\n|[^\n]+", data)


def _text(patch: bytes) -> str:
    return patch.decode(decoding.encoding_of(patch)[1], "replace")
