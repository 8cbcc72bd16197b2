"""`make live`: check a real model from the user's config, in a throwaway store and directory."""

import asyncio
import shutil
import sys
import tempfile
from pathlib import Path

from prime_tui.api import Client, Options
from prime_tui.core.events import AssistantMessage, CellResult, RunEnded, UserMessage
from prime_tui.support.errors import PrimeError
from prime_tui.support.paths import Home

TASK = "Use the ipython tool to compute 1234*5678"
STEER = "Give only the number."
FOLLOW_UP = "Thank you. Reply with one word."
MAX_EVENTS = 40


async def check(model, folder):
    real = Home.locate()
    (project := folder / "project").mkdir()
    async with Client.open(Home(real.config_dir, folder / "data", real.cache_dir)) as client:
        session = await client.create(project, Options(model=model))
        print(f"Checking {(await session.info()).model}")
        await session.prompt(TASK)
        await session.prompt(FOLLOW_UP, "follow_up")
        seen, has_steered = [], False
        async for event in session.follow():
            seen.append(event.body)
            if isinstance(event.body, AssistantMessage) and not has_steered:
                has_steered = True
                await session.prompt(STEER)
            if len(seen) == MAX_EVENTS:
                await session.interrupt()
        result = await session.result()

    ends = [index for index, body in enumerate(seen) if isinstance(body, RunEnded)]
    first_run, rest = (seen[: ends[0]], seen[ends[0] :]) if ends else (seen, [])
    checks = {
        "a real cell gave 7006652": any(isinstance(body, CellResult) and "7006652" in body.output for body in seen),
        "the steer arrived during the run": UserMessage(STEER) in first_run,
        "the queued prompt arrived after it": UserMessage(FOLLOW_UP) in rest,
        "the provider reported usage": result.spend.requests > result.spend.estimated,
        "the last run ended well": result.outcome == "done",
    }
    for name, passed in checks.items():
        print("ok  " if passed else "FAIL", name)
    print(f"{result.spend.usage.total:,} tokens, cost {result.spend.cost_label}. Last words: {result.text!r:.300}")
    return all(checks.values())


if __name__ == "__main__":
    scratch = Path(tempfile.mkdtemp())
    try:
        sys.exit(0 if asyncio.run(check(next(iter(sys.argv[1:]), None), scratch)) else 1)
    except PrimeError as error:
        sys.exit(str(error))
    finally:
        shutil.rmtree(scratch)
