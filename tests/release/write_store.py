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

from prime_tui.api import Client, Home, Lesson, Options, session_bundle
from prime_tui.api.backup import write_backup
from prime_tui.core import commands
from prime_tui.core.events import AgentMessage, ApprovalAsked, Beat, ChildEnded, Compact, JobEnded, RunEnded, SideAnswer
from prime_tui.core.lessons import Trial
from prime_tui.interop import jsonl
from prime_tui.kernel.snapshots import Snapshots
from prime_tui.runtime.ownership.owner import Owner
from prime_tui.store import Store
from prime_tui.store.search import search_text
from tests.release.stored import NEUTRAL, STORES, connect, move_repositories, replace_text, tables
from tests.runtime.test_gateways import TOKEN, Server
from tests.support import Fail, Gate, Say, bodies, cell, until
from tests.support.agents import cast
from tests.support.lessons import memory, proposes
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
VARIABLES = """\
import json
prices = {"tea": 300, "cake": [450, 500]}
cakes = prices["cake"]
def total():
    return prices["tea"] + sum(cakes)
job = bash("echo counted", background=True)
await job
helper = await rlm("Check the prices.", name="helper")
await helper.result()"""
LESSONS = """\
rlm.harness.create_memory("Opening", "The shop opens at nine.")
rlm.harness.create_prompt_note("Brevity", "Answer in one line.", scope="project")
rlm.harness.create_subagent("Auditor", "Adds up the till.", global_=True)
rlm.harness.create_skill("double", "Doubles an order.", code="def run(n):\\n    return 2 * n\\n", test="assert run(2) == 4", evidence=[6])
await refine.wait()"""


async def ask(session, model, *steps, text="Go on."):
    model.will(*steps)
    await session.prompt(text)
    return await session.result()


async def order(session, command):
    await session.command(command)
    await session.result()


async def finished(client, shop, model):
    """A long session at rest, with a kernel snapshot, two branches, lessons in each state, and a fork."""
    session = await client.create(shop, Options(name="finished", thinking="low", budget_usd=5))
    await session.remember("Raise the price of tea.")
    change = cell("await edit('prices.txt', '250', '300')\nawait attach_image('logo.png')", thinking="One line.")
    refusal = Fail(400, "Invalid `signature` in `thinking` block", "invalid_request_error")
    await ask(session, model, change, refusal, "Tea is 300.", text="Raise the price of tea. @prices.txt @logo.png")
    await ask(session, model, "Coffee it is.", text="Sell coffee instead.")
    events = (await session.view()).events
    await session.past.label(events[-1].id, "coffee")
    await session.past.move(commands.MoveTo(next(each.id for each in events if isinstance(each.body, RunEnded))))

    await ask(session, model, cell(LESSONS), "Noted.")
    model.will(proposes(memory("Closing", "The shop closes at five.")))
    await order(session, commands.Refine("opening hours"))
    await session.harness.reject("r4", reason="Only for this shop.")
    trial = {"pairs": 2, "difference": 0.5, "low": -0.5, "high": 1.0, "token_change": 9.0, "cost_change": 0.01}
    await session.harness.record_trial(3, Trial(verdict="not shown", tasks="tasks.jsonl", time=1.0, **trial))
    await session.harness.add(Lesson("memory", "Currency", "The till takes pounds."), "project")
    await ask(session, model, "I see.")
    await session.harness.roll_back("r2", reason="It opens at ten.")

    await order(session, commands.RunShell("cat prices.txt"))
    await order(session, commands.SetThinking("off"))
    model.will("In pence.")
    await session.command(commands.Btw("In what unit?"))
    await until(lambda: bodies(session, SideAnswer))
    await ask(session, model, Fail(400, "prompt is too long: 100001 tokens > 100000 maximum"), "Tea went up.", "Fine.")
    model.will("Tea went up to 300.")
    await order(session, Compact("Keep the prices."))

    model.otherwise = cast(root=[cell(VARIABLES), "The prices are checked."])
    await ask(session, model, text="Check the prices.")
    last = (await session.view()).events[-3].id
    await until(lambda: max(Snapshots(client.home.session_dir(session.id)).saved()) >= last)
    await session.record_visit()
    await session.past.fork(name="fork")
    return session


async def gated(client, shop, model):
    """A goal that was met behind a gate, with approval, a heartbeat, a job's end and a child in a worktree."""
    session = await client.create(shop, Options(name="gated", approval="all"))
    model.will("There is none yet.")
    await session.schedules.add("in 1s", "Look at the menu.")
    await until(lambda: bodies(session, Beat))
    await session.result()
    await session.autonomy.turn_on(gates=["test -f prices.txt"], protect=["AGENTS.md"])
    work = "bash('true', background=True)\ndrafter = await rlm('Draft a menu.', name='drafter', worktree=True)\nawait goal.complete()"
    draft = "open('menu.txt', 'w').write('scones')\nawait agent_message.send('Drafted.')"
    model.otherwise = cast(root=[cell(work)], drafter=[cell(draft)])
    await session.goal.set("Draft a menu.")
    await until(lambda: bodies(session, ApprovalAsked))
    await session.command(commands.Approve("allow_all"))
    await session.result()
    await session.schedules.add("0 9 1 1 *", "Review the year.", label="yearly")


