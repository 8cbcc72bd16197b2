"""Installing and removing packages. A package is fetched and looked over first, and nothing in it runs before a yes."""

import asyncio
import contextlib
import os
import re
import shlex
import shutil
import tempfile
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

from prime_tui.api.extensions import Listing
from prime_tui.core.prompt_commands import shell_commands_in
from prime_tui.harness import packages, skill_sync, writes
from prime_tui.harness.in_force import Viewer
from prime_tui.harness.own_files import found_in_package
from prime_tui.harness.packages import Package
from prime_tui.runtime.base.git import GitError, run_git
from prime_tui.runtime.base.services import Services
from prime_tui.runtime.mcp.project_file import PROJECT_FILE, read_servers
from prime_tui.store import Tables
from prime_tui.support.errors import UsageError, suggest
from prime_tui.support.paths import absolute, existing_dir, private_dir

_URL = re.compile(r"\w+://.+|[\w.-]+@[\w.-]+:.+")
_PASSWORD = re.compile(r"(?<=^https://)[^/@]+@|(?<=^http://)[^/@]+@")


@dataclass(frozen=True)
class Staged:
    """A package that is ready to be installed."""

    package: Package
    folder: Path
    names: dict[str, list[str]]
    """Of what it has, by kind."""
    runs: list[str]
    """All that would run as the user."""
    unusable: list[str]
    replaces: Package | None


class Packages:
    def __init__(self, services: Services, checkout: str) -> None:
        self._home, self._store, self._checkout = services.home, services.store, checkout

    def installed(self) -> list[Package]:
        return packages.installed(self._home)

    def listing(self) -> list[Listing]:
        return [
            Listing(
                "package",
                each.name,
                f"at commit {each.commit}" if each.commit else "",
                each.source,
                True,
                each.unusable,
            )
            for each in self.installed()
        ]

    @contextlib.asynccontextmanager
    async def stage(self, source: str, *, ref: str | None = None, plugin: str | None = None) -> AsyncIterator[Staged]:
        # Beside the packages, so that installing is a rename.
        with tempfile.TemporaryDirectory(dir=private_dir(self._home.config_dir), prefix=".install-") as scratch:
            if _URL.fullmatch(source) or ref or (absolute(source) / "objects").is_dir():
                folder = Path(scratch, ".source")
                commit: str | None = await _fetch(
                    source if _URL.fullmatch(source) else str(existing_dir(source)), ref, folder
                )
            else:
                folder, commit = existing_dir(source), None
                if Path(scratch).resolve().is_relative_to(folder):
                    raise UsageError(f"{folder} holds prime-tui's own config, so it cannot be a package.")
            origin = _PASSWORD.sub("", source) if _URL.fullmatch(source) else str(existing_dir(source))
            try:
                staged = await asyncio.to_thread(self._stage, folder, Path(scratch), origin, commit, plugin)
            except OSError as error:
                raise UsageError(f"Cannot copy {error.filename or source}: {error.strerror or error}.") from None
            yield staged

    async def install(self, staged: Staged, *, was_asked: bool) -> None:
        """If the user `was_asked`, none of it is held as an agent's work, even while an agent is running."""
        target = private_dir(self._home.packages_dir) / staged.package.name
        if os.path.lexists(target):
            target.rename(staged.folder.with_name(".replaced"))
        staged.folder.rename(target)
        await self._take_in(target, was_asked)

    async def remove(self, name: str, *, was_asked: bool) -> None:
        names = [each.name for each in self.installed()]
        if name not in names:
            raise UsageError(f"There is no package {name!r}.{suggest(name, names)}")
        folder = self._home.packages_dir / name
        folder.unlink() if folder.is_symlink() else shutil.rmtree(folder)
        await self._take_in(folder, was_asked)

    async def _take_in(self, folder: Path, was_asked: bool) -> None:
        def approve(db: Tables) -> None:
            for version in db.refinements.open_versions(viewer.project):
                if Path(version.lesson.folder or "").is_relative_to(folder):
                    writes.approve(db, viewer, version, overwrites=True)

        viewer = await self._store.read(lambda db: Viewer.of_project(db, self._home, self._checkout))
        await skill_sync.sync(self._store, viewer)
        if was_asked:
            await self._store.write(approve)

    def _stage(self, source: Path, scratch: Path, origin: str, commit: str | None, plugin: str | None) -> Staged:
        source, manifest = packages.choose_plugin(source, plugin)
        written = manifest.get("name") or re.split("[/:]", origin.rstrip("/"))[-1].removesuffix(".git")
        folder = scratch / (re.sub(r"[^\w-]+", "-", str(written)).strip("-")[:64] or "package")
        unusable = packages.copy_package(source, manifest, folder)
        package = Package(folder.name, origin, commit, tuple(unusable))
        packages.save_record(folder, package)
        earlier = next((each for each in self.installed() if each.name == package.name), None)
        staged = Staged(package, folder, {}, [], unusable, earlier)
        _look_over(staged)
        if not staged.names:
            problems = " ".join(staged.unusable)
            raise UsageError(f"{origin} has no skills, commands, agents, extensions or MCP servers. {problems}".strip())
        return staged


def _look_over(staged: Staged) -> None:
    problems: dict[str, list[str]] = {}
    for sighting in found_in_package(staged.folder, staged.package.name):
        reading, place = skill_sync.read(sighting), str(sighting.folder.relative_to(staged.folder))
        for problem in reading.problems:
            problems.setdefault(problem.replace(f"{staged.folder}/", ""), []).append(place)
        if lesson := reading.lesson:
            staged.names.setdefault(lesson.kind, []).append(lesson.title)
            if lesson.kind == "extension":
                staged.runs.append(f"{place}, inside prime-tui, in every session")
            elif lesson.kind == "command":
                staged.runs.extend(
                    f"{each}, when you send /{lesson.title}" for each in shell_commands_in(lesson.content)
                )
            elif scripts := [each for each in lesson.files if each.endswith((".py", ".sh", ".js", ".ts"))]:
                staged.runs.append(f"the scripts of {place} ({len(scripts)}), if an agent uses that skill")
    for problem, places in problems.items():
        more = f" and {len(places) - 1} more" if len(places) > 1 else ""
        staged.unusable.append(f"{places[0]}{more}: {problem}")
    servers = read_servers(path) if (path := staged.folder / PROJECT_FILE).exists() else {}
    for name, server in servers.items():
        if isinstance(server, UsageError):
            staged.unusable.append(str(server).replace(f"{staged.folder}/", ""))
        else:
            staged.names.setdefault("MCP server", []).append(name)
            line = server.url or shlex.join([server.command or "", *server.args])
            staged.runs.append(f"{line}, when an agent uses the MCP server {name}")


async def _fetch(url: str, ref: str | None, folder: Path) -> str:
    """Returns the commit."""
    variables = {"GIT_TERMINAL_PROMPT": "0", "GIT_LFS_SKIP_SMUDGE": "1"}
    folder.mkdir()
    try:
        await run_git(str(folder), "init", "--quiet")
        await run_git(str(folder), "fetch", "--quiet", "--depth=1", "--", url, ref or "HEAD", variables=variables)
        await run_git(str(folder), "checkout", "--quiet", "FETCH_HEAD", variables=variables)
        return (await run_git(str(folder), "rev-parse", "HEAD")).decode().strip()
    except GitError as error:
        raise UsageError(f"Cannot fetch {_PASSWORD.sub('', url)}: {error}") from None
