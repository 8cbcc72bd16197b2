"""Each case takes its measurement and its baseline in turn, so that both meet the same machine."""

import asyncio
import collections
import functools
import itertools
import os
import statistics
import subprocess
import sys
import threading
import time
from dataclasses import dataclass, field

import psutil
import uv

from prime_tui.api import Client
from prime_tui.core.config import CheckpointConfig
from prime_tui.runtime.workspace.checkpoints import Checkpoints
from prime_tui.support.paths import Home
from tests.bench import baselines, floors, stores
from tests.bench import cost as bills
from tests.bench.world import family, megabytes, total
from tests.support import Fail, Say, cell
from tests.support.agents import name_of
from tests.support.lessons import CLEAN, is_reviewing

KEY = "ж"
CHILDREN = 32


@dataclass
class Figure:
    work: str
    unit: str
    target: float | None
    """A ratio to the baseline, where there is one."""
    against: str = ""
    is_minimum: bool = False
    samples: list = field(default_factory=list)
    baseline: list = field(default_factory=list)

    def floor(self, parts):
        """For a program that does only those parts of this work."""
        return Figure(f"↳ only {parts}", self.unit, None, self.against, baseline=self.baseline)

    @property
    def value(self):
        return statistics.median(self.samples) / (statistics.median(self.baseline) if self.baseline else 1)

    @property
    def is_met(self):
        return self.value >= self.target if self.is_minimum else self.value <= self.target


def code_of(number):
    return f"print({number}, 'x' * 200)"


def time_to_show(world, text, *words, **options):
    with world.screen(*words, **options) as screen:
        return 1000 * (screen.shows(text, pressing=KEY * (text == KEY)) - screen.started)


def launch(world, runs):
    figure = Figure("Launch until a key echoes", "ms", 1.5, "a bare Textual app")
    ready = Figure("Launch until the chat is drawn", "ms", 1.6, "a bare Textual app", baseline=figure.baseline)
    floor = ready.floor("a text box, and the store's modules")
    for _ in range(2 * runs + 1):
        figure.baseline.append(time_to_show(world, KEY, "-c", baselines.BARE_APP, program=sys.executable))
        floor.samples.append(time_to_show(world, "Say what you want done", "-c", floors.CHAT, program=sys.executable))
        figure.samples.append(time_to_show(world, KEY))
        ready.samples.append(time_to_show(world, "Say what you want done"))
    return [figure, ready, floor]


def first_launch(world, runs):
    """Installed as the README says, and with no store or cache yet."""
    figure = Figure("The first launch after installing", "ms", 1.5, "a warm one")
    for number in range(runs):
        folder = world.folder / f"installed-{number}"
        places = {"UV_TOOL_DIR": str(folder / "tools"), "UV_TOOL_BIN_DIR": str(folder)}
        words = ["tool", "install", "-q", "--compile-bytecode", "--python", sys.executable, bills.REPOSITORY]
        subprocess.run([uv.find_uv_bin(), *words], check=True, env=os.environ | places)
        world.use_home(f"new-{number}")
        (world.home / "cache").unlink()
        for samples in (figure.samples, figure.baseline, figure.baseline):
            samples.append(time_to_show(world, "Say what you want done", program=folder / "prime-tui"))
    return [figure]


def one_shot(world, runs):
    figure = Figure("`-p` with one cell, start to exit", "ms", 1.4, "`import openai`")
    floor = figure.floor("the SDK and a stock kernel")
    for _ in range(2 * runs + 1):
        figure.baseline.append(1000 * baselines.import_openai(world))
        floor.samples.append(1000 * floors.one_shot(world))
        world.model.will(cell("6 * 7"), lambda seen: seen.results[0])
        started = time.perf_counter()
        assert world.run("-p", "go") == "42\n"
        figure.samples.append(1000 * (time.perf_counter() - started))
    return [figure, floor]


