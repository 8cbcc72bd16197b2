"""Tells the user when an agent that they cannot see has finished, or needs them."""

from prime_tui.ui.context import UiContext
from prime_tui.ui.navigator import Navigator

_MAX_NAMES = 3


async def announce(ui: UiContext, navigator: Navigator) -> None:
    async for alerts in ui.client.alerts():
        in_sight = navigator.chat.session.id if navigator.chat and ui.app.app_focus else None
        ours = [
            alert
            for alert in alerts
            if alert.session.root_id in navigator.announced_roots
            and alert.session.id != in_sight
            # A chat shows its own children finishing.
            and (alert.needs_user or in_sight is None or alert.session.parent_id != in_sight)
        ]
        for needs_user in (True, False):
            if names := [alert.session.name for alert in ours if alert.needs_user == needs_user]:
                more = f" and {len(names) - _MAX_NAMES} more" if len(names) > _MAX_NAMES else ""
                verb = "finished" if not needs_user else "needs you" if len(names) == 1 else "need you"
                text = f"{', '.join(names[:_MAX_NAMES])}{more}: {verb}"
                ui.notices.post(text, "warning" if needs_user else "information")
        if ours:
            ui.app.bell()
