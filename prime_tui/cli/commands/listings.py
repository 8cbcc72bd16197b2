"""`list`, `models`, `status` and `search`."""

import argparse
import time

from prime_tui.api import Client, SessionInfo, automation_text
from prime_tui.api.extensions import Listing
from prime_tui.api.types import SkillListing
from prime_tui.cli.json_records import automation_record, digest_record, session_record
from prime_tui.cli.output import print_json, print_table, say
from prime_tui.support.errors import UsageError
from prime_tui.support.paths import Home, shorten
from prime_tui.support.text import duration, one_line


async def sessions(home: Home, arguments: argparse.Namespace) -> int:
    async with Client.open(home) as client:
        await client.count_work()
        found = await client.sessions(None if arguments.all else ".")
        if arguments.all:
            found = await client.descendants(found)
        waiting_on = await client.waiting_on(found)
    if arguments.json:
        print_json([session_record(each, waiting_on) for each in found])
    elif found:
        rows = [
            (
                each.id,
                "  " * each.depth + each.name,
                "needs you" if each.needs_user else each.paused or each.state,
                duration(time.time() - (each.updated or each.created)),
                shorten(each.cwd) if arguments.all else one_line(_last(each, waiting_on), 60),
            )
            for each in found
        ]
        print_table(("ID", "NAME", "STATE", "AGE", "DIRECTORY" if arguments.all else "LAST"), rows)
    else:
        say("No sessions yet." if arguments.all else "No sessions in this project. Try --all.")
    return 0


def _last(session: SessionInfo, waiting_on: dict[str, str]) -> str:
    return session.needs_user or waiting_on.get(session.id) or session.summary or session.last_words


async def models(home: Home, arguments: argparse.Namespace) -> int:
    async with Client.open(home) as client:
        setup = client.setup_in(home)
        names = await client.models.available(setup)
    default = setup.credentials.default_model()
    if arguments.json:
        print_json([{"model": model, "default": model == default} for model in names])
    elif names:
        print("\n".join(one_line(model) + ("  (default)" if model == default else "") for model in names))
    else:
        say("No provider answered. Add one with `prime-tui login`.")
    return 0


async def status(home: Home, arguments: argparse.Namespace) -> int:
    if arguments.session is None:
        return await _overview(home, arguments)
    async with Client.open(home, runs_agents=False) as client:
        await client.count_work()
        session = await client.resume(arguments.session)
        info, digest, owner = await session.info(), await session.digest(), await session.owner_pid()
        automation = (await session.view(limit=0)).automation
        record = session_record(info, await client.waiting_on([info]))
    if arguments.json:
        print_json(
            record
            | {"owner": owner, "since_last_visit": digest_record(digest), "pursuit": automation_record(automation)}
        )
        return 0
    state = "cut short; attach or send resumes it" if info.cut_short else info.paused or info.state
    where = f", in process {owner}" if owner else ""
    for label, text in [*digest.lines(), *automation_text.lines(automation), ("state", state + where)]:
        print(f"{label:<10} {text}")
    return 0


async def _overview(home: Home, arguments: argparse.Namespace) -> int:
    async with Client.open(home, runs_agents=False) as client:
        trees = await client.overview()
        waiting_on = await client.waiting_on([root for root, _ in trees])
        digests = [await client.session(root).digest() for root, _ in trees]
    if arguments.json:
        print_json([session_record(root, waiting_on) | {"owner": pid} for root, pid in trees])
    elif trees:
        rows = [
            (
                root.name,
                str(pid or "none"),
                str(len(digest.running)),
                one_line("; ".join(digest.needs_user or digest.running) or "idle", 80),
            )
            for (root, pid), digest in zip(trees, digests, strict=True)
        ]
        print_table(("NAME", "PROCESS", "OPEN RUNS", "NOW"), rows)
    else:
        say("Nothing is running, and nothing needs you.")
    return 0


async def search(home: Home, arguments: argparse.Namespace) -> int:
    if not (text := " ".join([*arguments.words, *arguments.literal]).strip()):
        raise UsageError("Say what to search for.")
    async with Client.open(home, runs_agents=False) as client:
        hits = await client.search(text, max(1, arguments.limit))
    if arguments.json:
        records = [
            {"session": info.id, "name": info.name, "event": hit.event.id, "time": hit.event.time, "line": hit.line}
            for info, hit in hits
        ]
        print_json(records)
    elif hits:
        print_table(
            ("SESSION", "EVENT", "LINE"), [(info.name, str(hit.event.id), hit.line[:100]) for info, hit in hits]
        )
        say(f"To open one: prime-tui attach {hits[0][0].id} --at {hits[0][1].event.id}")
    else:
        say("Nothing matches.")
    return 0


def print_listing(heading: str, item: Listing | SkillListing, *, line_limit: int) -> None:
    """A skill, or one of a person's own files."""
    state = "" if item.is_in_force else "; not in force"
    print(one_line(f"{heading} ({shorten(item.source)}{state})", 500))
    for line in filter(None, [item.description, *(f"! {each}" for each in item.problems)]):
        print(f"  {one_line(line, line_limit)}")
