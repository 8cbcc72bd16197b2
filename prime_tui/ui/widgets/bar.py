"""One line of the screen's frame, drawn from a function of its width."""

from collections.abc import Callable, Sequence

from rich.text import Text
from textual.widget import Widget

from prime_tui.ui.style import MUTED

Hint = tuple[str, str]
"""A key, and what it does now."""


class Bar(Widget):
    ALLOW_SELECT = False

    def __init__(self, draw: Callable[[int], Text], *, id: str) -> None:
        super().__init__(id=id)
        self._draw = draw
        self._drawn = Text()

    def render(self) -> Text:
        self._drawn = self._draw(self.size.width)
        return self._drawn

    def redraw(self) -> None:
        """Only if it would look different: working out a line costs far less than painting it."""
        if self.display and self._draw(self.size.width) != self._drawn:
            self.refresh()


def hint_line(hints: Sequence[Hint], width: int) -> Text:
    """As many hints as fit. The last one always stays: it is the way out, or the way to the rest."""
    shown = list(hints)
    while True:
        parts = [Text.assemble(key, (f" {action}", MUTED)) for key, action in shown]
        text = Text(" · ", MUTED).join(parts)
        text.style = ""
        if text.cell_len <= width or len(shown) <= 1:
            return text
        del shown[-2]
