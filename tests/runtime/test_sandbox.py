import os
import subprocess
from pathlib import Path

import pytest

from prime_tui.api import Options
from prime_tui.errors import UsageError
from prime_tui.kernel.sandbox import find_bubblewrap
from tests.support import cell
from tests.support.agents import cast, requests_of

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
