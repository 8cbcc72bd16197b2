"""What differs between machines: limits, start-up, and what is on the import path."""

import contextlib
import errno
import resource

import psutil
import pytest

from prime_tui.core.config import GatewayConfig, WebConfig
from prime_tui.core.events import CellResult
from prime_tui.kernel import sandbox
from prime_tui.kernel.gateway import Gateway
from prime_tui.kernel.interpreter import KernelError
from prime_tui.runtime.web.errors import WebError
from prime_tui.runtime.web.fetch import _convert, fetch
from prime_tui.support.errors import UsageError
from tests.support import bodies, cell, until

AS_ON_MACOS = "from prime_tui.cli import detaching, main; detaching._MUST_EXEC = True; main()"


@pytest.fixture
def shadowing(tmp_path, monkeypatch):
    """A folder on PYTHONPATH whose files have the names of modules that we import."""
    (folder := tmp_path / "src").mkdir()
    for name in ("queue", "json", "resource", "psutil", "lxml"):
        (folder / f"{name}.py").write_text("raise SystemExit('imported from the project')")
    (folder / "mine.py").write_text("ANSWER = 42")
    monkeypatch.setenv("PYTHONPATH", str(folder))
    return folder


@contextlib.contextmanager
def no_files_left():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


async def test_pythonpath_reaches_the_kernel_and_does_not_break_the_host(command, model, shadowing):
    model.will(cell("import mine, os; print(mine.ANSWER, os.environ['PYTHONPATH'])"), lambda seen: seen.results[0])
    assert (await command("-p", "go"))[:2] == (0, f"42 {shadowing}\n")


async def test_pythonpath_does_not_break_a_background_owner(visitor, model, project, shadowing):
    model.will(cell("import mine; mine.ANSWER"), "done")
    session = await visitor.create(project)
    await session.prompt("go")
    assert (await until(lambda: bodies(session, CellResult)))[0].output == "42"


@pytest.mark.slow
async def test_pythonpath_does_not_break_the_page_converter(shadowing):
    title, text = await _convert("<title>Zebras</title><p>They have stripes.</p>", "http://127.0.0.1/")
    assert (title, "They have stripes." in text) == ("Zebras", True)


async def test_the_soft_limit_on_open_files_is_raised_to_the_hard_one(command, model):
    hosts = []
    model.will(lambda _: str(psutil.Process(hosts[0].pid).rlimit(resource.RLIMIT_NOFILE)))
    hosts.append(
        await command.start("-p", "go", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 1000)))
    )
    assert (await hosts[0].communicate())[0] == b"(1000, 1000)\n"


async def test_running_out_of_files_is_not_blamed_on_the_network(client, model):
    model.pages["/api/kernels"] = []
    gateway, page = Gateway("gpu", GatewayConfig(url=model.url)), f"{model.url}/api/kernels"
    assert (await gateway.call("GET", ""), (await fetch(page, WebConfig(), {})).text) == ([], "[]")
    with no_files_left(), pytest.raises(KernelError, match=r"^Too many files are open"):
        await gateway.call("GET", "")
    with no_files_left(), pytest.raises(WebError, match=r"^Too many files are open"):
        await fetch(page, WebConfig(), {})
    assert "ulimit -n" in str(client.explain(OSError(errno.EMFILE, "Too many open files")))


async def test_on_macos_the_app_is_a_new_program_that_can_still_leave_the_terminal(terminal, model, project):
    wait = "import os, time\nopen('names', 'w').write(str(list(os.environ)))\nwhile not os.path.exists('go'): time.sleep(0.02)"
    model.will(cell(wait), "finished")
    screen = terminal("--name", "long", "start", program=("-c", AS_ON_MACOS))
    names = await until(lambda: (project / "names").exists() and (project / "names").read_text())
    [app] = psutil.Process(screen.process.pid).children()
    assert (app.cmdline()[1:], "STUB" in names) == (["-P", "-m", "prime_tui", "--name", "long", "start"], False)
    await screen.shows("enter steer")
    screen.type("\x11")
    assert (await screen.exit_code(), app.terminal()) == (0, None)
    (project / "go").touch()
    await until(lambda: len(model.requests) == 2)


@pytest.mark.parametrize(("switch", "is_named"), [("1\n", True), ("0\n", False), (None, False)])
def test_a_refused_bubblewrap_names_apparmor_only_where_that_restricts_it(monkeypatch, tmp_path, switch, is_named):
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
    (tmp_path / "bwrap").chmod(0o755)
    if switch:
        (tmp_path / "switch").write_text(switch)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sandbox, "_APPARMOR_SWITCH", tmp_path / "switch")
    with pytest.raises(UsageError, match="uid map") as refusal:
        sandbox.find_bubblewrap.__wrapped__()
    assert ("apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict" in str(refusal.value)) == is_named
