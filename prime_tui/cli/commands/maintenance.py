"""The subcommands that look after the store and the processes that use it."""

import argparse

from prime_tui.api import Client
from prime_tui.api.backup import back_up, forget_job_processes, restore_backup
from prime_tui.api.shutdown import end_all_processes
from prime_tui.cli.output import print_json, say
from prime_tui.support.codec import to_plain
from prime_tui.support.errors import UsageError
from prime_tui.support.paths import Home, absolute
from prime_tui.support.text import one_line, plural, size


async def serve(home: Home, _: argparse.Namespace) -> int:
    async with Client.open(home) as client:
        with client.on_problem(lambda problem: say(one_line(str(problem), 1000))):
            say(f"Serving {home.data_dir}.")
            await client.serve()
    return 0


async def shutdown(home: Home, _: argparse.Namespace) -> int:
    count = await end_all_processes(home)
    ended = f"Ended {plural(count, 'process', 'processes')}. Unfinished runs resume when you open them."
    say(ended if count else "Nothing was running.")
    return 0


async def backup(home: Home, arguments: argparse.Namespace) -> int:
    target = absolute(arguments.file)
    left_out = await back_up(home, target)
    say(f"Wrote {target} ({size(target.stat().st_size)}).")
    for sentence in left_out:
        say(f"Not in the backup: {sentence}")
    return 0


async def restore(home: Home, arguments: argparse.Namespace) -> int:
    earlier = restore_backup(home, absolute(arguments.file))
    async with Client.open(home, runs_agents=False) as client:
        await forget_job_processes(client)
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
