"""`prune` gives room back: from new stores and those of 0.1.0, beside other processes, and on a full disk."""

import asyncio
import contextlib
import os
import random
import shutil
import subprocess
import sys
import time
from dataclasses import replace

import pytest

from prime_tui.api import Client
from prime_tui.api.disk import bytes_in
from prime_tui.api.doctor import examine
from prime_tui.core.config import CheckpointConfig
from prime_tui.core.events import Notice, UserMessage
from prime_tui.interop.importing import import_file
from prime_tui.runtime.workspace.checkpoints import Checkpoints
from prime_tui.store import schema
from tests.release.stored import connect, tables
from tests.support.exports import agent, write_export

# The mount is private to these processes, and the filler is only written once it is there.
ON_A_FULL_DISK = """
set -e
mount -t tmpfs -o size=24m none "$2"
cp -a "$1" "$2/home"
head -c 24m /dev/zero > "$2/filler" || true
export PRIME_TUI_HOME="$2/home"
"$3" -m prime_tui prune --older-than 30d
df -k "$2" | awk 'END {print $4}'
rm -r "$1"
cp -a "$2/home" "$1"
"""


def downgrade(path, version):
    """Put the store's rows in one that only the first migrations have made."""
    newer = path.rename(path.with_name("newer.db"))
    with contextlib.closing(schema.connect(path)) as db:
        db.executescript("".join(each.read_text() for each in schema.MIGRATIONS[:version]))
        db.executescript(f"pragma user_version = {version}; pragma foreign_keys = off; pragma journal_mode = wal")
        db.execute("attach ? as newer", (str(newer),))
        for table in tables(db):
            columns = ", ".join(f'"{row[1]}"' for row in db.execute(f"pragma main.table_info({table})"))
            db.execute(f"replace into main.{table} ({columns}) select {columns} from newer.{table}")
        db.execute("insert into main.search (rowid, text) select id, search_text(body) from main.events")
    newer.unlink()


async def fill(home, tmp_path, release):
    """An old session of about 5 MB, and a recent one of half that."""
    async with Client.open(home) as client:
        await import_file(client, write_export(tmp_path / "old", agent("old", 1400)))
        await import_file(client, write_export(tmp_path / "new", agent("new", 700, when=time.time())))
    if release == "0.1.0":
        downgrade(home.data_dir / "store.db", 7)
        (home.data_dir / "reserve").unlink()


def room_taken(home):
    return bytes_in(*home.data_dir.glob("store.db*"))


async def assert_only_the_recent_one_is_left(home):
    async with Client.open(home) as client:
        assert [each.name for each in await client.sessions()] == ["new"]
        assert (len(await client.search("new", 1000)), await client.store.check_integrity()) == (700, [])


