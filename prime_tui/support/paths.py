"""Where prime-tui keeps its files, and how it checks and writes them."""

import contextlib
import errno
import os
import stat
import tempfile
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Literal

import platformdirs

from prime_tui.support.errors import UsageError, nearest


@dataclass(frozen=True)
class Home:
    config_dir: Path
    data_dir: Path
    cache_dir: Path

    @classmethod
    def at(cls, folder: Path) -> "Home":
        return cls(folder, folder, folder / "cache")

    @classmethod
    def locate(cls) -> "Home":
        if folder := os.environ.get("PRIME_TUI_HOME"):
            return cls.at(absolute(folder))
        dirs = platformdirs.PlatformDirs("prime-tui", appauthor=False)
        return cls(dirs.user_config_path, dirs.user_data_path, dirs.user_cache_path)

    @property
    def config_file(self) -> Path:
        return file_in(self.config_dir, "config.toml")

    @property
    def keys_file(self) -> Path:
        return file_in(self.config_dir, "keys.toml")

    @property
    def themes_dir(self) -> Path:
        return self.config_dir / "themes"

    @property
    def skills_dir(self) -> Path:
        return self.config_dir / "skills"

    @property
    def packages_dir(self) -> Path:
        return self.config_dir / "packages"

    @property
    def mcp_logins_dir(self) -> Path:
        return self.data_dir / "mcp-logins"

    @property
    def log_file(self) -> Path:
        return self.data_dir / "prime-tui.log"

    def session_dir(self, session_id: str) -> Path:
        return self.data_dir / "sessions" / session_id

    def worktree_dir(self, session_id: str) -> Path:
        return self.data_dir / "worktrees" / session_id


def absolute(path: str | Path, base: Path | None = None) -> Path:
    """Expand `~` and make absolute. Symlinks stay: a virtual environment's python is one."""
    return Path(os.path.abspath(os.path.join(base or "", os.path.expanduser(path))))


def as_on_disk(path: Path) -> Path:
    """The path, or else the only one that differs from it in letter case or in how its accents are encoded.

    That is how macOS and Windows find a file, and so how people write its name.
    """
    if os.path.lexists(path):
        return path
    found = Path(path.anchor)
    for part in path.parts[bool(path.anchor) :]:
        try:
            alike = [part] if os.path.lexists(found / part) else _spellings(part, os.listdir(found))
        except OSError:
            return path
        if len(alike) != 1:
            return path
        found /= alike[0]
    return found


def file_in(folder: Path, name: str) -> Path:
    """The file may be spelt another way, but not its folder."""
    return as_on_disk(folder / name) if os.path.isdir(folder) else folder / name


def _spellings(wanted: str, names: list[str]) -> list[str]:
    # The compatibility form also makes a plain space of the narrow one in the name of a macOS screenshot.
    folded, *others = (unicodedata.normalize("NFKC", name).casefold() for name in (wanted, *names))
    return [name for name, other in zip(names, others, strict=True) if other == folded]


def private_dir(path: Path) -> Path:
    """Create a folder, and any missing parents, for the owner alone."""
    if not path.is_dir():
        private_dir(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
    return path


def open_private(path: Path, flags: int) -> int:
    private_dir(path.parent)
    return os.open(path, flags | os.O_CREAT, 0o600)


def open_plain(path: Path, mode: Literal["rb", "r+b"] = "rb") -> BinaryIO:
    """A file that a kernel may have replaced with a link, or with a pipe that would never answer."""
    descriptor = os.open(path, (os.O_RDONLY if mode == "rb" else os.O_RDWR) | os.O_NOFOLLOW | os.O_NONBLOCK)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(errno.EINVAL, "Not a plain file", str(path))
    return open(descriptor, mode)


def write_private(path: Path, text: str) -> None:
    """Replace a file atomically, through a symlink if it is one, readable by the owner alone."""
    path = path.resolve()
    descriptor, temporary = tempfile.mkstemp(dir=private_dir(path.parent), prefix=f".{path.name}.")
    try:
        with open(descriptor, "w", encoding="utf-8", newline="") as file:
            file.write(text)
            file.flush()
            os.fsync(descriptor)
        os.replace(temporary, path)
    except BaseException:
        os.unlink(temporary)
        raise


def missing_path(what: str, path: Path) -> UsageError:
    """The error for a path that does not exist, with the nearest one that does."""
    if os.path.islink(path):
        return UsageError(f"{what} {path} is a link to {os.readlink(path)}, which does not exist.")
    guess = Path(path.anchor)
    for part in path.parts[1:]:
        try:
            match = part if os.path.exists(guess / part) else nearest(part, os.listdir(guess), cutoff=0.7)
        except OSError:
            match = None
        if match is None or not os.path.exists(guess / match):
            return UsageError(f"{what} {path} does not exist.")
        guess /= match
    return UsageError(f"{what} {path} does not exist. Did you mean {guess}?")


def existing_dir(path: str | Path) -> Path:
    folder = absolute(path)
    if not os.path.exists(folder):
        raise missing_path("The directory", folder)
    if not folder.is_dir():
        raise UsageError(f"{folder} is a file, not a directory.")
    return storable(folder.resolve())


def storable(path: Path) -> Path:
    """An archive made on Windows can leave names in a code page, and the store only holds UTF-8."""
    try:
        str(path).encode()
    except UnicodeEncodeError:
        shown = os.fsencode(path).decode("ascii", "backslashreplace")
        raise UsageError(f"The path {shown} cannot be read as UTF-8. Rename it, or use a UTF-8 locale.") from None
    return path


def project_root(directory: Path) -> Path:
    """The top of the repository around a directory, or the directory itself."""
    return next((folder for folder in (directory, *directory.parents) if (folder / ".git").exists()), directory)


def repository_of(project: str | Path) -> str:
    """One name for a checkout and all its git worktrees, under which they share lessons and trust."""
    with contextlib.suppress(OSError, ValueError):
        private = Path(project, Path(project, ".git").read_text().removeprefix("gitdir:").strip())
        # The repository must name this folder in turn, or any download could claim a trusted project's name.
        if (private / (private / "gitdir").read_text().strip()).resolve() == Path(project, ".git").resolve():
            shared = (private / (private / "commondir").read_text().strip()).resolve()
            if private.resolve().parent.parent == shared:
                return str(shared.parent if shared.name == ".git" else shared)
    return str(project)


def shorten(path: str | Path) -> str:
    """A path for display, with the home directory as `~`."""
    path = Path(path)
    return str("~" / path.relative_to(Path.home())) if path.is_relative_to(Path.home()) else str(path)
