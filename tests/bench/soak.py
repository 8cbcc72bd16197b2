"""`make soak`: one root, 633 children in 149 waves, 23 million output tokens, and the screen open throughout."""

import argparse
import collections
import contextlib
import itertools
import json
import random
import resource
import sqlite3
import statistics
import sys
import time
from dataclasses import dataclass

import psutil

from tests.bench.world import World, family, megabytes
from tests.support import cell
from tests.support.agents import name_of
from tests.support.lessons import CLEAN, is_refining, is_reviewing, memory

WAVES, CHILDREN, OUTPUT_TOKENS = 149, 633, 23_000_000
STEPS_PER_CHILD = 3
LIVE_KERNELS = 200
FLAT = {
    "host_mb": 1.05,
    "all_mb": 1.25,
    "files": 1.1,
    "threads": 1.25,
    "seconds_per_child": 1.5,
    "cpu_per_child": 1.25,
    "store_per_text": 1.25,
}
"""How much each may grow, from the second fifth of the run to the last."""


@dataclass
class Sample:
    host_mb: float
    all_mb: float
    files: int
    threads: int
    seconds_per_child: float
    cpu_per_child: float
    store_per_text: float


def wave_sizes():
    sizes = [(7, 1, 4, 5, 3, 6, 2)[wave % 7] for wave in range(WAVES)]
    for wave in itertools.islice((each for each in range(WAVES) if sizes[each] < 7), CHILDREN - sum(sizes)):
        sizes[wave] += 1
    return sizes


