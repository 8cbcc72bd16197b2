"""The line that says what the keys do now."""

from collections.abc import Callable, Sequence

from rich.text import Text

from prime_tui.ui.key_rebinding import Rebinding, is_typing
from prime_tui.ui.style import MUTED
from prime_tui.ui.widgets.bar import Bar

Hint = tuple[str, str]
"""A default key, and what it does now."""
SEARCHING: list[Hint | None] = [("↑↓", "move"), ("enter", "keep"), ("esc", "clear")]


class Hints(Bar):
    """As many as fit. Escape and the last one always stay: they are the way out, and the way to the rest."""

    def __init__(self, keys: Rebinding, hints: Callable[[], Sequence[Hint | None]]) -> None:
        super().__init__(self._line, id="hints")
        self._keys = keys
        self._hints = hints

    def _line(self, width: int) -> Text:
        shown, in_text_box = list(filter(None, self._hints())), is_typing(self.app)
        while True:
            parts = (Text.assemble(self._keys.label(key, in_text_box), (f" {action}", MUTED)) for key, action in shown)
            text = Text.assemble((" · ", MUTED)).join(parts)
            spare = [hint for hint in shown[:-1] if hint[0] != "esc"]
            if text.cell_len <= width or not spare:
                return text
            shown.remove(spare[-1])
