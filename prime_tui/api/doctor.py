"""`doctor`: each check says what it found, and what to do about it."""

import asyncio
import contextlib
import functools
import getpass
import os
import re
import shutil
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import psutil

from prime_tui.api.client import Client, NoModel
from prime_tui.api.options import Options
from prime_tui.api.trust import needing_trust
from prime_tui.errors import PrimeError
from prime_tui.kernel.cell import Cell
from prime_tui.kernel.environment import describe_python, kernel_environment
from prime_tui.kernel.kernel import Kernel, KernelSpec
from prime_tui.kernel.launcher import Launchers
from prime_tui.kernel.link import LocalLink, LocalSpec
from prime_tui.kernel.output import Output
from prime_tui.paths import Home, project_root, repository_of
from prime_tui.providers.catalog import Catalog, find_endpoint
from prime_tui.providers.errors import ProviderError
from prime_tui.runtime.setup import Setup
from prime_tui.store import Store
from prime_tui.text import plural, size

Status = Literal["ok", "warn", "fail"]
LOGIND = Path("/etc/systemd/logind.conf")
LINGER = Path("/var/lib/systemd/linger")
_LOW_DISK_BYTES = 500_000_000
# Something this new may belong to an agent that is being started right now.
LEFTOVER_AGE_SECONDS = 600


@dataclass(frozen=True)
class Finding:
    check: str
    status: Status
    detail: str


async def examine(home: Home, *, fix: bool) -> AsyncIterator[Finding]:
    """A failed check does not stop the rest."""

    async def check(name: str, run: Callable[[], Awaitable[tuple[Status, str]]]) -> Finding:
        try:
            return Finding(name, *await run())
        except (PrimeError, OSError) as error:
            return Finding(name, "fail", str(error))

    try:
        setup = Client.setup_in(home, options=Options(trust_project=await _is_trusted(home)))
    except PrimeError as error:
        yield Finding("config", "fail", str(error))
    else:
        yield Finding(
            "config", "ok", str(home.config_file) if home.config_file.exists() else "no file; the defaults apply"
        )
        if not setup.settings.trust_project and (unused := needing_trust(home, Path.cwd())):
            yield Finding("trust", "warn", f"ignored without prime-tui trust: {', '.join(unused)}")
        default = setup.credentials.default_model()
        if default is None:
            yield Finding("model", "fail", str(NoModel()))
        for model in dict.fromkeys(filter(None, [default, setup.config.child_model, setup.config.backup_model])):
            yield await check("model", functools.partial(_model, setup, model))
        yield await check("kernel", lambda: _kernel(home, setup))
    yield await check("store", lambda: _store(home))
    yield await check("disk", lambda: asyncio.to_thread(_disk, home))
    yield await check("leftovers", lambda: _leftovers(home, fix))
    yield Finding("logout", *_logout())


async def _model(setup: Setup, name: str) -> tuple[Status, str]:
    """Only the list of models is asked for, which costs nothing."""
    provider, model_id = setup.config.split_model(name)
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback((catalog := Catalog()).close)
        try:
            listed = await catalog.list_models(find_endpoint(provider, setup.config, setup.credentials))
        except ProviderError as error:
            return "warn" if error.kind in ("no_model", "invalid") else "fail", f"{name}: {error}"
        window = (await catalog.describe(name, setup.config, setup.credentials)).context_window
    if not any(each.id.startswith(model_id) or each.answers_to_any_name for each in listed):
        return "warn", f"{provider} answers, but does not list {model_id}"
    return "ok", f"{name} answers; its window is {f'{window:,} tokens' if window else 'unknown'}"


async def _is_trusted(home: Home) -> bool:
    with contextlib.suppress(PrimeError, OSError):  # The store's own check says what is wrong with it.
        async with Store.open(home.data_dir) as store:
            project = repository_of(project_root(Path.cwd()))
            return bool(await store.read(lambda db: db.projects.is_trusted(project)))
    return False


