import contextlib

import pytest

from prime_tui.core.credentials import Secrets
from prime_tui.store import Tables, schema
from prime_tui.store.locks import TreeLocks
from tests.state.world import World


@pytest.fixture
def new_world(tmp_path):
    """Each is a tree of its own, in one real store."""
    with contextlib.ExitStack() as stack:
        stack.callback(schema.prepare(tmp_path / "store.db", list).release)
        connection = stack.enter_context(contextlib.closing(schema.connect(tmp_path / "store.db")))
        locks = TreeLocks(tmp_path / "locks")

        def new():
            connection.rollback()
            connection.execute("begin")
            return World(Tables(connection, locks, Secrets()), lambda root: stack.callback(locks.take(root).release))

        yield new


@pytest.fixture
def world(new_world):
    return new_world()
