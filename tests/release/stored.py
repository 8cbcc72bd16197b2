"""What the script that writes a release's store shares with the tests that open it."""

import contextlib
import hashlib
import shutil
import sqlite3
import subprocess
from pathlib import Path

STORES = Path(__file__).parent / "stores"
NEUTRAL = "/home/someone"
"""Where each store says that it was written. It has `home` and `shop`, the project."""


def connect(path):
    return contextlib.closing(sqlite3.connect(path, isolation_level=None, uri=True))


def tables(db):
    """Without the search index, whose rows are the events'."""
    query = (
        "select name from sqlite_schema where type = 'table' and name not glob 'sqlite_*' and name not glob 'search*'"
    )
    return [name for (name,) in db.execute(query)]


def replace_text(db, names, old, new):
    for table in names:
        for (column,) in db.execute("select name from pragma_table_info(?) where type = 'TEXT'", (table,)).fetchall():
            db.execute(f"update {table} set {column} = replace({column}, ?1, ?2) where instr({column}, ?1)", (old, new))


def move_repositories(folder, old, new):
    """A worktree and its repository name each other, and checkpoints are filed under a digest of the project's path."""
    for link in (*folder.glob("home/worktrees/*/*/.git"), *folder.glob("shop/.git/worktrees/*/gitdir")):
        link.write_text(link.read_text().replace(old, new))
    was, now = (hashlib.sha256(repr((f"{each}/shop",)).encode()).hexdigest()[:16] for each in (old, new))
    (folder / "home/checkpoints" / was).rename(folder / "home/checkpoints" / now)


def unpack(release, folder, url):
    """Move a release's files to `folder`, and point its servers at `url`. Its events keep the paths that they had."""
    shutil.copytree(release, folder, dirs_exist_ok=True)
    subprocess.run(["tar", "--no-same-owner", "-xzf", release / "repositories.tar.gz", "-C", folder], check=True)
    move_repositories(folder, NEUTRAL, str(folder))
    with connect(folder / "home/store.db") as db:
        replace_text(db, set(tables(db)) - {"events"}, NEUTRAL, str(folder))
    config = folder / "home/config.toml"
    config.write_text(config.read_text().replace("http://server.invalid", url))
