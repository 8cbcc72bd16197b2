"""Small questions over whatever screen is open: pick one, type something, or wait."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from rich.console import RenderableType
from rich.text import Text
from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen, Screen
from textual.widgets import Input, OptionList, Static, TextArea
from textual.widgets.option_list import Option

from prime_tui.errors import UsageError
from prime_tui.ui.editor import edit_text
from prime_tui.ui.style import ERROR, MUTED, diff_text, line, literal
from prime_tui.ui.widgets.bar import Bar, Hint, hint_line

if TYPE_CHECKING:
    from prime_tui.ui.app import PrimeApp

T = TypeVar("T")
_MAX_SHOWN = 200
_TYPING_SECONDS = 0.5
_MAX_DIFF = 300_000


class Dialog(ModalScreen[T | None]):
    """Escape answers None."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,ctrl+c", "close", "close", priority=True)]

    def __init__(self, title: str, hints: Sequence[Hint] = ()) -> None:
        super().__init__()
        self._title = title
        self._hints = [*hints, ("esc", "close")]

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog"):
            yield Static(literal(self._title, "bold"), classes="title")
            yield from self.body()
            yield Bar(lambda width: hint_line(self._hints, width), id="dialog-hints")

    def body(self) -> ComposeResult:
        yield from ()

    async def ask(self, app: App[Any]) -> T | None:
        """Call it from a worker."""
        screen: Screen[T | None] = self
        answer: T | None = await app.push_screen_wait(screen)
        return answer

    def answer(self, value: T | None) -> None:
        if self.is_active:  # A second key can arrive before the screen has gone.
            self.dismiss(value)

    def action_close(self) -> None:
        self.answer(None)


@dataclass(frozen=True)
class Item:
    value: str
    label: str = ""
    note: str = ""


class Picker(Dialog[str]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)"),
        Binding("down,ctrl+r", "move(1)"),
        Binding("pageup", "move(-10)"),
        Binding("pagedown", "move(10)"),
    ]

    def __init__(
        self,
        title: str,
        items: Sequence[Item],
        *,
        more: Callable[[], Awaitable[Sequence[Item]]] | None = None,
        current: str | None = None,
        takes_any_text: bool = False,
        preview: Callable[[str], None] | None = None,
    ) -> None:
        super().__init__(title, [("type", "to filter"), ("↑↓", "move"), ("enter", "choose")])
        self._items = list(items)
        self._shown: list[Item] = []
        self._more = more
        self._current = current
        self._takes_any_text = takes_any_text
        self._preview = preview
        self._filtered_by: str | None = None
        self._input = Input(compact=True)
        self._list = OptionList(compact=True)
        self._list.can_focus = False

    def body(self) -> ComposeResult:
        yield self._input
        yield self._list

    def on_mount(self) -> None:
        self._filter(self._current)
        if self._more:
            self.run_worker(self._load(self._more))

    def on_input_changed(self) -> None:
        if self._input.value != self._filtered_by:
            self._filter(None)

    def on_input_submitted(self) -> None:
        self.on_input_changed()
        if self._highlighted is not None:
            self.answer(self._highlighted)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.answer(self._shown[event.option_index].value)

    def on_option_list_option_highlighted(self) -> None:
        if self._preview and self._highlighted is not None and self.is_active:
            self._preview(self._highlighted)

    def action_move(self, step: int) -> None:
        if self._shown:
            self._list.highlighted = min(max((self._list.highlighted or 0) + step, 0), len(self._shown) - 1)

    @property
    def _highlighted(self) -> str | None:
        index = self._list.highlighted
        return self._shown[index].value if index is not None and index < len(self._shown) else None

    async def _load(self, more: Callable[[], Awaitable[Sequence[Item]]]) -> None:
        known = {item.value for item in self._items}
        self._items += [item for item in await more() if item.value not in known]
        self._more = None
        self._filter(self._highlighted)

    def _filter(self, keep: str | None) -> None:
        typed = self._filtered_by = self._input.value
        words = typed.lower().split()
        matches = (i for i in self._items if all(word in f"{i.label or i.value} {i.note}".lower() for word in words))
        self._shown = sorted(matches, key=lambda item: (item.label or item.value) != typed)[:_MAX_SHOWN]
        if self._takes_any_text and words and all(item.value != typed.strip() for item in self._shown):
            self._shown.append(Item(typed.strip(), note="as typed"))
        options = [Option(Text.assemble(line(i.label or i.value), "  ", line(i.note, MUTED))) for i in self._shown]
        if self._more or not options:
            options.append(
                Option(line("Looking for more…" if self._more else "Nothing matches.", MUTED), disabled=True)
            )
        self._list.set_options(options)
        values = [item.value for item in self._shown]
        self._list.highlighted = values.index(keep) if keep in values else 0 if values else None