def step_times(world, count, code=code_of, *, is_floor=False):
    """From each request to the next, less the time that the scripted server spends checking them."""
    moments = []

    def reply(seen):
        if seen.system.startswith("You keep the working notes"):
            return "Notes."
        if is_reviewing(seen):
            return CLEAN
        moments.append(time.perf_counter() - world.model.seconds_busy)
        if len(moments) > count + 1:
            return "Done."
        return code(len(moments)) if is_floor else cell(code(len(moments)))

    world.model.otherwise = reply
    if is_floor:
        floors.steps(world)
    else:
        world.run("-p", "go")
    return [1000 * (after - before) for before, after in itertools.pairwise(moments[1:])]


def step(world, runs):
    figure = Figure("One step, median of 200", "ms", 2.2, "a bare jupyter_client cell")
    floor = figure.floor("the cell, the request and four commits")
    for _ in range(runs):
        figure.baseline.append(1000 * baselines.bare_cell(world, code_of, 200))
        floor.samples.append(statistics.median(step_times(world, 200, is_floor=True)))
        figure.samples.append(statistics.median(step_times(world, 200)))
    return [figure, floor]


def long_run(world, runs):
    figure = Figure("The last 100 of 2,000 steps", "ms", 1.2, "the first 100")
    world.use_home("long", window=16_000)
    for _ in range(runs):
        times = step_times(world, 2000)
        figure.baseline.append(statistics.median(times[:100]))
        figure.samples.append(statistics.median(times[-100:]))
    return [figure]


def many_lessons(world, runs):
    def saving(number):
        return f"rlm.harness.create_memory('table {number}', 'Table {number} is sorted by date.')"

    plain = Figure("A step with 5,000 lessons", "ms", 1.2, "one with none")
    writing = Figure("One that saves a lesson", "ms", None, "with none before")
    world.use_home("lessons-5000")
    stores.add_lessons(world, 5000)
    for _ in range(runs):
        for figure, count, code in ((plain, 200, code_of), (writing, 30, saving)):
            for name, samples in (("lessons-0", figure.baseline), ("lessons-5000", figure.samples)):
                world.use_home(name)
                samples.append(statistics.median(step_times(world, count, code)))
    return [plain, writing]


def many_prompts(world, runs):
    figure, count = Figure("`rlm.map`, our CPU for each of 5,000 prompts", "ms", 2, "the SDK's bare call"), 5000

    def reply(seen):
        if not seen.body.get("tools"):
            return "Yes."
        used.append(sum(psutil.Process(process.pid).cpu_times()[:2]))
        return (
            cell(f"(await rlm.map([f'Is {{n}} odd?' for n in range({count})])).count('Yes.')")
            if seen.is_first
            else seen.results[0]
        )

    world.model.otherwise = reply
    floor = figure.floor("the call, two commits and a kernel's message")
    for _ in range(runs):
        figure.baseline.append(1000 * baselines.bare_calls(world, 1000))
        floor.samples.append(1000 * floors.prompts(world, 1000))
        used, process = [], world.start("-p", "go")
        assert process.communicate()[0] == f"{count}\n".encode()
        figure.samples.append(1000 * (used[1] - used[0]) / count)
    return [figure, floor]


def fan_out(world, runs):
    speed = Figure("32 children each run a cell", "ms", 0.3, "starting 32 stock kernels")
    memory = Figure("Memory with those 32 loaded", "MB", 480)
    spawn = f"kids = [await rlm('work') for _ in range({CHILDREN})]\nsum([int(await each.result()) for each in kids])"

    def reply(seen):
        if name_of(seen) != "root":
            return cell("6 * 7") if seen.is_first else seen.results[0]
        moments.append(time.perf_counter())
        if len(moments) < 3:
            return cell("ready = True" if seen.is_first else spawn)
        assert seen.results[-1] == str(42 * CHILDREN)
        time.sleep(2)  # Until the processes that save snapshots have gone.
        processes = family(process.pid)
        assert len(processes) >= CHILDREN + 3, "The host, the launcher and every kernel."
        memory.samples.append(megabytes(processes))
        return "Done."

    world.model.otherwise = reply
    floor = memory.floor("32 stock kernels forked from one, and the SDK")
    for _ in range(runs):
        floor.samples.append(floors.forked_kernels(world, CHILDREN))
        speed.baseline.append(1000 * baselines.stock_kernels(world, CHILDREN))
        moments, process = [], world.start("-p", "go")
        assert process.communicate()[0] == b"Done.\n"
        speed.samples.append(1000 * (moments[2] - moments[1]))
    return [speed, memory, floor]


