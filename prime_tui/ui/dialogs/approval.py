"""Asking the user about a cell that waits for approval, from a chat or from the list."""

from prime_tui.api import Session
from prime_tui.core.commands import Approve
from prime_tui.support.errors import UsageError
from prime_tui.ui.context import UiContext
from prime_tui.ui.dialogs.basic import ChoiceDialog, InputDialog
from prime_tui.ui.widgets.approval_text import cell_to_approve

_WHY = "Why? Optional; the agent is told"


async def decide_on_cell(ui: UiContext, session: Session) -> None:
    view = await session.view(limit=0)
    if view.approval is None:
        raise UsageError(f"{view.info.name} has no cell waiting for approval.")
    event_id, asked = view.approval
    choices = {"y": "allow", "A": "allow all from now on", "n": "deny"}
    title = f"{view.info.name} wants to run this"
    chosen = await ChoiceDialog(ui, title, choices, *cell_to_approve(asked), escape="later").ask()
    if chosen in ("y", "A"):
        await session.command(Approve("allow" if chosen == "y" else "allow_all", asked=event_id))
        ui.notices.post(f"Allowed the cell of {view.info.name}.")
    elif chosen and (reason := await InputDialog(ui, "Deny the cell", verb="deny", placeholder=_WHY).ask()) is not None:
        await session.command(Approve("deny", reason, event_id))
        ui.notices.post(f"Denied the cell of {view.info.name}.")
