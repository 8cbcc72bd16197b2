"""What a scripted working day costs. `python -m tests.bench.cost anthropic` prints the bill as JSON.

The day lasts seven hours on an injected clock, and the root takes 240 of its 300 steps, at 5 to 40 seconds each. It ends
its turn 24 times to wait 2 to 20 minutes, for 18 jobs and 6 children. The user takes 1 to 10 minutes between tasks, and 45
once, and compacts twice. A reply averages 390 tokens and the median cell prints 800. The context peaks near 125,000, below
OpenAI's dearer tier.

It uses only what the release also has, so that the same day can be run on both.
"""

import asyncio
import collections
import json
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from prime_tui.api import Client
from prime_tui.core.events import CellResult, Compact, Compacted
from prime_tui.support.errors import UsageError
from prime_tui.support.paths import Home
from tests.support import Say, bodies, cell, until
from tests.support.agents import name_of
from tests.support.billing import CACHES
from tests.support.clock import ManualClock
from tests.support.server import ScriptedModel

RELEASE = "e282247"
REPOSITORY = Path(__file__).parents[2]
TASKS, STEPS, CHILD_STEPS = 12, 300, 10
COMPACTS_BEFORE, LUNCH_BEFORE = (4, 8), 6
APIS = {"anthropic": ("anthropic", ""), "openai": ("openai-responses", "/v1")}
_EFFORTS = {each: {"supported": True} for each in ("low", "medium", "high", "xhigh", "max")}
_CLAUDE = {"thinking": {"types": {"adaptive": {"supported": True}}}, "effort": _EFFORTS}


@dataclass
class Step:
    say: Say
    seconds: float
    """From this request to the agent's next."""


class BillingModel(ScriptedModel):
    """Plays each agent's queue of steps, and moves the clock by the time that they take."""

    def __init__(self, provider, clock):
        super().__init__()
        kind = CACHES[provider]
        self.name, self.clock, self.prices = kind.MODEL, clock, kind.PRICES
        facts = {"max_input_tokens": kind.WINDOW, "max_tokens": 128_000, "capabilities": _CLAUDE}
        self.models = {self.name: facts if provider == "anthropic" else {"context_window": kind.WINDOW}}
        self.requests = collections.deque(maxlen=1)
        self.queues = collections.defaultdict(collections.deque)
        self.root_waits = threading.Event()
        self.bills = {"paid": collections.Counter(), "ideal": collections.Counter()}
        self.counts = collections.Counter()
        self.otherwise = self._reply
        self._caches = {"paid": kind(), "ideal": kind(expires=False)}
        self._loop, self._usage = asyncio.get_running_loop(), threading.local()

    def usage(self, seen, say):
        return self._usage.value

    def _reply(self, seen):
        name = name_of(seen)
        if name != "root":  # A child and its parent would otherwise race to move the clock.
            self.root_waits.wait(60)
        if seen.is_summary:
            kind, step = "summaries", Step(Say("note " * 1200), 40)
        elif self.queues[name]:
            kind, step = "steps", self.queues[name].popleft()
        else:
            kind, step = "unscripted", Step(Say("Nothing to add."), 0)
        say = step.say
        produced = len(say.text + say.thinking + "".join(arguments for _, arguments in say.calls)) // 4 + 1
        with self._lock:
            usages = {each: cache.use(seen.body, self.clock.now(), produced) for each, cache in self._caches.items()}
            for each, usage in usages.items():
                self.bills[each].update(self.prices.of(usage))
            self._usage.value = paid = usages["paid"]
            self.counts.update({kind: 1, "misses": paid.cached < usages["ideal"].cached, **paid._asdict()})
            self.counts["largest"] = max(self.counts["largest"], paid.sent)
        asyncio.run_coroutine_threadsafe(self._pass(step.seconds), self._loop).result()
        return say

    async def _pass(self, seconds):
        self.clock.advance(seconds)


