"""Applying a plan to the disk so that it can be taken back at any point, by this process or the next.

New files are first written to a staging folder in the project, so that a full disk is met before anything changes.
Old ones are copied to prime-tui's home, and only then renamed into that folder. Taking it back needs only
renames, and so no room.
"""

import contextlib
import errno
import json
import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path

from prime_tui.runtime.workspace.plan import Entry, FilesRefused, Plan, Step, inspect, shown
from prime_tui.support.paths import write_private

STAGING_PREFIX = ".prime-tui-change-"
_PLAN = "plan.json"
_NO_HARD_LINKS = (errno.EPERM, errno.ENOTSUP, errno.EMLINK, errno.EXDEV, errno.ENOSYS)


class Transaction:
    """`folder` is in prime-tui's home. It holds the plan, and what the plan replaces, in files named by content."""

    def __init__(self, folder: Path, plan: Plan) -> None:
        self.folder = folder
        self.plan = plan
        self._staging = plan.root / f"{STAGING_PREFIX}{folder.name}"
        self._has_begun = folder / "begun"

    @classmethod
    def load(cls, folder: Path) -> "Transaction | None":
        """None if it never came as far as saving its plan."""
        try:
            saved = json.loads((folder / _PLAN).read_text())
        except FileNotFoundError:
            return None
        steps = (
            Step(each["path"], *(each[side] and Entry(**each[side]) for side in ("before", "after")))
            for each in saved["steps"]
        )
        return cls(folder, Plan(Path(saved["root"]), tuple(steps)))

    def apply(self, contents: Path) -> None:
        """`contents` has the new files, named by content. After any failure, call `roll_back`."""
        steps = [asdict(step) for step in self.plan.steps]
        write_private(self.folder / _PLAN, json.dumps({"root": str(self.plan.root), "steps": steps}))
        _sync(self.folder, self.folder.parent)
        self._staging.mkdir(mode=0o700)
        (self._staging / ".gitignore").write_text("*\n")
        for number, step in enumerate(self.plan.steps):
            self._keep(step)
            if step.after and step.after.kind == "file":
                self._stage(number, step, step.after, contents)
        self._has_begun.touch()
        _sync(self._staging, self.folder)
        self._open_folders()
        for number, step, is_removal in self._moves():
            path = self.plan.root / step.path
            if not _is_real_folder(path.parent):
                raise _changed(step)
            if is_removal:
                self._take_out(number, step, path)
            else:
                self._put_in(number, step, path, contents)
        self._set_folder_modes(lambda step: step.after)
        _sync(*filter(_is_real_folder, {(self.plan.root / step.path).parent for step in self.plan.steps}))

    def roll_back(self) -> list[Path]:
        """It can be cut short and run again. Returns the old files whose places the user has filled since."""
        displaced: list[Path] = []
        if not self._has_begun.exists():
            self.clean_up()
            return []
        self._open_folders()
        if not self._staging.exists():  # As after `git clean`.
            self._stage_kept_copies()
        for number, step, is_removal in reversed(list(self._moves())):
            path = self.plan.root / step.path
            if is_removal:
                displaced += self._put_back(number, path)
            elif _is_real_folder(path.parent):
                self._withdraw(number, step, path)
        self._set_folder_modes(lambda step: step.before)
        self.clean_up()
        return displaced

    def clean_up(self) -> None:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            self._has_begun.unlink()
        shutil.rmtree(self._staging, ignore_errors=True)

    def _moves(self) -> Iterator[tuple[int, Step, bool]]:
        """What goes for good comes first, from the inside out. A replaced file is only missing for an instant."""
        steps = list(enumerate(self.plan.steps))
        for number, step in reversed(steps):
            if step.before and not _is_replaced_in_place(step):
                yield number, step, True
        for number, step in steps:
            if step.before and _is_replaced_in_place(step) and step.before.kind != "folder":
                yield number, step, True
            if step.after:
                yield number, step, False

    def _old(self, number: int) -> Path:
        return self._staging / f"{number}.old"

    def _stage(self, number: int, step: Step, after: Entry, contents: Path) -> None:
        new = self._staging / f"{number}.new"
        shutil.copyfile(contents / after.content, new)
        if step.before and step.before.kind == "file":
            # Its owner and its extended attributes stay, where we may set them.
            with contextlib.suppress(OSError):
                status = (self.plan.root / step.path).lstat()
                shutil.copystat(self.plan.root / step.path, new, follow_symlinks=False)
                os.utime(new)
                os.chown(new, status.st_uid, status.st_gid)
        os.chmod(new, after.mode)
        _sync(new)
        if (staged := inspect(new)) is None or staged.content != after.content:
            raise FilesRefused(f"the saved copy of {shown(step.path)} is damaged")

    def _take_out(self, number: int, step: Step, path: Path) -> None:
        old = self._old(number)
        try:
            path.rename(old)
        except (FileNotFoundError, NotADirectoryError):
            raise _changed(step) from None
        # Only now, so that a save at the last instant is seen too.
        if step.before and step.before.kind == "folder":
            if old.is_symlink() or not old.is_dir() or os.listdir(old):
                raise _changed(step)
        elif inspect(old) != step.before:
            raise _changed(step)

    def _put_in(self, number: int, step: Step, path: Path, contents: Path) -> None:
        assert step.after
        try:
            if step.after.kind == "link":
                path.symlink_to(os.fsdecode((contents / step.after.content).read_bytes()))
            elif step.after.kind == "file":
                _move_unless_taken(self._staging / f"{number}.new", path)
            else:
                path.mkdir(0o700, exist_ok=_is_replaced_in_place(step))
        except (FileExistsError, FileNotFoundError, NotADirectoryError):
            raise _changed(step) from None

    def _keep(self, step: Step) -> None:
        """A copy, since whatever has the file open could change it through a second name."""
        if step.before is None or step.before.kind == "folder" or (kept := self.folder / step.before.content).exists():
            return
        if inspect(path := self.plan.root / step.path) != step.before:
            raise _changed(step)
        if step.before.kind == "link":
            kept.write_bytes(os.fsencode(os.readlink(path)))
        else:
            shutil.copyfile(path, kept)
        _sync(kept)
        if (copy := inspect(kept)) is None or copy.content != step.before.content:
            raise _changed(step)

    def _stage_kept_copies(self) -> None:
        """Of what had been moved aside. The staging folder appears whole, or not at all."""
        partial = self._staging.with_name(f"{self._staging.name}.part")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(0o700)
        for number, step in enumerate(self.plan.steps):
            old, path = partial / self._old(number).name, self.plan.root / step.path
            now = inspect(path) if _is_real_folder(path.parent) else None
            if step.before is None or now == step.before:
                continue
            if step.before.kind == "folder":
                old.mkdir()
            elif step.before.kind == "link":
                old.symlink_to(os.fsdecode((self.folder / step.before.content).read_bytes()))
            else:
                shutil.copyfile(self.folder / step.before.content, old)
                os.chmod(old, step.before.mode)
        partial.rename(self._staging)

    def _is_folder(self, step: Step) -> bool:
        return _is_real_folder(self.plan.root / step.path)

    def _open_folders(self) -> None:
        """A folder that is made or removed may be read-only, which it can only be once its files are in place."""
        for step in self.plan.steps:
            is_ours = any(each and each.kind == "folder" for each in (step.before, step.after))
            if is_ours and self._is_folder(step) and not os.access(self.plan.root / step.path, os.W_OK):
                os.chmod(self.plan.root / step.path, 0o700)

    def _set_folder_modes(self, side: Callable[[Step], Entry | None]) -> None:
        for step in reversed(self.plan.steps):
            if (entry := side(step)) and entry.kind == "folder" and self._is_folder(step):
                os.chmod(self.plan.root / step.path, entry.mode)

    def _withdraw(self, number: int, step: Step, path: Path) -> None:
        """Remove what the step put there, and nothing that has been written since."""
        assert step.after
        if step.after.kind != "folder":
            was_vacated = step.before is None or os.path.lexists(self._old(number))
            if was_vacated and inspect(path) == step.after:
                path.unlink()
        elif self._is_folder(step) and not (_is_replaced_in_place(step) or os.listdir(path)):
            path.rmdir()

    def _put_back(self, number: int, path: Path) -> list[Path]:
        if not os.path.lexists(old := self._old(number)):
            return []
        has_its_folder = _is_real_folder(path.parent)
        if has_its_folder and not os.path.lexists(path):
            old.rename(path)
            return []
        if old.is_dir() and not old.is_symlink() and not os.listdir(old):
            return []
        folder = path.parent if has_its_folder else self.plan.root
        return [old.rename(folder / f"{path.name[:60]}.{self.folder.name}-{number}.orig")]


def _is_real_folder(path: Path) -> bool:
    """One that no link leads to. A link may also lead in a circle, or to a pipe."""
    return os.path.isdir(path) and os.path.realpath(path) == str(path)


def _is_replaced_in_place(step: Step) -> bool:
    return bool(step.before and step.after and (step.before.kind == "folder") == (step.after.kind == "folder"))


def _changed(step: Step) -> FilesRefused:
    return FilesRefused(f"{shown(step.path)} was changed meanwhile")


def _move_unless_taken(source: Path, target: Path) -> None:
    """Unlike a rename, a hard link fails if a file has appeared there."""
    try:
        os.link(source, target)
    except OSError as error:
        if error.errno not in _NO_HARD_LINKS:
            raise
        if os.path.lexists(target):
            raise FileExistsError(target) from None
        source.rename(target)


def _sync(*paths: Path) -> None:
    for path in paths:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
