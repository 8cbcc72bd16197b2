"""The Agents View: one screen for the roots, or for any agent's children."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.widgets import Input

from prime_tui.api import SessionGone, Unanswered, View
from prime_tui.api.slash_commands import send_line
from prime_tui.api.types import AgentList, AgentQuery
from prime_tui.ui.context import Navigation, UiContext
from prime_tui.ui.screens.agent_actions import AgentActions
from prime_tui.ui.screens.list_screen import ListScreen
from prime_tui.ui.style import ACCENT, MUTED, WARNING, line, spread
from prime_tui.ui.widgets import status_lines
from prime_tui.ui.widgets.agent_preview import Preview
from prime_tui.ui.widgets.agent_rows import AgentRows
from prime_tui.ui.widgets.bar import Bar
from prime_tui.ui.widgets.composer import Composer
from prime_tui.ui.widgets.key_hints import Hint
from prime_tui.ui.widgets.prompt import Prompt

PAGE = 100
_FRAME_SECONDS = 0.1


class AgentsScreen(ListScreen):
    # Priority bindings finish before the next key is read, so what is typed ahead lands where it was meant to.
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "Open its chat", priority=True),
        Binding("space", "reply", "Reply, steer or queue from here", priority=True),
        Binding("right", "into", "List its children", priority=True),
        Binding("left", "up", "Go up a level", priority=True),
        Binding("escape", "back", "Return to the chat", priority=True),
        Binding("slash", "search", "Search names and conversations", priority=True),
        Binding("t", "unfold", "Unfold or fold the whole tree", priority=True),
        Binding("A", "all_projects", "Show this project or all", priority=True),
        Binding("n", "new", "Start a new session", priority=True),
        Binding("y", "act('approve')", "Review the cell that waits for approval", priority=True),
        Binding("r", "act('rename')", "Rename", priority=True),
        Binding("p", "act('pause')", "Pause or resume, with its descendants", priority=True),
        Binding("s", "act('stop')", "Stop, with its descendants", priority=True),
        Binding("x,delete", "act('delete')", "Delete, with its descendants", priority=True),
        Binding("d", "act('diff')", "Show its worktree's changes", priority=True),
        Binding("m", "act('merge')", "Merge its worktree's changes", priority=True),
        Binding("h", "schedules", "List heartbeats and schedules", priority=True),
        Binding("ctrl+l", "refinements", "Review refinements", priority=True),
        Binding("question_mark", "help", "List these keys", priority=True),
        Binding("ctrl+c", "cancel", priority=True),
    ]

    def __init__(self, ui: UiContext, navigation: Navigation, parent_id: str | None, selected: str | None) -> None:
        self.rows = AgentRows(selected, ())
        self.preview = Preview()
        super().__init__(ui, navigation, "agents", self.rows, self.preview, "names and conversations")
        self._query = AgentQuery(parent_id, limit=PAGE)
        self._agent_list = AgentList([], False, 0, 0)
        self._parent_view: View | None = None
        self._composer: Composer | None = None

    async def on_mount(self) -> None:
        await self._reload()
        self._ui.tasks.start(self._follow(), owner=self)

    async def on_rows_selected(self, event: AgentRows.Selected) -> None:
        self._follow_selection()
        if event.is_near_end and self._agent_list.has_more:
            await self._reload(limit=self._query.limit + PAGE)

    def on_preview_shown(self) -> None:
        view = self.preview.view
        if self._composer and view and view.info.id == self._composer.session.id:
            self._composer.show(view)
            self._composer.prompt.can_queue = True
            self._refresh_bars()

    async def on_input_changed(self, event: Input.Changed) -> None:
        if event.value.strip() != self._query.search:
            if event.value.strip():
                self.rows.start_at()
            await self._reload(search=event.value.strip(), limit=PAGE)

    def on_prompt_submitted(self, event: Prompt.Submitted) -> None:
        if self._composer:
            self._ui.tasks.in_order(self._send(self._composer, event.text, event.queued))

    def on_text_area_changed(self) -> None:
        self._refresh_bars()

    async def action_open(self) -> None:
        if row := self.rows.selected:
            session, at = self._ui.client.session(row.info), row.hit.event.id if row.hit else None
            await self._ui.tasks.attempt(self._navigation.open_chat(session, at))

    async def action_into(self) -> None:
        if (row := self.rows.selected) and row.children:
            await self._show_level(row.info.id, None)
        else:
            await self.action_open()

    async def action_up(self) -> None:
        if self._parent_view:
            await self._show_level(self._parent_view.info.parent_id, self._parent_view.info.id)

    async def action_back(self) -> None:
        if self._composer:
            if not self._composer.close_innermost():
                await self._close_reply()
        elif self._search.display:
            self._close_search()
            await self._reload(search="")
        elif last_chat := self._ui.project.last_chat:
            await self._ui.tasks.attempt(self._navigation.open_chat(self._ui.client.session(last_chat)))

    async def action_cancel(self) -> None:
        if self._composer or self._search.display:
            await self.action_back()
        else:
            self._ui.notices.post("Ctrl+Q leaves.")

    def action_page(self, direction: int) -> None:
        pass  # The prompt passes PgUp and PgDn on. They must not move the selection off the agent being answered.

    async def action_reply(self) -> None:
        if row := self.rows.selected:
            await self._close_reply()
            self._composer = Composer(self._ui.client.session(row.info), self._ui.tasks)
            label = Text.assemble(("to ", MUTED), line(row.info.name, f"bold {ACCENT}"))
            await self.mount(Bar(lambda _: label, id="reply-to"), self._composer, before="#hints")
            self.set_focus(self._composer.prompt)
            self._composer.prompt.can_queue = True
            self.on_preview_shown()

    async def action_unfold(self) -> None:
        await self._reload(unfolded=not self._query.unfolded)

    async def action_all_projects(self) -> None:
        self._ui.project.lists_all = not self._ui.project.lists_all
        await self._reload()

    async def action_new(self) -> None:
        await self._ui.tasks.attempt(self._navigation.open_new())

    async def action_schedules(self) -> None:
        await self._navigation.open_schedules()

    async def action_refinements(self) -> None:
        await self._navigation.open_refinements()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action == "refinements" or super().check_action(action, parameters)  # Ctrl+L also works while typing.

    def action_act(self, verb: str) -> None:
        if row := self.rows.selected:
            work = getattr(AgentActions(self._ui, row.info), verb)()
            (self._ui.tasks.in_order if verb == "pause" else self._act)(work)

    def action_help(self) -> None:
        active = [("●", "running"), ("◐", "waiting for children or jobs"), ("!", "needs you")]
        self._show_help("Agents", [*active, ("‖ ■", "paused, stopped"), ("○ ·", "idle, inactive")])

    async def _show_level(self, parent_id: str | None, selected: str | None) -> None:
        self.rows.start_at(selected)
        self._close_search()
        await self._reload(parent_id=parent_id, search="", limit=PAGE)

    async def _reload(self, **changes: Any) -> None:
        """Read the list again, with these changes to the query."""
        client, project = self._ui.client, self._ui.project
        query = self._query = replace(self._query, project=None if project.lists_all else project.path, **changes)
        try:
            agent_list = await client.agent_list(query, including=self.rows.selected_id)
            parent = await (await client.resume(query.parent_id)).view(limit=0) if query.parent_id else None
        except SessionGone:
            await self._show_level(None, None)
            return
        if query is self._query:
            self._agent_list, self._parent_view = agent_list, parent
            self.rows.empty_text = self._empty_text()
            self.rows.show(agent_list.rows)
            self._follow_selection()
            self._refresh_bars()

    def _empty_text(self) -> str:
        if self._query.search:
            return "Nothing matches."
        key = self._keys.label
        if self._parent_view:
            return f"It has no children. {key('←')} goes up."
        others = "" if self._ui.project.lists_all else f"; {key('A')} shows all projects"
        return f"No agents here. {key('n')} starts one{others}."

    async def _follow(self) -> None:
        with self._ui.client.changes() as changes:
            while True:
                await self._reload()
                await asyncio.sleep(_FRAME_SECONDS)
                await changes.next(1 if self._agent_list.running else 30)  # The timeout keeps the rows' ages current.

    def _follow_selection(self) -> None:
        row = self.rows.selected
        self.preview.follow(self._ui.client.session(row.info) if row else None)

    async def _send(self, composer: Composer, text: str, queued: bool) -> None:
        session = composer.session
        try:
            await (send_line(session, text, queued=queued) if text else session.carry_on())
        except Exception as error:
            if not isinstance(error, Unanswered):
                composer.restore_text(text)
            raise
        self._navigation.announce_agents_of(session.root_id)
        if composer is self._composer and not composer.prompt.text:
            await self._close_reply()
        if text:
            await session.remember(text)

    async def _close_reply(self) -> None:
        composer, self._composer = self._composer, None
        if composer:
            self.set_focus(self.rows)
            await self.remove_children([self.query_one("#reply-to"), composer])

    def _header(self, width: int) -> Text:
        parent, running, needing = self._parent_view, self._agent_list.running, self._agent_list.needing
        scope = "all projects" if self._ui.project.lists_all else Path(self._ui.project.path).name
        names = [*(each.name for each in parent.ancestors), parent.info.name] if parent else [scope]
        facts = [
            line(f"{running} running" if running else "", ACCENT),
            line(f"{needing} {'needs' if needing == 1 else 'need'} you" if needing else "", WARNING),
            status_lines.attention(self._ui.project.attention, self._keys),
            status_lines.spending(parent.spend, parent.limits) if parent else Text(),
        ]
        return spread(status_lines.breadcrumb(["Agents", *names]), Text(" · ", MUTED).join(filter(None, facts)), width)

    def _hints(self) -> Sequence[Hint | None]:
        if self._composer:
            return self._composer.hints or [
                ("enter", "send or steer"),
                ("tab", "queue"),
                ("↑", "edit queue") if self._composer.queue.items and not self._composer.prompt.text else None,
                ("esc", "cancel"),
            ]
        row, has_children = self.rows.selected, any(each.children for each in self.rows.rows)
        return [
            ("enter", "open") if row else None,
            ("y", "review cell") if row and row.info.awaits_approval else None,
            ("space", "reply") if row else None,
            ("→", "children") if row and row.children else None,
            ("←", "up") if self._parent_view else None,
            ("d", "diff") if row and row.info.worktree else None,
            ("m", "merge") if row and row.info.worktree else None,
            ("/", "search") if row else None,
            ("t", "fold" if self._query.unfolded else "unfold") if has_children else None,
            ("n", "new"),
            ("ctrl+l", "refinements"),
            ("p", "resume" if row.info.paused else "pause") if row else None,
            ("s", "stop") if row else None,
            ("r", "rename") if row else None,
            ("x", "delete") if row else None,
            None if self._parent_view else ("A", "this project" if self._ui.project.lists_all else "all projects"),
            ("esc", "clear search")
            if self._search.display
            else ("esc", "chat")
            if self._ui.project.last_chat
            else None,
            ("?", "keys"),
        ]
