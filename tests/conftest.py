import asyncio
import gc
import inspect
import logging
import os
import shutil
import subprocess
import sys

import pytest

from prime_tui.api import Client, UsageError
from prime_tui.core.config import save_toml_values
from prime_tui.core.dialects import PRESETS
from prime_tui.core.events import CellResult
from prime_tui.kernel.launcher import Launchers
from prime_tui.store import Store
from prime_tui.support.paths import Home
from tests.support import bodies, cell
from tests.support.repository import make_repository
from tests.support.server import ScriptedModel

# Textual reads this as it is imported. Painting frames that no test looks at took a fifth of the screens' tests.
os.environ.setdefault("TEXTUAL_FPS", "15")

UV_CACHE = os.environ.get("UV_CACHE_DIR", os.path.expanduser("~/.cache/uv"))
_MOST_SHARED_LAUNCHERS = 10
_SLOW_FIXTURES = {"ask", "session", "command", "launch", "terminal", "work"}
CONFIG = """\
model = "chat/main"

[providers.chat]
api = "openai-chat"
base_url = "{url}/v1"
api_key_env = "SCRIPTED_KEY"

[providers.resp]
api = "openai-responses"
base_url = "{url}/v1"
api_key_env = "SCRIPTED_KEY"

[providers.anth]
api = "anthropic"
base_url = "{url}"
api_key_env = "SCRIPTED_KEY"

[checkpoints]
enabled = false

[refine]
model_review = false

[retry]
first_delay = 0.01
"""


def pytest_configure():
    sys.dont_write_bytecode = False  # Every worker of every run would otherwise rewrite each test's assertions.
    # Most of what a worker holds is code, which the collector would scan again and again.
    gc.set_threshold(50_000, 10, 10)


@pytest.hookimpl(wrapper=True)
def pytest_xdist_auto_num_workers():
    """Tests often wait for a kernel or a timer, so one worker for each core would leave the cores idle."""
    return (yield) + 2


def pytest_itemcollected(item):
    """A test that scripts the model, or has a session, the command or the screen, is left out of `make quick`."""
    if _SLOW_FIXTURES.intersection(item.fixturenames) or "model" in inspect.signature(item.function).parameters:
        item.add_marker("slow")


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(autouse=True)
def _stays_quick(request, monkeypatch):
    """Any other test fails if it starts a kernel or another Python, so the choice cannot go stale."""
    started = []

    def watch(owner, name, is_slow):
        def watched(self, first, *arguments, **options):
            if is_slow(first):
                started.append(f"{owner.__name__}.{name}({first})")
            return original(self, first, *arguments, **options)

        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, watched)

    if not request.node.get_closest_marker("slow"):
        watch(Launchers, "get", lambda python: True)
        watch(subprocess.Popen, "__init__", lambda words: "bin/python" in str(words))
    yield
    assert not started, "This test starts a kernel or another Python. Give it @pytest.mark.slow."


