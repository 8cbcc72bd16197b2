"""Moving a queued prompt to another agent."""

from prime_tui.api import InboxItem, Session, SessionInfo
from prime_tui.api.types import AgentQuery
from prime_tui.support.errors import PrimeError
from prime_tui.support.text import one_line
from prime_tui.ui.context import UiContext
from prime_tui.ui.dialogs.basic import Item, Picker
from prime_tui.ui.widgets.queue import typed_form

MOST_AGENTS = 1000


async def transfer_item(ui: UiContext, session: Session, item: InboxItem) -> None:
    await session.queue.hold_for_edit(True)  # Or it could be delivered while the user chooses.
    try:
        if agent := await _pick_agent(
            ui, f"Move to which agent? {one_line(typed_form(item), 50)}", await session.info()
        ):
            if not await session.queue.transfer(item.id, ui.client.session(agent).queue):
                raise PrimeError("That is no longer in the queue.")
            ui.notices.post(f"Moved to {agent.name}.")
    finally:
        await session.queue.hold_for_edit(False)


async def _pick_agent(ui: UiContext, title: str, own: SessionInfo) -> SessionInfo | None:
    """From its project. Those of its own tree come first."""
    listed = await ui.client.agent_list(AgentQuery(project=own.project, unfolded=True, limit=MOST_AGENTS))
    agents = {row.info.id: row.info for row in listed.rows}
    items = []
    for row in sorted(listed.rows, key=lambda row: row.info.root_id != own.root_id):
        if row.info.id != own.id:
            above = " ▸ ".join(agents[each].name for each in row.info.ancestors if each in agents)
            items.append(Item(row.info.id, row.info.name, f"{row.state} · under {above}" if above else row.state))
    chosen = await Picker(ui, title, items, empty="There is no other agent in this project.").ask()
    return agents[chosen] if chosen else None
