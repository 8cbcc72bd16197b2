"""Whether a virtual environment was made where it is, or came with the project and so holds a stranger's code."""

import contextlib
import os
import re
import shlex
import subprocess
from pathlib import Path

from prime_tui.support.paths import open_plain

_LOCATION = re.compile(r"""^\s*(?:export )?VIRTUAL_ENV=(['"]?/.*)$""", re.MULTILINE)
_ACTIVATE_BYTES = 20_000


def is_foreign(venv: Path) -> bool:
    """Whatever cannot be shown to be the user's own counts as foreign."""
    real = Path(os.path.realpath(venv))
    return not (_was_written_in_place(real) and _names_its_location(real)) or _may_be_committed(venv)


def _was_written_in_place(venv: Path) -> bool:
    """Writing a file gives it equal modification and change times. Unpacking then sets the first from the archive.

    Only the kernel sets the second, so an archive's author would have to foresee it to the nanosecond.
    """
    with contextlib.suppress(OSError), open_plain(venv / "pyvenv.cfg") as file:
        status = os.fstat(file.fileno())
        return status.st_mtime_ns == status.st_ctime_ns
    return False


def _names_its_location(venv: Path) -> bool:
    """venv, virtualenv and uv all write it into `activate`. This catches a copy that was given new times."""
    with contextlib.suppress(OSError, ValueError), open_plain(venv / "bin/activate") as file:
        # Only the first counts, and only as it is spelt: /proc/self/cwd would name any directory.
        if found := _LOCATION.search(os.fsdecode(file.read(_ACTIVATE_BYTES))):
            return shlex.split(found[1]) == [str(venv)]
    return False


def _may_be_committed(venv: Path) -> bool:
    """A checkout writes files in place, so only git can tell. Inside a repository, a failure of git counts as yes."""
    options = ["-c", "core.fsmonitor=false", "-c", "safe.directory=*"]
    words = ["git", *options, "ls-files", "-z", "--", f":(icase){venv.name}"]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        run = subprocess.run(words, cwd=venv.parent, env=environment, capture_output=True, timeout=10, check=True)
    except (OSError, subprocess.SubprocessError):
        return any(map(_is_repository, venv.parents))
    # The folder itself is listed if it is a link or a submodule.
    return not {venv.name, f"{venv.name}/pyvenv.cfg"}.isdisjoint(os.fsdecode(run.stdout).lower().split("\0"))


def _is_repository(folder: Path) -> bool:
    try:
        return bool(os.listdir(folder / ".git"))
    except OSError:
        return os.path.lexists(folder / ".git")
