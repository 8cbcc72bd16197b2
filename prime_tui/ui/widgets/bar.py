"""One line of the screen's frame, drawn from a function of its width."""

from collections.abc import Callable

from rich.text import Text
from textual.widget import Widget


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
