"""`extensions` and `mcp`: what a person has added."""

import argparse

from prime_tui.api import Client, UsageError
from prime_tui.api.packages import Staged
from prime_tui.api.slash_commands import COMMANDS
from prime_tui.cli.commands.listings import print_listing
from prime_tui.cli.output import is_attended, print_json, say, says_yes
from prime_tui.support.codec import to_plain
from prime_tui.support.paths import Home, shorten
from prime_tui.support.text import listed, one_line, plural, revealed


async def list_all(home: Home, arguments: argparse.Namespace) -> int:
    async with Client.open(home, runs_agents=False) as client:
        client.setup_in(home)  # A broken config hides its hooks.
        found = [*await client.extensions().listing(COMMANDS), *client.packages().listing()]
    if arguments.json:
        print_json(to_plain(found))
        return 0
    for each in found:
        print_listing(each.heading, each, line_limit=600)
    if not found:
        say(f"There are none. Put yours in commands/, agents/ or extensions/, under {shorten(home.config_dir)}.")
    return 0


async def install(home: Home, arguments: argparse.Namespace) -> int:
    async with Client.open(home, runs_agents=False) as client:
        packages = client.packages()
        async with packages.stage(arguments.source, ref=arguments.ref, plugin=arguments.plugin) as staged:
            _describe(staged)
            if not (arguments.yes or is_attended()):
                raise UsageError("Nothing was installed, since nobody can be asked here. Add --yes to install it.")
            if not (arguments.yes or says_yes("Install it?")):
                say("Nothing was installed.")
                return 1
            await packages.install(staged, was_asked=is_attended())
    say(f"Installed {staged.package.name}.")
    return 0


async def remove(home: Home, arguments: argparse.Namespace) -> int:
    async with Client.open(home, runs_agents=False) as client:
        await client.packages().remove(arguments.name, was_asked=is_attended())
    say(f"Removed {arguments.name}.")
    return 0


async def list_servers(home: Home, arguments: argparse.Namespace) -> int:
    async with Client.open(home, runs_agents=False) as client:
        found = await (await client.mcp_servers()).listing()
    if arguments.json:
        print_json(to_plain(found))
        return 0
    for server in found:
        counts = f"{plural(len(server.tools), 'tool')}, {plural(len(server.resources), 'resource')}"
        print(one_line(f"{server.name}: {server.problem or counts}", 1000))
        for prompt in server.prompts:
            print(f"  {one_line(prompt)}")
    if not found:
        say("There are no MCP servers. Add one as [mcp.NAME] in the config.")
    return 0


async def log_in(home: Home, arguments: argparse.Namespace) -> int:
    async with Client.open(home, runs_agents=False) as client:
        await (await client.mcp_servers()).log_in(arguments.name)
    say(f"Logged in to {arguments.name}.")
    return 0


async def log_out(home: Home, arguments: argparse.Namespace) -> int:
    async with Client.open(home, runs_agents=False) as client:
        had_login = await (await client.mcp_servers()).log_out(arguments.name)
    say(f"Logged out of {arguments.name}." if had_login else f"You were not logged in to {arguments.name}.")
    return 0


def _describe(staged: Staged) -> None:
    package, old = staged.package, staged.replaces
    lines = [f"{package.name}, from {package.source}" + (f" at commit {package.commit}" if package.commit else "")]
    lines += [f"  {plural(len(names), kind)}: {listed(names)}" for kind, names in staged.names.items()]
    for heading, items in (("This will run, as you:", staged.runs), ("This cannot be used:", staged.unusable)):
        lines += [heading, *(f"  {each}" for each in items)] if items else []
    if old:
        lines.append(
            f"It replaces the {old.name} from {old.source}" + (f" at {old.commit[:12]}." if old.commit else ".")
        )
    for line in lines:
        print(revealed(line.replace("\n", "\n    ")), flush=True)
