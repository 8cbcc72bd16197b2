"""Large stores, written with the product's own transactions."""

import asyncio
import itertools
import json
import random
import time

from prime_tui.core.events import AssistantMessage, CellResult, RunEnded, Text, ToolCall, UserMessage
from prime_tui.core.lessons import Edit, Lesson
from prime_tui.harness import writes
from prime_tui.harness.in_force import Viewer
from prime_tui.store import Store
from prime_tui.support.paths import Home

WORDS = [f"{a}{b}{c}" for a, b, c in itertools.product(["ka", "lo", "mi", "nu", "pe", "ra", "si", "to"], repeat=3)]
LAST_WORDS = "Finished-here"


def fill(world, sessions, events):
    """Each session has about this many events, and is named s0, s1 and so on."""
    chance = random.Random(1)

    def prose(count):
        return " ".join(["the", *chance.choices(WORDS, k=count), f"id{chance.randrange(10**7)}"])

    def write(db, numbers):
        for number in numbers:
            made = db.sessions.create(
                cwd=str(world.project), project=str(world.project), model="chat/main", thinking="default"
            )
            db.trees.save_settings(made, db.trees.settings(made))
            db.sessions.rename(made, f"s{number}")
            db.sessions.update(made, updated=time.time(), last_words=LAST_WORDS)
            db.events.append(made, UserMessage(prose(10)))
            for _ in range(max(events - 3, 0) // 2):
                call = ToolCall("c", "ipython", json.dumps({"code": f"print({prose(4)!r})"}))
                db.events.append(made, AssistantMessage((Text(prose(8)), call), "chat/main"))
                db.events.append(made, CellResult("c", "ok", prose(12)))
            db.events.append(made, AssistantMessage((Text(LAST_WORDS),), "chat/main"))
            db.events.append(made, RunEnded("done", LAST_WORDS))

    async def main():
        async with Store.open(world.home) as store:
            await store.write(lambda db: write(db, range(sessions)), durable=False)

    asyncio.run(main())


def add_lessons(world, count):
    chance, viewer = random.Random(1), Viewer(Home.at(world.home), str(world.project), False)

    def write(db):
        for number in range(count):
            lesson = Lesson("memory", f"fact {number}", " ".join(chance.choices(WORDS, k=30)))
            writes.begin(db, viewer, "user", "added", [Edit(lesson=lesson, scope="project")])

    async def main():
        async with Store.open(world.home) as store:
            await store.write(write, durable=False)

    asyncio.run(main())
