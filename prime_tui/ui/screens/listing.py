"""What the Agents View and the Refinements screen share: rows with a search, a pane beside them, and hints."""

from typing import TYPE_CHECKING, Any

from textual import events
from textual.screen import Screen
from textual.widgets import Input

from prime_tui.ui.keys import Rebinding
from prime_tui.ui.widgets.rows import Rows

if TYPE_CHECKING:
    from prime_tui.ui.app import PrimeApp

_SIDE_BY_SIDE = 110


class ListScreen(Screen[None]):
    app: "PrimeApp"
    rows: Rows[Any]
    _search: Input

    @property
    def _keys(self) -> Rebinding:
        return self.app.keys[self.name or ""]

    def on_resize(self, event: events.Resize) -> None:
        self.set_class(event.size.width >= _SIDE_BY_SIDE, "wide")

    def on_descendant_focus(self) -> None:
        self.query_one("#hints").refresh()

    def on_input_submitted(self) -> None:
        self.rows.focus()

    def on_key(self, event: events.Key) -> None:
        if self._search.has_focus and event.key in ("up", "down"):
            self.rows.action_move(-1 if event.key == "up" else 1)
