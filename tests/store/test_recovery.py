"""The advice for a damaged store, followed to the letter, and what a backup says it lacks."""

import re
import subprocess
import tarfile

import pytest

from prime_tui.api import Client, Home
from prime_tui.api.backup import restore_backup, write_backup
from prime_tui.store import Store, StoreError
from prime_tui.support.errors import UsageError
from tests.release.stored import STORES, unpack

BACKUP = STORES / "0.1.0/backup.tar.gz"


@pytest.fixture
def home(tmp_path, model):
    unpack(STORES / "0.1.0", tmp_path.resolve(), model.url)
    return Home.at(tmp_path / "home")


def contents(folder):
    paths = [path for name in ("sessions", "checkpoints") for path in folder.glob(f"{name}/**/*")]
    return {path.relative_to(folder): path.read_bytes() for path in paths if path.is_file()}


@pytest.mark.parametrize("damage", [b"", b"not a database " * 100])
async def test_the_advice_for_a_damaged_store_brings_a_backup_back(command, home, tmp_path, damage):
    (store := home.data_dir / "store.db").write_bytes(damage)
    before = contents(home.data_dir)
    status, _, advice = await command("list")
    assert (status, store.read_bytes()) == (1, damage)
    assert re.findall("`prime-tui (.*?)`", advice) == ["shutdown", "restore FILE"]
    assert (await command("shutdown"))[0] == 0
    store.rename(tmp_path / "damaged.db")
    for name in ("store.db-wal", "store.db-shm"):
        (home.data_dir / name).write_text("the last commits")
    status, _, said = await command("restore", BACKUP)
    (earlier,) = home.data_dir.glob("set-aside/*")
    assert (status, str(earlier) in said, contents(earlier)) == (0, True, before)
    assert (earlier / "store.db-wal").read_text() == "the last commits"
    async with Client.open(home) as client:
        assert list(home.session_dir((await client.resume("finished")).id).glob("snapshots/*.snapshot"))
        assert await client.store.check_integrity() == []


async def test_an_emptied_store_keeps_its_log_and_a_new_one_sets_the_old_files_aside(home):
    (store := home.data_dir / "store.db").write_bytes(b"")
    (home.data_dir / "store.db-wal").write_text("the last commits")
    before = contents(home.data_dir)
    with pytest.raises(StoreError, match="it is empty"):
        async with Store.open(home.data_dir):
            pass
    store.unlink()
    async with Client.open(home) as client:
        assert await client.sessions() == []
    (earlier,) = home.data_dir.glob("set-aside/*")
    assert (contents(earlier), contents(home.data_dir), (earlier / "store.db-wal").exists()) == (before, {}, True)


async def test_a_store_that_was_moved_while_in_use_is_not_replaced(client, home, tmp_path):
    client.store.path.rename(tmp_path / "moved.db")
    with pytest.raises(UsageError, match="prime-tui shutdown"):
        restore_backup(home, BACKUP)
    with pytest.raises(UsageError, match="prime-tui shutdown"):
        async with Store.open(home.data_dir):
            pass
    assert not (home.data_dir / "set-aside").exists()


def test_a_backup_with_a_damaged_store_moves_nothing(home, tmp_path):
    (store := home.data_dir / "store.db").write_bytes(store.read_bytes()[:20_000])
    with tarfile.open(tmp_path / "bad.tar", "w") as tar:
        tar.add(store, store.name)
    store.unlink()
    with pytest.raises(UsageError, match="its store is damaged"):
        restore_backup(home, tmp_path / "bad.tar")
    assert (store.exists(), (home.data_dir / "set-aside").exists()) == (False, False)


async def test_a_backup_names_the_worktrees_that_git_cannot_read(command, home, tmp_path):
    (tmp_path / "shop").rename(tmp_path / "renamed")
    status, _, said = await command("backup", tmp_path / "backup.tgz")
    assert (status, "Not in the backup: Any work of drafter" in said) == (0, True)


async def test_a_backup_names_work_that_a_patch_cannot_hold(client, home, tmp_path):
    (worktree,) = home.data_dir.glob("worktrees/*/*")
    assert await write_backup(home, client.store, tmp_path / "whole.tgz") == []
    (worktree / ".gitignore").write_text("results.csv\n")
    (worktree / "results.csv").write_text("1,2")
    (ignored,) = await write_backup(home, client.store, tmp_path / "ignored.tgz")
    subprocess.run(["git", "init", "-q", worktree / "nested"], check=True)  # noqa: ASYNC221
    (nested,) = await write_backup(home, client.store, tmp_path / "nested.tgz")
    assert ("results.csv" in ignored, "another git repository, nested" in nested) == (True, True)
    with tarfile.open(tmp_path / "nested.tgz") as tar:
        assert b"+scones" in tar.extractfile(f"sessions/{worktree.parent.name}/unmerged.patch").read()
