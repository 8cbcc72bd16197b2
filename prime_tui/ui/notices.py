"""What the app has just told the user. It takes lines of its own, so it never covers anything."""

from dataclasses import dataclass
from typing import Any

from rich.text import Text
from textual.app import App
from textual.geometry import Size
from textual.notifications import SeverityLevel
from textual.widget import Widget

from prime_tui.ui.style import ACCENT, ERROR, WARNING, literal

_MARKS = {"information": ("»", ACCENT), "warning": ("!", WARNING), "error": ("✗", ERROR)}
_MAX_SHOWN = 3


@dataclass(frozen=True, eq=False)
class _Notice:
    text: str
    severity: SeverityLevel


class Notices:
    """The app has one, so that a notice outlives the screen it was posted on."""

    def __init__(self, app: App[Any]) -> None:
        self.shown: list[_Notice] = []
        self._app = app

    def post(self, text: str, severity: SeverityLevel = "information", seconds: float = 4) -> None:
        notice = _Notice(text, severity)
        self._show([*(each for each in self.shown if each.text != text), notice][-_MAX_SHOWN:])
        self._app.call_later(
            self._app.set_timer, seconds, lambda: self._show([each for each in self.shown if each is not notice])
        )

    def withdraw(self, text: str) -> None:
        self._show([each for each in self.shown if each.text != text])

    def clear_errors(self) -> None:
        self._show([each for each in self.shown if each.severity != "error"])

    def _show(self, notices: list[_Notice]) -> None:
        if notices != self.shown:
            self.shown = notices
            for screen in self._app.screen_stack:
                screen.query(NoticeLines).refresh(layout=True)


class NoticeLines(Widget):
    def __init__(self, notices: Notices) -> None:
        super().__init__()
        self._notices = notices

    def on_mount(self) -> None:
        self.app.screen_change_signal.subscribe(self, self._follow_screen)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return super().get_content_height(container, viewport, width) if self._is_shown else 0

    def render(self) -> Text:
        marked = ((_MARKS[each.severity], each.text) for each in self._notices.shown)
        return Text("\n").join(literal(f"{glyph} {text}", style) for (glyph, style), text in marked)

    @property
    def _is_shown(self) -> bool:
        return bool(self._notices.shown) and self.screen is self.app.screen

    def _follow_screen(self, _screen: object) -> None:
        if self._notices.shown:
            self.refresh(layout=True)
