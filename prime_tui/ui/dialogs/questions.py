"""Answering an agent's question, or reviewing its plan, from a chat or from the Inbox."""

from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import Input, OptionList, Static

from prime_tui.api import Session
from prime_tui.core.questions import Asked, PlanProposed, QuestionAsked
from prime_tui.ui.context import UiContext
from prime_tui.ui.dialogs.basic import ChoiceDialog, Dialog, EditDialog, InputDialog
from prime_tui.ui.style import ACCENT, MUTED, literal
from prime_tui.ui.transcript.markdown import Markdown
from prime_tui.ui.widgets.key_hints import Hint

_FRAME_LINES = 9
"""The border, the title, the text box, the hints and the gaps between them."""


class QuestionDialog(Dialog[str | list[str]]):
    """Answers with the options that were chosen, or with what was typed."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)", priority=True),
        Binding("down", "move(1)", priority=True),
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
        Binding("tab", "tick", priority=True),
    ]

    def __init__(self, ui: UiContext, name: str, asked: QuestionAsked) -> None:
        super().__init__(ui, f"{name} asks", escape="later")
        self._asked = asked
        suggested = [each for each in asked.default or () if each in asked.options]
        self._ticked = set(suggested if asked.multiple else ())
        self._index = asked.options.index(suggested[0]) if suggested else 0
        self._text = VerticalScroll(Static(Markdown(asked.text)), id="question", can_focus=False)
        self._options = OptionList(id="options", compact=True)
        self._options.can_focus = False
        own = "Or type a number, or your own answer" if asked.options else "Your answer"
        self._input = Input("" if asked.options else "; ".join(asked.default or ()), own, compact=True)

    def body(self) -> ComposeResult:
        yield self._text
        if self._asked.options:
            yield self._options
        yield self._input

    def hints(self) -> Sequence[Hint | None]:
        return [
            ("enter", "answer"),
            ("↑↓", "move") if self._asked.options else None,
            ("tab", "tick") if self._asked.multiple else None,
            ("pgup pgdn", "scroll") if self._text.max_scroll_y else None,
            ("esc", "later"),
        ]

    def on_mount(self) -> None:
        self._draw_options()

    def on_resize(self, event: events.Resize) -> None:
        room = max(2, event.size.height - _FRAME_LINES)
        for_options = min(room // 2, sum(1 + len(each) // 60 for each in self._asked.options))
        self._options.styles.max_height, self._text.styles.max_height = max(1, for_options), room - for_options
        self.call_after_refresh(self.hint_bar.redraw)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self._index = event.option_index
        if self._asked.multiple:
            self.action_tick()
        else:
            self.answer([self._asked.options[self._index]])

    def on_input_submitted(self) -> None:
        options, typed = self._asked.options, self._input.value.strip()
        ticked = [each for each in options if each in self._ticked]
        if typed:
            self.answer([*ticked, typed] if ticked else typed)
        elif options:
            self.answer(ticked or [options[self._index]])

    def action_move(self, step: int) -> None:
        self._index = max(0, min(self._index + step, len(self._asked.options) - 1))
        self._draw_options()

    def action_page(self, direction: int) -> None:
        self._text.scroll_relative(y=direction * max(1, self._text.size.height - 1), animate=False)

    def action_tick(self) -> None:
        if self._asked.multiple and self._asked.options:
            self._ticked ^= {self._asked.options[self._index]}
            self._draw_options()

    def _draw_options(self) -> None:
        lines = []
        for index, option in enumerate(self._asked.options):
            box = ("[x] " if option in self._ticked else "[ ] ") if self._asked.multiple else ""
            cursor = ("▸ " if index == self._index else "  ", ACCENT)
            lines.append(Text.assemble(cursor, (f"{index + 1}  ", MUTED), box, literal(option)))
        self._options.set_options(lines).highlighted = self._index if lines else None


async def settle_question(ui: UiContext, session: Session, name: str, asked_id: int, asked: Asked) -> None:
    if isinstance(asked, PlanProposed):
        await _review_plan(ui, session, name, asked_id, asked)
    elif answer := await QuestionDialog(ui, name, asked).ask():
        if isinstance(answer, str):
            await session.remember(answer)  # The question may have gone meanwhile, and Ctrl+R then finds the words.
        await session.questions.answer(answer, asked_id)
        ui.notices.post(f"Answered {name}.")


async def _review_plan(ui: UiContext, session: Session, name: str, asked_id: int, plan: PlanProposed) -> None:
    choices = {"y": "approve", "e": "edit", "n": "send back"}
    while chosen := await ChoiceDialog(
        ui, f"{name} proposes this plan", choices, Markdown(plan.text), escape="later"
    ).ask():
        if chosen == "y":
            await session.questions.approve_plan(asked=asked_id)
            return ui.notices.post(f"Approved the plan of {name}.")
        if chosen == "e" and (text := await EditDialog(ui, "Edit the plan", plan.text, "approve").ask()):
            await session.remember(text)
            await session.questions.approve_plan(None if text == plan.text else text, asked_id)
            return ui.notices.post(f"Approved the plan of {name}.")
        if chosen == "n" and (text := await InputDialog(ui, "What should change?", verb="send back").ask()):
            await session.remember(text)
            await session.questions.send_plan_back(text, asked_id)
            return ui.notices.post(f"Sent the plan back to {name}.")
    return None