class Ask(Dialog[str]):
    def __init__(
        self, title: str, note: str = "", *, value: str = "", error: str = "", is_secret: bool = False
    ) -> None:
        super().__init__(title, [("enter", "go on")])
        self._note = Text("\n").join(filter(None, [literal(note, MUTED), literal(error, ERROR)]))
        self._input = Input(value, password=is_secret, compact=True)

    def body(self) -> ComposeResult:
        yield self._input
        yield Static(self._note, classes="note")

    def on_input_submitted(self) -> None:
        self.answer(self._input.value.strip())


class Wait(Dialog[tuple[T] | Exception]):
    """Says what is being waited for, and lets Escape give up. Answers with the result or the error."""

    def __init__(self, title: str, work: Callable[[], Awaitable[T]]) -> None:
        super().__init__(title)
        self._work = work

    def on_mount(self) -> None:
        self.run_worker(self._wait())

    async def _wait(self) -> None:
        try:
            self.answer((await self._work(),))
        except Exception as error:
            self.answer(error)


class Page(Dialog[None]):
    """Something to read, which scrolls."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("question_mark,q", "close")]

    def __init__(self, title: str, *parts: RenderableType) -> None:
        super().__init__(title, [("↑↓ pgup pgdn", "scroll")])
        self._parts = parts

    def body(self) -> ComposeResult:
        with VerticalScroll(id="page"):
            yield from map(Static, self._parts)


class Confirm(Dialog[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("y,enter", "agree"), Binding("n", "close")]

    def __init__(self, title: str, note: str, verb: str) -> None:
        super().__init__(title, [("y", verb)])
        self._note = note

    def body(self) -> ComposeResult:
        yield Static(literal(self._note))

    def action_agree(self) -> None:
        self.answer(True)


class Choose(Dialog[str]):
    """Something to read, and a key for each way to go on. Answers with the key."""

    def __init__(self, title: str, choices: Mapping[str, str], *parts: RenderableType, typed_at: float = 0) -> None:
        super().__init__(title, list(choices.items()))
        self._choices = choices
        self._typed_at = typed_at
        self._parts = parts

    def body(self) -> ComposeResult:
        with VerticalScroll(id="page"):
            yield from map(Static, self._parts)

    def on_key(self, event: events.Key) -> None:
        # A letter in a run of typing was meant for whatever this has opened over.
        if event.key in self._choices and event.time - self._typed_at > _TYPING_SECONDS:
            event.stop()
            self.answer(event.key)
        elif event.is_printable:
            self._typed_at = event.time


class Write(Dialog[str]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "save", priority=True),
        Binding("ctrl+g", "editor", priority=True),
    ]
    app: "PrimeApp"

    def __init__(self, title: str, text: str, verb: str, error: str = "") -> None:
        super().__init__(title, [("ctrl+s", verb), ("ctrl+g", "$EDITOR")])
        self._area = TextArea(text, compact=True, id="lesson", highlight_cursor_line=False)
        self._error = error

    def body(self) -> ComposeResult:
        yield self._area
        if self._error:
            yield Static(literal(self._error, ERROR), classes="note")

    def action_save(self) -> None:
        self.call_after_refresh(lambda: self.answer(self._area.text))  # Keys typed just before are still on their way.

    def action_editor(self) -> None:
        async def edit() -> None:
            self._area.text = await edit_text(self.app, self._area.text)

        self.app.perform(edit())


async def ask_until_valid(app: App[Any], title: str, note: str, read: Callable[[str], T], text: str = "") -> T | None:
    error = ""
    while (typed := await Ask(title, note, value=text, error=error).ask(app)) is not None:
        try:
            return read(typed)
        except UsageError as problem:
            text, error = typed, str(problem)
    return None


def diff_page(title: str, diff: str) -> Page:
    note = "No changes." if not diff else "\nThe rest is too long to show." if len(diff) > _MAX_DIFF else ""
    return Page(title, diff_text(diff[:_MAX_DIFF]), Text(note, MUTED))
