from pathlib import Path

import psutil
import pytest

from prime_tui.api import Client
from prime_tui.cli.demo import set_up_demo
from prime_tui.cli.session_from_flags import open_session, set_automation
from prime_tui.core.config import Config
from prime_tui.core.demo_script import PROMPT
from prime_tui.core.events import AssistantMessage, Task
from tests.support import bodies, is_gone, until
from tests.support.lessons import statuses


async def test_the_first_screen_offers_a_tour_that_leaves_nothing_behind(terminal, home, tmp_path):
    home.config_file.write_text("")
    (scratch := tmp_path / "t").mkdir()
    screen = terminal(env={"TMPDIR": str(scratch)})
    await screen.shows("Take a short tour")
    screen.type("tour\r")
    await screen.shows("goal set")
    assert len(list(scratch.glob("prime-tui-demo-*/shop/prices.py"))) == 1
    screen.type("\x11")
    await screen.shows("The tour's files are deleted")
    assert (await screen.exit_code(), list(scratch.glob("prime-tui-demo-*"))) == (0, [])


@pytest.mark.parametrize("last_seen", ["", "starting…", "goal set"])
async def test_a_hang_up_as_the_tour_is_chosen_leaves_no_process_and_no_files(terminal, home, tmp_path, last_seen):
    home.config_file.write_text("")
    (scratch := tmp_path / "t").mkdir()
    screen = terminal(env={"TMPDIR": str(scratch)})
    await screen.shows("Take a short tour")
    [app] = psutil.Process(screen.process.pid).children()
    screen.type("tour\r")
    await screen.shows(last_seen)
    screen.hang_up()
    await until(lambda: is_gone(app.pid))
    assert list(scratch.glob("prime-tui-demo-*")) == []


@pytest.mark.slow
async def test_the_tour_does_its_work_and_hears_a_steer(home):
    with set_up_demo(home, Config()) as (throwaway, arguments):
        arguments.model = "demo/scripted-fast"
        async with Client.open(throwaway) as client:
            session = await open_session(client, arguments)
            await set_automation(session, arguments, has_prompt=True)
            await session.prompt(PROMPT)
            async for event in session.follow():
                if isinstance(event.body, Task) and event.body.name == "stock":
                    await session.prompt("be careful")
            said = repr(await bodies(session, AssistantMessage))
            assert ("I heard “be careful”" in said, "Now it is your turn" in said) == (True, True)
            assert await statuses(session.harness) == {"r1": "applied", "r2": "held"}
            assert ">= ordered" in Path("stock.py").read_text()
