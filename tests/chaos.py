"""`make chaos`: kill the owner of a busy tree, or one of its kernels, at seeded random moments.

This process is the second one: it sends, kills by pid, and checks the store with SQL of its own.
"""

import argparse
import asyncio
import collections
import contextlib
import itertools
import json
import random
import re
import shutil
import sqlite3
import tempfile
from pathlib import Path

import psutil

from prime_tui.api import Client
from prime_tui.support.paths import Home
from tests.support import Say, cell, is_gone, until
from tests.support.agents import name_of
from tests.support.server import ScriptedModel

KILLS_PER_TREE = 10
CONFIG = 'model = "chat/main"\n[providers.chat]\napi = "openai-chat"\nbase_url = "{url}/v1"\n'


class Workload:
    """Each prompt makes the root start children, which compute, run jobs, start their own and send messages."""

    def __init__(self, seed):
        self._random = random.Random(seed)
        self._cells = itertools.count()

    def __call__(self, seen):
        name, number = name_of(seen), next(self._cells)
        mark = f"with open('ran', 'a') as marks: marks.write('cell-{number}\\n')\n"
        if name == "root" and "prompt-" in seen.news:
            wait = "\nanswers = [await kid.result() for kid in kids]" * (self._random.random() < 0.3)
            return cell(f"{mark}kids = [await rlm('work') for _ in range(2)]{wait}", thinking="Delegate.")
        if name == "root" or not seen.is_first:
            return Say(f"{name} is done.")
        send = f"await agent_message.send('message-{number}', 'parent')\nwith open('sent', 'a') as f: f.write('message-{number}\\n')"
        work = self._random.choice(
            [
                "data = list(range(50_000))",
                "bash('sleep 0.2', background=True)",
                "await rlm('help')",
                "await bash('sleep 0.1')",
            ]
        )
        return cell(f"{mark}{send}\n{work}")


