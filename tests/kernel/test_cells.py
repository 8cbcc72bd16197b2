import os
import re
from pathlib import Path

import pytest

from prime_tui.core.commands import RestartKernel
from prime_tui.core.events import CellResult, Note, Notice
from tests.support import bodies, cell, is_gone, until


@pytest.mark.parametrize("fork", [True, False])
async def test_state_persists_whether_the_kernel_is_forked_or_spawned(run, configure, project, fork):
    configure({"kernel.fork": fork})
    await run("import os, asyncio\nx = 1234")
    assert (await run("await asyncio.sleep(0)\nx * 5678, os.getcwd()")).output == f"(7006652, '{project}')"


async def test_python_c_and_subprocess_output_arrive_in_order_and_in_their_own_cell(run):
    code = """
import os, subprocess, sys
print("one"); print("two", file=sys.stderr); os.write(1, b"three\\n")
subprocess.run(["echo", "four"], stdout=sys.stdout); print("five"); _ = os.system("echo six >&2")
"""
    for _ in range(3):
        assert (await run(code)).output.split() == ["one", "two", "three", "four", "five", "six"]


async def test_a_result_comes_after_what_was_printed(run):
    assert (await run("import os\nos.system('echo first')")).output == "first\n0"


async def test_output_streams_while_the_cell_runs(client, session, model, project):
    client.watch()
    model.will(cell("import os, time\nprint('early')\nwhile not os.path.exists('go'): time.sleep(0.01)"), "done")
    await session.prompt("go")

    async def is_shown():
        draft = (await session.view()).draft
        return draft and "early" in draft.output

    await until(is_shown)
    (project / "go").touch()
    assert (await session.result()).outcome == "done"


async def test_a_traceback_shows_the_cell_and_none_of_our_frames(run):
    result = await run("def f():\n    raise KeyError('gone')\nf()")
    assert result.status == "error"
    assert "raise KeyError('gone')" in result.output
    assert result.output.endswith("KeyError: 'gone'")
    assert "IPython" not in result.output
    assert "SyntaxError" in (await run("def (")).output


async def test_a_first_cell_that_awaits_can_fail(run):
    result = await run("import asyncio\nawait asyncio.sleep(0)\n1 / 0")
    assert (result.status, result.output.splitlines()[-1]) == ("error", "ZeroDivisionError: division by zero")


async def test_input_and_exit_do_not_hang_or_end_the_kernel(run):
    assert (await run("x = 1\ninput()")).status == "error"
    assert "SystemExit: 3" in (await run("import sys; sys.exit(3)")).output
    assert (await run("x")).output == "1"


async def test_help_explains_each_preloaded_name(run):
    output = (await run("help(bash); help(edit); help(attach_image)")).output
    assert all(word in output for word in ("background=True", "replace_all", "Look at an image"))


@pytest.mark.parametrize(
    "stuck",
    [
        "await asyncio.Event().wait()",
        "time.sleep(600)",
        "await asyncio.sleep(0)\nwhile True: pass",
        "async def spin():\n    while True: pass\nawait asyncio.gather(spin())",
        "while True:\n    try: time.sleep(600)\n    except KeyboardInterrupt: pass",
        "await bash('sleep 600')",
        "!sleep 600",
    ],
)
async def test_a_stuck_cell_meets_its_deadline_and_the_kernel_survives(run, configure, stuck):
    configure({"kernel.interrupt_grace": 1.5 if "except" in stuck else 30})
    await run("import asyncio, time\nx = 'kept'")
    result = await run(f"print('partial')\n{stuck}", timeout=0.5)
    assert result.status == "timeout"
    assert result.output.startswith("partial")
    assert "variables are intact" in result.output
    assert (await run("x")).output == "'kept'"


async def test_a_cell_that_ignores_interrupts_is_killed_and_the_model_is_told(run, configure, model):
    configure({"kernel.interrupt_grace": 0.1})
    await run("import signal, time\nx = 1")
    result = await run("signal.signal(signal.SIGINT, signal.SIG_IGN)\ntime.sleep(600)", timeout=0.5)
    assert result.status == "timeout"
    assert "was killed" in result.output
    assert "This is a new kernel" in model.last.news
    assert (await run("2")).output == "2"


@pytest.mark.parametrize(
    ("code", "cause"), [("os._exit(7)", "exited with status 7"), ("import ctypes; ctypes.string_at(0)", "SIGSEGV")]
)
async def test_a_dead_kernel_comes_back_and_its_cell_is_not_run_again(run, project, code, cause):
    result = await run(f"import os\nwith open('runs', 'a') as f: f.write('x')\n{code}")
    assert result.status == "died"
    assert cause in result.output
    assert (await run("print(1)")).output == "1"
    assert (project / "runs").read_text() == "x"


async def test_the_model_hears_of_a_kernel_that_died_between_cells(run, session, model, client):
    pid = (await run("import os; os.getpid()")).output
    os.kill(int(pid), 9)
    await until(lambda: client._store.read(lambda db: db.inbox.pending(session.id)))
    assert (await run("2")).output == "2"
    assert "was ended by SIGKILL" in model.last.said


