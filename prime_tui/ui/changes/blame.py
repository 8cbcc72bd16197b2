"""From a lesson to the edits that were made while it was in context."""

from functools import partial

from prime_tui.api.types import Blame
from prime_tui.support.paths import shorten
from prime_tui.ui.context import Navigation, UiContext
from prime_tui.ui.dialogs.basic import Item, Picker


async def open_edits_under(ui: UiContext, navigation: Navigation, name: str, blame: Blame) -> bool:
    """False if there are none."""
    reviews = ui.client.reviews
    if not (projects := await reviews.projects_edited_under(blame)):
        return False
    picker = Picker(ui, f"{name} was in context in several projects", [Item(each, shorten(each)) for each in projects])
    if project := projects[0] if len(projects) == 1 else await picker.ask():
        await navigation.open_changes(partial(reviews.of_lesson, name, blame, project))
    return True
