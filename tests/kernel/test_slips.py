"""A model's usual slips cost no turn."""

import pytest

from tests.support import Fail, cell
from tests.support.agents import cast

MEET = "'touch {0}; until [ -e {1} ]; do sleep 0.01; done; echo {0}'"
BOTH = f"{MEET.format('a', 'b')}, {MEET.format('b', 'a')}"


async def test_calls_run_without_await(run, project):
    cases = {
        "print(bash('echo hi'))": "hi",
        "bash('echo one')\nbash('true')\nbash('echo two')": "one\ntwo",
        "r = bash('echo hi; exit 3')\nr.stdout, r.stderr, r.returncode, 'hi' in r, r.split(), r[:1]": (
            "('hi\\n', '', 3, True, ['hi'], 'h')"
        ),
        "done = edit('a.txt', '', 'text')\n!cat a.txt": "created a.txt: +1 -0\ntext",
        "def sh(command):\n    return bash(command).output\nsh('echo in')": "'in\\n'",
        "def start(command):\n    return bash(command)\nprint(start('echo out'))": "out",
        "results = [bash(f'echo {n}') for n in (1, 2)]\nfor each in results: print(each)": "1\n2",
        "await bash('true')\nr = bash('echo mixed')\nprint(repr(r), r.output[:1], sorted([r], key=id)[0])": "mixed m mixed",
        "sorted(rlm.usage())[0]": "'descendants'",
        "from concurrent.futures import ThreadPoolExecutor\nThreadPoolExecutor().submit(lambda: bash('echo t').output).result()": "'t\\n'",
        "kept = bash('echo later')": "",
        "await kept": "later",
        "await asyncio.create_task(kept)": "later",
        f"both = [bash(c) for c in ({BOTH})]": "",
        "await asyncio.gather(*both)": "[a, b]",
        "r = bash('echo new > z')\nr = bash('cat z')\nawait r": "new",
        "def twice():\n    start('echo 2')\ntwice()": "2",
    }
    assert {code: (await run(code)).output for code in cases} == cases
    failed = await run("edit('a.txt', 'missing', '')\nopen('went on', 'w')")
    assert (failed.status, (project / "went on").exists()) == ("error", False)


@pytest.mark.parametrize(
    "code",
    [
        f"await asyncio.gather(*map(bash, [{BOTH}]))",
        f"calls = [bash(c) for c in ({BOTH})]\nprint(end='' * len(calls))\nawait asyncio.gather(*calls)",
        f"calls = []\nfor c in ({BOTH}): calls.append(bash(c))\n[await t for t in [asyncio.create_task(c) for c in calls]]",
        f"x, y = ({BOTH})\nx, y = bash(x), bash(y)\nawait asyncio.gather(x, y)",
        f"class o: pass\nx, y = ({BOTH})\no.x = bash(x)\no.y = bash(y)\nawait asyncio.gather(o.x, o.y)",
        f"calls = {{c: bash(c) for c in ({BOTH})}}\nawait asyncio.gather(*calls.values())",
    ],
)
async def test_calls_that_are_gathered_still_run_side_by_side(run, code):
    assert (await run(code, timeout=30)).output == "[a, b]"


async def test_functions_that_use_no_kernel_call_are_compiled_as_written(run):
    assert (await run("def f(history): history.pop().merge()\nf.__code__.co_names")).output == "('pop', 'merge')"


async def test_event_loops_can_be_run_from_a_cell_and_from_project_code(run, project):
    (project / "app.py").write_text("from asyncio import run, sleep\ndef main(): return run(sleep(0, 'app'))")
    code = """
import app
print(app.main(), await asyncio.sleep(0, 'cell'), asyncio.run(bash('echo run')))
print(asyncio.get_event_loop().run_until_complete(asyncio.sleep(0, 'same')))
print(asyncio.new_event_loop().run_until_complete(asyncio.sleep(0, 'new')))
await asyncio.create_task(asyncio.sleep(0, 'after'))
"""
    assert (await run(code)).output == "app cell run\nsame\nnew\n'after'"


@pytest.mark.parametrize("stuck", ["bash('sleep 600')", "asyncio.run(asyncio.sleep(600))"])
async def test_a_call_without_await_meets_the_deadline(run, configure, stuck):
    configure({"kernel.interrupt_grace": 30})
    await run("x = 1")
    assert "variables are intact" in (await run(stuck, timeout=0.5)).output
    assert (await run("await asyncio.sleep(0, x)")).output == "1"


@pytest.mark.parametrize("method", ["spawn", "forkserver", "fork"])
async def test_process_pools_run_a_cells_functions(run, method):
    code = f"""
import dataclasses, multiprocessing, threading
from concurrent.futures import ProcessPoolExecutor
@dataclasses.dataclass
class Point: x: int
SCALE, lock = 2, threading.Lock()
def locked(): return lock
def begin():
    global offset
    offset = 1
def work(n): return Point(math.floor(n * SCALE) + offset)
context = multiprocessing.get_context('{method}')
pool = context.Pool(1, begin)
print(pool.map(work, [1, 2]) == [Point(3), Point(5)])
with ProcessPoolExecutor(1, context, begin) as executor: print(executor.submit(work, 3).result())
"""
    assert (await run(code, timeout=60)).output.endswith("True\nPoint(x=7)")
    assert "Start a new pool" in (await run("def late(n): pass\npool.map(late, [1])", timeout=60)).output


async def test_a_guessed_name_gets_one_line_that_says_what_to_use(run):
    guesses = {"grep('a', '.')": "!grep", "write_file('a', 'b')": "%%writefile", "await web_search('a')": "web.search"}
    for code, advice in guesses.items():
        [line] = (await run(code)).output.splitlines()
        assert advice in line
    assert (await run("input('Sure?')")).output.endswith("await ask_user(question, options)")
    assert (await run("print(task)")).output.endswith("name 'task' is not defined")


async def test_help_is_short(run):
    for subject in ("rlm", "bash", "rlm.harness", "history", "'%%edit'", "json.JSONDecoder", ""):
        output = (await run(f"help({subject})")).output
        assert 100 < len(output) < 3500, output
        assert not any(noise in output for noise in ("__dict__", "Help on", "Methods defined", " |  ")), output
    assert (await run("help(edit)")).output.startswith("await edit(path, old_str, new_str, *, replace_all=False)\n")


async def test_spawn_and_collect_give_answers_in_order_with_a_failure_in_its_place(session, model, ask, project):
    code = "a = await rlm.spawn('t', name='a')\nb = rlm.spawn('t', name='b')\nprint(rlm.collect(), a.path, b.branch)\nawait rlm.collect(['b', a])"
    model.otherwise = cast(root=[cell(code)], b=[Fail(400, "no good")])
    await ask(session)
    first, second = model.last.results[0].splitlines()
    assert first.startswith("['a done', ChildFailed(")
    assert first.endswith(f"] {project} None")
    assert ("ChildFailed(" in second, second.endswith(", 'a done']")) == (True, True)
