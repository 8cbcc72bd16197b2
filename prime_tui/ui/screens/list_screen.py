"""What the screens with a list share: rows with a search, a pane beside them, and hints."""

from collections.abc import Sequence
from typing import Any

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import Container
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Input

from prime_tui.ui.context import Navigation, UiContext
from prime_tui.ui.dialogs.help import described_bindings, keys_page
from prime_tui.ui.key_rebinding import key_label
from prime_tui.ui.notices import NoticeLines
from prime_tui.ui.task_runner import Work
from prime_tui.ui.widgets.bar import Bar
from prime_tui.ui.widgets.key_hints import SEARCHING, Hint, Hints
from prime_tui.ui.widgets.rows import Rows

_SIDE_BY_SIDE = 110
_NARROWEST_PANE = 48
_MOVING = ("↑↓", "Move; also j, k, pgup, pgdn, home and end")
_EVERYWHERE = [
    ("ctrl+n", "Open the Inbox"),
    ("ctrl+]", "Open the next agent that needs you"),
    ("ctrl+p", "Find an action by name"),
    ("ctrl+q", "Leave; running work goes on"),
]


class ListScreen(Screen[None]):
    AUTO_FOCUS = "Rows"

    def __init__(
        self, ui: UiContext, navigation: Navigation, name: str, rows: Rows[Any], pane: Widget, searches: str
    ) -> None:
        super().__init__(name=name)
        self._ui = ui
        self._navigation = navigation
        self._keys = ui.keys[name]
        self._rows = rows
        self._pane = pane
        self._search = Input(placeholder=f"Search {searches}", compact=True, id="search")
        self._is_acting = False

    def compose(self) -> ComposeResult:
        yield Bar(self._header, id="header")
        yield Container(self._rows, self._pane, id="panes")
        yield NoticeLines(self._ui.notices)
        yield self._search
        yield Hints(self._keys, lambda: SEARCHING if self._search.has_focus else self._hints())

    def on_resize(self, event: events.Resize) -> None:
        self._lay_out(event.size.width)

    def on_descendant_focus(self) -> None:
        self._refresh_bars()

    def on_input_submitted(self) -> None:
        self._rows.focus()

    def on_rows_opened(self) -> None:
        # As a key would, on the app's queue: this screen cannot close from within its own handler.
        self.app.call_later(self.app.run_action, "open", self)

    def on_key(self, event: events.Key) -> None:
        if self._search.has_focus and event.key in ("up", "down"):
            self._rows.action_move(-1 if event.key == "up" else 1)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """The list's keys are off while a text box has the focus, or an action is under way."""
        return not self._is_acting and (self.focused is self._rows or action in ("back", "cancel"))

    def action_search(self) -> None:
        self._search.display = True
        self.set_focus(self._search)

    def _lay_out(self, width: int) -> None:
        """The list takes the width that it needs. The pane goes beside it if enough is left, and else below."""
        needed = self._rows.needed_width
        is_wide = width >= max(_SIDE_BY_SIDE, needed + _NARROWEST_PANE)
        self.set_class(is_wide, "wide")
        self._rows.styles.min_width = needed if is_wide else None

    def _close_search(self) -> None:
        self._search.value, self._search.display = "", False
        self.set_focus(self._rows)

    def _act(self, work: Work) -> None:
        """One action at a time. Keys wait only a few seconds, and a later one may be meant for this action's dialog."""

        async def act() -> None:
            try:
                await work
            finally:
                self._is_acting = False

        self._is_acting = True
        self._ui.tasks.before_next_key(act())

    def _show_help(self, heading: str, states: Sequence[Hint]) -> None:
        own = [(key_label(each.key), each.description) for each in described_bindings(self)]
        keys = {heading: [_MOVING, *own, *_EVERYWHERE]}
        keys_page(self._ui, self._keys, keys, {"States": states}).open()

    def _refresh_bars(self) -> None:
        for bar in self.query(Bar):
            bar.redraw()

    def _header(self, width: int) -> Text:
        raise NotImplementedError

    def _hints(self) -> Sequence[Hint | None]:
        raise NotImplementedError
