"""The `needs_user` hooks, which run outside any turn, and for a session that may not be loaded."""

from prime_tui.core.attention import AttentionRow
from prime_tui.extensions import NeedsUser
from prime_tui.harness.in_force import Viewer
from prime_tui.runtime.base.location import Location
from prime_tui.runtime.base.services import Services
from prime_tui.runtime.base.setup import Setup
from prime_tui.runtime.extensions.hooks import run_hooks
from prime_tui.runtime.extensions.loader import Loader
from prime_tui.runtime.extensions.programs import Programs


async def run_needs_user(services: Services, session_id: str, row: AttentionRow, setup: Setup) -> list[str]:
    """Returns their failures."""
    viewer = await services.store.read(lambda db: Viewer.of_session(db, services.home, session_id))
    loaded = await services.shared(Loader).load(viewer, setup.settings)
    programs = Programs.for_hooks(Location.of_line(services.home, viewer.line, setup))
    return (await run_hooks(loaded.hooks, NeedsUser(programs.session, row.kind, row.text), programs)).failures
