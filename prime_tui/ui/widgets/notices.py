"""What the app has just told the user. It takes lines of its own, so it never covers anything."""

from typing import TYPE_CHECKING

from rich.text import Text
from textual.geometry import Size
from textual.widget import Widget

from prime_tui.ui.style import ACCENT, ERROR, WARNING, literal

if TYPE_CHECKING:
    from prime_tui.ui.app import PrimeApp

_MARKS = {"information": ("»", ACCENT), "warning": ("!", WARNING), "error": ("✗", ERROR)}


class Notices(Widget):
    app: "PrimeApp"

    def on_mount(self) -> None:
        self.app.screen_change_signal.subscribe(self, self._follow_screen)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return super().get_content_height(container, viewport, width) if self._is_shown else 0

    def render(self) -> Text:
        marked = ((_MARKS[each.severity], each.text) for each in self.app.notices)
        return Text("\n").join(literal(f"{glyph} {text}", style) for (glyph, style), text in marked)

    @property
    def _is_shown(self) -> bool:
        return bool(self.app.notices) and self.screen is self.app.screen

    def _follow_screen(self, _screen: object) -> None:
        if self.app.notices:
            self.refresh(layout=True)
