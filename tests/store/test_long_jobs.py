"""Importing and deleting take many transactions, and still happen whole or not at all."""

import asyncio
import signal
import sys
import time
from dataclasses import replace

import pytest

from prime_tui.interop.importing import import_file
from prime_tui.support.errors import UsageError
from tests.release.stored import connect
from tests.support import until
from tests.support.exports import agent, write_export

# It stops itself between two transactions, once it has written some events.
HALTING_IMPORT = """
import os, signal, sys
from prime_tui.cli.dispatch import run
from prime_tui.store.long_jobs import Pacer
Pacer.pause = lambda _: print("halted", flush=True) or os.kill(os.getpid(), signal.SIGSTOP) or 0
run(["import", sys.argv[1]])
"""


def count(home, table="events"):
    with connect(home.data_dir / "store.db") as db:
        return db.execute(f"select count(*) from {table}").fetchone()[0]


@pytest.mark.slow
async def test_others_go_on_during_an_import_and_a_killed_one_shows_nothing(client, home, tmp_path):
    big, small = (write_export(tmp_path / name, agent(name, size)) for name, size in (("big", 1000), ("small", 1)))
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", HALTING_IMPORT, big, stdout=-1)
    try:
        assert await process.stdout.readline() == b"halted\n"
        written = count(home)
        await import_file(client, small)
        assert (0 < written < 1000, count(home)) == (True, written + 1)
    finally:
        process.kill()
    assert await process.wait() == -signal.SIGKILL
    assert ([each.name for each in await client.sessions()], await client.search("big")) == (["small"], [])
    assert (await import_file(client, big)).events == 1000
    assert (count(home), len(await client.search("big", 2000)), count(home, "usage")) == (1001, 1000, 4)


async def test_an_import_that_is_refused_at_its_end_leaves_no_events(client, home, tmp_path):
    await import_file(client, write_export(tmp_path / "a", agent("taken", 1)))
    with pytest.raises(UsageError, match="already in use"):
        await import_file(client, write_export(tmp_path / "b", agent("other", 5)), "taken")
    assert (count(home), count(home, "loose_events")) == (1, 0)


async def test_a_large_session_goes_at_once_and_its_events_in_steps(client, home, tmp_path, monkeypatch):
    imported = await import_file(client, write_export(tmp_path / "big", agent("big", 1000)))
    between_steps = []

    def write_from_elsewhere(_):
        with connect(home.data_dir / "store.db") as db:
            db.executescript("pragma busy_timeout = 0; begin immediate; rollback")
        between_steps.append((count(home, "sessions"), 0 < count(home) < 1000))
        return 0

    monkeypatch.setattr("prime_tui.store.long_jobs.Pacer.pause", write_from_elsewhere)
    await client.session(imported.session).tree.delete()
    await until(lambda: count(home, "loose_events") == 0)
    assert (set(between_steps), count(home), count(home, "search_terms")) == ({(0, True)}, 0, 0)


async def test_usage_counts_once_however_often_a_session_is_deleted_and_imported(command, client, model, tmp_path):
    def totals():
        with connect(client.store.path) as db:
            return db.execute("select * from totals order by account").fetchall()

    model.will("ok")
    await command("-p", "--name", "job", "go")
    before = totals()
    for words in (("export", "job", "-o", "job.jsonl"), ("delete", "job"), ("import", "job.jsonl")):
        assert (await command(*words))[0] == 0
    assert (totals(), (await (await client.resume("job")).spend()).requests) == (before, 1)


async def test_a_child_that_was_imported_alone_counts_once_in_its_tree(client, tmp_path):
    root = agent("root", 1, when=time.time())
    child = agent("child", 1, when=time.time(), parent=root)
    alone = replace(child, header=replace(child.header, parent=None))
    for agents in ([alone], [root, child]) * 2:
        session = client.session((await import_file(client, write_export(tmp_path / "a", *agents))).session)
        report = await session.tree.usage()
        assert report.total.cost == len(agents)
        await session.tree.delete()
    assert report.today.cost == 2
