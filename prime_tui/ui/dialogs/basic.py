"""Small questions over whatever screen is open: pick one, type something, or wait."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, TypeVar

from rich.cells import cell_len
from rich.console import RenderableType
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input, Static, TextArea

from prime_tui.support.errors import UsageError
from prime_tui.ui.context import UiContext
from prime_tui.ui.external_editor import edit_text
from prime_tui.ui.notices import NoticeLines
from prime_tui.ui.style import ERROR, MUTED, diff_text, line, literal
from prime_tui.ui.widgets.key_hints import Hint, Hints
from prime_tui.ui.widgets.rows import Rows

T = TypeVar("T")
_LABEL_COLUMN = 32
_FRAME_LINES = 8
"""A dialog's border, title and hints, and a line above and below it."""
DIALOG_WIDTH = 96
"""As in the stylesheet."""
_TYPING_SECONDS = 0.5
_MAX_DIFF = 300_000


class Dialog(ModalScreen[T | None]):
    """Escape answers None."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,ctrl+c", "close", "close", priority=True)]

    NAME = "dialogs"
    """Its table in the config's [keys]."""

    def __init__(self, ui: UiContext, title: str, hints: Sequence[Hint] = (), escape: str = "cancel") -> None:
        super().__init__(name=self.NAME)
        self._ui = ui
        self._keys = ui.keys[self.NAME]
        self._title = title
        self._hints = [*hints, ("esc", escape)]
        self.hint_bar = Hints(self._keys, self.hints)

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog"):
            yield Static(literal(self._title, "bold"), classes="title")
            yield from self.body()
            yield self.hint_bar
        yield NoticeLines(self._ui.notices)

    def on_screen_resume(self) -> None:
        self.call_after_refresh(self._ui.tasks.ready_for_keys.set)

    def body(self) -> ComposeResult:
        yield from ()

    def hints(self) -> Sequence[Hint | None]:
        return self._hints

    async def ask(self) -> T | None:
        """Open it and wait for the answer. Call it from a worker."""
        answer: T | None = await self._ui.app.push_screen_wait(self)
        return answer

    def open(self) -> Awaitable[None]:
        return self._ui.app.push_screen(self)

    def answer(self, value: T | None) -> None:
        if self.is_active:  # A second key can arrive before the screen has gone.
            self._ui.tasks.on_dialog_answered()
            self.dismiss(value)

    def action_close(self) -> None:
        self.answer(None)


@dataclass(frozen=True)
class Item:
    value: str
    label: str = ""
    note: str = ""


class _ItemRows(Rows[Item], can_focus=False):
    label_width = 0

    def _key(self, row: Item) -> str:
        return row.value

    def _line(self, row: Item, is_selected: bool, width: int) -> Text:
        label = line(row.label or row.value, "bold" if is_selected else "")
        label.pad_right(max(0, self.label_width - label.cell_len))
        return Text.assemble(label, "  ", line(row.note, MUTED)) if row.note else label


class Picker(Dialog[str]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)"),
        Binding("down,ctrl+r", "move(1)"),
        Binding("pageup", "move(-10)"),
        Binding("pagedown", "move(10)"),
    ]

    def __init__(
        self,
        ui: UiContext,
        title: str,
        items: Sequence[Item],
        *,
        more: Callable[[], Awaitable[Sequence[Item]]] | None = None,
        current: str | None = None,
        takes_any_text: bool = False,
        preview: Callable[[str], None] | None = None,
        empty: str = "There is nothing to choose from.",
        escape: str = "cancel",
    ) -> None:
        super().__init__(ui, title, [("↑↓", "move"), ("enter", "choose")], escape)
        self._items = list(items)
        self._empty = empty
        self._more = more
        self._current = current
        self._takes_any_text = takes_any_text
        self._preview = preview
        self._filtered_by: str | None = None
        self._input = Input(placeholder="Type to filter", compact=True)
        self._list = _ItemRows(clicks_to_open=1)
        self._looking = Static(line("Looking for more…", MUTED), classes="looking")

    def body(self) -> ComposeResult:
        yield self._input
        yield self._list
        if self._more:
            yield self._looking

    def on_mount(self) -> None:
        self._filter(self._current)
        if self._more:
            self.run_worker(self._load(self._more))

    def on_input_changed(self) -> None:
        if self._input.value != self._filtered_by:
            self._filter(None)

    def on_input_submitted(self) -> None:
        self.on_input_changed()
        self.on_rows_opened()

    def on_rows_opened(self) -> None:
        if item := self._list.selected:
            self.answer(item.value)

    def on_rows_selected(self) -> None:
        if self._preview and (item := self._list.selected) and self.is_active:
            self._preview(item.value)

    def action_move(self, step: int) -> None:
        self._list.action_move(step)

    async def _load(self, more: Callable[[], Awaitable[Sequence[Item]]]) -> None:
        self._items = list({item.value: item for item in (*self._items, *await more())}.values())
        self._looking.display = False
        self._filter(self._list.selected_id)

    def _filter(self, keep: str | None) -> None:
        typed = self._filtered_by = self._input.value
        words = typed.lower().split()

        def rank(item: Item) -> tuple[bool, bool]:
            label = item.label or item.value
            return label != typed, typed.lower() not in label.lower()

        matches = (i for i in self._items if all(word in f"{i.label or i.value} {i.note}".lower() for word in words))
        shown = sorted(matches, key=rank)
        if self._takes_any_text and words and all(item.value != typed.strip() for item in shown):
            shown.append(Item(typed.strip(), note="as typed"))
        widths = (cell_len(item.label or item.value) for item in self._items if item.note)
        self._list.label_width = min(max(widths, default=0), _LABEL_COLUMN)
        self._list.empty_text = "Nothing matches." if self._items else self._empty
        self._list.start_at(keep)
        self._list.show(shown)