def idle(world, runs):
    memory, cpu = Figure("Idle, one session with its kernel", "MB", 160), Figure("Idle CPU", "%", 1)
    for _ in range(runs):
        world.model.will(cell("6 * 7"), "Finished")
        with world.screen("go") as screen:
            screen.shows("Finished")
            screen.drain(3)
            processes = family(screen.process.pid)
            before = total(processes, lambda each: sum(each.cpu_times()[:2]))
            screen.drain(10)
            cpu.samples.append(100 * (total(processes, lambda each: sum(each.cpu_times()[:2])) - before) / 10)
            memory.samples.append(megabytes(processes))
    return [memory, cpu]


def compare_stores(world, runs, figure, small, large, *words):
    for name, size in (("small", small), ("large", large)):
        world.use_home(f"{words[0]}-{name}")
        stores.fill(world, *size)
    for _ in range(2 * runs + 1):
        for name, samples in (("small", figure.baseline), ("large", figure.samples)):
            world.use_home(f"{words[0]}-{name}")
            samples.append(time_to_show(world, stores.LAST_WORDS, *words))
    return [figure]


def long_session(world, runs):
    figure = Figure("Open a session of 50,000 events", "ms", 1.2, "one of 3")
    return compare_stores(world, runs, figure, (1, 3), (1, 50_000), "attach", "s0")


def many_sessions(world, runs):
    figure = Figure("Agents View over 10,000 sessions", "ms", 1.3, "over 10")
    return compare_stores(world, runs, figure, (10, 3), (10_000, 3), "agents")


def search(world, runs):
    """Through the Python API, since starting any command takes longer than the target."""
    figure = Figure("Search in 1,000,000 events, slowest of 6 queries", "ms", 100)
    world.use_home("search")
    stores.fill(world, 100, 10_001)

    async def slowest():
        async with Client.open(Home.at(world.home)) as client:
            times = []
            for query in ("the", "kalomi", "kalomi rasito", "ka", "id12345", "absent"):
                started = time.perf_counter()
                assert bool(await client.search(query)) == (query != "absent"), query
                times.append(1000 * (time.perf_counter() - started))
            return max(times)

    figure.samples = [asyncio.run(slowest()) for _ in range(runs)]
    return [figure]


def echo_times(screen, count):
    times = []
    for key in (chr(0x4E00 + each) for each in range(count)):
        screen.drain(0.08)
        pressed = time.perf_counter()
        screen.type(key)
        times.append(1000 * (screen.shows(key) - pressed))
    return times


def key_echo(world, runs):
    figure = Figure("Key echo, p95, while 32 agents stream", "ms", 50)

    def reply(seen):
        if name_of(seen) == "root":
            return cell(f"for _ in range({CHILDREN}): await rlm('write')") if seen.is_first else "Started"
        streaming.release()
        return Say("word " * 5000, pace=0.02)

    world.model.otherwise = reply
    for _ in range(runs):
        streaming = threading.Semaphore(0)
        with world.screen("go", "--max-requests", str(CHILDREN + 1)) as screen:
            screen.shows("Started")
            for _ in range(CHILDREN):
                assert streaming.acquire(timeout=60)
            times = echo_times(screen, 100)
        figure.samples.append(statistics.quantiles(times, n=20)[-1])
    return [figure]


