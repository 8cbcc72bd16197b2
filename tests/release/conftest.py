import pytest

from prime_tui.api import Home
from tests.release.stored import unpack


@pytest.fixture
def stored(tmp_path, model):
    """Makes a release's store the home of this test. Its project is `shop`, beside it."""

    def stored(release):
        unpack(release, tmp_path.resolve(), model.url)
        return Home.at(tmp_path / "home")

    return stored
