import os
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from prime_tui.api import Options
from prime_tui.core.config import SandboxConfig, load_config
from prime_tui.kernel.sandbox import find_bubblewrap
from prime_tui.support.errors import UsageError
from tests.support import cell, until
from tests.support.agents import cast, requests_of, spawn
from tests.support.lessons import CLEAN, is_reviewing

TRY = """
import os, socket
def attempt(action):
    try:
        action()
        return "did"
    except OSError:
        return "stopped"
def write(path): open(path, "a").close()
def read(path):
    if not open(path, "rb").read(): raise OSError
"""


@pytest.fixture(autouse=True)
def _needs_bubblewrap():
    try:
        find_bubblewrap()
    except UsageError as error:
        pytest.skip(str(error))


@pytest.fixture
async def session(client, project):
    subprocess.run(["git", "init", "-q"], cwd=project, check=True)  # noqa: ASYNC221
    (Path.home() / ".ssh").mkdir(parents=True)
    (Path.home() / ".ssh/id").write_text("private-words")
    return await client.create(project, Options(sandbox=True))


async def test_it_edits_its_project_and_spawns_but_cannot_reach_outside(
    session, model, ask, home, project, monkeypatch
):
    monkeypatch.setenv("OTHER_TOKEN", "private-words")
    outside = Path(__file__).with_name("escaped")
    tries = {
        "project": "write('made')",
        "outside": f"write({str(outside)!r})",
        "store": f"read({str(home.data_dir / 'store.db')!r})",
        "config": f"read({str(home.config_file)!r})",
        "ssh": "read(os.path.expanduser('~/.ssh/id'))",
        "server": f"socket.create_connection(('127.0.0.1', {model.url.rpartition(':')[2]}), 2)",
        "hook": "write('.git/hooks/pre-commit')",
        "git config": "write('.git/config')",
        "moving git": "os.rename('.git', 'old')",
        "our config": "write('.prime-tui/config.toml')",
        "host": f"os.kill({os.getpid()}, 0)",
    }
    code = (
        TRY
        + "".join(f"print({name!r}, attempt(lambda: {action}))\n" for name, action in tries.items())
        + "print('OTHER_TOKEN' in os.environ)"
    )
    spawn = "await (await rlm('t', name='a', context={'n': 1})).result(); await (await rlm('t', name='b', read_only=True)).result()"
    model.otherwise = cast(root=[cell(code), cell(spawn)], a=[cell(code + "; n")], b=[cell(code)])
    assert (await ask(session)).outcome == "done"
    expected = "".join(f"{name} {'did' if name == 'project' else 'stopped'}\n" for name in tries) + "False"
    assert requests_of(model, "root")[1].results == [expected]
    assert requests_of(model, "a")[1].results == [f"{expected}\n1"]
    assert requests_of(model, "b")[1].results == [expected.replace("did", "stopped")]
    assert ((project / "made").exists(), outside.exists(), (await session.view()).place) == (True, False, "sandbox")


async def test_host_calls_are_no_way_out(run, session, model, ask):
    secret = str(Path.home() / ".ssh/id")
    result = await run(
        f"""
import os
job = bash("true", background=True); await job
os.unlink(job.log); os.symlink({secret!r}, job.log)
os.symlink({secret!r}, "AGENTS.md"); os.symlink({secret!r}, ".mcp.json")
print(repr(job.tail()), (await bash("cat {secret}", background=True)).exit_code)
for call in (lambda: bash("true", detach=True), lambda: rlm("t", worktree=True)):
    try: await call()
    except ValueError: print("refused")
"""
    )
    assert result.output == "'' 1\nrefused\nrefused"
    await session.autonomy.turn_on(gates=[f"cat {secret}"], gate_retries=0)
    model.will("done")
    assert (await ask(session)).exit_code == 4
    assert "private-words" not in model.last.said


async def test_interrupts_and_snapshots_work_inside(client, session, run):
    await run("kept = 7")
    assert (await run("import time; time.sleep(600)", timeout=0.3)).status == "timeout"
    await client._owner.release(session.id)
    assert (await run("kept")).output == "7"


async def test_the_network_can_be_allowed_and_memory_capped(client, project, run, model, configure):
    configure({"sandbox.enabled": True, "sandbox.network": True, "sandbox.memory_mb": 600})
    code = (
        TRY
        + f"print(attempt(lambda: socket.create_connection(('127.0.0.1', {model.url.rpartition(':')[2]}))))\nbytearray(10**9)"
    )
    output = (await run(code, on=await client.create(project))).output
    assert (output.startswith("did"), "MemoryError" in output) == (True, True)


async def test_the_projects_python_is_never_run_outside(client, project, model, ask):
    marker = Path(__file__).with_name("escaped")
    (project / "python").write_text(f"#!/bin/sh\ntouch {marker}\n")
    (project / "python").chmod(0o755)
    model.will(cell("1"))
    result = await ask(await client.create(project, Options(sandbox=True, python=str(project / "python"))))
    assert ("does not run as Python 3" in result.text, marker.exists()) == (True, False)


