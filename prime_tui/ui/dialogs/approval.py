"""Asking the user about a cell that waits for approval, from a chat or from the list."""

from prime_tui.api import Session
from prime_tui.core.commands import Approve
from prime_tui.support.errors import UsageError
from prime_tui.ui.context import UiContext
from prime_tui.ui.dialogs.basic import ChoiceDialog, InputDialog
from prime_tui.ui.widgets.approval_text import cell_to_approve

_WHY = "Why? Optional; the agent is told"


async def decide_on_cell(ui: UiContext, session: Session) -> None:
    view = await session.own_view(limit=0)
    name = view.info.name
    if view.approval is None:
        raise UsageError(f"{name} has no cell waiting for approval.")
    event_id, asked = view.approval
    choices = {"y": "allow", "A": "allow all from now on", "n": "deny"}
    title = f"{name} wants to run this"
    chosen = await ChoiceDialog(ui, title, choices, *cell_to_approve(asked), escape="later").ask()
    if chosen == "y":
        decision, done = Approve("allow", asked=event_id), f"Allowed the cell of {name}."
    elif chosen == "A":
        decision, done = Approve("allow_all", asked=event_id), f"Approval is now off for the tree of {name}."
    elif chosen and (reason := await InputDialog(ui, "Deny the cell", verb="deny", placeholder=_WHY).ask()) is not None:
        decision, done = Approve("deny", reason, event_id), f"Denied the cell of {name}."
    else:
        return
    if (await session.own_view(limit=0)).approval != view.approval:
        raise UsageError(
            f"That cell of {name} stopped waiting meanwhile, and may have run. Its chat says what happened."
        )
    await session.command(decision)
    ui.notices.post(done)
