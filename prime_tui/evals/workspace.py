"""A fresh copy of a task's files for each run, and a digest of what such a copy would hold."""

import hashlib
import os
import shutil
from collections.abc import Iterator, Set
from pathlib import Path

RESULTS_FILE = "eval-results.jsonl"
REPORT_FILE = "eval-report.html"
TRAJECTORIES_FOLDER = "eval-trajectories"
_OURS = (RESULTS_FILE, REPORT_FILE, TRAJECTORIES_FOLDER)
# A repository's history and compiled files would give the hidden files away.
_NEVER_COPIED = (".git", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", *_OURS)


def copy_folder(source: Path, target: Path, hidden: Set[Path]) -> None:
    target.mkdir(parents=True, exist_ok=True)
    for path in _contents(source, hidden):
        copy, real = target / path.relative_to(source), Path(os.path.realpath(path))
        if path.is_symlink() and real.is_relative_to(source):
            # An absolute link would let the agent write to the original.
            copy.symlink_to(os.path.relpath(real, path.parent))
        elif path.is_file():
            shutil.copy(path, copy)
            copy.chmod(copy.stat().st_mode | 0o200)
        elif path.is_symlink():
            copy.symlink_to(real)
        elif path.is_dir():
            copy.mkdir()


def copy_over(source: Path, target: Path) -> None:
    """A link that an agent has left in the way is replaced, and never followed."""
    for path in _contents(source, frozenset()):
        copy = target / path.relative_to(source)
        if copy.is_symlink() or copy.is_file():
            copy.unlink()
        if path.is_dir():
            copy.mkdir(exist_ok=True)
        else:
            shutil.rmtree(copy, ignore_errors=True)
            shutil.copy(path, copy)


def digest_of(source: Path, hidden: Set[Path] = frozenset()) -> str:
    digest = hashlib.sha256()
    for path in _contents(source, hidden) if source.is_dir() else [source]:
        if path.is_file():
            with path.open("rb") as file:
                digest.update(os.fsencode(path.relative_to(source)) + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _contents(folder: Path, hidden: Set[Path]) -> Iterator[Path]:
    """Parents first. A virtual environment is left out, because it only works where it was made."""
    for path in sorted(folder.iterdir()):
        real = Path(os.path.realpath(path))
        if path.name in _NEVER_COPIED or real in hidden or os.path.exists(path / "pyvenv.cfg"):
            continue
        yield path
        if path.is_dir() and not path.is_symlink():
            yield from _contents(path, hidden)
