import pytest

from prime_tui.api import Client
from prime_tui.cli.commands.maintenance import shutdown
from tests.support.terminal import Terminal


@pytest.fixture
async def terminal(home, project, _no_owner_is_left):
    opened = []
    yield lambda *words, **options: opened.append(Terminal(*words, cwd=project, **options)) or opened[-1]
    for each in opened:
        each.hang_up()
        await each.exit_code()


@pytest.fixture
async def _no_owner_is_left(home):
    yield
    await shutdown(home, None)


@pytest.fixture
async def visitor(home, _no_owner_is_left):
    """A client that only looks and sends."""
    async with Client.open(home, runs_agents=False) as client:
        yield client
