"""Where the user types what to find, in a chat or in the pager."""

from dataclasses import dataclass
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widgets import Input

MAX_QUERY = 200


class FindBox(Input):
    """Hidden until it is opened."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("up", "step(-1)"), Binding("down", "step(1)")]

    @dataclass
    class Stepped(Message):
        step: int
        """To the match above (-1) or below (1)."""

    def __init__(self) -> None:
        super().__init__(placeholder="Find", compact=True, max_length=MAX_QUERY)
        self.cursor_blink = self.display = False

    def open(self) -> None:
        """The last query is still there, selected, so that typing replaces it."""
        self.display = True
        self.screen.set_focus(self)

    def action_step(self, step: int) -> None:
        self.post_message(self.Stepped(step))