class Chaos:
    def __init__(self, folder, seed):
        self.model = ScriptedModel()
        self.model.otherwise = Workload(seed)
        self.home, self.project = Home.at(folder / "home"), folder / "project"
        self.home.config_dir.mkdir()
        self.project.mkdir()
        self.home.config_file.write_text(CONFIG.format(url=self.model.url))
        self.kills = collections.Counter()
        self.acknowledged = []
        self._random = random.Random(seed)
        self._prompts = itertools.count()

    async def run(self, kills, report=lambda _: None):
        async with Client.open(self.home, runs_agents=False) as client:
            session = None
            try:
                while self.kills.total() < kills:
                    session = await client.create(self.project)
                    for _ in range(min(KILLS_PER_TREE, kills - self.kills.total())):
                        await self._send_and_kill(session)
                        self.check(is_settled=False)
                    await self._settle(session)
                    self.check(is_settled=True)
                    report(f"{self.kills.total()} kills, {len(self.model.requests)} requests, nothing lost")
            finally:
                if session and (pid := await session.owner_pid()):
                    psutil.Process(pid).kill()
                self.model.close()

    async def _send(self, session):
        text = f"prompt-{next(self._prompts)}"
        await session.prompt(text, self._random.choice(["steer", "follow_up"]))
        self.acknowledged.append(text)

    async def _send_and_kill(self, session):
        kills_kernel, requests, delay = (
            self._random.random() < 0.3,
            self._random.randrange(7),
            self._random.random() / 10,
        )
        target, victim = len(self.model.requests) + requests, self._random.random()
        await self._send(session)
        with contextlib.suppress(AssertionError):  # The work may end first.
            await until(lambda: len(self.model.requests) >= target, seconds=3)
        racing = asyncio.create_task(self._send(session) if self._random.random() < 0.3 else asyncio.sleep(0))
        await asyncio.sleep(delay)
        with contextlib.suppress(psutil.NoSuchProcess):
            if pid := await session.owner_pid():
                owner = psutil.Process(pid)
                kernels = [each for launcher in owner.children() for each in launcher.children() if _is_kernel(each)]
                if kills_kernel and kernels:
                    kernels[int(victim * len(kernels))].kill()
                    self.kills["kernel"] += 1
                else:
                    await self._end(owner, owner.kill)
                    self.kills["owner"] += 1
        await racing

    async def _settle(self, session):
        await self._send(session)
        result = await asyncio.wait_for(session.result(), 120)
        assert result.outcome == "done", result
        if pid := await session.owner_pid():
            await self._end(psutil.Process(pid), lambda: None)

    async def _end(self, owner, how):
        with contextlib.suppress(psutil.NoSuchProcess):
            family = [owner, *owner.children(recursive=True)]
            how()
            await until(lambda: all(is_gone(each.pid) for each in family), seconds=60)

    def check(self, is_settled):
        # Read before the store, so that whatever they name was acknowledged before the store is read.
        ran, sent = (_lines(self.project / name) for name in ("ran", "sent"))
        served = len(self.model.requests)
        with contextlib.closing(sqlite3.connect(self.home.data_dir / "store.db", isolation_level=None)) as db:
            db.execute("begin")
            assert db.execute("pragma integrity_check").fetchall() == [("ok",)]
            assert db.execute("pragma foreign_key_check").fetchall() == []
            rows = "select body from events where type in ('user_message', 'agent_message')"
            bodies = [
                json.loads(row[0])
                for row in db.execute(rows if is_settled else f"{rows} union all select body from inbox")
            ]
            texts = collections.Counter(
                b["text"] for b in bodies if re.fullmatch(r"(prompt|message)-\d+", b.get("text", ""))
            )
            assert [text for text in (*self.acknowledged, *sent) if text not in texts] == [], "lost"
            assert [text for text, count in texts.items() if count > 1] == [], "doubled"
            assert len(ran) == len(set(ran)), "a cell ran twice"
            assert self.model.rejections == [], self.model.rejections

            requests, exact = db.execute(
                "select count(*), total((input + output) * (not estimated)) from usage"
            ).fetchone()
            counted = self.model.tokens_counted
            assert served <= requests, "a request is missing from the ledger"
            assert exact <= counted
            [ledger] = db.execute("select total(input + output) from usage where reserved_tokens is null").fetchone()
            for account in ("like 'own:%'", "like 'day:%'", "in (select 'tree:' || root_id from trees)"):
                assert db.execute(f"select total(input + output) from totals where account {account}").fetchone() == (
                    ledger,
                )

            heard = db.execute("select json_extract(body, '$.child') from events where type = 'child_ended'").fetchall()
            assert len(heard) == len(set(heard)), "an outcome was heard twice"
            if is_settled:
                unfinished = "select name from sessions where parent_id is not null and id not in (select session_id from outcomes)"
                assert db.execute(unfinished).fetchall() == [], "a child has no outcome"
                assert db.execute("select count(*) from inbox where lane != 'quiet'").fetchone() == (0,)
                assert [each for each in psutil.process_iter(["cwd"]) if each.info["cwd"] == str(self.project)] == []


def _is_kernel(process):
    with contextlib.suppress(psutil.Error):
        return "main.py" in " ".join(process.cmdline())
    return False


def _lines(path):
    return path.read_text().split() if path.exists() else []


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    arguments, _ = parser.parse_known_args()  # `make chaos` gives the same flags to tests.file_chaos.
    scratch = Path(tempfile.mkdtemp(prefix="chaos-")).resolve()
    print(f"Seed {arguments.seed}, in {scratch}, which is kept if a check fails.", flush=True)
    chaos = Chaos(scratch, arguments.seed)
    asyncio.run(chaos.run(arguments.kills, lambda line: print(line, flush=True)))
    shutil.rmtree(scratch)
    print(
        f"{chaos.kills['owner']} owners and {chaos.kills['kernel']} kernels killed; {len(chaos.acknowledged)} prompts sent."
    )
