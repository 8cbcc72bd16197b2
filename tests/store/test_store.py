import asyncio
import contextlib
import gc
import os
import sqlite3
from types import SimpleNamespace

import pytest

from prime_tui.core.events import CellResult, Notice, UserMessage
from prime_tui.store import Store, StoreError, schema
from prime_tui.support.errors import UsageError
from tests.support import Gate, Say, bodies, cell, until


def new_session(db, name=None):
    session_id = db.sessions.create(cwd="/", project="/", model="a/b", thinking="default")
    db.sessions.update(session_id, updated=1)
    if name:
        db.sessions.rename(session_id, name)
    return session_id


@pytest.fixture
async def store(tmp_path):
    async with Store.open(tmp_path / "data") as store:
        yield store


def limit_pages(store, pages):
    return store._writer.call(lambda connection: connection.execute(f"pragma max_page_count = {pages}").fetchall())


async def test_every_file_is_for_the_owner_alone(run, home):
    await run("print('x' * 50_000); await bash('true', background=True)")
    paths = [path for path in home.data_dir.rglob("*") if home.cache_dir not in path.parents]
    assert {"store.db", "store.db-wal", "kernel.log", "job-1.log"} <= {path.name for path in paths}
    assert [path for path in paths if path.stat().st_mode & 0o077 and path != home.config_file] == []


async def test_a_store_from_a_newer_version_is_refused_untouched(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "store.db")) as connection:
        connection.executescript("create table future (x); pragma user_version = 999")
    before = (tmp_path / "store.db").read_bytes()
    with pytest.raises(UsageError, match="newer prime-tui"):
        async with Store.open(tmp_path):
            pass
    assert (tmp_path / "store.db").read_bytes() == before


async def test_a_file_that_is_no_store_is_named(tmp_path):
    (tmp_path / "store.db").write_text("not a database " * 100)
    with pytest.raises(StoreError, match=r"store\.db is damaged"):
        async with Store.open(tmp_path):
            pass


async def test_a_migration_waits_for_other_processes_and_is_all_or_nothing(tmp_path, monkeypatch):
    script = tmp_path / "next.sql"
    script.write_text("create table added (x); nonsense;")
    async with Store.open(tmp_path) as old:
        session_id = await old.write(new_session)
        monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, script])
        with pytest.raises(UsageError, match=f"stop the other prime-tui processes: {os.getpid()}"):
            async with Store.open(tmp_path):
                pass
    with pytest.raises(sqlite3.OperationalError):
        async with Store.open(tmp_path):
            pass
    script.write_text("create table added (x);")
    async with Store.open(tmp_path) as new:
        assert (await new.read(lambda db: db.sessions.get(session_id))).model == "a/b"


async def test_a_network_mount_gets_no_write_ahead_log(tmp_path, monkeypatch):
    mounts = [
        SimpleNamespace(mountpoint="/", fstype="ext4"),
        SimpleNamespace(mountpoint=str(tmp_path.resolve()), fstype="nfs4"),
    ]
    monkeypatch.setattr("psutil.disk_partitions", lambda all: mounts)
    async with Store.open(tmp_path) as store:
        await store.write(new_session)
        assert not (tmp_path / "store.db-wal").exists()


async def test_cancellation_and_failure_neither_lock_the_store_nor_undo_other_writes(store):
    session_id = await store.write(new_session)

    def append_twice(db, number):
        db.events.append(session_id, Notice(f"{number}"))
        if number % 5 == 0:
            raise RuntimeError
        db.events.append(session_id, Notice(f"{number}"))

    tasks = [asyncio.create_task(store.write(lambda db, n=n: append_twice(db, n))) for n in range(60)]
    await asyncio.sleep(0)
    for task in tasks[::3]:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
    events = await store.read(lambda db: db.events.branch(session_id))
    assert [event.body.text for event in events] == [f"{n}" for n in range(60) if n % 5 for _ in range(2)]


async def test_a_write_refused_after_its_caller_was_cancelled_is_not_logged(store, caplog):
    def refuse(db):
        raise UsageError("no")

    task = asyncio.create_task(store.write(refuse))
    await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()
    del task
    await store.write(new_session)
    gc.collect()
    assert caplog.records == []