async def test_kernels_come_back_after_their_launcher_is_killed(run):
    assert (await run("import os, time\nos.kill(os.getppid(), 9); time.sleep(60)")).status == "died"
    assert (await run("3")).output == "3"


async def test_restart_gives_a_new_kernel_and_ends_what_the_old_one_left_running(run, session, model):
    stray = (await run("x = 1\n!sleep 600 >/dev/null & echo $!")).output
    await session.command(RestartKernel())
    await until(lambda: bodies(session, Notice))
    assert is_gone(stray)
    assert (await run("'x' in dir()")).output == "False"
    assert any("the user restarted it" in note.text for note in await bodies(session, Note))


async def test_huge_output_keeps_its_head_and_tail_and_spills_the_rest(run):
    result = await run("print('HEAD')\nfor _ in range(200): print('x' * 1_000_000)\nprint('3 failed')")
    assert result.output.startswith("HEAD")
    assert result.output.endswith("3 failed")
    assert len(result.output) < 31_000
    spill = Path(re.search(r"at least .* the first 10,000,000 are in (\S+) \.\.\.\]", result.output)[1])
    assert 10_000_000 <= spill.stat().st_size <= 12_000_000
    assert spill.stat().st_mode & 0o077 == 0


async def test_long_output_is_spilled_whole(run):
    output = (await run("for i in range(20_000): print(i)")).output
    spill = Path(re.search(r"all of it is in (\S+)", output)[1])
    assert spill.read_text().split() == [str(i) for i in range(20_000)]
    before, first, last, call, after = re.search(
        r"(\d+)\n.* lines (\d+)-(\d+) .*\n.*: (read.*)]\n(\d+)", output
    ).groups()
    assert (int(first), int(last)) == (int(before) + 2, int(after))
    assert (await run(call)).output.startswith(f"{first}|{int(before) + 1}\n")


async def test_a_result_between_progress_bars_is_kept(run):
    bar = "for n in range(400): print(f'\\r{n:>3} ' + '#' * 200, end='', flush=True)\nprint()\n"
    assert (await run(f"{bar}print('result')\n{bar}")).output == f"399 {'#' * 200}\nresult\n399 {'#' * 200}"


@pytest.mark.parametrize(("library", "size"), [("CDLL", 2), ("CDLL", 3_000_000), ("PyDLL", 500_000)])
async def test_output_from_c_arrives_with_its_cell(run, library, size):
    output = (await run(f"import ctypes\nctypes.{library}(None).puts(b'x' * {size} + b'!')\nprint('next')")).output
    assert output.endswith("xx!\nnext")


async def test_control_codes_and_broken_text_are_cleaned(run):
    result = await run(r"print('\x1b[31mred\x1b[0m\x1b]0;title\x07 \ud800'); print('10%\r100%')")
    assert result.output == "red ?\n100%"


async def test_forked_kernels_do_not_share_random_numbers(run, client, project):
    code = "import random; random.random()"
    assert (await run(code)).output != (await run(code, on=await client.create(project))).output


async def test_results_are_not_kept_alive_by_ipython(run):
    await run("import weakref\nclass Big: pass\nbig = Big(); ref = weakref.ref(big)\nbig")
    assert (await run("del big\nref()")).output == ""


async def test_a_host_call_that_is_never_answered_times_out_and_unknown_ones_fail(run):
    await run("from prime_repl import bridge")
    assert "no call named nonsense" in (await run("await bridge.call('nonsense')")).output
    code = """
bridge.DEADLINE_SECONDS = 0.1
get_ipython().kernel.control_handlers[bridge.REPLY] = lambda *_: None
bash.jobs()
"""
    assert "TimeoutError: The host did not answer job.list" in (await run(code)).output


async def test_interrupting_a_cell_keeps_its_output_and_the_kernel(session, model, project, run):
    model.will(cell("import time\nx = 5\nprint('so far')\nopen('started', 'w').close()\ntime.sleep(600)", "x = 6"))
    await session.prompt("go")
    await until((project / "started").exists)
    await session.interrupt()
    assert (await session.result()).outcome == "interrupted"
    first, second = await bodies(session, CellResult)
    assert (first.status, second.status) == ("interrupted", "skipped")
    assert first.output.startswith("so far")
    assert (await run("x")).output == "5"


async def test_an_interrupt_that_lands_in_ipythons_own_code_does_not_end_the_kernel(run):
    await run("""
import asyncio, os, signal
ipython = get_ipython()
show = ipython.showtraceback
ipython.showtraceback = lambda *a, **k: (os.kill(os.getpid(), signal.SIGINT), show(*a, **k))
""")
    assert (await run("await asyncio.sleep(0)\n1 / 0")).status == "error"


async def test_output_is_not_left_behind_by_a_flush_that_another_thread_has_begun(run):
    """ipykernel's control thread flushes after each reply to a host call, just as the cell goes on."""
    code = """
import sys, threading
stream, begun = sys.stdout._stream, threading.Event()
stream.flush_interval, flush = 600, stream.flush
stream.flush = lambda: (begun.set(), threading.Event().wait()) if threading.current_thread().name == "slow" else flush()
print("printed")
threading.Thread(target=sys.stdout.flush, name="slow", daemon=True).start()
begun.wait()
"""
    assert (await run(code)).output == "printed\nTrue"
