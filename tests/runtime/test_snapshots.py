import pytest

from prime_tui.api import Client, Options
from prime_tui.core.commands import RestartKernel
from prime_tui.core.events import Note, Notice
from tests.support import Gate, Say, bodies, cell, is_gone, until
from tests.support.agents import cast, requests_of


@pytest.fixture
def reload(client, session):
    """End the owner's hold on the session, as leaving does."""
    return lambda which=session: client._owner.release(which.id)


def snapshots(home, session):
    return sorted((home.session_dir(session.id) / "snapshots").glob("*.snapshot"), key=lambda path: int(path.stem))


async def told(session):
    return [note.text for note in await bodies(session, Note) if note.topic == "kernel"][-1]


async def test_variables_functions_classes_and_imports_come_back_live_and_shared(run, reload, session):
    await run("""
import dataclasses, enum, os, sys, xml.dom.minidom
from collections import Counter as Tally
x = 1
def f(y=2): return x + y
def counter():
    n = 0
    def up():
        nonlocal n; n += 1
    return up, lambda: n
up, read = counter()
@dataclasses.dataclass
class Point:
    a: int
    def scaled(self): return self.a * x
class Sub(Point):
    def scaled(self): return super().scaled() + 1
Colour = enum.Enum("Colour", "RED")
p, red, shared = Sub(3), Colour.RED, [0]
holder = {"same": shared}
os.mkdir("lib"); os.chdir("lib"); sys.path.append("/somewhere")
""")
    await reload()
    result = await run("""
import inspect
x = 10; up(); shared.append(1)
print(f(), read(), p.scaled(), isinstance(p, Point), red is Colour.RED, holder, Tally("aa")["a"], xml.dom.minidom.__name__)
print(inspect.getsource(f).strip(), os.path.basename(os.getcwd()), "/somewhere" in sys.path)
""")
    assert result.output.splitlines() == [
        "12 1 31 True True {'same': [0, 1]} 2 xml.dom.minidom",
        "def f(y=2): return x + y lib True",
    ]
    assert "after your last cell. All of them came back." in await told(session)


async def test_files_sockets_and_processes_are_never_saved_and_the_model_is_told_which(run, reload, session, project):
    await run("""
import socket, subprocess, tempfile
with open("a.txt", "w") as closed: closed.write("precious")
class Box: pass
box = Box(); box.inside = {"deep": [open("a.txt")]}
sock, proc, folder, lazy, fine = socket.socket(), subprocess.Popen(["true"]), tempfile.TemporaryDirectory(), (n for n in "a"), 7
""")
    await reload()
    assert (
        await run("fine, [n for n in ('closed', 'box', 'sock', 'proc', 'folder', 'lazy') if n in dir()]")
    ).output == "(7, [])"
    note = await told(session)
    assert all(
        each in note
        for each in ("closed (it holds a file)", "box (it holds a file)", "proc (it holds a Popen)", "lazy (")
    )
    assert (project / "a.txt").read_text() == "precious"


async def test_a_value_that_fails_to_restore_loses_nothing_else_and_touches_no_file(
    run, reload, session, project, home
):
    (project / "a.txt").write_text("precious")
    (project / "vanishing.py").write_text("class Thing: pass")
    await run("""
import os, vanishing
class Reopens:
    def __reduce__(self): return open, ("a.txt", "w")
class Spawns:
    def __reduce__(self): return os.system, ("touch spawned",)
class Fussy:
    def __setstate__(self, state): raise RuntimeError("no")
shared, fussy = ["text"], Fussy(); fussy.a = 1
mixed = [shared, vanishing.Thing(), Reopens()]
spawns, holds_fussy, after = Spawns(), [fussy], {"text": shared}
""")
    await reload()
    (project / "vanishing.py").unlink()
    result = await run(
        "after['text'] is shared, [n for n in ('mixed', 'vanishing', 'spawns', 'fussy', 'holds_fussy') if n in dir()]"
    )
    assert result.output == "(True, [])"
    assert "vanishing (ModuleNotFoundError" in await told(session)
    assert ((project / "a.txt").read_text(), (project / "spawned").exists()) == ("precious", False)
    await run("class Late:\n    def __setstate__(self, state): 1 / 0\nlate = Late(); late.a = 1")
    await reload()
    await run("1")
    kept = [path.read_bytes() for path in sorted(snapshots(home, session)[0].parent.glob("*.unrestored"))]
    assert sorted(b"Late" in each for each in kept) == [False, True]


