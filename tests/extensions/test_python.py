import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from prime_tui.api import FeatureEvent, Notice, Options
from prime_tui.api.slash_commands import COMMANDS, parse_in, send_line
from prime_tui.core.commands import Stop
from prime_tui.runtime.extensions.modules import KERNEL_NAMES
from tests.support import bodies, cell, until

EXAMPLES = Path(__file__).parents[2] / "docs/examples"
GREETER = """
    @kernel_call
    def greet(session, name, times=1):
        "Greet someone."
        print("this must not reach standard output")
        if not name:
            raise Refuse("Say whom.")
        return ["{word} " + name] * times
"""


@pytest.fixture
def example(home):
    def install(name):
        (home.config_dir / "extensions").mkdir(exist_ok=True)
        shutil.copy(EXAMPLES / f"{name}.py", home.config_dir / "extensions")

    return install


async def test_a_kernel_call_is_offered_and_reloaded_in_a_running_kernel(extension, run, model):
    await run("kept = 1")
    extension(GREETER.format(word="hello"))
    assert (await run("await greet('Ada', times=2), kept")).output == "(['hello Ada', 'hello Ada'], 1)"
    assert "- `await greet(name, times=1)` Greet someone." in model.last.said
    assert "ValueError: Say whom." in (await run("await greet('')")).output
    path = extension(GREETER.format(word="goodbye"))
    assert (await run("print(greet('Ada'))")).output == "['goodbye Ada']"
    path.unlink()
    assert (await run("await greet('Ada')")).status == "error"
    assert "no longer add any function" in model.last.said


@pytest.mark.parametrize(
    ("code", "why"),
    [
        ("def broken(:", "SyntaxError"),
        ("\nimport no_such_package", "ModuleNotFoundError at line 3"),
        ("raise SystemExit(1)", "SystemExit"),
        ("@on('before_cell')\ndef f(event): pass", "as in @on(BeforeCell)"),
        ("@command\ndef f(): pass", "write f as f(session, argument)"),
        ("@kernel_call\ndef f(a, b): pass", "must be `session`"),
        ("@kernel_call\ndef bash(session): pass", "already has a bash"),
    ],
)
async def test_a_broken_extension_is_named_and_left_out(code, why, extension, session, model, ask):
    extension(code, "bad")
    extension("@on(BeforePrompt)\ndef add(event): return 'from the good one'", "good")
    model.otherwise = "done"
    assert (await ask(session)).outcome == (await ask(session)).outcome == "done"
    [notice] = await bodies(session, Notice)
    assert ("bad.py" in notice.text, why in notice.text, "from the good one" in model.last.said) == (True,) * 3
    assert [(e.name, e.is_in_force) for e in await session.extensions.listing(())] == [("bad", False), ("good", True)]


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ("1 / 0", "raised ZeroDivisionError at line 3"),
        ("import sys; sys.exit()", "SystemExit"),
        ("import threading; threading.Event().wait(5)", "took over 0.2 s"),
        ("return False", "returned False"),
    ],
)
async def test_a_guard_that_fails_refuses(body, why, extension, run):
    extension(f"@on(BeforeCell, timeout={0.2 if 'wait' in body else 60})\ndef check(event): {body}")
    result = await run("1")
    assert (result.status, why in result.output) == ("skipped", True), result.output


async def test_a_call_that_fails_or_returns_no_json_raises_in_the_cell(extension, run):
    extension("@kernel_call\nasync def odd(session, n): return {1 / n}")
    assert "mine.odd raised ZeroDivisionError" in (await run("await odd(0)")).output
    assert "returned {1.0}, which is not JSON" in (await run("await odd(1)")).output


async def test_the_names_that_an_extension_cannot_take_are_the_kernels_own(run):
    code = "from prime_repl.namespace import _kernel_calls; print(*_kernel_calls)"
    assert {*(await run(code)).output.split(), "context"} - {"help"} == KERNEL_NAMES