async def queued(client, shop, model, unloaded):
    """An agent whose process hung as it started a child, while every kind of message came for it."""
    session = await client.create(shop, Options(name="queued"))
    unloaded.add("late")
    work = """\
await rlm("Count the cups.", name="late")
await rlm("Count the plates.", name="early")
bash("echo washed", background=True)
import asyncio; await asyncio.Event().wait()"""
    model.otherwise = cast(root=[cell(work)], early=[cell("await agent_message.send('Six plates.')")])
    await session.prompt("Take stock.")
    await session.schedules.add("in 1s", "Look at the stock.")

    async def has_all():
        waiting = await client.store.read(lambda db: db.inbox.pending(session.id))
        return {AgentMessage, ChildEnded, JobEnded, Beat} <= {type(each.body) for each in waiting}

    await until(has_all, 60)
    await session.prompt("Count the spoons too.")
    await session.prompt("Then order more.", "follow_up")
    await session.command(Compact("Keep the counts."), queued=True)


async def ordered(client, shop, unloaded):
    """Agents that were sent every kind of command, and have yet to read them."""
    unloaded.update({"ordered", "doomed"})
    session = await client.create(shop, Options(name="ordered"))
    for command in (
        commands.Interrupt(),
        commands.Halt(),
        commands.Approve("deny", "Not today."),
        commands.KillJob(1),
        commands.RestartKernel(),
        commands.SetModel("local/other"),
        commands.SetThinking("high"),
    ):
        await session.command(command)
    await session.tree.set_approval("off")
    await session.command(commands.MoveTo((await session.view()).events[-1].id))
    for command in (commands.RunShell("touch ordered"), commands.Btw("Why?"), commands.Refine(), commands.Stop()):
        await session.command(command, queued=True)
    doomed = await client.create(shop, Options(name="doomed"))
    await doomed.autonomy.turn_on(max_turns=5)
    await doomed.prompt("Never mind.")
    await doomed.command(commands.Delete())


async def streaming(client, shop, model):
    """A kernel that is alive on a gateway, and a run in the middle of a reply."""
    await ask(await client.create(shop, Options(name="remote", gateway="gpu")), model, cell("1"), "It is there.")
    session, gate = await client.create(shop, Options(name="streaming")), Gate()
    model.will(Say("The answer is", gate=gate))
    await session.prompt("What is the answer?")
    await until(gate.reached.is_set)
    await until(lambda: client.store.read(lambda db: (draft := db.drafts.get(session.id)) and draft.text))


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
            info = await (await finished(client, shop, model)).info()
            exported = "".join(jsonl.write(await client.store.read(lambda db: session_bundle.read_bundle(db, info))))
            await gated(client, shop, model)
            await queued(client, shop, model, unloaded)
            await ordered(client, shop, unloaded)
            await streaming(client, shop, model)
            shutil.copytree(
                home.data_dir / "sessions", target / "home/sessions", ignore=shutil.ignore_patterns("kernel.log")
            )
            await client._store.copy_to(target / "home/store.db")
    (target / "export.jsonl").write_text(exported.replace(str(place), NEUTRAL))


def pack_repositories(place, target):
    """The project's, the child's worktree and the checkpoints. In an archive, since git tracks no folder named .git."""
    staged = place / "repositories"
    for name in ("shop/.git", "home/worktrees", "home/checkpoints"):
        shutil.copytree(place / name, staged / name, ignore=shutil.ignore_patterns("logs", "hooks"))
    move_repositories(staged, str(place), NEUTRAL)
    shutil.make_archive(str(target / "repositories"), "gztar", staged)


async def neutralise(place, target):
    pack_repositories(place, target)
    (target / "home/config.toml").write_text(
        CONFIG.format(model="http://server.invalid", gateway="http://server.invalid")
    )
    for path in filter(Path.is_file, target.glob("home/sessions/**/*")):
        # A snapshot counts its bytes, so the new path is padded to the length of the old.
        path.write_bytes(path.read_bytes().replace(bytes(place), NEUTRAL.encode().ljust(len(bytes(place)), b"/")))
    with connect(target / "home/store.db") as db:
        replace_text(db, tables(db), str(place), NEUTRAL)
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
            await neutralise(place, place / "release")
        shutil.copytree(place / "release", release)


if __name__ == "__main__":
    asyncio.run(main())
