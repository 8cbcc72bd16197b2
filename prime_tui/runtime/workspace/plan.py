"""Working out a change to the user's files before any of it is made. Previews show the plan that is then applied."""

import hashlib
import os
import stat
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Literal

from prime_tui.support.errors import PrimeError
from prime_tui.support.text import listed, one_line


class FilesRefused(PrimeError):
    """No file was changed. The message names those that stood in the way."""


class InTheWay(FilesRefused):
    """Something that the plan knows nothing of would have to be overwritten."""


@dataclass(frozen=True)
class Entry:
    """What is at a path."""

    kind: Literal["file", "link", "folder", "other"]
    mode: int = 0
    content: str = ""
    """The id that git would give a file's bytes, or a link's target."""


@dataclass(frozen=True)
class Step:
    path: str
    before: Entry | None
    after: Entry | None


@dataclass(frozen=True)
class Plan:
    root: Path
    steps: tuple[Step, ...]
    """Sorted by path."""
    left: tuple[str, ...] = ()
    """What it passes over, each with the reason."""

    @property
    def files(self) -> list[Step]:
        """The steps that are about more than a folder."""
        return [
            step for step in self.steps if any(each and each.kind != "folder" for each in (step.before, step.after))
        ]

    @property
    def digest(self) -> str:
        """Its first half covers only which paths change, and to what."""
        halves = ([(step.path, step.after) for step in self.steps], self.steps)
        return "-".join(hashlib.sha256(ascii(each).encode()).hexdigest()[:12] for each in halves)

    def describe(self, added: str, changed: str) -> list[str]:
        """A line for each file, with these verbs."""
        lines = []
        for step in self.files:
            is_there, stays = (bool(each and each.kind != "folder") for each in (step.before, step.after))
            lines.append(f"{changed if is_there and stays else added if stays else 'delete'} {shown(step.path)}")
        return lines


def shown(path: str) -> str:
    return one_line(os.fsencode(path).decode(errors="replace"), 500)


def inspect(path: Path) -> Entry | None:
    """A link is never followed."""
    try:
        status = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISLNK(status.st_mode):
        return Entry("link", content=content_id(os.fsencode(os.readlink(path))))
    if stat.S_ISDIR(status.st_mode):
        return Entry("folder", stat.S_IMODE(status.st_mode))
    if not stat.S_ISREG(status.st_mode):
        return Entry("other")
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, lambda: hashlib.sha1(b"blob %d\0" % status.st_size, usedforsecurity=False))
    return Entry("file", stat.S_IMODE(status.st_mode), digest.hexdigest())


def content_id(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(data) + data, usedforsecurity=False).hexdigest()


def parents_of(path: str) -> list[str]:
    """Outermost first."""
    return [str(each) for each in reversed(PurePath(path).parents[:-1])]


def repository_around(root: Path, path: str) -> str | None:
    """The repository of its own that a path is, or lies in."""
    for folder in (*parents_of(path), path):
        if os.path.islink(root / folder):
            return None
        if os.path.lexists(root / folder / ".git"):
            return folder
    return None


def make_plan(
    root: Path,
    wanted: Mapping[str, Entry | None],
    *,
    folder_modes: Mapping[str, int] | None = None,
    tidies: bool = True,
    in_use: Path | None = None,
) -> Plan:
    """The steps that leave each path as wanted. Raises FilesRefused if anything else would have to go.

    With `tidies`, a folder that is left empty goes too, unless it is `in_use`. A new folder with no mode in
    `folder_modes` gets that of the root.
    """
    planner = _Planner(root.resolve(), wanted, folder_modes or {})
    try:
        for path in sorted(wanted):
            planner.add(path)
        planner.remove_emptied_folders(tidies, in_use and in_use.resolve())
    except OSError as error:
        raise FilesRefused(f"{shown(str(error.filename))} cannot be read ({error.strerror})") from None
    if planner.obstacles:
        raise InTheWay(f"it would overwrite {listed(list(map(shown, sorted(planner.obstacles))))}")
    return Plan(planner.root, tuple(planner.steps[path] for path in sorted(planner.steps)))


class _Planner:
    def __init__(self, root: Path, wanted: Mapping[str, Entry | None], folder_modes: Mapping[str, int]) -> None:
        self.root = root
        self.steps: dict[str, Step] = {}
        self.obstacles: set[str] = set()
        self._wanted = wanted
        self._folder_modes = folder_modes
        self._seen: dict[str, Entry | None] = {}

    def add(self, path: str) -> None:
        if {".git", ".."} & {part.lower() for part in PurePath(path).parts} or os.path.isabs(path):
            raise FilesRefused(f"{shown(path)} is not one of the project's files")
        before, after = self._now(path), self._wanted[path]
        is_folder = before is not None and before.kind == "folder"
        if before == after or (is_folder and after is None):
            return
        if repository := repository_around(self.root, path):
            raise FilesRefused(f"{shown(repository)} is another git repository")
        if before and before.kind == "other":
            self.obstacles.add(path)
        if after:
            self._make_parents(path)
        if is_folder and after and after.kind != "folder":
            self._clear(path)
        self.steps[path] = Step(path, before, after)

    def remove_emptied_folders(self, tidies: bool, in_use: Path | None) -> None:
        named = {path for path, after in self._wanted.items() if after is None}
        around = {folder for step in self.steps.values() for folder in parents_of(step.path)} if tidies else set()
        filled = {folder for step in self.steps.values() if step.after for folder in parents_of(step.path)}
        for folder in sorted((named | around) - filled - self.steps.keys(), reverse=True):
            now = self._now(folder)
            if now and now.kind == "folder" and self.root / folder != in_use and not self._wanted.get(folder):
                steps = (self.steps.get(path) for path in self._inside(folder))
                if all(step and step.after is None for step in steps):
                    self.steps[folder] = Step(folder, now, None)

    def _now(self, path: str) -> Entry | None:
        """Nothing is beyond a link, since what is there belongs to another place."""
        if path not in self._seen:
            parent = os.path.dirname(path)
            above = self._now(parent) if parent else Entry("folder")
            self._seen[path] = inspect(self.root / path) if above and above.kind == "folder" else None
        return self._seen[path]

    def _inside(self, folder: str) -> Iterator[str]:
        return (f"{folder}/{name}" for name in os.listdir(self.root / folder))

    def _make_parents(self, path: str) -> None:
        for folder in parents_of(path):
            now, wanted = self._now(folder), self._wanted.get(folder)
            if (wanted and wanted.kind != "folder") or (now and now.kind != "folder" and folder not in self._wanted):
                self.obstacles.add(folder)
            elif not wanted and not (now and now.kind == "folder"):
                mode = self._folder_modes.get(folder) or stat.S_IMODE(self.root.stat().st_mode) & 0o777
                self.steps[folder] = Step(folder, now, Entry("folder", mode))

    def _clear(self, folder: str) -> None:
        """A folder only gives way if each file in it was meant to go."""
        for path in self._inside(folder):
            if os.path.isdir(self.root / path) and not os.path.islink(self.root / path):
                if os.path.lexists(self.root / path / ".git"):
                    self.obstacles.add(path)
                else:
                    self.steps[path] = Step(path, self._now(path), None)
                    self._clear(path)
            elif path not in self._wanted or self._wanted[path]:
                self.obstacles.add(path)
