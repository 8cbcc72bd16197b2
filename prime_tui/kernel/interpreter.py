"""Prepares an interpreter to be a kernel, without installing anything in its environment.

ipykernel and cloudpickle go in a cached folder, the "tools", which is last on the kernel's path.
"""

import asyncio
import contextlib
import hashlib
import importlib.util
import os
import shutil
import sys
import sysconfig
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from prime_tui.support.errors import PrimeError, UsageError
from prime_tui.support.paths import private_dir
from prime_tui.support.text import one_line

REQUIREMENTS = ("ipykernel>=6.29,<8", "cloudpickle>=3")
OLDEST_PYTHON = (3, 9)
_PROBE = "import sys, sysconfig; print('%d %d %s' % (sys.version_info[:2] + (sysconfig.get_config_var('SOABI'),)))"


class KernelError(PrimeError):
    """A kernel or a job could not be started."""


@dataclass(frozen=True)
class Interpreter:
    python: str
    abi: str
    tools: Path


async def prepare(
    python: str | None, cache: Path, environment: Mapping[str, str], confined: Sequence[str] = ()
) -> Interpreter:
    """With `confined`, an agent may have replaced that Python, so it is only run behind that command."""
    our_abi = sysconfig.get_config_var("SOABI")
    try:
        version, abi = await _probe(python, environment, confined) if python else ("", our_abi)
        python = python or await asyncio.to_thread(_bare_python, cache)
        if abi == our_abi:
            return Interpreter(python, abi, await asyncio.to_thread(_link_our_tools, cache))
        target = (
            ["--python", sys.executable, "--python-version", version]
            if confined
            else ["--compile-bytecode", "--python", python]
        )
        folder = cache / "tools" / (f"for-{version}" if confined else abi)
        return Interpreter(python, abi, await _install_tools(python, target, folder, environment))
    except OSError as error:
        raise KernelError(f"Cannot prepare the kernel: {error}.") from error


def find_uv() -> str:
    from uv import find_uv_bin

    return find_uv_bin()


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


async def _probe(python: str, environment: Mapping[str, str], confined: Sequence[str]) -> tuple[str, str]:
    if not os.path.exists(python):
        raise UsageError(f"This session's Python, {python}, no longer exists. Choose another with --python.")
    succeeded, output = await _run([*confined, python, "-I", "-S", "-c", _PROBE], environment, timeout=30)
    match output.strip().rpartition("\n")[2].split():
        case [major, minor, abi] if succeeded and (major + minor).isdecimal():
            if (int(major), int(minor)) < OLDEST_PYTHON:
                raise UsageError(f"{python} is Python {major}.{minor}, and a kernel needs 3.9 or newer. Use --python.")
            return f"{major}.{minor}", abi
    raise UsageError(f"{python} does not run as Python 3 ({one_line(output) or 'no output'}). Use --python.")


def _bare_python(cache: Path) -> str:
    """An empty environment on our interpreter, so that nothing a cell installs can land in ours."""
    import venv

    folder = cache / "python" / digest(os.path.realpath(sys.executable), sys.version)
    if not (folder / "bin/python").exists():
        with _building(folder) as building:
            venv.create(building, symlinks=True)
    return str(folder / "bin/python")


def _link_our_tools(cache: Path) -> Path:
    """The same Python as ours can use our copies, with no download. Only those: not our other packages."""
    found = importlib.util.find_spec("ipykernel")
    site = Path(found.origin or "" if found else "").parent.parent
    folder = cache / "tools" / f"linked-{digest(site, site.stat().st_mtime_ns)}"
    if not folder.exists():
        with _building(folder) as building:
            for source in _top_level_files():
                (building / source.name).symlink_to(source)
    return folder


def _top_level_files() -> set[Path]:
    import importlib.metadata

    from packaging.requirements import Requirement

    wanted, seen, files = [Requirement(each) for each in REQUIREMENTS], set(), set()
    while wanted:
        requirement = wanted.pop()
        if requirement.name in seen or (requirement.marker and not requirement.marker.evaluate({"extra": ""})):
            continue
        seen.add(requirement.name)
        distribution = importlib.metadata.distribution(requirement.name)
        wanted += map(Requirement, distribution.requires or ())
        names = {file.parts[0] for file in distribution.files or ()} - {"..", "__pycache__"}
        files |= {Path(str(distribution.locate_file(name))) for name in names}
    return files


async def _install_tools(python: str, target: list[str], folder: Path, environment: Mapping[str, str]) -> Path:
    if not folder.exists():
        with _building(folder) as building:
            options = ["--quiet", *target, "--target", str(building)]
            succeeded, output = await _run([find_uv(), "pip", "install", *options, *REQUIREMENTS], environment, 600)
            if not succeeded:
                raise KernelError(f"Could not fetch ipykernel for {python}: {one_line(output, 400)}")
    return folder


@contextlib.contextmanager
def _building(folder: Path) -> Iterator[Path]:
    """A folder appears whole or not at all, even when two processes build it at once."""
    building = Path(tempfile.mkdtemp(dir=private_dir(folder.parent), prefix=".building-"))
    try:
        yield building
        with contextlib.suppress(OSError):
            building.rename(folder)
    finally:
        shutil.rmtree(building, ignore_errors=True)


async def _run(argv: list[str], environment: Mapping[str, str], timeout: float) -> tuple[bool, str]:
    pipes = asyncio.subprocess
    process = await asyncio.create_subprocess_exec(
        *argv, env=environment, cwd="/", stdin=pipes.DEVNULL, stdout=pipes.PIPE, stderr=pipes.STDOUT
    )
    try:
        output, _ = await asyncio.wait_for(process.communicate(), timeout)
    except TimeoutError:
        return False, f"no answer in {timeout:g} s"
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    return process.returncode == 0, output.decode(errors="replace")
