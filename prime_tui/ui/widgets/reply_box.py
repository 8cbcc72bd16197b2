"""The prompt at the bottom of the Agents View, for one agent or for several."""

from collections.abc import Sequence

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalGroup

from prime_tui.api import SessionInfo, View
from prime_tui.support.text import listed
from prime_tui.ui.context import UiContext
from prime_tui.ui.style import ACCENT, MUTED, WARNING, line
from prime_tui.ui.widgets.bar import Bar
from prime_tui.ui.widgets.completions import CompletionList
from prime_tui.ui.widgets.composer import Composer
from prime_tui.ui.widgets.key_hints import Hint
from prime_tui.ui.widgets.prompt import Prompt


class ReplyBox(VerticalGroup):
    def __init__(self, ui: UiContext, agents: Sequence[SessionInfo]) -> None:
        super().__init__()
        self.agents = agents
        # Several agents have no one queue to show or to edit, so they get a bare prompt.
        self._composer = Composer(ui.client.session(agents[0]), ui.tasks) if len(agents) == 1 else None
        self.prompt = self._composer.prompt if self._composer else Prompt(CompletionList())
        self.prompt.can_queue = True

    def compose(self) -> ComposeResult:
        count = "" if self._composer else f"{len(self.agents)} agents: "
        names = line(", ".join(each.name for each in self.agents), f"bold {ACCENT}")
        yield Bar(lambda _: Text.assemble(("to ", MUTED), count, names), id="reply-to")
        asking = [each.name for each in self.agents if any(row.kind == "question" for row in each.attention)]
        if asking and not self._composer:
            warning = line(f"A steer closes the open question of {listed(asking)}. Tab keeps it.", WARNING)
            yield Bar(lambda _: warning, id="reply-warning")
        yield self._composer or self.prompt

    def show(self, view: View) -> None:
        if self._composer and view.info.id == self._composer.session.id:
            self._composer.show(view)
            self.prompt.can_queue = True

    def close_innermost(self) -> bool:
        """What Escape does first. False if nothing was open."""
        return self._composer is not None and self._composer.close_innermost()

    def restore_text(self, text: str) -> None:
        """Put text that could not be sent back, before anything that has been typed since."""
        self.prompt.fill("\n".join(filter(None, [text, self.prompt.text])))

    def hints(self) -> Sequence[Hint | None]:
        if self._composer and self._composer.hints:
            return self._composer.hints
        can_edit_queue = self._composer and self._composer.queue.items and not self.prompt.text
        return [
            ("enter", "send or steer"),
            ("tab", "queue"),
            ("ctrl+s", "send now"),
            ("↑", "edit queue") if can_edit_queue else None,
            ("esc", "close"),
        ]
