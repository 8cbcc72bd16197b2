"""`python -m tests.release.write_store` writes stores/VERSION. Run it once for each release, and commit the result.

Every row comes from the product, with real kernels and a real Jupyter Server. Only the model is scripted. The store
is copied in the middle of work, as a crash would leave it.
"""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path
from unittest import mock

import PIL.Image

from prime_tui.api import Client, Home, session_bundle
from prime_tui.api.backup import write_backup
from prime_tui.interop import jsonl
from prime_tui.runtime.ownership.owner import Owner
from prime_tui.store import Store
from prime_tui.store.search import search_text
from tests.release import scenes
from tests.release.stored import NEUTRAL, STORES, connect, move_repositories, replace_text, tables
from tests.runtime.test_gateways import TOKEN, Server
from tests.support import until
from tests.support.server import ScriptedModel

CONFIG = """\
model = "local/main"

[providers.local]
api = "anthropic"
base_url = "{model}"
price = {{ input = 3, output = 15 }}

[gateways.gpu]
url = "{gateway}"
token_env = "GPU_TOKEN"

[refine]
model_review = false
"""
FILES = {
    "AGENTS.md": "Prices are in pence.\n",
    "prices.txt": "tea 250\n",
    ".agents/skills/vat/SKILL.md": "---\nname: vat\ndescription: Adds VAT.\n---\nCall vat.add(pence).\n",
    ".agents/skills/vat/vat.py": "def add(pence):\n    return pence * 6 // 5\n",
}


async def write(place, target, model, gateway):
    home, shop, unloaded, load = Home.at(place / "home"), place / "shop", set(), Owner._load
    for name, text in {**FILES, "../home/config.toml": CONFIG.format(model=model.url, gateway=gateway.url)}.items():
        (path := (shop / name).resolve()).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    PIL.Image.new("RGB", (2, 2)).save(shop / "logo.png")
    shutil.copytree(shop, target / "shop")
    commit = "git init -q && git add . && git -c user.name=shop -c user.email=shop@example.com commit -qm first"
    await asyncio.to_thread(subprocess.run, commit, shell=True, cwd=shop, check=True)

    # An owner that never gets round to some sessions is what leaves their rows in the inbox.
    with mock.patch.object(Owner, "_load", lambda owner, session: session.name in unloaded or load(owner, session)):
        async with Client.open(home) as client:
            await client.set_trust(shop, True)
            info = await (await scenes.finished(client, shop, model)).info()
            exported = "".join(jsonl.write(await client.store.read(lambda db: session_bundle.read_bundle(db, info))))
            await scenes.gated(client, shop, model)
            await scenes.reviewed(client, shop, model)
            await scenes.asked(client, shop, model)
            await scenes.studied(client, shop)
            await scenes.queued(client, shop, model, unloaded)
            await scenes.ordered(client, shop, unloaded)
            await scenes.streaming(client, shop, model)
            shutil.copytree(
                home.data_dir / "sessions", target / "home/sessions", ignore=shutil.ignore_patterns("kernel.log")
            )
            shutil.copytree(home.config_dir / "extensions", target / "home/extensions")
            await client._store.copy_to(target / "home/store.db")
    (target / "export.jsonl").write_text(exported.replace(str(place), NEUTRAL))


def pack_repositories(place, target):
    """The project's, the child's worktree and the checkpoints. In an archive, since git tracks no folder named .git."""
    staged = place / "repositories"
    for name in ("shop/.git", "home/worktrees", "home/checkpoints"):
        shutil.copytree(place / name, staged / name, ignore=shutil.ignore_patterns("logs", "hooks"))
    move_repositories(staged, str(place), NEUTRAL)
    shutil.make_archive(str(target / "repositories"), "gztar", staged)


async def neutralise(place, target, url):
    pack_repositories(place, target)
    (target / "home/config.toml").write_text(
        CONFIG.format(model="http://server.invalid", gateway="http://server.invalid")
    )
    for path in filter(Path.is_file, target.glob("home/sessions/**/*")):
        # A snapshot counts its bytes, so the new path is padded to the length of the old.
        path.write_bytes(path.read_bytes().replace(bytes(place), NEUTRAL.encode().ljust(len(bytes(place)), b"/")))
    with connect(target / "home/store.db") as db:
        replace_text(db, tables(db), str(place), NEUTRAL)
        replace_text(db, ["model_rules"], url, "http://server.invalid")
        db.create_function("search_text", 1, search_text)
        db.executescript(
            "insert into search (search) values ('delete-all');"
            "insert into search (rowid, text) select id, search_text(body) from events;"
            "insert into search (search) values ('optimize');"
            "pragma page_size = 1024; vacuum"
        )
    copy = Home.at(shutil.copytree(target / "home", place / "copy"))
    shutil.rmtree(place / "shop")
    async with Store.open(copy.data_dir) as store:
        await write_backup(copy, store, target / "backup.tar.gz")


async def main():
    if (release := STORES / version("prime-tui")).exists():
        sys.exit(f"{release} exists. The store of a version that has been released is never written again.")
    with tempfile.TemporaryDirectory() as folder:
        place = Path(folder).resolve()
        # A tree stores its environment, so this machine's must not be in it.
        environment = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": str(place), "GPU_TOKEN": TOKEN}
        with mock.patch.dict(os.environ, environment, clear=True):
            model, gateway = ScriptedModel(), Server(place)
            try:
                await until(lambda: gateway.kernels() is not None, 120)
                await write(place, place / "release", model, gateway)
            finally:
                gateway.process.terminate()
                gateway.process.wait()
                model.close()
            await neutralise(place, place / "release", model.url)
        shutil.copytree(place / "release", release)


if __name__ == "__main__":
    asyncio.run(main())
