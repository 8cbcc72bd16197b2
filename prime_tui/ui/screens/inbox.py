"""The Inbox: all that waits for the user, in every tree, to be settled where it stands."""

import asyncio
import contextlib
import time
from collections.abc import Sequence
from typing import ClassVar, get_args

from rich.console import Group
from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import Static

from prime_tui.api import SessionGone
from prime_tui.api.user_inbox import Entry, Outstanding
from prime_tui.core.agent_states import STATES, Need
from prime_tui.core.questions import QuestionAsked
from prime_tui.support.text import plural
from prime_tui.ui.context import Navigation, UiContext
from prime_tui.ui.screens.inbox_actions import InboxActions
from prime_tui.ui.screens.list_screen import ListScreen
from prime_tui.ui.style import MUTED, WARNING, spread
from prime_tui.ui.task_runner import Work
from prime_tui.ui.widgets.inbox_rows import HeldLessons, InboxRows, Row, entry_detail, lessons_detail
from prime_tui.ui.widgets.key_hints import Hint

_FRAME_SECONDS = 0.25
_AGE_SECONDS = 30
_TYPING_SECONDS = 0.5
_MOST_SAID = 20_000
_VERBS = {"question": "answer", "approval": "review the cell", "plan": "review the plan"}


class InboxScreen(ListScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "settle", "Answer, allow, raise the budget, reply or review", priority=True),
        *(Binding(str(number), f"choose({number})", priority=True) for number in range(1, 10)),
        Binding("r", "act('retry')", "Retry, or go on", priority=True),
        Binding("m", "act('merge')", "Merge its worktree's changes", priority=True),
        Binding("x,delete", "act('dismiss')", "Dismiss the entry", priority=True),
        Binding("right,o", "open", "Open its chat", priority=True),
        Binding("slash", "search", "Search", priority=True),
        Binding("J,shift+down", "scroll_detail(1)", "Scroll the details down", priority=True),
        Binding("K,shift+up", "scroll_detail(-1)", "Scroll the details up", priority=True),
        Binding("escape,ctrl+c", "back", "Clear the search; else go back", priority=True),
        Binding("question_mark", "help", "List these keys", priority=True),
    ]

    def __init__(self, ui: UiContext, navigation: Navigation) -> None:
        self.rows = InboxRows()
        self._detail = Static()
        pane = VerticalScroll(self._detail, id="detail", can_focus=False)
        super().__init__(ui, navigation, "inbox", self.rows, pane, "names and texts")
        self._outstanding = Outstanding([], [])
        self._detail_of: Row | None = None
        self._typed_at = 0.0
        self._reading = asyncio.Lock()

    async def on_mount(self) -> None:
        await self._ui.tasks.attempt(self._reload())
        self._ui.tasks.start(self._follow(), owner=self)

    async def on_rows_selected(self) -> None:
        await self._ui.tasks.attempt(self._show_detail())

    def on_input_changed(self) -> None:
        self._show_rows()

    def on_key(self, event: events.Key) -> None:
        if event.is_printable and self.focused is self.rows:
            self._typed_at = time.monotonic()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """The Inbox opens by itself on return, so a key that closely follows a stray letter is taken for typing."""
        is_typing = action not in ("back", "help") and time.monotonic() - self._typed_at < _TYPING_SECONDS
        return not is_typing and super().check_action(action, parameters)

    async def action_settle(self) -> None:
        if isinstance(row := self.rows.selected, Entry):
            self._settle(row, InboxActions(self._ui, self._navigation, row).settle())
        else:
            await self.action_open()

    def action_choose(self, number: int) -> None:
        if isinstance(row := self.rows.selected, Entry):
            self._settle(row, InboxActions(self._ui, self._navigation, row).choose(number))

    def action_act(self, verb: str) -> None:
        if isinstance(row := self.rows.selected, Entry):
            self._settle(row, getattr(InboxActions(self._ui, self._navigation, row), verb)())

    async def action_open(self) -> None:
        row, project = self.rows.selected, self._ui.project
        if isinstance(row, Entry):
            await self._ui.tasks.attempt(self._navigation.open_chat(self._ui.client.session(row.agent)))
        elif row:
            project.lists_all |= row.count > project.attention.held
            await self._navigation.open_refinements()

    def action_scroll_detail(self, direction: int) -> None:
        self._pane.scroll_relative(y=direction * max(1, self._pane.size.height // 2), animate=False)

    async def action_back(self) -> None:
        if self._search.display:
            self._close_search()
        else:
            await self.app.pop_screen()

    def action_help(self) -> None:
        signs = [(STATES[need].glyph, STATES[need].meaning) for need in get_args(Need)]
        self._show_help("Inbox", [*signs, ("◆", "lessons to review")])

    def _settle(self, entry: Entry, work: Work) -> None:
        async def settle() -> None:
            await work
            await self._reload()

        self._ui.notices.clear_errors()
        self._navigation.announce_agents_of(entry.agent.root_id)
        self._act(settle())

    async def _follow(self) -> None:
        with self._ui.client.changes("session", "harness") as changes:
            while True:
                await self._reload()
                await changes.rest(_FRAME_SECONDS)
                await changes.next(_AGE_SECONDS)

    async def _reload(self) -> None:
        async with self._reading:  # An older reading must not bring back what has just been settled.
            self._outstanding = await self._ui.client.inbox.read()
            self._show_rows()
        await self._show_detail()

    def _show_rows(self) -> None:
        words, found = self._search.value.lower().split(), self._outstanding
        rows: list[Row] = [
            each
            for each in found.entries
            if all(w in f"{each.agent.name} {each.kind} {each.text}".lower() for w in words)
        ]
        if found.held and all(word in "lessons" for word in words):
            rows.append(HeldLessons(found.held))
        self.rows.empty_text = "Nothing matches." if found else "Nothing needs you."
        self.rows.show(rows)
        self._refresh_bars()

    async def _show_detail(self) -> None:
        if (row := self.rows.selected) == self._detail_of:
            return
        parts = lessons_detail(row) if isinstance(row, HeldLessons) else iter(())
        if isinstance(row, Entry):
            with contextlib.suppress(SessionGone):
                view, said = await self._ui.client.inbox.context_of(row)
                parts = entry_detail(row, view, said[:_MOST_SAID])
        if row == self.rows.selected:
            if getattr(row, "id", None) != getattr(self._detail_of, "id", None):
                self._pane.scroll_home(animate=False)
            self._detail_of = row
            self._detail.update(Group(*parts))
            self._refresh_bars()

    def _header(self, width: int) -> Text:
        # It counts agents, as the title and the other screens do. One agent can have several entries.
        count, held = len({each.agent.id for each in self._outstanding.entries}), self._outstanding.held
        counts = [
            f"{count} {'needs' if count == 1 else 'need'} you" if count else "",
            f"{plural(HeldLessons(held).count, 'lesson')} held" if held else "",
        ]
        needs = Text(" · ", MUTED).join(Text(each, WARNING) for each in counts if each)
        return spread(Text.assemble(("Inbox", "bold"), (" ▸ all projects", MUTED)), needs, width)

    def _hints(self) -> Sequence[Hint | None]:
        row = self.rows.selected
        ways_out = [("esc", "clear search" if self._search.display else "back"), ("?", "keys")]
        if not isinstance(row, Entry):
            return [("enter", "review") if row else None, *ways_out]
        asked = row.asked and row.asked[1]
        options = len(asked.options[:9]) if isinstance(asked, QuestionAsked) and not asked.multiple else 0
        verb = "raise the budget" if row.budget else "review" if row.cause == "work" else _VERBS.get(row.kind, "reply")
        return [
            (f"1-{options}" if options > 1 else "1", "choose") if options else None,
            ("enter", verb),
            ("r", "retry") if "retry" in row.actions else None,
            ("m", "merge") if "review" in row.actions else None,
            ("x", "stop") if "stop" in row.actions else ("x", "dismiss") if "dismiss" in row.actions else None,
            ("→", "chat"),
            ("J K", "scroll") if self._pane.max_scroll_y else None,
            ("/", "search"),
            *ways_out,
        ]