async def test_a_built_in_command_wins_a_clash(extension, session):
    extension("@command\ndef stop(session, argument): pass")
    assert await parse_in(session, "/stop") == Stop()
    assert (await session.extensions.listing(COMMANDS))[0].problems == (
        "The built-in /stop wins over this one. Rename it.",
    )


async def test_an_installed_package_adds_an_extension_by_its_entry_point(write, run, tmp_path, monkeypatch):
    write(tmp_path / "site/sums.py", "from prime_tui.extensions import *\n@kernel_call\ndef two(session): return 2")
    write(tmp_path / "site/sums-1.dist-info/METADATA", "Name: sums\nVersion: 1")
    write(tmp_path / "site/sums-1.dist-info/entry_points.txt", "[prime_tui]\nsums = sums")
    monkeypatch.syspath_prepend(tmp_path / "site")
    assert (await run("await two()")).output == "2"


async def test_extensions_work_headless_and_keep_out_of_standard_output(extension, example, command, model, project):
    extension(GREETER.format(word="hello"))
    example("todo_list")
    model.will(cell("await greet('x'); await add_todo('Rename it')"), "done", "Renamed.")
    status, out, _ = await command("--mode=json", "go")
    assert (status, [json.loads(line) for line in out.splitlines()][-1]["answer"]) == (0, "done")
    assert (await command("-p", "/todo"))[:2] == (0, "1. Rename it\n")
    assert (await command("-p", "/todo 1"))[:2] == (0, "Renamed.\n")
    assert await command("-p", "/todo 2") == (1, "", "prime-tui: /todo 2: There is no item 2.\n")


async def test_the_todo_example_queues_like_any_command(example, session, model, project):
    example("todo_list")
    (project / "TODO.txt").write_text("Rename it\n")
    model.will("Renamed.")
    await send_line(session, "/todo", queued=True)
    await send_line(session, "/todo 1", queued=True)
    await until(lambda: model.requests)
    assert [e.text for e in await bodies(session, FeatureEvent)] == ["/todo: 1. Rename it", "/todo: sent a prompt"]
    assert "Do this now: Rename it" in model.last.said


async def test_the_ruff_example(example, client, run, model, project, monkeypatch):
    (tools := project.parent / "bin").mkdir()
    (tools / "ruff").symlink_to(Path(sys.executable).with_name("ruff"))
    monkeypatch.setenv("PATH", f"{tools}{os.pathsep}{os.environ['PATH']}")
    example("ruff_after_edits")
    await run("open('a.py', 'w').write('import os\\nx=1')", on=await client.create(project))
    assert (project / "a.py").read_text() == "import os\n\nx = 1\n"
    assert "a.py:1:8: F401" in model.last.news


async def test_the_protected_paths_example(example, run, model):
    example("protected_paths")
    assert "uv.lock is protected" in (await run("!rm uv.lock")).output
    await run("open('uv.' + 'lock', 'w').close()")
    assert "You changed protected files: uv.lock." in model.last.news


async def test_the_desktop_notice_example(example, write, client, model, project, tmp_path, monkeypatch):
    for program in ("notify-send", "osascript"):
        write(tmp_path / "bin" / program, f'#!/bin/sh\necho "$@" > {tmp_path}/tmp; mv {tmp_path}/tmp {tmp_path}/shown')
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    example("desktop_notice")
    model.will(cell("await ask_user('Which one?')"))
    await (await client.create(project, Options(name="asker"))).prompt("go")
    await until((tmp_path / "shown").exists)
    assert "prime-tui: asker" in (shown := (tmp_path / "shown").read_text())
    assert "Which one?" in shown


async def test_the_git_branch_example(example, git, session, run, model):
    example("git_branch")
    await run("!git checkout -q -b topic")
    assert (await session.view()).status_items == "topic"
    assert git("log", "--oneline").strip() in model.last.said