@pytest.fixture(autouse=True)
def _isolated(monkeypatch, tmp_path):
    """No test may find a real key, a real store, real skills, or the developer's terminal."""
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC", "OPENAI", "OPENROUTER", "CONDA", "TMUX", "SSH_", "XDG_", "MPL")):
            monkeypatch.delenv(name)
    for name in filter(None, (preset.key_variable for preset in PRESETS.values())):
        monkeypatch.delenv(name, raising=False)
    for name in ("VIRTUAL_ENV", "PYTHONPATH", "DISPLAY", "WAYLAND_DISPLAY", "NO_COLOR", "VISUAL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("prime_tui.core.credentials._printed", {})
    monkeypatch.setenv("PRIME_TUI_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("UV_CACHE_DIR", UV_CACHE)
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")


class BorrowingLaunchers(Launchers):
    """A launcher takes a second to warm, so the tests of one process share the usual one. The command's do not."""

    def __init__(self, shared):
        super().__init__(shared._cache)
        self._shared = shared

    async def get(self, python, environment, *, fork):
        if python or not fork:
            return await super().get(python, environment, fork=fork)
        # Each test has a HOME of its own, which would get it a launcher of its own. Its kernels still see that one.
        return await self._shared.get(python, {**environment, "HOME": str(self._cache)}, fork=fork)


@pytest.fixture(scope="session")
async def _launchers(tmp_path_factory):
    launchers = Launchers(tmp_path_factory.mktemp("cache"))
    yield launchers
    await launchers.close()
    assert len(launchers._launchers) <= _MOST_SHARED_LAUNCHERS, "Tests no longer share launchers, and each costs 30 MB"


@pytest.fixture(autouse=True)
def _warm(monkeypatch, _launchers):
    monkeypatch.setattr("prime_tui.runtime.base.services.Launchers", lambda _: BorrowingLaunchers(_launchers))


@pytest.fixture
def model():
    server = ScriptedModel()
    yield server
    server.close()
    assert server.rejections == []


@pytest.fixture
def home(tmp_path, model):
    home = Home.at(tmp_path / "home")
    home.config_dir.mkdir(mode=0o700)
    home.config_file.write_text(CONFIG.format(url=model.url))
    return home


@pytest.fixture
def configure(home):
    """configure({"kernel.cell_timeout": 1})"""
    return lambda values: save_toml_values(home.config_file, {tuple(key.split(".")): v for key, v in values.items()})


@pytest.fixture
def project(tmp_path):
    folder = (tmp_path / "project").resolve()
    (folder / ".git").mkdir(parents=True)
    return folder


@pytest.fixture
def git(project):
    return make_repository(project)


@pytest.fixture
def no_sandbox(monkeypatch):
    """Each sandboxed run warms a launcher of its own, which would make a test of many runs slow."""

    def missing():
        raise UsageError("bubblewrap is missing.")

    monkeypatch.setattr("prime_tui.api.evaluation.find_bubblewrap", missing)


@pytest.fixture
def clock():
    """The real one, unless a test module says otherwise."""


@pytest.fixture(scope="session")
async def _empty_store(tmp_path_factory):
    async with Store.open(tmp_path_factory.mktemp("store")) as store:
        return store.path


@pytest.fixture
async def client(home, clock, caplog, _empty_store):
    if not (path := home.data_dir / _empty_store.name).exists():
        shutil.copy(_empty_store, path)  # Running the migrations takes longer than many a test.
    async with Client.open(home, clock=clock) as client:
        yield client
    records = [record for phase in ("setup", "call", "teardown") for record in caplog.get_records(phase)]
    if errors := [logging.Formatter().format(record) for record in records if record.levelname == "ERROR"]:
        pytest.fail("\n".join(errors), pytrace=False)


@pytest.fixture
async def session(client, project):
    return await client.create(project)


@pytest.fixture
def ask():
    async def ask(session, text="go"):
        await session.prompt(text)
        return await session.result()

    return ask


@pytest.fixture
def run(session, model, ask):
    """Have the model run one cell, and return its result."""

    async def run(code, *, on=session, timeout=None):
        model.will(cell(code, timeout=timeout), "done")
        result = await ask(on)
        assert result.outcome == "done", result.text
        return (await bodies(on, CellResult))[-1]

    return run


class Command:
    """The real command, in a process of its own."""

    def __init__(self, project):
        self._project = project
        self._processes = []

    async def start(self, *words, **options):
        pipes = {
            "stdin": asyncio.subprocess.DEVNULL,
            "stdout": asyncio.subprocess.PIPE,
            "stderr": asyncio.subprocess.PIPE,
        }
        options = {"cwd": self._project} | pipes | options
        process = await asyncio.create_subprocess_exec(sys.executable, "-P", "-m", "prime_tui", *words, **options)
        self._processes.append(process)
        return process

    async def __call__(self, *words, input=None, **options):
        process = await self.start(*words, **options, **({"stdin": asyncio.subprocess.PIPE} if input else {}))
        out, err = await process.communicate(input)
        assert b"Traceback (most recent call last)" not in err
        return process.returncode, out.decode(), err.decode()

    async def close(self):
        for process in self._processes:
            if process.returncode is None:
                process.kill()
            await process.communicate()


@pytest.fixture
async def command(home, project):
    command = Command(project)
    yield command
    await command.close()