def huge_texts(world, runs):
    """The reply is on one line. Each key waits for the one before, so the slowest has met the longest stall."""
    reply = Figure("Slowest key echo while a 10 MB reply arrives", "ms", 100)
    taken = Figure("A 10 MB paste, until it is in the prompt", "ms", None)
    paste = Figure("Slowest key echo after it", "ms", 100)
    world.use_home("huge", window=100_000_000)
    for _ in range(runs):
        world.model.will("Ready", Say(("word-" * 200 + " ") * 10_000, pace=0.0002))
        with world.screen("go") as screen:
            screen.shows("Ready")
            screen.type("again\r")
            reply.samples.append(max(echo_times(screen, 150)))
            assert len(world.model.requests[-1].texts(role="assistant")) == 1
        with world.screen() as screen:
            screen.shows("Say what you want done")
            screen.drain(1)
            started = time.perf_counter()
            screen.type("\x1b[200~" + "a line of a log, pasted\n" * 420_000 + "\x1b[201~")
            taken.samples.append(1000 * (screen.shows("[paste 1") - started))
            paste.samples.append(max(echo_times(screen, 20)))
    return [reply, taken, paste]


def live_rows(world, _):
    """1,000 children are writing a reply or waiting for their turn to, and then 1,000 have failed."""
    agents = Figure("Key echo, p95, in an Agents View of 1,000 running agents", "ms", 50)
    inbox = Figure("Key echo, p95, in an Inbox of 1,000 rows", "ms", 50)
    spawn = "import asyncio\nkids = await asyncio.gather(*(rlm('work') for _ in range(1000)))\n"
    fail = "await asyncio.gather(*(each.result() for each in kids), return_exceptions=True)\n"
    # The keys go to the reply box of the selected row, so all the rows stay listed.
    for figure, child, wait, opens, box in (
        (agents, Say("word " * 5000, pace=0.02), "", ("\x1b[B", "Agents"), (" ", "send or steer")),
        (inbox, Fail(400, "It is refused."), fail, ("\x0e", "Inbox"), ("\r", "Optional")),
    ):
        root = cell(f"{spawn}{wait}open('ready', 'w')\nawait asyncio.sleep(500)")
        world.model.otherwise = lambda seen, root=root, child=child: root if name_of(seen) == "root" else child
        world.use_home(f"rows-{len(agents.samples)}")
        with world.screen("go", "--max-agents", "1001") as screen:
            deadline = time.monotonic() + 300
            while not (world.project / "ready").exists():
                assert time.monotonic() < deadline, "The children were never all started."
                screen.drain(0.5)
            (world.project / "ready").unlink()
            screen.drain(10)
            for key, words in (opens, box):
                screen.type(key)
                screen.shows(words, seconds=30)
                screen.drain(1)
            figure.samples.append(statistics.quantiles(echo_times(screen, 100), n=20)[-1])
    return [agents, inbox]


def prefix_share(world, _):
    """A root of 100 steps and four children of 25, with a lesson saved at every tenth."""
    steps = collections.Counter()

    def reply(seen):
        if is_reviewing(seen):
            return CLEAN
        steps[name := name_of(seen)] += 1
        if steps[name] >= (100 if name == "root" else 25):
            return "Done."
        if name == "root" and steps[name] % 20 == 5 and steps[name] < 80:
            return cell(f"await (await rlm('Check part {steps[name]}')).result()")
        if steps[name] % 10 == 0:
            return cell(
                f"rlm.harness.create_memory('{name} {steps[name]}', 'Table {steps.total()} is sorted by date.')"
            )
        return cell(code_of(steps[name]))

    world.model.otherwise = reply
    usage = world.result("go")["usage"]
    assert steps.total() == 200
    figure = Figure("Input tokens that repeat a sent prefix", "%", 95, is_minimum=True)
    figure.samples.append(100 * usage["cache_read"] / usage["input"])
    return [figure]


