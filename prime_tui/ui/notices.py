"""What the app has just told the user. It takes lines of its own, so it never covers anything."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rich.text import Text
from textual.app import App
from textual.geometry import Size
from textual.notifications import SeverityLevel
from textual.widget import Widget

from prime_tui.ui.style import ACCENT, ERROR, WARNING, literal

if TYPE_CHECKING:
    from prime_tui.ui.app import PrimeApp

_MARKS = {"information": ("»", ACCENT), "warning": ("!", WARNING), "error": ("✗", ERROR)}
_MAX_SHOWN = 3


@dataclass(frozen=True, eq=False)
class Notice:
    text: str
    severity: SeverityLevel


class ActiveNotices:
    """The app has one, so that a notice outlives the screen it was posted on."""

    def __init__(self, app: App[Any]) -> None:
        self.shown: list[Notice] = []
        self._app = app

    def post(self, notice: Notice, seconds: float) -> None:
        self._show([*(each for each in self.shown if each.text != notice.text), notice][-_MAX_SHOWN:])
        self._app.call_later(
            self._app.set_timer, seconds, lambda: self._show([each for each in self.shown if each is not notice])
        )

    def clear_errors(self) -> None:
        self._show([each for each in self.shown if each.severity != "error"])

    def _show(self, notices: list[Notice]) -> None:
        if notices != self.shown:
            self.shown = notices
            for widget in (each for screen in self._app.screen_stack for each in screen.query(Notices)):
                widget.refresh(layout=True)


class Notices(Widget):
    app: "PrimeApp"

    def on_mount(self) -> None:
        self.app.screen_change_signal.subscribe(self, self._follow_screen)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return super().get_content_height(container, viewport, width) if self._is_shown else 0

    def render(self) -> Text:
        marked = ((_MARKS[each.severity], each.text) for each in self.app.notices.shown)
        return Text("\n").join(literal(f"{glyph} {text}", style) for (glyph, style), text in marked)

    @property
    def _is_shown(self) -> bool:
        return bool(self.app.notices.shown) and self.screen is self.app.screen

    def _follow_screen(self, _screen: object) -> None:
        if self.app.notices.shown:
            self.refresh(layout=True)