class InputDialog(Dialog[str]):
    def __init__(
        self,
        ui: UiContext,
        title: str,
        note: str = "",
        *,
        verb: str = "go on",
        placeholder: str = "",
        value: str = "",
        error: str = "",
        is_secret: bool = False,
    ) -> None:
        super().__init__(ui, title, [("enter", verb)])
        self._note = note
        self._error = error
        self._input = Input(value, placeholder, password=is_secret, compact=True)

    def body(self) -> ComposeResult:
        if self._note:
            yield Static(literal(self._note), classes="note")
        yield self._input
        if self._error:
            yield Static(literal(self._error, ERROR), classes="error")

    def on_input_submitted(self) -> None:
        self.answer(self._input.value.strip())


class WaitDialog(Dialog[tuple[T] | Exception]):
    """Says what is being waited for, and lets Escape give up. Answers with the result or the error."""

    def __init__(self, ui: UiContext, title: str, work: Callable[[], Awaitable[T]]) -> None:
        super().__init__(ui, title)
        self._work = work

    def on_mount(self) -> None:
        self.run_worker(self._wait())

    async def _wait(self) -> None:
        try:
            self.answer((await self._work(),))
        except Exception as error:
            self.answer(error)


class _ScrollingDialog(Dialog[T]):
    """Something to read, which scrolls."""

    def __init__(
        self, ui: UiContext, title: str, parts: Sequence[RenderableType], hints: Sequence[Hint], escape: str
    ) -> None:
        super().__init__(ui, title, hints, escape)
        self._page = VerticalScroll(*map(Static, parts), id="page")

    def body(self) -> ComposeResult:
        yield self._page

    def on_resize(self, event: events.Resize) -> None:
        self._page.styles.max_height = max(1, event.size.height - _FRAME_LINES)
        self.call_after_refresh(self.hint_bar.redraw)

    def hints(self) -> Sequence[Hint | None]:
        return [*self._hints[:-1], ("↑↓ pgup pgdn", "scroll") if self._page.max_scroll_y else None, self._hints[-1]]


class Page(_ScrollingDialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("question_mark,q", "close")]

    def __init__(self, ui: UiContext, title: str, *parts: RenderableType) -> None:
        super().__init__(ui, title, parts, [], "close")


class ConfirmDialog(Dialog[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("y,enter", "agree"), Binding("n", "close")]

    def __init__(self, ui: UiContext, title: str, note: str, verb: str) -> None:
        super().__init__(ui, title, [("y", verb)])
        self._note = note

    def body(self) -> ComposeResult:
        yield Static(literal(self._note))

    def action_agree(self) -> None:
        self.answer(True)


class ChoiceDialog(_ScrollingDialog[str]):
    """With a key for each way to go on. Answers with the key."""

    def __init__(
        self,
        ui: UiContext,
        title: str,
        choices: Mapping[str, str],
        *parts: RenderableType,
        typed_at: float = 0,
        escape: str = "cancel",
    ) -> None:
        super().__init__(ui, title, parts, list(choices.items()), escape)
        self._choices = choices
        self._typed_at = typed_at

    def on_key(self, event: events.Key) -> None:
        # A letter that closely follows another is still typing that was meant for the screen underneath.
        if event.key in self._choices and event.time - self._typed_at > _TYPING_SECONDS:
            event.stop()
            self.answer(event.key)
        elif event.is_printable:
            self._typed_at = event.time


class EditDialog(Dialog[str]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "save", priority=True),
        Binding("ctrl+g", "editor", priority=True),
    ]

    def __init__(self, ui: UiContext, title: str, text: str, verb: str, error: str = "") -> None:
        super().__init__(ui, title, [("ctrl+s", verb), ("ctrl+g", "$EDITOR")])
        self._area = TextArea(text, compact=True, id="lesson", highlight_cursor_line=False)
        self._error = error

    def body(self) -> ComposeResult:
        yield self._area
        if self._error:
            yield Static(literal(self._error, ERROR), classes="error")

    def on_resize(self, event: events.Resize) -> None:
        """The text gives way to a long error, such as a hook's output."""
        lines = literal(self._error).wrap(self.app.console, max(1, min(event.size.width, DIALOG_WIDTH) - 4))
        self._area.styles.max_height = max(2, event.size.height - _FRAME_LINES - len(lines))

    def action_save(self) -> None:
        self.call_after_refresh(lambda: self.answer(self._area.text))  # Keys typed just before are still on their way.

    def action_editor(self) -> None:
        async def edit() -> None:
            self._area.text = await edit_text(self.app, self._area.text)

        self._ui.tasks.start(edit())


async def ask_until_valid(ui: UiContext, title: str, note: str, read: Callable[[str], T], text: str = "") -> T | None:
    error = ""
    while (typed := await InputDialog(ui, title, note, value=text, error=error).ask()) is not None:
        try:
            return read(typed)
        except UsageError as problem:
            text, error = typed, str(problem)
    return None


def diff_page(ui: UiContext, title: str, diff: str) -> Page:
    note = "No changes." if not diff else "\nThe rest is too long to show." if len(diff) > _MAX_DIFF else ""
    return Page(ui, title, diff_text(diff[:_MAX_DIFF]), Text(note, MUTED))