async def kilobytes_free_after_pruning(home, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    trial = ["unshare", "-rm", "mount", "-t", "tmpfs", "none", disk]
    if not shutil.which("unshare") or await (await asyncio.create_subprocess_exec(*trial)).wait():
        pytest.skip("This system does not let a user mount a private tmpfs.")
    words = ("unshare", "-rm", "sh", "-c", ON_A_FULL_DISK, "sh", home.data_dir, disk, sys.executable)
    process = await asyncio.create_subprocess_exec(*words, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    out, err = await process.communicate()
    assert (process.returncode, b"No space left" in err) == (0, True), err.decode()
    return int(out.split()[-1])


@pytest.mark.parametrize("release", ["0.1.0", "now"])
async def test_the_store_gets_shorter(command, home, tmp_path, release):
    await fill(home, tmp_path, release)
    before = room_taken(home)
    status, _, said = await command("prune", "--older-than", "30d")
    assert (status, (home.data_dir / "store.db").stat().st_size < before * 0.4) == (0, True)
    assert float(said.split()[-2]) == pytest.approx((before - room_taken(home)) / 1e6, abs=0.1)
    await assert_only_the_recent_one_is_left(home)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux can free blocks inside a file.")
async def test_an_old_store_gives_room_back_while_another_process_has_it_open(command, home, tmp_path):
    await fill(home, tmp_path, "0.1.0")
    async with Client.open(home) as client:
        before = room_taken(home)
        await command("prune", "--older-than", "30d")
        assert room_taken(home) < before * 0.45
        await import_file(client, tmp_path / "old")
        assert (len(await client.search("old", 2000)), await client.store.check_integrity()) == (1400, [])


@pytest.mark.parametrize("release", ["0.1.0", "now"])
@pytest.mark.slow
async def test_it_works_on_a_full_disk(home, tmp_path, release):
    await fill(home, tmp_path, release)
    if release == "0.1.0":
        # It has no reserve, so the room to upgrade it must come from the session's own files.
        (folder := home.session_dir(agent("old", 0).header.id)).mkdir(parents=True)
        (folder / "kernel.log").write_bytes(bytes(1_000_000))
    assert await kilobytes_free_after_pruning(home, tmp_path) > 3500
    await assert_only_the_recent_one_is_left(home)


@pytest.mark.parametrize(("events", "is_deleted_before"), [(4, False), (6, False), (4, True)])
@pytest.mark.slow
async def test_it_works_on_a_full_disk_when_the_search_index_is_most_of_the_store(
    home, tmp_path, events, is_deleted_before
):
    """As with logs full of hashes, no word occurs twice."""
    async with Client.open(home) as client:
        for name in ("o0", "o1"):
            old, chance = agent(name, events, words=1), random.Random(name)
            texts = (" ".join(chance.randbytes(4).hex() for _ in range(30_000)) for _ in old.events)
            old.events[:] = [
                replace(each, body=UserMessage(text)) for each, text in zip(old.events, texts, strict=True)
            ]
            await import_file(client, write_export(tmp_path / name, old))
            if is_deleted_before:
                await (await client.resume(name)).tree.delete()
    await kilobytes_free_after_pruning(home, tmp_path)
    assert room_taken(home) < 1_000_000


async def test_what_belongs_to_no_session_goes_and_the_users_files_stay(command, client, home, project, tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    shared, unused = (Checkpoints(home, str(each), CheckpointConfig()) for each in (project, elsewhere))

    def record(db):
        session_id = db.sessions.create(cwd=str(project), project=str(project), model="a/b", thinking="default")
        for name in ("yesterday", "today"):
            db.deletions.record(name, ["kept"])
        return db.events.append(session_id, Notice("here"))

    event_id = await client.store.write(record)
    with connect(client.store.path) as db:
        db.execute("update deletions set time = 0 where session_id = 'yesterday'")
    for checkpoints, number in ((shared, 999), (shared, event_id), (unused, 998)):
        (checkpoints.root / "a.bin").write_bytes(os.urandom(200_000))
        await checkpoints.take(number)
    folders = [home.data_dir / name for name in ("sessions/gone", "changes/kept/gone", "kept/child")]
    for folder in folders:
        folder.mkdir(parents=True)
        (folder / "file").write_bytes(b"x" * 8192)
    for path in (*folders, *shared.git_dir.glob("objects/*/*")):
        os.utime(path, (0, 0))
    before = bytes_in(shared.git_dir)
    assert (await command("prune", "--older-than", "30d"))[0] == 0
    assert [path.exists() for path in (*folders, unused.git_dir)] == [False, False, True, False]
    assert (await shared.kept(), await shared.diff(event_id)) == ([event_id], "")
    assert bytes_in(shared.git_dir) < before
    assert await client.store.read(lambda db: [*map(db.deletions.kept_of, ("yesterday", "today"))]) == [[], ["kept"]]
    home.config_file.write_text("unknown = 1")  # Then doctor starts no kernel.
    assert "changes 0 bytes, kept 8.2 kB" in {e.check: e.detail async for e in examine(home, fix=False)}["disk"]
