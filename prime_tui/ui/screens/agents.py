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
from prime_tui.api.types import NEEDS_APPROVAL, AgentList, AgentQuery
from prime_tui.core.commands import parse_command
from prime_tui.support.errors import UsageError
from prime_tui.support.paths import project_root
from prime_tui.ui.screens.agent_actions import AgentActions
from prime_tui.ui.screens.list_screen import ListScreen
from prime_tui.ui.sending import send_line
from prime_tui.ui.slash import find_command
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
        Binding("h", "app.schedules", "List heartbeats and schedules", priority=True),
        Binding("ctrl+l", "app.refinements", "Review refinements", priority=True),
        Binding("question_mark", "help", "List these keys", priority=True),
        Binding("ctrl+c", "cancel", priority=True),
    ]

    def __init__(self, parent_id: str | None, selected: str | None) -> None:
        self.rows = AgentRows(selected)
        self.preview = Preview()
        super().__init__("agents", self.rows, self.preview, "names and conversations")
        self._query = AgentQuery(parent_id, limit=PAGE)
        self._agent_list = AgentList([], False, 0, 0)
        self._parent_view: View | None = None
        self._composer: Composer | None = None

    async def on_mount(self) -> None:
        await self._ask()
        self.app.perform(self._follow(), owner=self)

    async def on_rows_selected(self, event: AgentRows.Selected) -> None:
        self._follow_selection()
        if event.is_near_end and self._agent_list.has_more:
            await self._ask(limit=self._query.limit + PAGE)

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
            await self._ask(search=event.value.strip(), limit=PAGE)

    def on_prompt_submitted(self, event: Prompt.Submitted) -> None:
        if self._composer:
            self.app.in_order(self._send(self._composer, event.text, event.queued))

    def on_text_area_changed(self) -> None:
        self._refresh_bars()

    async def action_open(self) -> None:
        if row := self.rows.selected:
            await self.app.attempt(
                self.app.open_chat(self.app.client.session(row.info), row.hit.event.id if row.hit else None)
            )

    async def action_into(self) -> None:
        if (row := self.rows.selected) and row.children:
            await self._go(row.info.id, None)
        else:
            await self.action_open()

    async def action_up(self) -> None:
        if self._parent_view:
            await self._go(self._parent_view.info.parent_id, self._parent_view.info.id)

    async def action_back(self) -> None:
        if self._composer:
            if not self._composer.close_innermost():
                await self._close_reply()
        elif self._search.display:
            self._close_search()
            await self._ask(search="")
        elif self.app.last_chat:
            await self.app.attempt(self.app.open_chat(self.app.client.session(self.app.last_chat)))

    async def action_cancel(self) -> None:
        if self._composer or self._search.display:
            await self.action_back()
        else:
            self.app.tell("Ctrl+Q leaves.")

    def action_page(self, direction: int) -> None:
        pass  # The prompt asks its screen to scroll, and here the selection must stay on the receiver.

    async def action_reply(self) -> None:
        if row := self.rows.selected:
            await self._close_reply()
            self._composer = Composer(self.app.client.session(row.info))
            label = Text.assemble(("to ", MUTED), line(row.info.name, f"bold {ACCENT}"))
            await self.mount(Bar(lambda _: label, id="reply-to"), self._composer, before="#hints")
            self.set_focus(self._composer.prompt)
            self._composer.prompt.can_queue = True
            self.on_preview_shown()

    async def action_unfold(self) -> None:
        await self._ask(unfolded=not self._query.unfolded)

    async def action_all_projects(self) -> None:
        self.app.lists_all_projects = not self.app.lists_all_projects
        await self._ask()

    async def action_new(self) -> None:
        await self.app.attempt(self.app.open_new())

    def action_act(self, verb: str) -> None:
        if row := self.rows.selected:
            work = getattr(AgentActions(self.app, row.info), verb)()
            (self.app.in_order if verb == "pause" else self._act)(work)

    def action_help(self) -> None:
        states = [
            ("●", "running"),
            ("◐", "waiting for children or jobs"),
            ("!", "needs you"),
            ("‖ ■", "paused, stopped"),
            ("○ ·", "idle, inactive"),
        ]
        self._show_help("Agents", states)

    @property
    def _project(self) -> str:
        return self.app.last_chat.project if self.app.last_chat else str(project_root(Path.cwd()))

    async def _go(self, parent_id: str | None, selected: str | None) -> None:
        self.rows.start_at(selected)
        self._close_search()
        await self._ask(parent_id=parent_id, search="", limit=PAGE)

    async def _ask(self, **changes: Any) -> None:
        """Read the list again, with these changes to the query."""
        client = self.app.client
        query = self._query = replace(
            self._query, project=None if self.app.lists_all_projects else self._project, **changes
        )
        try:
            agent_list = await client.agent_list(query, including=self.rows.selected_id)
            above = await (await client.resume(query.parent_id)).view(limit=0) if query.parent_id else None
        except SessionGone:
            await self._go(None, None)
            return
        if query is self._query:
            self._agent_list, self._parent_view = agent_list, above
            self.rows.empty_text = self._empty_text()
            self.rows.show(agent_list.rows)
            self._follow_selection()
            self._refresh_bars()

    def _empty_text(self) -> str:
        if self._query.search:
            return "Nothing matches."
        key = self.app.keys_on(self).label
        if self._parent_view:
            return f"It has no children. {key('←')} goes up."
        return f"No agents here. {key('n')} starts one" + (
            "." if self.app.lists_all_projects else f"; {key('A')} shows all projects."
        )

    async def _follow(self) -> None:
        with self.app.client.changes() as changes:
            while True:
                await self._ask()
                await asyncio.sleep(_FRAME_SECONDS)
                await changes.next(1 if self._agent_list.running else 30)  # Ages move on by themselves.

    def _follow_selection(self) -> None:
        row = self.rows.selected
        self.preview.follow(self.app.client.session(row.info) if row else None)

    async def _send(self, composer: Composer, text: str, queued: bool) -> None:
        session = composer.session
        try:
            if not parse_command(text) and (found := find_command(text)):
                raise UsageError(f"{found[0].usage} cannot be sent from the list as it is. Open the chat for it.")
            await (send_line(session, text, queued=queued) if text else session.carry_on())
        except Exception as error:
            if not isinstance(error, Unanswered):
                composer.restore_text(text)
            raise
        self.app.follow_tree(session.root_id)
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
        above, agent_list = self._parent_view, self._agent_list
        scope = "all projects" if self.app.lists_all_projects else Path(self._project).name
        names = [*(each.name for each in above.ancestors), above.info.name] if above else [scope]
        facts = [
            line(f"{agent_list.running} running" if agent_list.running else "", ACCENT),
            line(
                f"{agent_list.needing} {'needs' if agent_list.needing == 1 else 'need'} you"
                if agent_list.needing
                else "",
                WARNING,
            ),
            status_lines.attention(self.app.attention, self.app.keys_on(self)),
            status_lines.spending(above.spend, above.limits) if above else Text(),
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
        row = self.rows.selected
        return [
            ("enter", "open") if row else None,
            ("y", "review cell") if row and (row.info.needs_user or "").startswith(NEEDS_APPROVAL) else None,
            ("space", "reply") if row else None,
            ("→", "children") if row and row.children else None,
            ("←", "up") if self._parent_view else None,
            ("d", "diff") if row and row.info.worktree else None,
            ("m", "merge") if row and row.info.worktree else None,
            ("/", "search") if row else None,
            ("t", "fold" if self._query.unfolded else "unfold")
            if any(each.children for each in self.rows.rows)
            else None,
            ("n", "new"),
            ("ctrl+l", "refinements"),
            ("p", "resume" if row.info.paused else "pause") if row else None,
            ("s", "stop") if row else None,
            ("r", "rename") if row else None,
            ("x", "delete") if row else None,
            None if self._parent_view else ("A", "this project" if self.app.lists_all_projects else "all projects"),
            ("esc", "clear search") if self._search.display else ("esc", "chat") if self.app.last_chat else None,
            ("?", "keys"),
        ]
