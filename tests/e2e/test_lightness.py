"""What `make bench` has gained, guarded by counting rather than by clocks."""

import asyncio
import functools
import gc
import itertools
import operator
import platform
import re
import sys
from collections import Counter
from types import SimpleNamespace

import pytest

from prime_tui.agent.journal import Journal
from prime_tui.agent.live_draft import DraftWriter, LiveDraft
from prime_tui.agent.request import GrowingRequest, build_request
from prime_tui.core.events import AssistantMessage, Compact
from prime_tui.providers.types import Delta
from prime_tui.store import Store, change_feed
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


@pytest.mark.slow
async def test_the_collector_passes_over_a_large_import_and_still_frees_later_garbage():
    code = """
import gc, weakref
from prime_tui.support.collector import keep_code_from_the_collector
keep_code_from_the_collector()
import textual.app
gc.collect()
assert not any(each is textual.app for each in gc.get_objects())
class Circle: pass
circle = Circle(); circle.itself = circle; watched = weakref.ref(circle); del circle
gc.collect()
assert watched() is None
"""
    assert "textual.app" in await loaded_by(f"exec({code!r})")


@pytest.mark.slow
@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="Only glibc keeps such pages.")
async def test_memory_that_is_freed_between_live_objects_is_given_back():
    code = """
import psutil
from prime_tui.runtime.ownership.unloading import return_free_memory
blocks = [b"x" * size for _ in range(1000) for size in (50_000, 1000)]
del blocks[::2]
before = psutil.Process().memory_info().rss
return_free_memory()
assert before - psutil.Process().memory_info().rss > 20_000_000
"""
    assert "ctypes" in await loaded_by(f"exec({code!r})")


@pytest.mark.parametrize(("worked", "rests"), [(0.001, 0.05), (0.25, 1.0), (60, 2.0)])
async def test_a_reader_of_the_feed_rests_longer_after_a_slow_reading(monkeypatch, worked, rests):
    moments, slept = iter([0, worked]), []

    async def sleep(seconds):
        slept.append(seconds)

    monkeypatch.setattr(change_feed, "time", SimpleNamespace(monotonic=lambda: next(moments)))
    monkeypatch.setattr(change_feed, "asyncio", SimpleNamespace(Event=asyncio.Event, sleep=sleep))
    await change_feed.Subscription(()).rest(at_least=0.05)
    assert slept == [rests]


async def test_a_stored_draft_has_only_the_start_of_a_huge_reply(client, session):
    live = LiveDraft(session.id, DraftWriter(client.store))
    live.add(Delta("text", "a" * 1_000_000 + "the end"))
    assert (len(live.snapshot().text), live.text[-7:]) == (1_000_000, "the end")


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


async def test_a_conversation_is_freed_on_unloading_without_the_collector(session, model, ask):
    def is_kept():
        return any(type(each) is AssistantMessage and each.text == words for each in gc.get_objects())

    model.will(words := f"Only {session.id} says this.")
    gc.disable()
    try:
        await ask(session)
        assert is_kept()
        await session.let_go()
        await until(lambda: not is_kept())
    finally:
        gc.enable()


async def test_nothing_of_a_finished_child_stays_in_memory(session, model, ask, configure):
    configure({"kernel.max_live": 1})
    model.otherwise = lambda seen: cell("1") if seen.is_first else "done"
    model.will(cell("for _ in range(6): await (await rlm('work')).result()"))
    await ask(session)

    def kept():
        gc.collect()
        return [each for each in gc.get_objects() if type(each) is Journal and each.session.parent_id == session.id]

    await until(lambda: len(kept()) <= 1)
