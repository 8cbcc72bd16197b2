"""Tells the user when an agent that they cannot see has finished, or needs them."""

from collections.abc import Set
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from prime_tui.ui.app import PrimeApp

_NAMED = 3


async def announce(app: "PrimeApp", roots: Set[str]) -> None:
    """Only for the trees in `roots`, which may grow."""
    async for alerts in app.client.alerts():
        in_sight = app.chat.session.id if app.chat and app.app_focus else None
        ours = [
            alert
            for alert in alerts
            if alert.session.root_id in roots
            and alert.session.id != in_sight
            # A chat shows its own children finishing.
            and (alert.needs_user or in_sight is None or alert.session.parent_id != in_sight)
        ]
        for needs_user, verb in ((True, "needs you"), (False, "finished")):
            if names := [alert.session.name for alert in ours if alert.needs_user == needs_user]:
                more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
                app.tell(f"{', '.join(names[:_NAMED])}{more}: {verb}", "warning" if needs_user else "information")
        if ours:
            app.bell()