async def test_a_dead_kernel_is_restored_and_the_model_hears_how_old_that_is(run, session, home, model):
    await run("x = 1")
    await until(lambda: snapshots(home, session))
    await run("x = 2\nimport os; os._exit(1)")
    assert "before your last 1 cell" in model.last.news
    assert (await run("x")).output == "1"


async def test_a_damaged_snapshot_falls_back_to_the_one_before(run, reload, session, home):
    for value in (1, 2, 3):
        await run(f"x = {value}")
        await reload()
    older, newest = snapshots(home, session)
    newest.write_bytes(newest.read_bytes()[:-20])
    assert (await run("x")).output == "2"
    assert older.stat().st_mode & 0o077 == 0


async def test_saving_is_bounded_in_size_and_no_cell_waits_for_it(run, reload, session, configure, project, home):
    configure({"kernel.snapshot_limit_mb": 1, "kernel.snapshot_timeout": 600})
    await run("""
import os, time
class Slow:
    def __reduce__(self): open("saving", "w").close(); [time.sleep(0.01) for _ in iter(lambda: os.path.exists("go"), True)]; raise TypeError("slow")
small, huge, slow = 1, b"x" * 2_000_000, Slow()
""")
    await until((project / "saving").exists)
    assert (await run("del slow; small")).output == "1"
    assert snapshots(home, session) == []
    (project / "go").touch()
    await until(lambda: snapshots(home, session))
    await reload()
    await run("small")
    assert "huge (it is too large to save)" in await told(session)


async def test_child_and_job_handles_work_after_a_reload(session, model, ask, reload):
    model.otherwise = cast(
        root=[
            cell(
                "a = await rlm('t', name='a', context={'n': [1]})\njob = bash('echo hi', background=True)\nawait job; await a.result()"
            )
        ],
        a=[cell("n.append(2)"), "first", cell("n"), "second"],
    )
    await ask(session)
    await reload()
    model.will(cell("await agent_message.send('more', 'child', 'a')\nawait a.result(), job.tail()"))
    await ask(session)
    assert model.last.results[-1] == "('second', 'hi')"
    assert requests_of(model, "a")[-1].results[-1] == "[1, 2]"


async def test_the_context_is_read_again_rather_than_saved(run, reload, client, project, home):
    (project / "big.txt").write_text("x" * 3_000_000)
    session = await client.create(project, Options(context=str(project / "big.txt")))
    await run("text = context", on=session)
    await reload(session)
    assert snapshots(home, session)[0].stat().st_size < 10_000
    assert (await run("text is context, len(text)", on=session)).output == "(True, 3000000)"


async def test_the_replies_of_a_map_that_was_cut_short_come_back(session, model, reload, run):
    model.will(cell("await rlm.map(['a', 'b'], concurrency=1)"), "paid for", Say("slow", gate=(gate := Gate())))
    await session.prompt("go")
    await until(gate.reached.is_set)
    await reload()
    assert (await run("rlm.last_map")).output == "['paid for', None]"


async def test_a_restart_by_the_user_is_a_clean_start(run, session, home, reload):
    await run("x = 1")
    await reload()
    await session.command(RestartKernel())
    await until(lambda: bodies(session, Notice))
    assert (await run("'x' in dir()")).output == "False"