async def test_a_read_that_fails_half_way_does_not_pin_later_reads_to_the_past(store):
    session_id = await store.write(new_session)
    await store.write(lambda db: [db.events.append(session_id, Notice("a")) for _ in range(5)])
    await store._writer.call(lambda connection: connection.execute("update events set body = '{' where id = 2"))
    with pytest.raises(ValueError, match="Expecting") as kept_traceback:
        await store.read(lambda db: db.events.in_tree(session_id, after=0))
    await store.write(lambda db: db.sessions.rename(session_id, "fresh"))
    assert (await store.read(lambda db: db.sessions.get(session_id))).name == "fresh", kept_traceback


async def test_a_commit_elsewhere_rings_at_once(store, monkeypatch):
    monkeypatch.setattr("prime_tui.store.database._POLL_SECONDS", 3600)
    async with Store.open(store.path.parent) as other:
        with other.feed.subscribe("session") as changes:
            session_id = await store.write(new_session)
            assert await changes.next(30) == {(session_id, "session")}


async def test_a_branch_is_read_in_pages_from_its_end(store):
    first, second = await store.write(lambda db: (new_session(db), new_session(db)))
    await store.write(
        lambda db: [db.events.append(each, Notice(f"{n}")) for n in range(10) for each in (first, second)]
    )
    page = await store.read(lambda db: db.events.branch(first, limit=3))
    earlier = await store.read(lambda db: db.events.ending_at(page[0].parent_id, limit=2))
    assert [event.body.text for event in earlier + page] == list("56789")
    assert await store.read(lambda db: db.events.branch(first, after=page[1].id)) == page[2:]


async def test_a_session_is_found_by_name_id_or_prefix_and_never_by_guessing(store):
    session_id = await store.write(lambda db: new_session(db, "fix-auth"))
    for reference in ("fix-auth", session_id, session_id[:5]):
        assert (await store.read(lambda db, reference=reference: db.sessions.find(reference))).id == session_id
    for reference, message in (("fix-atuh", "Did you mean fix-auth"), ("%", "no session"), ("", "no session")):
        with pytest.raises(UsageError, match=message):
            await store.read(lambda db, reference=reference: db.sessions.find(reference))
    with pytest.raises(UsageError, match="already in use"):
        await store.write(lambda db: new_session(db, "fix-auth"))


async def test_a_full_disk_is_named_loses_nothing_and_work_goes_on_when_there_is_room(client, session, model):
    model.will(Say("x" * 300_000, gate=(gate := Gate())), "queued answer")
    await session.prompt("acknowledged")
    await until(gate.reached.is_set)
    await session.prompt("queued", "follow_up")
    await limit_pages(client._store, 1)
    with pytest.raises(StoreError, match="is full"):
        await session.prompt("y" * 100_000)
    gate.open()
    with pytest.raises(StoreError, match="is full"):
        await session.result()
    await limit_pages(client._store, 1_000_000)
    assert (await session.result()).text == "queued answer"
    assert len(model.requests) == 2
    assert [message.text for message in await bodies(session, UserMessage)] == ["acknowledged", "queued"]


async def test_a_cell_can_be_interrupted_while_the_store_cannot_be_written(client, session, model, project):
    model.will(cell("import time\ntry: open('on', 'w').close(); time.sleep(600)\nfinally: open('off', 'w').close()"))
    await session.prompt("go")
    await until((project / "on").exists)
    await client._store._writer.call(lambda connection: connection.execute("pragma query_only = on"))
    with pytest.raises(StoreError):
        await session.interrupt()
    await until((project / "off").exists)
    await client._store._writer.call(lambda connection: connection.execute("pragma query_only = off"))
    assert [each.status for each in await until(lambda: bodies(session, CellResult))] == ["interrupted"]


@pytest.mark.parametrize(("options", "level"), [({}, 2), ({"durable": False}, 1)])
async def test_a_commit_waits_for_the_disk_unless_it_is_told_not_to(store, options, level):
    """SQLite's level 2 syncs at each commit, and 1 only at checkpoints."""
    assert await store.write(lambda db: db.events._db.execute("pragma synchronous").fetchone()[0], **options) == level
