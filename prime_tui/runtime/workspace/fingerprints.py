"""Fingerprints of a workspace's files, in or out of git."""

import contextlib
import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from prime_tui.support.errors import UsageError

_CACHES = frozenset({"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".git"})
_INSTALLED = frozenset({".venv", "venv", "node_modules", ".tox", ".nox"})
_GIT_STATE = (".git/HEAD", ".git/logs/HEAD", ".git/index")
_WILD = re.compile(r"[*?\[]")
MAX_FILES = 500_000
_HASHED_BYTES = 10_000_000

Stamps = dict[str, tuple[int, int, int]]


def fingerprint(root: Path, since: float, without: Path) -> str | None:
    """None if there are too many files. One written after `since` counts by content, the rest by size and time."""
    whole, own_output = hashlib.sha256(), _own_output()
    names = (name for name in _walk(root, _CACHES) if not (root / name).is_relative_to(without))
    for count, name in enumerate(each for group in (_GIT_STATE, names) for each in group):
        if count > MAX_FILES:
            return None
        with contextlib.suppress(OSError):
            status = (root / name).lstat()
            if (status.st_dev, status.st_ino) in own_output:
                continue
            is_fresh = status.st_ctime >= since - 1 and status.st_size <= _HASHED_BYTES
            mark = _digest(root / name) if is_fresh else (status.st_size, status.st_mtime_ns)
            whole.update(ascii((name, status.st_mode, mark)).encode())
    return whole.hexdigest()


def stamps(root: Path, without: Path) -> Stamps | None:
    """The size and times of each file, less caches and installed packages. None if there are too many."""
    found, own_output = Stamps(), _own_output()
    skipped = f"{without.relative_to(root)}/" if without.is_relative_to(root) else "/"
    for count, name in enumerate(_walk(root, _CACHES | _INSTALLED)):
        if count > MAX_FILES:
            return None
        with contextlib.suppress(OSError):
            status = os.lstat(os.path.join(root, name))
            if (status.st_dev, status.st_ino) not in own_output and not name.startswith(skipped):
                found[name] = (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return found


def protected_files(root: Path, pattern: str) -> dict[str, str]:
    """As in .gitignore, a pattern with no slash matches at any depth, and a folder covers all that is in it."""
    from pathspec import GitIgnoreSpec  # Imported late: it is slow to load, and few runs protect files.

    base, glob = _split(root, pattern)
    skipped = (_CACHES | _INSTALLED) - set(glob.split("/"))
    if "/" not in pattern.rstrip("/") or _WILD.search(glob):
        try:
            spec = GitIgnoreSpec.from_lines([f"/{glob}" if "/" in pattern.rstrip("/") else f"**/{glob}"])
        except (ValueError, re.error):
            raise UsageError(f"Cannot protect {pattern}: it is not a valid .gitignore pattern.") from None
        paths = [base / name for name in _walk(base, skipped, follows_links=True) if spec.match_file(name)]
    elif (named := base / glob).is_dir():
        paths = [named / name for name in _walk(named, skipped, follows_links=True)]
    else:
        paths = [named] if os.path.lexists(named) else []
    return {os.path.relpath(path, root).encode(errors="replace").decode(): _digest(path) for path in paths}


def differences(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    return [
        f"{name} was {'added' if name not in before else 'removed' if name not in now else 'changed'}"
        for name in sorted({*before, *now})
        if before.get(name) != now.get(name)
    ]


def _own_output() -> set[tuple[int, int]]:
    """With `prime-tui -p > run.log` in the project, that file grows whether or not the agent does anything."""
    found = set()
    for descriptor in (1, 2):
        with contextlib.suppress(OSError):
            status = os.fstat(descriptor)
            found.add((status.st_dev, status.st_ino))
    return found


def _split(root: Path, pattern: str) -> tuple[Path, str]:
    """The deepest folder that a pattern names outright, and the rest of it."""
    parts = Path(os.path.expanduser(pattern)).parts or ("*",)
    is_really_absolute = len(parts) > 2 and os.path.isdir(os.path.join(*parts[:2])) and not (root / parts[1]).exists()
    parts = parts[1:] or ("*",) if parts[0] == "/" and not is_really_absolute else parts
    fixed = next((index for index, part in enumerate(parts) if _WILD.search(part)), len(parts) - 1)
    return root.joinpath(*parts[:fixed]), "/".join(parts[fixed:])


def _walk(root: Path, skipped: frozenset[str], follows_links: bool = False) -> Iterator[str]:
    visited = set()
    for folder, folders, files in os.walk(root, followlinks=follows_links):
        links = [name for name in folders if os.path.islink(os.path.join(folder, name))]
        if (real := os.path.realpath(folder) if follows_links else folder) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(set(folders) - skipped)
        place = "" if (below := os.path.relpath(folder, root)) == "." else below
        for name in sorted([*files, *links]):
            yield os.path.join(place, name)


def _digest(path: Path) -> str:
    try:
        target = os.readlink(path) if path.is_symlink() else ""
        if not path.is_file():  # Opening a pipe would never return.
            return ascii(target)
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32] + (ascii(target) if target else "")
    except OSError as error:
        return str(error.strerror)