def checkpoint(world, runs):
    """Each is taken after one file has changed, in a repository of 50,000."""
    root = world.folder / "large"
    for number in range(50_000):
        (path := root / f"package{number // 500}/module{number // 25}/file{number}.py").parent.mkdir(
            parents=True, exist_ok=True
        )
        path.write_text(f"NUMBER = {number}\n" * 50)
    git = functools.partial(subprocess.run, cwd=root, check=True, capture_output=True)
    for words in (["init"], ["add", "."], ["commit", "-m", "all"], ["gc"]):
        git(["git", "-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "gc.auto=0", *words])
    checkpoints = Checkpoints(Home.at(world.home), str(root), CheckpointConfig())

    def timed(work):
        started = time.perf_counter()
        work()
        return 1000 * (time.perf_counter() - started)

    first = Figure("The first checkpoint of 50,000 files", "ms", 10_000)
    first.samples.append(timed(lambda: asyncio.run(checkpoints.take(1))))
    disk = Figure("Its size on disk", "MB", None)
    disk.samples.append(sum(each.stat().st_blocks for each in checkpoints.git_dir.rglob("*")) * 512 / 1e6)
    later = Figure("Each later one", "ms", 2, "`git status`")
    for number in range(2, 3 + 2 * runs):
        path.write_text(f"NUMBER = -{number}\n")
        later.baseline.append(timed(lambda: git(["git", "status"])))
        later.samples.append(timed(lambda: asyncio.run(checkpoints.take(number))))  # noqa: B023
    return [first, disk, later]


def changes(world, runs):
    """From Enter on /diff until the first changed line is drawn."""
    shapes = {"one line": (1, 50, "25"), "2,000 files": (2000, 50, "25"), "100,000 lines": (1, 100_000, "0")}
    times = {}
    for name, (files, lines, ending) in shapes.items():
        world.use_home(f"changes-{files}-{lines}")
        (folder := world.folder / f"changed-{files}-{lines}").mkdir()
        for number in range(files):
            (folder / f"f{number}.py").write_text("".join(f"x = {line}\n" for line in range(1, lines + 1)))
        world.model.will(cell(f"!sed -i 's/{ending}$/&+marker/' *.py"), "Done.")
        world.run("-p", "--cwd", str(folder), "--name", "changed", "go")
        with world.screen("attach", "changed") as screen:
            screen.shows("Done.")
            for _ in range(2 * runs + 1):
                screen.type("/diff")
                screen.drain(1)
                started = time.perf_counter()
                screen.type("\r")
                times.setdefault(name, []).append(1000 * (screen.shows("@@") - started))
                screen.type("\x1b")
                screen.drain(1)
    small = times.pop("one line")
    return [
        Figure(f"Open a diff of {name}", "ms", None, "one of one line", samples=each, baseline=small)
        for name, each in times.items()
    ]


def cost(world, runs):
    """Once each, since the day is the same every time."""
    figures, release = [], bills.unpack_release(world.folder / "release")
    for provider, name, target in (("anthropic", "Anthropic", 0.5), ("openai", "OpenAI", 1)):
        now, before = (bills.measure(provider, code, world.environment) for code in (bills.REPOSITORY, release))
        work, paid = f"A working day on {name}'s rules", [now["paid"]["total"]]
        for against, baseline, most in (
            (f"release {bills.RELEASE}", before["paid"], target),
            ("a cache that never expires", now["ideal"], 1.25),
        ):
            figures.append(Figure(work, "USD", most, against, samples=paid, baseline=[baseline["total"]]))
    return figures


CASES = [
    launch,
    first_launch,
    one_shot,
    step,
    long_run,
    many_lessons,
    many_prompts,
    fan_out,
    idle,
    long_session,
    many_sessions,
    search,
    key_echo,
    huge_texts,
    live_rows,
    prefix_share,
    checkpoint,
    changes,
    cost,
]
