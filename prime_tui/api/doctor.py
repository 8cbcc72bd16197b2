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
from prime_tui.api.disk import bytes_in, is_old, without_session
from prime_tui.api.options import Options
from prime_tui.api.trust import needing_trust
from prime_tui.kernel.cell import Cell
from prime_tui.kernel.environment import describe_python, kernel_environment
from prime_tui.kernel.kernel import Kernel, KernelSpec
from prime_tui.kernel.launcher import Launchers
from prime_tui.kernel.local_link import LocalLink, LocalSpec
from prime_tui.kernel.output import Output
from prime_tui.providers.catalog import Catalog, find_endpoint
from prime_tui.providers.errors import ProviderError
from prime_tui.runtime.base.setup import Setup
from prime_tui.store import Store, recovery
from prime_tui.support.errors import PrimeError
from prime_tui.support.paths import Home, project_root, repository_of
from prime_tui.support.text import plural, size

Status = Literal["ok", "warn", "fail"]
LOGIND = Path("/etc/systemd/logind.conf")
LINGER = Path("/var/lib/systemd/linger")
_LOW_DISK_BYTES = 500_000_000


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
    if not listed:
        return "warn", f"{provider} lists no models; `prime-tui doctor --live` tries {model_id}"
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
        backlog = await store.read(lambda db: db.search.backlog())
    if problems:
        return "fail", str(recovery.damaged(store.path, problems[0]))
    if backlog:
        return "warn", "search misses older events, because a prune was cut short. Run `prime-tui prune` again."
    return "ok", f"{store.path} is intact"


def _disk(home: Home) -> tuple[Status, str]:
    free = shutil.disk_usage(home.data_dir).free
    folders = ("sessions", "worktrees", "checkpoints", "changes", "kept", recovery.SET_ASIDE)
    parts = {"store": list(home.data_dir.glob("store.db*"))} | {name: [home.data_dir / name] for name in folders}
    used = ", ".join(
        f"{name} {size(bytes_in(*paths))}" for name, paths in (parts | {"cache": [home.cache_dir]}).items()
    )
    if free < _LOW_DISK_BYTES:
        return "warn", f"{used}; only {size(free)} free. `prime-tui prune --older-than 30d` removes old sessions."
    return "ok", f"{used}; {size(free)} free"


async def _leftovers(home: Home, fix: bool) -> tuple[Status, str]:
    async with Store.open(home.data_dir) as store:
        strays = await without_session(home, store, "sessions", "worktrees", "ssh")
    strays += filter(is_old, [*home.cache_dir.glob("*/.building-*"), *home.data_dir.glob(".restore-*")])
    work = [path for path in strays if path.parent.name == "worktrees"]
    litter = [*(path for path in strays if path not in work), *_dead_socket_folders()]
    if fix:
        for path in litter:
            path.unlink() if path.is_symlink() else shutil.rmtree(path, ignore_errors=True)
    count = plural(len(litter), "leftover")
    words = [f"removed {count}" if fix else f"{count}; --fix removes them"] if litter else []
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