class Soak:
    def __init__(self, world, scale):
        self.samples = []
        self.counts = collections.Counter()
        self.screen = None
        self._world = world
        self._sizes = wave_sizes() * scale
        self._started = self._cpu = 0
        chance = random.Random(1)
        words = ["".join(chance.choices("abcdefghijklmnop", k=chance.randint(2, 9))) for _ in range(5000)]
        length = 4 * OUTPUT_TOKENS // CHILDREN // STEPS_PER_CHILD
        self._texts = itertools.cycle([" ".join(chance.choices(words, k=length // 6))[:length] for _ in range(97)])

    def __call__(self, seen):
        if is_reviewing(seen):
            return CLEAN
        if is_refining(seen):
            return json.dumps({"edits": [memory(f"wave {len(self.samples)}", f"Wave {len(self.samples)} was sorted.")]})
        if seen.system.startswith("You keep the working notes"):
            return "Waves go on."
        if name_of(seen) != "root":
            return (
                cell("data = list(range(1000))", text=next(self._texts))
                if len(seen.results) < STEPS_PER_CHILD
                else "Done."
            )
        return self._next_wave()

    def _next_wave(self):
        wave = self.counts["waves"]
        if 0 < wave <= len(self._sizes):
            self._sample(self._sizes[wave - 1])
        self.counts["waves"] += 1
        self._started = time.perf_counter()
        if wave >= len(self._sizes):
            return (
                cell("await rlm_heartbeat.delete('beat'); await refine.wait()")
                if wave == len(self._sizes)
                else "Soak-finished"
            )
        lines = [
            "await rlm_heartbeat.create('Check.', '20s', 'beat')" * (wave == 0),
            "await refine.run()" * (wave % 10 == 9),
            f"kids = [await rlm('work') for _ in range({self._sizes[wave]})]",
            f"print({wave}, [await each.result() for each in kids] * 100)",
        ]
        return cell("\n".join(lines))

    def _sample(self, children):
        seconds, processes = time.perf_counter() - self._started, family(self.screen.process.pid)
        host = processes[0].children()[0]
        cpu_before, self._cpu = self._cpu, sum(host.cpu_times()[:2])
        text = 4 * self._world.model.output_counted
        store = (self._world.home / "store.db").stat().st_size
        self.samples.append(
            Sample(
                host.memory_info().rss / 1e6,  # PSS would move with whatever else on the machine shares its libraries.
                megabytes(processes),
                host.num_fds(),
                host.num_threads(),
                seconds / children,
                (self._cpu - cpu_before) / children,
                store / text,
            )
        )
        if len(self.samples) % 50 == 0:
            print(f"wave {len(self.samples)} of {len(self._sizes)}: {self.samples[-1].host_mb:.0f} MB", file=sys.stderr)


def soak(world, scale):
    world.use_home("soak", window=64_000)  # A child fits in it, and the root does not.
    world.model.otherwise = run = Soak(world, scale)
    started = time.perf_counter()
    with world.screen("go", "--max-agents", str(CHILDREN * scale + 1)) as run.screen:
        run.screen.shows("Soak-finished", seconds=1800 * scale)
        run.screen.drain(2)
    with contextlib.closing(sqlite3.connect(world.home / "store.db")) as db:
        [(ledger, output, estimated)] = db.execute("select sum(input + output), sum(output), sum(estimated) from usage")
        events = dict(db.execute("select type, count(*) from events group by 1"))
        [(answered,)] = db.execute("select count(*) from outcomes where json_extract(body, '$.outcome') = 'done'")
        [(applied,)] = db.execute("select count(*) from versions where status = 'applied'")
    print(
        f"{answered:,} children in {len(run.samples):,} waves, {output:,} output tokens, {events['compacted']} compactions, "
        f"{events['beat']} beats and {applied} refinements, in {time.perf_counter() - started:,.0f} s.\n"
        f"The ledger has {ledger:,} tokens and the server counted {world.model.tokens_counted:,}."
    )
    faults = ["the ledger"] * (ledger != world.model.tokens_counted or estimated > 0) + ["children"] * (
        answered != CHILDREN * scale
    )
    fifth = len(run.samples) // 5
    for name, most in FLAT.items():
        fifths = [
            statistics.median(getattr(each, name) for each in run.samples[n * fifth : (n + 1) * fifth])
            for n in range(5)
        ]
        print(f"  {name:<18}", *(f"{each:9.2f}" for each in fifths))
        faults += [name] * (fifths[-1] > most * fifths[1])
    return faults


def many_kernels(world):
    """Each child waits in a cell until all have started, so that no kernel can be unloaded."""
    world.use_home("kernels")
    found = {}
    wait = "import asyncio, os\nopen(f'up-{os.getpid()}', 'w').close()\nwhile not os.path.exists('go'): await asyncio.sleep(1)\n(await rlm.usage()).own.requests"

    def reply(seen):
        if name_of(seen) != "root":
            return cell(wait) if seen.is_first else seen.results[0]
        if seen.is_first:
            return cell(
                f"kids = [await rlm('wait') for _ in range({LIVE_KERNELS})]\nsum([int(await each.result()) for each in kids])"
            )
        return seen.results[0]

    world.model.otherwise = reply
    process, deadline = world.start("-p", "go"), time.monotonic() + 300
    psutil.Process(process.pid).rlimit(resource.RLIMIT_NOFILE, (1024, 1024))
    try:
        while (
            len(list(world.project.glob("up-*"))) < LIVE_KERNELS
            and process.poll() is None
            and time.monotonic() < deadline
        ):
            time.sleep(0.5)
        found = {"files": psutil.Process(process.pid).num_fds(), "MB": round(megabytes(family(process.pid)))}
        alive = sum(psutil.pid_exists(int(each.name[3:])) for each in world.project.glob("up-*"))
        (world.project / "go").touch()
        answer = process.communicate(timeout=300)[0].decode().strip()
    finally:
        process.kill()
    print(f"{alive} kernels at once under a limit of 1,024 files: {found}")
    return [f"{alive} kernels, which answered {answer[-300:]}"] * ((alive, answer) != (LIVE_KERNELS, str(LIVE_KERNELS)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=int, default=1, help="0 runs only the 200 kernels")
    scale, world = parser.parse_args().scale, World()
    try:
        faults = (soak(world, scale) if scale else []) + many_kernels(world)
    finally:
        world.close()
    raise SystemExit(f"Failed: {', '.join(faults)}." if faults else 0)
