"""The choice of a filter and of an order for the Agents View."""

from collections.abc import Mapping
from typing import TypeVar

from prime_tui.core.agent_states import AgentFilter, AgentOrder
from prime_tui.ui.context import UiContext
from prime_tui.ui.dialogs.basic import Item, Picker

T = TypeVar("T", bound=str)

_FILTERS: dict[AgentFilter, str] = {
    "all": "no filter",
    "needs you": "all that wait for you, the worst first",
    "running": "at work now",
    "asking": "waiting on a question, a plan or a cell",
    "failed": "the last run ended in an error",
    "blocked": "at a limit, with a blocked goal, or cut short",
    "unmerged": "with changes in a worktree",
    "unread": "with an outcome that you have not seen",
    "done": "answered",
    "stopped": "also paused or interrupted agents",
    "archived": "hidden from the usual list",
}
_ORDERS: dict[AgentOrder, str] = {
    "attention": "what needs you, then what is running",
    "recent": "the last active first",
    "name": "from A to Z",
    "cost": "the most spent first",
}


async def choose_filter(ui: UiContext, current: AgentFilter) -> AgentFilter | None:
    return await _choose(ui, "Filter, at every depth", _FILTERS, current)


async def choose_order(ui: UiContext, current: AgentOrder) -> AgentOrder | None:
    return await _choose(ui, "Sort by", _ORDERS, current)


async def _choose(ui: UiContext, title: str, notes: Mapping[T, str], current: T) -> T | None:
    chosen = await Picker(ui, title, [Item(name, note=note) for name, note in notes.items()], current=current).ask()
    return next((each for each in notes if each == chosen), None)
