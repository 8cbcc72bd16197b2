"""`prime-tui schedule`."""

import argparse

from prime_tui.api import Client, automation_text
from prime_tui.cli.commands.sessions import require_owner, resume_for_work
from prime_tui.cli.output import print_json, print_table, say
from prime_tui.core.goals import Delivery
from prime_tui.core.when import parse_when, split_when
from prime_tui.support.errors import UsageError
from prime_tui.support.paths import Home
from prime_tui.support.text import one_line


async def add(home: Home, arguments: argparse.Namespace) -> int:
    async with Client.open(home, runs_agents=False) as client:
        session, words = await resume_for_work(client, arguments.session), " ".join(arguments.words)
        now = session.schedules.now()
        when, text = (
            (parse_when(words, now), " ".join(arguments.literal)) if arguments.literal else split_when(words, now)
        )
        delivery: Delivery = "follow_up" if arguments.follow_up else "steer"
        made = await session.schedules.add(when, text, label=arguments.label, delivery=delivery)
        print(made.id)
        await require_owner(session)
    say(f"First run: {automation_text.local_time(when.first)}.")
    return 0


async def list_all(home: Home, arguments: argparse.Namespace) -> int:
    async with Client.open(home, runs_agents=False) as client:
        found = await client.schedules()
    if arguments.json:
        print_json(
            [
                {
                    "id": each.id,
                    "session": session.id,
                    "name": session.name,
                    "when": each.when.text,
                    "text": each.instruction,
                    "label": each.label,
                    "delivery": each.delivery,
                    "set_by": "user" if each.is_users else "agent",
                    "next_run": each.next_run,
                    "has_owner": has_owner,
                    "runs": each.runs,
                    "tokens": each.tokens,
                    "cost": each.cost,
                }
                for each, session, has_owner in found
            ]
        )
    elif found:
        rows = [
            (
                str(each.id),
                session.name,
                each.when.text,
                automation_text.next_run(each, session, has_owner),
                str(each.runs),
                automation_text.cost_so_far(each),
                one_line(each.instruction, 50),
            )
            for each, session, has_owner in found
        ]
        print_table(("ID", "SESSION", "WHEN", "NEXT", "RUNS", "COST", "TEXT"), rows)
    else:
        say("Nothing is scheduled.")
    return 0


async def cancel(home: Home, arguments: argparse.Namespace) -> int:
    async with Client.open(home, runs_agents=False) as client:
        for each, session, _ in await client.schedules():
            if each.id == arguments.id:
                await client.session(session).schedules.cancel(each.id)
                return 0
    raise UsageError(f"There is no schedule {arguments.id}. `prime-tui schedule list` shows them.")