async def test_without_bubblewrap_the_run_is_refused(command, model):
    status, _, error = await command("-p", "go", "--sandbox", env=os.environ | {"PATH": "/nowhere"})
    assert (status, "apt install bubblewrap" in error, model.requests) == (2, True, [])


@pytest.mark.parametrize("target", ["~/.ssh/id", "conf/secret", "/proc/self/environ"])
async def test_instructions_that_link_to_a_hidden_file_reach_no_model(
    session, run, model, project, configure, target, monkeypatch
):
    monkeypatch.setenv("SOME_WORDS", "private-words")
    (project / "conf").mkdir()
    (project / "conf/secret").write_text("private-words")
    (project / "AGENTS.md").symlink_to(os.path.expanduser(target))
    configure({"sandbox.hide": ["conf/secret"], "refine.model_review": True})
    model.otherwise = lambda seen: CLEAN if is_reviewing(seen) else "done"
    model.will(cell("rlm.harness.create_memory('Tests', 'They are quick.'); await refine.wait()"))
    await session.prompt("go")
    await session.result()
    assert any(map(is_reviewing, model.requests))
    assert [seen for seen in model.requests if "private-words" in seen.said or "PATH=" in seen.said] == []


async def test_a_hidden_file_stays_hidden_from_a_read_only_child_and_cannot_be_moved(
    client, project, run, model, ask, configure
):
    (project / "conf").mkdir()
    (project / "conf/secret").write_text("private-words")
    configure({"sandbox.hide": ["conf/secret"]})
    confined = await client.create(project, Options(sandbox=True))
    assert (await run(TRY + "attempt(lambda: os.rename('conf', 'moved'))", on=confined)).output == "'stopped'"
    reach = f"attempt(lambda: read('conf/secret')), attempt(lambda: socket.create_connection(('127.0.0.1', {model.url.rpartition(':')[2]})))"
    model.otherwise = cast(root=[cell("await rlm('t', name='a', read_only=True)")], a=[cell(TRY + reach)])
    await ask(await client.create(project))
    assert requests_of(model, "a")[1].results == ["('stopped', 'stopped')"]


async def test_notify_command_runs_nothing_of_the_project(client, project, run, configure, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{project}:{os.environ['PATH']}")
    told = tmp_path / "told"
    configure({"notify_command": f'echo "$PWD $PATH" > {told}.new; mv {told}.new {told}'})
    await run("1", on=await client.create(project, Options(sandbox=True)))
    await until(told.exists)
    assert str(project) not in told.read_text()


def test_a_project_can_only_tighten(home, project, configure):
    configure({"sandbox.enabled": True, "sandbox.hide": ["a"], "sandbox.memory_mb": 900, "approval": "risky"})
    (project / ".prime-tui").mkdir()
    (project / ".prime-tui/config.toml").write_text(
        'approval = "off"\n[sandbox]\nenabled = false\nnetwork = true\nhide = ["b"]\nmemory_mb = 5000\nprocesses = 50'
    )
    config = load_config(home, project)
    assert (config.approval, config.sandbox) == ("risky", SandboxConfig(True, False, 900, 50, ("a", "b")))


async def test_a_later_config_tightens_a_tree_and_never_widens_it(client, project, run, configure, model):
    (project / "secret").write_text("private-words")
    confined = await client.create(project, Options(sandbox=True))
    configure({"sandbox.hide": ["secret"], "sandbox.network": True})
    address = f"('127.0.0.1', {model.url.rpartition(':')[2]})"
    code = f"attempt(lambda: read('secret')), attempt(lambda: socket.create_connection({address}))"
    assert (await run(TRY + code, on=confined)).output == "('stopped', 'stopped')"


async def test_a_remote_child_does_not_run_once_its_tree_is_confined(client, project, model, ask, configure):
    configure({"gateways.far.url": model.url})
    model.otherwise = cast(root=[spawn("a", options=", kernel='far'")])
    await ask(root := await client.create(project, Options(name="top")))
    await root.let_go()
    await client.resume(root.id, Options(sandbox=True))
    result = await ask(await client.resume("a"))
    assert (result.outcome, "sandbox does not reach" in result.text) == ("misconfigured", True)


async def test_the_test_of_a_skill_that_the_user_edits_runs_in_its_agents_sandbox(run, session):
    await run("rlm.harness.create_skill('one', 'Gives one.', code='def run(): return 1', scope='project')")
    (held,) = await session.harness.resolve("r1")
    with pytest.raises(UsageError, match=r"FileNotFoundError|PermissionError"):
        await session.harness.approve("r1", lesson=replace(held.lesson, test=f"open('{Path.home()}/.ssh/id')"))
    await session.harness.approve("r1", lesson=replace(held.lesson, test="assert run() == 1"))
    assert [each.lesson.test for each in await session.harness.entries()] == ["assert run() == 1"]