async def test_an_idle_agent_unloads_unless_it_has_a_job_and_loads_again_unnoticed(
    home, configure, project, model, run
):
    configure({"kernel.unload_after": 0.3})
    async with Client.open(home) as client:
        serving, session = await client.create(project), await client.create(project)
        await run("await bash('sleep 600', service=True)", on=serving)
        pid = (await run("import os\nx = 5\nos.getpid()", on=session)).output

        async def is_let_go():
            return (await session.info()).state == "inactive" and await session.owner_pid() is None

        await until(is_let_go)
        assert (is_gone(pid), (await serving.info()).state) == (True, "idle")
        assert (await run("x", on=session)).output == "5"


@pytest.mark.parametrize("limit", [{"kernel.max_live": 2}, {"kernel.max_memory_mb": 330}])
async def test_the_least_recently_used_kernel_goes_first_when_there_are_too_many(
    client, project, run, configure, limit, monkeypatch
):
    monkeypatch.setattr("prime_tui.runtime.ownership.owner._SWEEP_SECONDS", 0.2)
    configure(limit | {"kernel.snapshot_limit_mb": 1})
    code = "import os\nballast = globals().get('ballast') or b'x' * 120_000_000\nos.getpid()"
    first, second, third = [await client.create(project) for _ in range(3)]
    pids = []

    def runner_of(session):
        return client._owner._trees[session.id].runners[session.id]

    for each in (first, second, first, third):
        pids.append((await run(code, on=each)).output)
        await until(lambda each=each: runner_of(each).idle_since)  # Its use is dated a moment after its result.
        if len(pids) == 3:
            runner_of(second).poke()  # As the feed does when it repeats a change. That is no use.
    await until(lambda: is_gone(pids[1]))
    assert (is_gone(pids[0]), is_gone(pids[3])) == (False, False)


async def test_cached_functions_come_back_and_cycles_or_depth_cost_only_themselves(run, reload, session):
    await run("""
import functools, math, sys
@functools.lru_cache(maxsize=7)
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
class Node:
    def __init__(self, n): self.n, self.near = n, set()
    def __hash__(self): return hash(self.n)
    def __setstate__(self, state): vars(self).update(state, pi=math.pi)
    @functools.cached_property
    def double(self): return 2 * self.n
a, b, alone, chain = Node(1), Node(2), Node(3), None
a.near.add(b); b.near.add(a)
sys.setrecursionlimit(10**6)
for _ in range(100_000): chain = [chain]
""")
    await reload()
    assert (
        await run("fib(20), fib.cache_info().maxsize, alone.double, alone.pi > 3, 'a' in dir()")
    ).output == "(6765, 7, 6, True, False)"
    assert "chain (" in await told(session)


async def test_a_restore_does_not_run_a_project_scripts_commands_again(run, reload, project):
    (project / "script.py").write_text("import subprocess; subprocess.run('echo ran >> log', shell=True)")
    await run("import script")
    await reload()
    await run("1")
    assert (project / "log").read_text() == "ran\n"


async def test_what_a_background_task_did_after_the_last_cell_is_saved_on_leaving(run, reload, session, home, project):
    await run("""
import asyncio, os
found = []
async def later():
    while not os.path.exists("go"): await asyncio.sleep(0.01)
    found.append(1); open("done", "w").close()
_ = asyncio.ensure_future(later())
""")
    await until(lambda: snapshots(home, session))
    (project / "go").touch()
    await until((project / "done").exists)
    await reload()
    assert (await run("found")).output == "[1]"


async def test_a_value_that_is_too_slow_to_save_costs_only_itself(run, reload, session, configure):
    configure({"kernel.snapshot_timeout": 6})
    await run("import time\nclass Slow:\n    def __reduce__(self): time.sleep(600)\nslow, small = Slow(), 1")
    await reload()
    assert ((await run("small")).output, "slow (it is too slow to save)" in await told(session)) == ("1", True)
