"""The line that says what the keys do now."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from rich.text import Text

from prime_tui.ui.style import MUTED
from prime_tui.ui.widgets.bar import Bar

if TYPE_CHECKING:
    from prime_tui.ui.app import PrimeApp

Hint = tuple[str, str]
"""A default key, and what it does now."""
SEARCHING: list[Hint | None] = [("↑↓", "move"), ("enter", "keep"), ("esc", "clear")]


class Hints(Bar):
    """As many as fit. Escape and the last one always stay: they are the way out, and the way to the rest."""

    app: "PrimeApp"

    def __init__(self, hints: Callable[[], Sequence[Hint | None]]) -> None:
        super().__init__(self._line, id="hints")
        self._hints = hints

    def _line(self, width: int) -> Text:
        keys, is_typing = self.app.keys_on(self.screen), self.app.is_typing
        shown = list(filter(None, self._hints()))
        while True:
            parts = (Text.assemble(keys.label(key, is_typing), (f" {action}", MUTED)) for key, action in shown)
            text = Text.assemble((" · ", MUTED)).join(parts)
            spare = [hint for hint in shown[:-1] if hint[0] != "esc"]
            if text.cell_len <= width or not spare:
                return text
            shown.remove(spare[-1])