async def _kernel(home: Home, setup: Setup) -> tuple[Status, str]:
    python, config, cwd, started = setup.settings.python, setup.config.kernel, os.getcwd(), time.monotonic()
    environment = kernel_environment(setup.settings.environment, python, setup.secrets, ())
    async with contextlib.AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.push_async_callback((launchers := Launchers(home.cache_dir)).close)
        project, launcher = str(project_root(Path(cwd))), await launchers.get(python, environment, fork=config.fork)
        link = LocalLink(launcher, LocalSpec(cwd, project, environment, folder, folder))
        kernel = Kernel(link, KernelSpec(project, folder, setup.secrets, 1), {})
        await kernel.start()
        stack.push_async_callback(kernel.close)
        await kernel.run(cell := Cell("6 * 7", 30, Output(1000, folder, setup.secrets), lambda _: None))
    if (output := cell.output.finish()) != "42":
        return "fail", f"a cell gave {output!r} ({cell.status})"
    return "ok", f"{describe_python(python, cwd)} ran a cell in {time.monotonic() - started:.1f} s"


async def _store(home: Home) -> tuple[Status, str]:
    async with Store.open(home.data_dir) as store:
        problems = await store.check_integrity()
    if problems:
        return "fail", f"{store.path} is damaged ({problems[0]}). Bring back a backup with `prime-tui restore`."
    return "ok", f"{store.path} is intact"


def _disk(home: Home) -> tuple[Status, str]:
    free = shutil.disk_usage(home.data_dir).free
    parts = {"store": home.data_dir.glob("store.db*"), "sessions": [home.data_dir / "sessions"]}
    parts |= {
        "worktrees": [home.data_dir / "worktrees"],
        "checkpoints": [home.data_dir / "checkpoints"],
        "cache": [home.cache_dir],
    }
    used = ", ".join(f"{name} {size(sum(map(_bytes_in, paths)))}" for name, paths in parts.items())
    if free < _LOW_DISK_BYTES:
        return "warn", f"{used}; only {size(free)} free. `prime-tui prune` removes old sessions."
    return "ok", f"{used}; {size(free)} free"


async def _leftovers(home: Home, fix: bool) -> tuple[Status, str]:
    async with Store.open(home.data_dir) as store:
        folders = [path for name in ("sessions", "worktrees", "ssh") for path in home.data_dir.glob(f"{name}/*")]
        known = {each.id for each in await store.read(lambda db: db.sessions.some(path.name for path in folders))}
    strays = [path for path in folders if path.name not in known] + list(home.cache_dir.glob("*/.building-*"))
    strays = [path for path in strays if time.time() - path.lstat().st_mtime > LEFTOVER_AGE_SECONDS]
    work = [path for path in strays if path.parent.name == "worktrees"]
    litter = [*(path for path in strays if path not in work), *_dead_socket_folders()]
    for path in litter if fix else ():
        path.unlink() if path.is_symlink() else shutil.rmtree(path, ignore_errors=True)
    words = [
        f"removed {plural(len(litter), 'leftover')}"
        if fix
        else f"{plural(len(litter), 'leftover')}; --fix removes them"
    ] * bool(litter)
    words += [f"{path} belongs to no session but may hold work, so remove it yourself" for path in work]
    return "warn" if work or (litter and not fix) else "ok", "; ".join(words) or "none"


def _dead_socket_folders() -> Iterator[Path]:
    for parent in {tempfile.gettempdir(), "/tmp"}:
        for path in Path(parent).glob("prime-tui-*-*"):
            pid = path.name.split("-")[2]
            with contextlib.suppress(OSError):
                if pid.isdecimal() and path.lstat().st_uid == os.getuid() and not psutil.pid_exists(int(pid)):
                    yield path


def _logout() -> tuple[Status, str]:
    setting = "no"
    for path in (LOGIND, *sorted(LOGIND.with_suffix(".conf.d").glob("*.conf"))):
        with contextlib.suppress(OSError):
            setting = [setting, *re.findall(r"^\s*KillUserProcesses\s*=\s*(\w+)", path.read_text(), re.MULTILINE)][-1]
    if setting.lower() not in ("yes", "true", "1", "on"):
        return "ok", "background processes outlive a logout"
    linger = "" if (LINGER / getpass.getuser()).exists() else ", and run `loginctl enable-linger`"
    return "warn", f"systemd kills your processes at logout. Run `prime-tui serve` as a user service{linger}."


def _bytes_in(path: Path) -> int:
    total = 0
    for file in [path] if path.is_file() else (Path(d, name) for d, _, names in os.walk(path) for name in names):
        with contextlib.suppress(OSError):
            total += file.lstat().st_size
    return total
