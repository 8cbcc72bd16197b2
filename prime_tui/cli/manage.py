"""The subcommands that look after the store and the processes that use it."""

import argparse
import asyncio
import contextlib
import os
import signal
import time

import psutil

from prime_tui.api import Client
from prime_tui.api.backup import restore_backup, write_backup
from prime_tui.cli.output import print_json, say
from prime_tui.runtime.ownership.background_process import background_owners
from prime_tui.store import Store
from prime_tui.store.wakeups import Wakeups
from prime_tui.support.codec import to_plain
from prime_tui.support.errors import PrimeError, UsageError
from prime_tui.support.paths import Home, absolute
from prime_tui.support.text import one_line, plural, size

_SHUTDOWN_SECONDS = 120


async def serve(home: Home, _: argparse.Namespace) -> int:
    async with Client.open(home) as client:
        with client.on_problem(lambda problem: say(one_line(str(problem), 1000))):
            say(f"Serving {home.data_dir}.")
            await client.serve()
    return 0


async def shutdown(home: Home, _: argparse.Namespace) -> int:
    """It does not open the store, so it works when that needs a migration, too."""
    lock = str((home.data_dir / "store.lock").resolve())
    others = set(background_owners(home))
    for pid in set(Wakeups(home.data_dir / "doorbells").other_pids()) - {os.getpid()}:
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            if any(file.path == lock for file in process.open_files()):  # In a container, a pid can be anyone's.
                others.add(process)
    for process in others:
        with contextlib.suppress(psutil.Error):
            process.send_signal(signal.SIGTERM)
    deadline = time.monotonic() + _SHUTDOWN_SECONDS
    while alive := [each.pid for each in others if _is_alive(each)]:
        if time.monotonic() > deadline:
            raise PrimeError(f"Still running after {_SHUTDOWN_SECONDS} s: {', '.join(map(str, alive))}.")
        await asyncio.sleep(0.05)
    say(
        f"Ended {plural(len(others), 'process', 'processes')}. Open runs go on when addressed."
        if others
        else "Nothing was running."
    )
    return 0


def _is_alive(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


async def backup(home: Home, arguments: argparse.Namespace) -> int:
    target = absolute(arguments.file)
    async with Store.open(home.data_dir) as store:
        left_out = await write_backup(home, store, target)
    say(f"Wrote {target} ({size(target.stat().st_size)}).")
    for sentence in left_out:
        say(f"Not in the backup: {sentence}")
    return 0


async def restore(home: Home, arguments: argparse.Namespace) -> int:
    earlier = restore_backup(home, absolute(arguments.file))
    async with Client.open(home, runs_agents=False) as client:
        await client.transact(lambda db: db.jobs.forget_processes(), writes=True)
        say(f"Restored {plural(len(await client.sessions()), 'session')} to {home.data_dir}.")
    if earlier:
        say(f"The files of the earlier store are kept in {earlier}.")
    return 0


async def doctor(home: Home, arguments: argparse.Namespace) -> int:
    from prime_tui.api.doctor import examine
    from prime_tui.api.live_check import check_live

    if (arguments.fix and arguments.live) or (arguments.model and not arguments.live):
        raise UsageError("Write it as doctor [--fix], or doctor --live [--model PROVIDER/ID].")
    findings = []
    async for finding in check_live(home, arguments.model) if arguments.live else examine(home, fix=arguments.fix):
        findings.append(finding)
        if not arguments.json:
            print(f"{finding.status:<5}{finding.check:<11}{one_line(finding.detail, 1000)}", flush=True)
    if arguments.json:
        print_json(to_plain(findings))
    return int(any(finding.status == "fail" for finding in findings))
