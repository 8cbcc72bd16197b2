"""On screen while the rest of prime-tui loads. It shows what is typed, and keeps it for the chat, if one opens."""

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import Container
from textual.screen import Screen

from prime_tui.ui.style import ACCENT, MUTED, line
from prime_tui.ui.type_ahead import KeyOrPaste
from prime_tui.ui.widgets.bar import Bar


class LoadingScreen(Screen[None]):
    def __init__(self) -> None:
        super().__init__(id="_default")
        self._typed: list[KeyOrPaste] = []
        self._text = ""
        self.typed_at = 0.0
        self._prompt = Bar(self._draw_prompt, id="typed")

    def compose(self) -> ComposeResult:
        yield Bar(lambda _: Text(), id="header")
        yield Container(id="panes")
        yield self._prompt
        yield Bar(lambda _: Text("starting…" if self.is_active else "", MUTED), id="hints")

    def keep(self, event: KeyOrPaste) -> None:
        self._typed.append(event)
        self.typed_at = event.time
        if isinstance(event, events.Paste):
            self._text += event.text
        elif event.key == "backspace":
            self._text = self._text[:-1]
        elif event.key == "enter":
            self._text += " ⏎ "
        elif event.is_printable:
            self._text += event.character or ""
        self._prompt.refresh()

    def take(self) -> list[KeyOrPaste]:
        typed, self._typed, self._text = self._typed, [], ""
        return typed

    def on_screen_suspend(self) -> None:
        self.query_one("#hints").refresh()

    def _draw_prompt(self, width: int) -> Text:
        return Text.assemble(("┃ ", ACCENT), line(self._text[-max(width - 4, 1) :]), (" ", "reverse"))
