"""Where the user types: several lines, with history, completion and folded pastes."""

import asyncio
import re
from dataclasses import dataclass
from typing import ClassVar, Literal

from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widgets import TextArea

from prime_tui.support.text import plural, printable
from prime_tui.ui.widgets.completions import Completer, CompletionList

_FOLD_LINES = 12
_FOLD_CHARACTERS = 2000
# With extended keys on, tmux writes a pasted newline or tab as the key that would have typed it.
_CODED_NEWLINE = re.compile(r"\x1b\[(?:27;\d+;(?:10|13|106|109)~|(?:10|13|106|109)(?:;\d+)?u)")
_CODED_TAB = re.compile(r"\x1b\[(?:27;\d+;(?:9|105)~|(?:9|105)(?:;\d+)?u)")

UnusedKeyName = Literal["up", "down", "left", "help", "end_of_input"]


@dataclass(frozen=True)
class Unsent:
    text: str
    pastes: dict[str, str]


class Prompt(TextArea):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "submit", "send"),
        Binding("tab", "complete_or_queue", "queue"),
        Binding("alt+enter", "submit(True)", "queue"),
        Binding("ctrl+s", "send_now", "interrupt and send"),
        Binding("ctrl+j,shift+enter", "new_line", "new line"),
        Binding("up", "vertical(-1)"),
        Binding("down", "vertical(1)"),
        Binding("left", "left"),
        Binding("ctrl+d", "delete_or_leave"),
        Binding("ctrl+c", "screen.cancel"),
        Binding("ctrl+v", "paste_image"),
        Binding("pageup", "screen.page(-1)"),
        Binding("pagedown", "screen.page(1)"),
    ]

    @dataclass
    class Submitted(Message):
        text: str
        queued: bool
        interrupts: bool = False

    @dataclass
    class UnusedKey(Message):
        """A key that has nothing to act on in an empty prompt, and so means something to the screen."""

        name: UnusedKeyName

    class ImageWanted(Message):
        pass

    def __init__(self, completions: CompletionList) -> None:
        super().__init__(highlight_cursor_line=False, compact=True)
        self.cursor_blink = False  # Blinking would repaint an idle screen twice a second.
        self.completer: Completer | None = None
        self.past: list[str] = []
        """Newest first."""
        self.can_queue = False
        self.takes_images = False
        self._completions = completions
        self._recalled = -1
        self._pastes: dict[str, str] = {}
        self._has_cut = False

    @property
    def full_text(self) -> str:
        """With folded pastes unfolded."""
        return re.sub(r"\[paste \d+: [^\]]+\]", lambda fold: self._pastes.get(fold[0], fold[0]), self.text)

    def fill(self, text: str) -> None:
        self.replace(printable(text), (0, 0), self.document.end)
        self.move_cursor(self.document.end)
        self._completions.show(None)

    def unsent(self) -> Unsent:
        return Unsent(self.text, self._pastes)

    def restore(self, unsent: Unsent) -> None:
        self._pastes = unsent.pastes
        self.fill(unsent.text)

    def recall(self, age: int) -> None:
        """Show a past prompt: 0 is the newest, and less than that is none."""
        self._recalled = min(age, len(self.past) - 1)
        self.fill(self.past[self._recalled] if self._recalled >= 0 else "")

    def close_completions(self) -> bool:
        was_open = self._completions.offer is not None
        self._completions.show(None)
        return was_open

    async def _on_key(self, event: events.Key) -> None:
        """Every key is handled here, in order. As ordinary bindings, Enter could overtake the text before it."""
        event.prevent_default()
        before = self.text
        if event.key == "question_mark" and not before:
            self.post_message(self.UnusedKey("help"))
        elif event.is_printable:
            await super()._on_key(event)
        elif (active := self.screen.active_bindings.get(event.key)) and active.node is self:
            await self.run_action(active.binding.action)
        else:
            return
        event.stop()
        is_editing = event.key not in ("up", "down", "tab", "enter")
        if is_editing and (self.text != before or self._completions.offer):
            self._suggest()

    async def _on_paste(self, event: events.Paste) -> None:
        event.prevent_default()
        event.stop()
        if not event.text:  # Some terminals paste an image as nothing.
            self.post_message(self.ImageWanted())
            return
        text = _CODED_TAB.sub("\t", _CODED_NEWLINE.sub("\n", event.text))
        text = printable(text.replace("\r\n", "\n").replace("\r", "\n"))
        if text.count("\n") >= _FOLD_LINES or len(text) > _FOLD_CHARACTERS:
            fold = f"[paste {len(self._pastes) + 1}: {plural(len(text.splitlines()), 'line')}]"
            self._pastes[fold], text = text, fold
        self._type(text)

    def add_word(self, word: str) -> None:
        self._type(f" {word} " if self._before_cursor()[-1:].strip() else f"{word} ")

    def action_cut(self) -> None:
        super().action_cut()
        self._has_cut = True

    def action_paste_image(self) -> None:
        """What was just cut from the prompt comes first: the system's clipboard may never have heard of it."""
        if self._has_cut or not self.takes_images:
            self._has_cut = False
            self.action_paste()
        else:
            self.post_message(self.ImageWanted())

    def action_submit(self, queued: bool = False) -> None:
        if self._completions.offer and not queued:
            is_command = self.text.startswith("/") and self._completions.choice.is_whole
            self.accept_completion()
            if not is_command:
                return
        elif self._before_cursor().endswith("\\") and not queued:
            self.action_delete_left()
            self.action_new_line()
            return
        self.post_message(self.Submitted(self._take_text(), queued))

    def action_send_now(self) -> None:
        self.post_message(self.Submitted(self._take_text(), queued=False, interrupts=True))

    def _take_text(self) -> str:
        text = self.full_text.strip()
        self.fill("")
        self._recalled, self._has_cut = -1, False
        if text:
            self.can_queue |= not text.startswith("/")  # Tab can queue at once, before the screen shows the run.
            self.past = [text, *(each for each in self.past if each != text)]
        return text

    def action_complete_or_queue(self) -> None:
        if not self._completions.offer:
            self._suggest(with_bare_paths=True)
            if (offer := self._completions.offer) and len(offer.choices) > 1:
                return
        if self._completions.offer:
            self.accept_completion()
        elif self.can_queue and self.text.strip():
            self.action_submit(queued=True)

    def action_new_line(self) -> None:
        self._type("\n")

    def action_vertical(self, step: int) -> None:
        is_recalling = 0 <= self._recalled < len(self.past) and self.text == self.past[self._recalled]
        at_edge = self.navigator.is_first_wrapped_line if step < 0 else self.navigator.is_last_wrapped_line
        leaves_upward = step < 0 and not self.text and self.can_queue
        if self._completions.offer:
            self._completions.move(step)
        elif leaves_upward or (step > 0 and self.cursor_at_end_of_text and not is_recalling):
            self.post_message(self.UnusedKey("down" if step > 0 else "up"))
        elif not self.text or (is_recalling and (at_edge(self.cursor_location) or self.cursor_at_end_of_text)):
            self.recall((self._recalled if is_recalling else -1) - step)
        elif step < 0:
            self.action_cursor_up()
        else:
            self.action_cursor_down()

    def action_left(self) -> None:
        if self.cursor_location != (0, 0) or self.selected_text:
            self.action_cursor_left()
        else:
            self.post_message(self.UnusedKey("left"))

    def action_delete_or_leave(self) -> None:
        if self.text:
            self.action_delete_right()
        else:
            self.post_message(self.UnusedKey("end_of_input"))

    def _type(self, text: str) -> None:
        self.move_cursor(self.replace(text, *self.selection).end_location)

    def _before_cursor(self) -> str:
        return self.get_text_range((0, 0), self.cursor_location)

    def _suggest(self, with_bare_paths: bool = False) -> None:
        if self.completer is None:
            return
        before = self._before_cursor()
        self._completions.show(self.completer.offer(before, with_bare_paths=with_bare_paths))
        if before.endswith("@") and self.completer.needs_file_list:
            self.run_worker(self._list_files(self.completer), exit_on_error=False)

    async def _list_files(self, completer: Completer) -> None:
        await asyncio.to_thread(completer.list_files)
        if "@" in self._before_cursor().rpartition(" ")[2]:
            self._suggest()

    def accept_completion(self) -> None:
        if self._completions.offer is None:
            return
        choice, (row, column) = self._completions.choice, self.cursor_location
        start = (row, column - len(self._completions.offer.typed))
        text = choice.text if choice.text.endswith("/") else f"{choice.text} "
        self.move_cursor(self.replace(text, start, (row, column)).end_location)
        self._completions.show(None)
        if not choice.is_whole:
            self._suggest()
