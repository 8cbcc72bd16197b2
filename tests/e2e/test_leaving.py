import psutil
import pytest

from prime_tui.core.events import CellResult
from tests.support import bodies, cell, is_gone, until

LONG_CELL = (
    "import os, time\nopen('pid', 'w').write(str(os.getpid()))\nwhile not os.path.exists('go'): time.sleep(0.02)"
)
REPORT = "print(os.getpid(), os.readlink(os.environ['SSH_AUTH_SOCK']))"


@pytest.mark.parametrize("how", ["quit", "hang up"])
async def test_work_outlives_the_terminal_and_another_finds_the_same_kernel(terminal, visitor, model, project, how):
    model.will(cell(LONG_CELL), cell(REPORT), "all finished")
    first = terminal("--name", "long", "start", env={"SSH_AUTH_SOCK": "/old/agent"})
    kernel = await until(lambda: (project / "pid").exists() and (project / "pid").read_text())
    session = await visitor.resume("long")
    owner = await session.owner_pid()
    if how == "quit":
        await first.shows("enter steer")
        first.type("\x11")
        await first.shows("long goes on running and spending", "prime-tui attach long")
    else:
        first.hang_up()
    assert await first.exit_code() == (0 if how == "quit" else 129)
    assert psutil.Process(owner).terminal() is None

    second = terminal("attach", "long", env={"SSH_AUTH_SOCK": "/new/agent"})
    await second.shows("since your last visit", "running", "enter steer")
    second.type("turn left\r")
    await second.shows("steer   turn left")
    (project / "go").touch()
    await second.shows("all finished")
    assert model.requests[1].news.endswith("turn left")
    assert (await bodies(session, CellResult))[-1].output.split()[0] == kernel
    assert (await bodies(session, CellResult))[-1].output.endswith("/new/agent")
    await until(lambda: is_gone(owner) and is_gone(kernel))


async def test_the_editor_and_resizing_work_and_an_idle_process_simply_ends(terminal, model):
    model.will("word " * 30 + "END")
    screen = terminal(env={"EDITOR": "echo from the editor >"})
    await screen.shows("enter send")
    [app] = psutil.Process(screen.process.pid).children()
    screen.type("\x07")
    await screen.shows("from the editor")
    screen.type("\r")
    await screen.shows("END")
    screen.resize(200, 30)
    await screen.shows("word " * 30 + "END")
    screen.type("\x11")
    await screen.shows("To return: prime-tui attach from-the-editor")
    assert await screen.exit_code() == 0
    await until(lambda: is_gone(app.pid))


async def test_agents_opens_the_list(terminal, command, model):
    model.will("an answer")
    await command("-p", "some work")
    screen = terminal("agents")
    await screen.shows("Agents", "some-work")
    screen.type("\r")
    await screen.shows("project ▸ some-work")


async def test_the_terminal_is_put_back_if_the_app_is_killed(terminal):
    screen = terminal()
    await screen.shows("enter send")
    psutil.Process(screen.process.pid).children()[0].kill()
    await screen.shows("prime-tui was killed")
    assert await screen.exit_code() == 137
