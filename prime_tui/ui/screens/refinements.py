"""The Refinements screen: the history of what was learned, and the lessons in force."""

import asyncio
from collections.abc import Awaitable, Sequence
from dataclasses import replace
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import Static

from prime_tui.api.lesson_list import LessonRow
from prime_tui.ui.context import Navigation, UiContext
from prime_tui.ui.dialogs.learning_page import show_learning_page
from prime_tui.ui.screens.kept_state import ReviewState
from prime_tui.ui.screens.list_screen import ListScreen
from prime_tui.ui.screens.refinement_actions import RefinementActions
from prime_tui.ui.style import ACCENT, ERROR, MUTED, WARNING, spread
from prime_tui.ui.widgets.key_hints import Hint
from prime_tui.ui.widgets.lesson_detail import lesson_detail
from prime_tui.ui.widgets.lesson_rows import STAKES, STATES, LessonRows

PAGE = 100
_FRAME_SECONDS = 0.1
_OUTCOME_SECONDS = 5
_TABS_DIVIDE, _TABS_END = 14, 25


class RefinementsScreen(ListScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "act('approve')", "Approve what is held", priority=True),
        Binding("c", "approve_batch", "Clear the routine lessons: approve all with no finding", priority=True),
        Binding("z", "undo", "Undo the last approval or rejection", priority=True),
        Binding("e", "act('edit')", "Edit and approve, or edit a lesson", priority=True),
        Binding("x,delete", "act('reject')", "Reject what is held, or remove a lesson", priority=True),
        Binding("u", "act('roll_back')", "Roll back; on a rollback, undo it", priority=True),
        Binding("U", "act('roll_back_since')", "Roll back everything since a time", priority=True),
        Binding("space", "mark", "Mark, to act on several at once", priority=True),
        Binding("enter", "open", "Open the chat at its evidence", priority=True),
        Binding("b", "act('blame')", "Blame: the file edits that agents made while they had it", priority=True),
        Binding("B", "act('reach')", "The sessions, turns and refinements that it affected", priority=True),
        Binding("t", "act('trial')", "Trial: run tasks with and without it", priority=True),
        Binding("o", "act('runs')", "Open the runs of a task that its trial changed", priority=True),
        Binding("L", "chart", "Learning: checks, cost and corrections over time", priority=True),
        Binding("v", "act('compare')", "Compare two lessons, or one lesson at two times", priority=True),
        Binding("p", "act('promote')", "Promote to a wider scope", priority=True),
        Binding("w", "act('export')", "Write a skill as a standard folder", priority=True),
        Binding("n", "act('add')", "Write a new lesson", priority=True),
        Binding("tab", "switch", "Switch between the history and the lessons in force", priority=True),
        Binding("slash", "search", "Search", priority=True),
        Binding("A", "all_projects", "Show this project's history or all", priority=True),
        Binding("J,shift+down", "scroll_detail(1)", "Scroll the details down", priority=True),
        Binding("K,shift+up", "scroll_detail(-1)", "Scroll the details up", priority=True),
        Binding("escape,ctrl+c", "back", "Clear the search or the marks; else go back", priority=True),
        Binding("ctrl+l,left", "leave", priority=True),
        Binding("question_mark", "help", "List these keys", priority=True),
    ]

    def __init__(self, ui: UiContext, navigation: Navigation, state: ReviewState) -> None:
        selected, state.return_to = state.return_to, None
        self.rows = LessonRows(selected)
        self._detail = Static()
        pane = VerticalScroll(self._detail, id="detail", can_focus=False)
        super().__init__(
            ui, navigation, "refinements", self.rows, pane, "text, reason, scope, agent or age, such as <2h"
        )
        self._state = state
        self._harness = ui.project.harness
        self._lists_entries = bool(selected and selected.startswith("e"))
        self._limit = PAGE
        self._has_more = False
        self._shown: object = None
        self._detail_of: str | None = None
        self._has_changed_tasks = False
        self._reading = asyncio.Lock()

    async def on_mount(self) -> None:
        await self._ui.tasks.attempt(self._reload())
        self._ui.tasks.start(self._follow(), owner=self)

    async def on_rows_selected(self, event: LessonRows.Selected) -> None:
        if event.is_near_end and self._has_more:
            self._limit += PAGE
            await self._ui.tasks.attempt(self._reload())
        await self._ui.tasks.attempt(self._show_detail())

    async def on_input_changed(self) -> None:
        await self._ui.tasks.attempt(self._reload())

    async def on_click(self, click: events.Click) -> None:
        is_on_tabs = click.screen_y == 0 and click.screen_x <= _TABS_END
        if is_on_tabs and (click.screen_x > _TABS_DIVIDE) != self._lists_entries:
            await self.action_switch()

    def action_act(self, verb: str) -> None:
        if self._chosen or verb in ("add", "roll_back_since"):
            action = getattr(self._actions(), verb)()
            self._act(self._decide(action) if verb in ("approve", "edit", "reject") else self._change(action))

    def action_approve_batch(self) -> None:
        self._act(self._decide(self._actions().approve_batch(self._search.value)))

    def action_undo(self) -> None:
        self._act(self._decide(self._actions().undo()))

    def action_chart(self) -> None:
        self._act(show_learning_page(self._ui))

    def action_open(self) -> None:
        self.action_act("evidence")

    def action_mark(self) -> None:
        if row := self.rows.selected:
            self.rows.marked ^= {row.id}
            self.rows.action_move(1)

    async def action_switch(self) -> None:
        self._lists_entries = not self._lists_entries
        self.rows.marked.clear()
        self.rows.start_at()
        await self._ui.tasks.attempt(self._reload())

    async def action_all_projects(self) -> None:
        self._ui.project.lists_all = not self._ui.project.lists_all
        await self._ui.tasks.attempt(self._reload())

    def action_scroll_detail(self, direction: int) -> None:
        self._pane.scroll_relative(y=direction * max(1, self._pane.size.height // 2), animate=False)

    async def action_back(self) -> None:
        if self._search.display:
            self._close_search()
        elif self.rows.marked:
            self.rows.marked.clear()
            await self._ui.tasks.attempt(self._reload())
        else:
            await self.action_leave()

    async def action_leave(self) -> None:
        await self.app.pop_screen()

    def action_help(self) -> None:
        states = [(each.glyph, each.meaning) for each in (*STAKES.values(), *STATES.values())]
        self._show_help("Refinements", states)

    @property
    def _chosen(self) -> list[LessonRow]:
        marked = [row for row in self.rows.rows if row.id in self.rows.marked]
        return marked or list(filter(None, [self.rows.selected]))

    async def _follow(self) -> None:
        with self._ui.client.changes("harness", "seen") as changes:
            await self._harness.sync()
            while True:
                await self._reload()
                await changes.rest(_FRAME_SECONDS)
                await changes.next(1 if self._state.trials else _OUTCOME_SECONDS)

    def _actions(self) -> RefinementActions:
        return RefinementActions(self._ui, self._navigation, self._state, self._chosen, self._lists_entries)

    async def _change(self, action: Awaitable[bool]) -> None:
        if await action:
            self.rows.marked.clear()
            await self._reload()

    async def _decide(self, action: Awaitable[bool]) -> None:
        """Afterwards the cursor goes to the next lesson that waits or, after an undo, to the one that came back."""
        before, selected, decisions = self.rows.rows, self.rows.selected, len(self._state.decisions)
        here, scrolled = before.index(selected) if selected else 0, self.rows.scroll_y
        was_held = [row.id for row in (*before[here:], *before[:here]) if row.state == "held"]
        with self._ui.tasks.holding_keys_after_answers():
            await self._change(action)
            held = [row.id for row in self.rows.rows if row.state == "held"]
            wanted = []
            if len(self._state.decisions) > decisions:
                wanted = [each for each in was_held if each in held] or held
            elif len(self._state.decisions) < decisions:
                wanted = [each for each in held if each not in was_held]
            if wanted:
                self.rows.scroll_to(y=scrolled, animate=False, immediate=True)
                self.rows.select(wanted[0])
                await self._show_detail()

    async def _reload(self) -> None:
        async with self._reading:
            text, harness = self._search.value, self._harness
            if self._lists_entries:
                rows = await harness.in_force_rows(text)
                empty = f"No lessons are in force. {self._keys.label('n')} writes one."
            else:
                rows = await harness.history_rows(everywhere=self._ui.project.lists_all, limit=self._limit, text=text)
                empty = "Nothing is learned yet. Try /refine in a chat."
            trials = self._state.trials
            self._has_more = not self._lists_entries and len({row.refinement for row in rows}) >= self._limit
            self.rows.empty_text = "Nothing matches." if text else empty
            self.rows.show([replace(row, note=trials.get(row.refinement, row.note)) for row in rows])
            self._lay_out(self.size.width)
        await self._ui.project.recount()
        await self._show_detail()

    async def _show_detail(self) -> None:
        row = self.rows.selected
        detail = await self._harness.detail(row.refinement) if row else None
        if row != self.rows.selected:
            return
        if (shown := (row and row.id, row and row.versions, detail)) != self._shown:
            self._shown = shown
            self._detail.update(lesson_detail(row, detail, as_entry=self._lists_entries) if row and detail else "")
        if self._detail_of != (row and row.id):
            self._pane.scroll_home(animate=False)
        self._detail_of = row.id if row else None
        self._has_changed_tasks = bool(detail and detail.refinement.trial and detail.refinement.trial.changed)
        self._refresh_bars()
        self.call_after_refresh(self._refresh_bars)  # Whether the details scroll is known only then.
        if detail and detail.refinement.status == "applied" and not detail.refinement.is_seen:
            await self._harness.mark_seen(detail.refinement.id)

    def _header(self, width: int) -> Text:
        counts, on, off = self._ui.project.attention, "bold underline", MUTED
        tabs = Text.assemble(
            ("Refinements", off if self._lists_entries else on),
            ("  │  ", MUTED),
            ("In force", on if self._lists_entries else off),
            (f"  ({self._keys.label('tab')})", MUTED),
        )
        serious = sum(row.stake == "serious" for row in self.rows.rows)
        facts = [
            Text(f"{len(self.rows.marked)} marked" if self.rows.marked else "", ACCENT),
            Text(f"{serious} serious" if serious else "", ERROR),
            Text(f"{counts.held} held", WARNING) if counts.held else Text("nothing held", MUTED),
            Text(f"{counts.unseen} new" if counts.unseen else "", ACCENT),
            Text("all projects" if self._ui.project.lists_all else "", MUTED),
        ]
        return spread(tabs, Text(" · ", MUTED).join(filter(None, facts)), width)

    def _hints(self) -> Sequence[Hint | None]:
        versions = [each for row in self._chosen for each in row.versions]
        is_open, is_applied = any(e.is_open for e in versions), any(e.status == "applied" for e in versions)
        is_entry = self._lists_entries and is_applied
        return [
            ("a", "approve") if is_open else None,
            ("x", "reject") if is_open else ("x", "remove") if is_entry else None,
            ("e", "edit") if is_open or is_entry else None,
            ("c", "approve routine") if any(row.is_routine for row in self.rows.rows) else None,
            ("z", "undo decision") if self._state.decisions else None,
            ("p", "promote") if is_entry and versions[0].scope != "global" else None,
            ("u", "undo rollback" if versions[0].undoes else "roll back") if is_applied else None,
            ("o", "runs") if self._has_changed_tasks else None,
            ("J K", "scroll") if self._pane.max_scroll_y else None,
            ("enter", "evidence") if any(each.evidence for each in versions) else None,
            ("b", "blame") if versions and not is_open else None,
            ("t", "trial") if versions and not versions[0].undoes else None,
            ("tab", "history" if self._lists_entries else "in force"),
            ("space", "mark") if versions else ("n", "new"),
            ("v", "compare") if versions else None,
            ("/", "search") if versions else None,
            ("L", "chart"),
            ("esc", "back"),
            ("?", "keys"),
        ]