class Day:
    """Twelve tasks. In each, the root takes 20 steps and twice ends its turn to wait for a job or a child."""

    def __init__(self, model, session, project):
        self.model, self.session, self.project = model, session, project
        self.chance = random.Random(0)

    async def run(self):
        for task in range(TASKS):
            self.model.clock.advance(45 * 60 if task == LUNCH_BEFORE else self.chance.uniform(60, 600))
            if task in COMPACTS_BEFORE:
                await self._compact()
            await self._task(task)
        results = await bodies(self.session, CellResult)
        assert {each.status for each in results} == {"ok"}, [each for each in results if each.status != "ok"][:1]

    async def _compact(self):
        before = len(await bodies(self.session, Compacted))
        await self.session.command(Compact())

        async def is_compacted():
            return len(await bodies(self.session, Compacted)) > before

        await until(is_compacted)

    async def _task(self, task):
        queues, waits = self.model.queues, []
        for number in range(2):
            name, seconds = f"w{task}_{number}", self.chance.uniform(120, 1200)
            is_child = number == 0 and task % 2 == 1
            if is_child:
                start = f"{name} = await rlm({self._text(300)!r}, name={name!r})"
                queues[name].extend(self._work(seconds / CHILD_STEPS) for _ in range(CHILD_STEPS - 1))
                queues[name].append(Step(Say(self._text(400)), seconds / CHILD_STEPS))
            else:
                start = f"job = bash('until [ -e {name} ]; do sleep 0.02; done; seq 300', background=True)"
            queues["root"].extend(self._work() for _ in range(5))
            queues["root"].extend([Step(cell(start, thinking=self._text(100)), 10), Step(Say("I will wait."), 5)])
            waits.append((name, seconds, is_child, len(queues["root"])))
        queues["root"].extend([*(self._work() for _ in range(5)), Step(Say(self._text(300)), 15)])
        steps = len(queues["root"])
        self.model.root_waits.clear()
        await self.session.prompt(self._text(150))
        for name, seconds, is_child, taken in waits:
            await self._until_idle(steps - taken)
            if is_child:
                self.model.root_waits.set()
            else:
                self.model.clock.advance(seconds)
                (self.project / name).touch()
        result = await self.session.result()
        assert (result.outcome, any(queues.values())) == ("done", False), result.text

    async def _until_idle(self, steps_left):
        async def is_idle():
            return len(self.model.queues["root"]) == steps_left and (await self.session.info()).state != "running"

        await until(is_idle)

    def _work(self, seconds=None):
        """Most cells print a little and a few print a lot: the median is 800 tokens."""
        printed = min(int(self.chance.lognormvariate(6.7, 1)), 7000)
        code = f"# {self._text(self.chance.randint(40, 300))}\nprint('line of output.\\n' * {printed // 4})"
        say = cell(code, thinking=self._text(self.chance.randint(50, 450)))
        return Step(say, seconds or self.chance.uniform(5, 40))

    def _text(self, tokens):
        return " ".join(f"{self.chance.randrange(10**7):07}" for _ in range(tokens // 2))


def _configure(home, project, provider, model):
    api, version = APIS[provider]
    text = f'model = "{provider}/{model.name}"\n[providers.{provider}]\napi_key_env = "SCRIPTED_KEY"\n'
    text += f'base_url = "{model.url}/{provider}{version}"\n'
    home.config_dir.mkdir(mode=0o700)
    home.config_file.write_text(text)
    try:
        Client.setup_in(home, project)
    except UsageError:  # The release cannot extend a preset.
        home.config_file.write_text(f'{text}api = "{api}"\n')


async def bill(provider):
    os.environ["SCRIPTED_KEY"] = "scripted-key"
    clock = ManualClock(started := time.time())
    model = BillingModel(provider, clock)
    try:
        with tempfile.TemporaryDirectory(prefix="day-") as folder:
            home, project = Home.at(Path(folder, "home")), Path(folder, "project").resolve()
            (project / ".git").mkdir(parents=True)
            (project / "AGENTS.md").write_text("Follow the conventions of this project.\n" * 150)
            _configure(home, project, provider, model)
            async with Client.open(home, clock=clock) as client:
                await Day(model, await client.create(project), project).run()
    finally:
        model.close()
    assert (model.rejections, model.counts["steps"]) == ([], STEPS), (model.rejections[:3], model.counts)
    return model.bills | {"counts": model.counts, "hours": (clock.now() - started) / 3600}


def unpack_release(folder):
    folder.mkdir(exist_ok=True)
    archive = subprocess.check_output(["git", "archive", RELEASE, "prime_tui"], cwd=REPOSITORY)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    return folder


def measure(provider, code, environment):
    """The bill of the prime_tui that is in the folder `code`, which Python finds first because it starts there."""
    command = [sys.executable, "-m", "tests.bench.cost", provider]
    return json.loads(subprocess.check_output(command, cwd=code, env=environment | {"PYTHONPATH": str(REPOSITORY)}))


if __name__ == "__main__":
    print(json.dumps(asyncio.run(bill(sys.argv[1]))))
