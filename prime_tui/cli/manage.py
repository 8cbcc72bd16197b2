"""The subcommands that act on sessions and on the store, for scripts."""

import argparse
import asyncio
import contextlib
import json
import os
import re
import signal
import time

import psutil

from prime_tui.api import Client, pursuit_text
from prime_tui.api.backup import restore_backup, write_backup
from prime_tui.cli.listings import say
from prime_tui.codec import to_plain
from prime_tui.commands import parse_command
from prime_tui.errors import PrimeError, UsageError
from prime_tui.paths import Home, absolute
from prime_tui.store import Store
from prime_tui.store.doorbell import Doorbell
from prime_tui.text import one_line, plural, size

_SHUTDOWN_SECONDS = 120


async def send(home: Home, arguments: argparse.Namespace) -> int:
    text = " ".join([*arguments.words, *arguments.literal])
    async with Client.open(home, runs_agents=False) as client:
        session = await client.resume(arguments.session)
        if command := parse_command(text):
            await session.command(command, queued=arguments.follow_up)
        elif re.fullmatch(r"/(?!skill:)[\w:-]+(\s.*)?", text, re.DOTALL) and not os.path.exists(text.split()[0]):
            raise UsageError(f"{text.split()[0]} is not a command that can be sent, or it lacks its argument.")
        else:
            await session.prompt(text, "follow_up" if arguments.follow_up else "steer")
        view = await session.view(limit=0)
        root = [*view.ancestors, view.info][0]
        if root.needs_user and await session.owner_pid() is None:
            raise PrimeError(f"That is saved, but nothing is running it. {root.needs_user}")
    say(f"Sent to {view.info.name}." + (f" {view.pause.text}" if view.pause else ""))
    return 0


async def stop(home: Home, arguments: argparse.Namespace) -> int:
    async with Client.open(home, runs_agents=False) as client:
        session = await client.resume(arguments.session)
        await session.tree.stop()
        await session.tree.until_stopped()
        say(f"Stopped {(await session.info()).name}.")
    return 0


async def rename(home: Home, arguments: argparse.Namespace) -> int:
    async with Client.open(home, runs_agents=False) as client:
        await (await client.resume(arguments.session)).rename(arguments.name)
    return 0


async def delete(home: Home, arguments: argparse.Namespace) -> int:
    async with Client.open(home, runs_agents=False) as client:
        session = await client.resume(arguments.session)
        info, count, kept = await session.info(), await session.tree.size(), await session.tree.unmerged_branches()
        if info.parent_id is None:
            session.run_here()  # Nothing of a deleted root is left to run, so it needs no background owner.
        await session.tree.delete()
    say(f"Deleted {info.name}" + (f" and its {plural(count - 1, 'descendant')}." if count > 1 else "."))
    if kept:
        say(f"Unmerged work is kept on: {', '.join(kept)}")
    return 0


async def prune(home: Home, arguments: argparse.Namespace) -> int:
    removed = 0
    async with Client.open(home, runs_agents=False) as client:
        for root in await client.unused_since(time.time() - arguments.older_than):
            session = client.session(root)
            if await session.tree.unmerged_branches():
                say(f"Kept {root.name}: it has unmerged work.")
                continue
            if not arguments.dry_run:
                session.run_here()
                await session.tree.delete()
            print(f"{root.id}  {root.name}", flush=True)
            removed += 1
    say(f"{'Would delete' if arguments.dry_run else 'Deleted'} {plural(removed, 'session')}.")
    return 0


async def status(home: Home, arguments: argparse.Namespace) -> int:
    from prime_tui.cli import listings

    if arguments.session is None:
        return await listings.print_overview(home, arguments)
    async with Client.open(home, runs_agents=False) as client:
        session = await client.resume(arguments.session)
        info, digest, owner = await session.info(), await session.digest(), await session.owner_pid()
        pursuit = (await session.view(limit=0)).pursuit
        record = listings.session_record(info, await client.waiting_on([info]))
    if arguments.json:
        print(
            json.dumps(
                record | {"owner": owner, "since_last_visit": to_plain(digest), "pursuit": to_plain(pursuit)}, indent=2
            )
        )
        return 0
    state = "cut short; attach or send resumes it" if info.cut_short else info.paused or info.state
    for label, text in [
        *digest.lines(),
        *pursuit_text.lines(pursuit),
        ("state", state + (f", in process {owner}" if owner else "")),
    ]:
        print(f"{label:<10} {text}")
    return 0


async def serve(home: Home, _: argparse.Namespace) -> int:
    async with Client.open(home) as client:
        with client.on_problem(lambda problem: say(one_line(str(problem), 1000))):
            say(f"Serving {home.data_dir}.")
            await client.serve()
    return 0


async def shutdown(home: Home, _: argparse.Namespace) -> int:
    """It does not open the store, so it works when that needs a migration, too."""
    lock = str((home.data_dir / "store.lock").resolve())
    others = []
    for pid in set(Doorbell(home.data_dir / "doorbells").other_pids()) - {os.getpid()}:
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            if any(file.path == lock for file in process.open_files()):  # In a container, a pid can be anyone's.
                process.send_signal(signal.SIGTERM)
                others.append(process)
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
        await write_backup(home, store, target)
    say(f"Wrote {target} ({size(target.stat().st_size)}).")
    return 0


async def restore(home: Home, arguments: argparse.Namespace) -> int:
    restore_backup(home, absolute(arguments.file))
    async with Client.open(home, runs_agents=False) as client:
        await client.transact(lambda db: db.jobs.forget_processes(), writes=True)
        say(f"Restored {plural(len(await client.sessions()), 'session')} to {home.data_dir}.")
    return 0


async def doctor(home: Home, arguments: argparse.Namespace) -> int:
    from prime_tui.api.doctor import examine

    findings = []
    async for finding in examine(home, fix=arguments.fix):
        findings.append(finding)
        if not arguments.json:
            print(f"{finding.status:<5}{finding.check:<11}{one_line(finding.detail, 1000)}", flush=True)
    if arguments.json:
        print(json.dumps(to_plain(findings), indent=2))
    return int(any(finding.status == "fail" for finding in findings))


COMMANDS = {
    each.__name__: each
    for each in (send, stop, rename, delete, prune, status, serve, shutdown, backup, restore, doctor)
}
