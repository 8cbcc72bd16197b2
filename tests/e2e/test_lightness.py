"""What `make bench` has gained, guarded by counting rather than by clocks."""

import asyncio
import functools
import gc
import itertools
import operator
import re
import sys
from collections import Counter

import pytest

from prime_tui.agent.journal import Journal
from prime_tui.agent.request import GrowingRequest, build_request
from prime_tui.core.events import Compact
from prime_tui.store import Store
from tests.support import cell, until

SLOW = (
    "openai",
    "anthropic",
    "pydantic",
    "jupyter_client",
    "zmq",
    "genai_prices",
    "yaml",
    "PIL",
    "watchfiles",
    "cronsim",
    "charset_normalizer",
)


async def loaded_by(code, *words, cwd=None):
    report = "import atexit, sys; atexit.register(lambda: print('', *sys.modules))"
    pipes = {"stdin": asyncio.subprocess.DEVNULL, "stdout": asyncio.subprocess.PIPE}
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", f"{report}; {code}", *words, cwd=cwd, **pipes)
    output = (await process.communicate())[0].decode()
    assert process.returncode == 0
    return set(output.splitlines()[-1].split())


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        (
            "cli.interactive",
            (*SLOW, "sqlite3", "psutil", "prime_tui.core.events", "prime_tui.api", "textual.widgets._text_area"),
        ),
        (
            "cli.tui_session, prime_tui.ui.screens.chat",
            (*SLOW, "prime_tui.runtime.session.runner", "prime_tui.harness.guard.static_checks"),
        ),
    ],
)
@pytest.mark.slow
async def test_the_first_paint_and_the_first_chat_load_nothing_slow(module, unwanted):
    assert (await loaded_by(f"import prime_tui.cli.dispatch, prime_tui.{module}")).intersection(unwanted) == set()


async def test_a_headless_run_loads_one_sdk_and_no_screen(home, project, model):
    model.will(cell("1"), "done")
    modules = await loaded_by("from prime_tui.cli import main; main()", "-p", "go", cwd=project)
    assert modules.intersection((*SLOW, "textual", "rich", "mcp")) == {"openai", "pydantic", "jupyter_client", "zmq"}


async def test_a_step_takes_five_transactions_however_long_the_run(session, model, ask, monkeypatch):
    names, marks = [], []

    def counting(original):
        def counted(self, transaction, **options):
            names.append(transaction.__qualname__)
            return original(self, transaction, **options)

        return counted

    for verb in ("read", "write"):
        monkeypatch.setattr(Store, verb, counting(getattr(Store, verb)))
    model.otherwise = lambda _: marks.append(len(names)) or (cell(f"{len(marks)}") if len(marks) < 40 else "done")
    await ask(session)
    steps = [names[start:end] for start, end in itertools.pairwise(marks)]
    # Some go by time, and may fall in any step or, on a slow machine, in all.
    counts = [
        Counter(name for name in step if not re.search("Follower|follow|Draft|Notifier", name)) for step in steps[-20:]
    ]
    in_each = functools.reduce(operator.and_, counts)
    assert in_each.total() == 5, in_each


async def test_a_request_that_is_grown_equals_one_built_afresh(client, session, run, model):
    await run("print('x' * 9000)")
    model.will("notes")
    await session.command(Compact())
    await session.result()
    await run("rlm.harness.create_memory('a', 'b')")
    await session.harness.roll_back("r1")
    await run("1 / 0")
    events, growing = (await session.view()).events, GrowingRequest()
    spec = await client.models.describe("chat/main", await session.setup())
    for end in range(1, len(events) + 1):
        assert growing.of(events[:end], spec, "default", "") == build_request(events[:end], spec, "default", "")


async def test_nothing_of_a_finished_child_stays_in_memory(session, model, ask, configure):
    configure({"kernel.max_live": 1})
    model.otherwise = lambda seen: cell("1") if seen.is_first else "done"
    model.will(cell("for _ in range(6): await (await rlm('work')).result()"))
    await ask(session)

    def kept():
        gc.collect()
        return [each for each in gc.get_objects() if type(each) is Journal and each.session.parent_id == session.id]

    await until(lambda: len(kept()) <= 1)
