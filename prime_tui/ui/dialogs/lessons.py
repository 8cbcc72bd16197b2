"""The questions of the Refinements screen. Each lists every lesson that it is about, and scrolls if it must."""

from collections.abc import Sequence
from typing import ClassVar

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import Input, Static

from prime_tui.api import lesson_text
from prime_tui.api.harness import Batch, Harness, needs_testing
from prime_tui.core.lessons import Lesson, Version
from prime_tui.support.errors import UsageError
from prime_tui.support.text import plural
from prime_tui.ui.context import UiContext
from prime_tui.ui.dialogs.basic import ChoiceDialog, Dialog, EditDialog, WaitDialog
from prime_tui.ui.style import ERROR, MUTED, line, literal
from prime_tui.ui.widgets.key_hints import Hint

_FRAME_LINES = 10
"""The border, title, text box and hints, and a line above and below."""


class ReasonDialog(Dialog[str]):
    """Answers with the user's reason, which may be empty."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "scroll_list(-1)", priority=True),
        Binding("down", "scroll_list(1)", priority=True),
        Binding("pageup", "scroll_list(-1, True)", priority=True),
        Binding("pagedown", "scroll_list(1, True)", priority=True),
    ]

    def __init__(self, ui: UiContext, title: str, lines: Sequence[str], verb: str) -> None:
        super().__init__(ui, title, [("enter", verb)])
        self._page = VerticalScroll(Static(literal("\n".join(lines))), id="page", classes="note", can_focus=False)
        self._input = Input(placeholder="Why? Optional; the agents and later refinements are told", compact=True)

    def body(self) -> ComposeResult:
        yield self._page
        yield self._input

    def hints(self) -> Sequence[Hint | None]:
        return [self._hints[0], ("↑↓ pgup pgdn", "scroll") if self._page.max_scroll_y else None, self._hints[-1]]

    def on_resize(self, event: events.Resize) -> None:
        self._page.styles.max_height = max(1, event.size.height - _FRAME_LINES)
        self.call_after_refresh(self.hint_bar.redraw)

    def on_input_submitted(self) -> None:
        self.answer(self._input.value.strip())

    def action_scroll_list(self, direction: int, by_page: bool = False) -> None:
        self._page.scroll_relative(y=direction * (self._page.size.height if by_page else 1), animate=False)


async def confirm_serious(ui: UiContext, versions: Sequence[Version], rewritten: Lesson | None = None) -> bool:
    """True at once if none of them has a serious finding. Only `y` agrees, so that a stray Enter does not."""
    parts: list[RenderableType] = []
    for version in versions:
        if findings := lesson_text.serious_findings(version, rewritten):
            parts.append(Text.assemble((f"r{version.refinement} ", MUTED), literal(lesson_text.name(version))))
            parts += [_marked("‼", each, ERROR) for each in findings]
    if not parts:
        return True
    if rewritten:
        parts.append(Text("\nThe guard found this before your edit, and does not check what you write.", MUTED))
    return bool(await ChoiceDialog(ui, "Approve despite this?", {"y": "approve anyway"}, Group(*parts)).ask())


async def confirm_batch(ui: UiContext, batch: Batch) -> bool:
    """It shows each lesson whole, since this may be the only look that it gets."""
    parts: list[RenderableType] = []
    width = max(len(each.id) for each in (*batch.ready, *(waiting for waiting, _ in batch.left)))
    for each in batch.ready:
        version = each.version
        change = " · a removal" if version.is_deletion else " · a change" if version.base else ""
        facts = f"  {version.lesson.label} · {version.scope}{change}"
        title = literal(lesson_text.redact(version.lesson.title), "bold")
        parts.append(Text.assemble((f"{each.id:<{width}} ", MUTED), title, (facts, MUTED)))
        text = "\n".join(filter(None, [version.lesson.description, version.lesson.content, version.lesson.reference]))
        parts.append(_marked(" " * width, lesson_text.redact(text), ""))
    if batch.left:
        parts.append(Text("\nThese stay held", "bold"))
    for each, why in batch.left:
        name = line(lesson_text.name(each.version))
        parts.append(Text.assemble((f"{each.id:<{width}} ", MUTED), name, (f"  {why}", MUTED)))
    count = plural(len(batch.ready), "lesson")
    heading = f"Approve {count} with no finding?"
    return bool(await ChoiceDialog(ui, heading, {"y": f"approve {count}"}, Group(*parts)).ask())


async def edit_lesson(
    ui: UiContext, harness: Harness, title: str, lesson: Lesson, verb: str, original: Version | None = None
) -> Lesson | None:
    """Until it can be saved, which for a skill means that its test passes. None if the user gives up."""
    text, error = lesson_text.editable(lesson), ""
    verb = f"test and {verb}" if lesson.test else verb
    while (written := await EditDialog(ui, title, text, verb, error).ask()) is not None:
        text = written
        try:
            new = lesson_text.edited(lesson, written)
        except UsageError as problem:
            error = str(problem)
            continue
        # The test runs the lesson's code, so a warning about that code must come first.
        if original and original.is_open and not await confirm_serious(ui, [original], new if new != lesson else None):
            error = ""
        elif not (error := await _test_problem(ui, harness, new, original)):
            return new
    return None


def _marked(mark: str, text: str, style: str) -> Table:
    """Text whose later lines stay clear of its mark."""
    table = Table.grid(padding=(0, 1))
    table.add_column(no_wrap=True, min_width=len(mark))
    table.add_column(overflow="fold")
    table.add_row(Text(mark, style), Text.assemble(literal(text, style)))
    return table


async def _test_problem(ui: UiContext, harness: Harness, lesson: Lesson, original: Version | None) -> str:
    if not needs_testing(lesson, original):
        return ""
    outcome = await WaitDialog(ui, "Running the skill's test…", lambda: harness.check_test(lesson, original)).ask()
    if outcome is None:
        return "The test was stopped, so nothing was saved."
    return str(outcome) if isinstance(outcome, Exception) else ""
