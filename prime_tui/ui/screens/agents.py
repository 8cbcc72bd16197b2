"""The Agents View: one screen for the roots, or for any agent's children."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.widgets import Input

from prime_tui.api import SessionGone, SessionInfo, View
from prime_tui.api.types import AgentList, AgentQuery
from prime_tui.core.agent_states import STATES
from prime_tui.support.text import one_line, plural
from prime_tui.ui.context import Navigation, UiContext
from prime_tui.ui.dialogs.agent_list import choose_filter, choose_order
from prime_tui.ui.screens.agent_actions import AgentActions
from prime_tui.ui.screens.agent_group import GroupActions
from prime_tui.ui.screens.kept_state import AgentsState
from prime_tui.ui.screens.list_screen import ListScreen
from prime_tui.ui.style import ACCENT, MUTED, WARNING, line, spread
from prime_tui.ui.widgets import status_lines
from prime_tui.ui.widgets.agent_preview import Preview
from prime_tui.ui.widgets.agent_rows import SIGNS, AgentRows
from prime_tui.ui.widgets.key_hints import Hint
from prime_tui.ui.widgets.prompt import Prompt
from prime_tui.ui.widgets.reply_box import ReplyBox

PAGE = 100
_FRAME_SECONDS = 0.1


class AgentsScreen(ListScreen):
    # Priority bindings finish before the next key is read, so what is typed ahead lands where it was meant to.
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "Open its chat", priority=True),
        Binding("space", "reply", "Reply, steer or queue from here", priority=True),
        Binding("right", "into", "List its children", priority=True),
        Binding("left", "up", "Go up a level", priority=True),
        Binding("escape", "back", "Clear the search, the marks or the filter; else return to the chat", priority=True),
        Binding("slash", "search", "Search names and conversations", priority=True),
        Binding("right_square_bracket", "next_in_need", "Select the next agent that needs you", priority=True),
        Binding("f", "filter", "Filter by state", priority=True),
        Binding("o", "sort", "Sort by attention, time, name or cost", priority=True),
        Binding("v", "mark", "Mark or unmark, to reply to or act on several at once", priority=True),
        Binding("V", "mark_all", "Mark or unmark all that are listed", priority=True),
        Binding("u", "take_back", "Take back what you sent, where it is undelivered", priority=True),
        Binding("t", "unfold", "Unfold or fold the whole tree", priority=True),
        Binding("A", "all_projects", "Show this project or all", priority=True),
        Binding("n", "new", "Start a new session", priority=True),
        Binding("y", "act('approve')", "Review the cell that waits for approval", priority=True),
        Binding("r", "act('rename')", "Rename", priority=True),
        Binding("asterisk", "act_on_group('pin')", "Pin to the top, or unpin", priority=True),
        Binding("z", "act_on_group('archive')", "Archive, or bring back", priority=True),
        Binding("R", "act_on_group('mark_read')", "Mark as read, with its descendants", priority=True),
        Binding("exclamation_mark", "act_on_group('interrupt')", "Interrupt", priority=True),
        Binding("p", "act_on_group('pause')", "Pause or resume, with its descendants", priority=True),
        Binding("s", "act_on_group('stop')", "Stop, with its descendants", priority=True),
        Binding("x,delete", "act('delete')", "Delete, with its descendants", priority=True),
        Binding("d", "act('diff')", "Review its changes", priority=True),
        Binding("m", "act('merge')", "Merge its worktree's changes", priority=True),
        Binding("h", "schedules", "List heartbeats and schedules", priority=True),
        Binding("ctrl+l", "refinements", "Review refinements", priority=True),
        Binding("question_mark", "help", "List these keys", priority=True),
        Binding("ctrl+c", "cancel", priority=True),
    ]

    def __init__(
        self, ui: UiContext, navigation: Navigation, state: AgentsState, parent_id: str | None, selected: str | None
    ) -> None:
        self.rows = AgentRows(selected, state.marked)
        self.preview = Preview()
        super().__init__(ui, navigation, "agents", self.rows, self.preview, "names and conversations")
        self._state = state
        self._query = AgentQuery(parent_id, limit=PAGE)
        if state.way_back and state.way_back[0] == selected:
            self._query = state.way_back[1]
        state.way_back = None
        self._agent_list = AgentList([], False, 0, 0)
        self._parent_view: View | None = None
        self._reply: ReplyBox | None = None

    async def on_mount(self) -> None:
        await self._reload(order=await self._ui.client.agents.order())
        self._ui.tasks.start(self._follow(), owner=self)

    async def on_rows_selected(self, event: AgentRows.Selected) -> None:
        self._follow_selection()
        if event.is_near_end and self._agent_list.has_more:
            await self._reload(limit=self._query.limit + PAGE)

    def on_preview_shown(self) -> None:
        if self._reply and self.preview.view:
            self._reply.show(self.preview.view)
            self._refresh_bars()

    async def on_input_changed(self, event: Input.Changed) -> None:
        if event.value.strip() != self._query.search:
            if event.value.strip():
                self.rows.start_at()
            await self._reload(search=event.value.strip(), limit=PAGE)

    def on_prompt_submitted(self, event: Prompt.Submitted) -> None:
        if self._reply:
            self._ui.tasks.in_order(self._send(self._reply, event))

    def on_text_area_changed(self) -> None:
        self._refresh_bars()

    def keep_unsent_reply(self) -> None:
        if self._reply and self._reply.prompt.text:
            self._state.unsent[frozenset(each.id for each in self._reply.agents)] = self._reply.prompt.unsent()
            self._ui.notices.post("Your unsent reply is kept for when you reply to the same agents again.")

    async def action_open(self) -> None:
        if row := self.rows.selected:
            session, at = self._ui.client.session(row.info), row.hit.event.id if row.hit else None
            if self._query.filter != "all":
                self._state.way_back = (session.id, replace(self._query, search=""))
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
        if self._reply:
            if not self._reply.close_innermost():
                await self._close_reply()
        elif self._search.display:
            self._close_search()
            await self._reload(search="")
        elif self._state.marked:
            self._state.marked.clear()
            self._show_marks()
        elif self._query.filter != "all":
            await self._reload(filter="all", limit=PAGE)
        elif last_chat := self._ui.project.last_chat:
            await self._ui.tasks.attempt(self._navigation.open_chat(self._ui.client.session(last_chat)))

    async def action_cancel(self) -> None:
        if self._reply or self._search.display or self._state.marked or self._query.filter != "all":
            await self.action_back()
        else:
            self._ui.notices.post("Ctrl+Q leaves.")

    def action_page(self, direction: int) -> None:
        pass  # The prompt passes PgUp and PgDn on. They must not move the selection off the agent being answered.

    async def action_reply(self) -> None:
        if agents := await self._targets():
            await self._close_reply()
            if len(agents) == 1:
                self.rows.select(agents[0].id)  # The box takes its queue from the preview.
            self._reply = ReplyBox(self._ui, agents)
            await self.mount(self._reply, before="#hints")
            self.set_focus(self._reply.prompt)
            if unsent := self._state.unsent.pop(frozenset(each.id for each in agents), None):
                self._reply.prompt.restore(unsent)
            self.on_preview_shown()

    async def action_next_in_need(self) -> None:
        agents = self._ui.client.agents
        if agent := await agents.next_in_need(self.rows.selected_id, self._query.project):
            if not self.rows.select(agent.id):
                await self._show_level(agent.parent_id, agent.id)
        elif await agents.in_need():
            self._ui.notices.post(f"No agent of this project needs you. {self._keys.label('A')} shows all projects.")
        else:
            self._ui.notices.post("No agent needs you.")

    def action_filter(self) -> None:
        async def choose() -> None:
            if chosen := await choose_filter(self._ui, self._query.filter):
                with self._ui.tasks.held_keys.hold():
                    self.rows.start_at()
                    await self._reload(filter=chosen, limit=PAGE)

        self._ui.tasks.before_next_key(choose())

    def action_sort(self) -> None:
        async def choose() -> None:
            if chosen := await choose_order(self._ui, self._query.order):
                with self._ui.tasks.held_keys.hold():
                    await self._reload(order=chosen)
                await self._ui.client.agents.set_order(chosen)

        self._ui.tasks.before_next_key(choose())

    def action_mark(self) -> None:
        if row := self.rows.selected:
            self._state.marked ^= {row.info.id}
            self.rows.action_move(1)
            self._show_marks()

    async def action_mark_all(self) -> None:
        listed = {each.id for each in await self._ui.client.agents.all_listed(self._query)}
        if listed <= self._state.marked:
            self._state.marked -= listed
        else:
            self._state.marked |= listed
        self._show_marks()

    def action_take_back(self) -> None:
        self._act(self._take_back())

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
            self._act(getattr(AgentActions(self._ui, self._navigation, row.info), verb)())

    def action_act_on_group(self, verb: str) -> None:
        async def act() -> None:
            if agents := await self._targets():
                await getattr(GroupActions(self._ui, agents), verb)()
                if verb == "archive":
                    self._state.marked.clear()  # Their rows have left the list.
                await self._reload()

        self._act(act())

    def action_help(self) -> None:
        self._show_help("Agents", [*((sign.glyph, f"{name}: {sign.meaning}") for name, sign in STATES.items()), *SIGNS])

    async def _show_level(self, parent_id: str | None, selected: str | None) -> None:
        self.rows.start_at(selected)
        self._close_search()
        await self._reload(parent_id=parent_id, search="", filter="all", limit=PAGE)

    async def _targets(self) -> list[SessionInfo]:
        """As they stand now: the marked agents, or else the selected one."""
        row = self.rows.selected
        return await self._ui.client.agents.some(self._state.marked or ([row.info.id] if row else []))

    def _show_marks(self) -> None:
        self.rows.refresh()
        self._refresh_bars()

    async def _reload(self, **changes: Any) -> None:
        """Read the list again, with these changes to the query."""
        client, project = self._ui.client, self._ui.project
        query = self._query = replace(self._query, project=None if project.lists_all else project.path, **changes)
        try:
            agent_list = await client.agent_list(query, including=self.rows.selected_id)
            parent = await (await client.resume(query.parent_id)).own_view(limit=0) if query.parent_id else None
        except SessionGone:
            await self._show_level(None, None)
            return
        await self._forget_what_is_gone()
        if query == self._query:
            self._agent_list, self._parent_view = agent_list, parent
            self.rows.empty_text = self._empty_text()
            self.rows.show(agent_list.rows)
            self._lay_out(self.app.size.width)
            self._follow_selection()
            self._refresh_bars()

    async def _forget_what_is_gone(self) -> None:
        """The marks of deleted agents, and prompts that have all been delivered."""
        agents, state = self._ui.client.agents, self._state
        if marked := set(state.marked):
            state.marked -= marked - {each.id for each in await agents.some(marked)}
        if delivered := [each for each in list(state.sent) if not await agents.undelivered(each)]:
            state.sent[:] = [each for each in state.sent if each not in delivered]

    def _empty_text(self) -> str:
        if self._query.search:
            return "Nothing matches."
        key = self._keys.label
        if self._query.filter != "all":
            return f'No agent passes the filter "{self._query.filter}". {key("esc")} clears it.'
        if self._parent_view:
            return f"It has no children. {key('←')} goes up."
        others = "" if self._ui.project.lists_all else f"; {key('A')} shows all projects"
        return f"No agents here. {key('n')} starts one{others}."

    async def _follow(self) -> None:
        with self._ui.client.changes() as changes:
            while True:
                await self._reload()
                await changes.rest(_FRAME_SECONDS)
                await changes.next(1 if self._agent_list.running else 30)  # The timeout keeps the rows' ages current.

    def _follow_selection(self) -> None:
        row = self.rows.selected
        self.preview.follow(self._ui.client.session(row.info) if row else None)

    async def _send(self, box: ReplyBox, event: Prompt.Submitted) -> None:
        group, text = GroupActions(self._ui, box.agents), event.text
        self._ui.notices.clear_errors()
        for agent in box.agents:
            self._navigation.announce_agents_of(agent.root_id)
        try:
            if text:
                self._state.sent.append(await group.send(text, queued=event.queued, interrupts=event.interrupts))
            else:
                await (group.send_queue_now() if event.interrupts else group.carry_on())
        except Exception:
            box.restore_text(text)
            raise
        # Whoever queues one prompt often types another, whose letters must not be taken for the list's keys.
        if box is self._reply and not event.queued and not box.prompt.text:
            await self._close_reply()
        await self._reload()
        if text:
            await self._ui.client.session(box.agents[0]).remember(text)

    async def _take_back(self) -> None:
        """The last prompt that some agent has yet to get."""
        while self._state.sent:
            sent = self._state.sent.pop()
            if count := await self._ui.client.agents.take_back(sent):
                late = f" It had already reached {sent.receivers - count}." if sent.receivers > count else ""
                self._ui.notices.post(f'Took "{one_line(sent.text, 30)}" back from {plural(count, "agent")}.{late}')
                return
        self._ui.notices.post("Nothing that you sent from this list is still undelivered.")

    async def _close_reply(self) -> None:
        box, self._reply = self._reply, None
        if box:
            self.set_focus(self.rows)
            # A dialog draws the screen under it as it was last laid out, and a removed text area cannot be drawn.
            box.display = False
            self._refresh_layout()
            await box.remove()

    def _header(self, width: int) -> Text:
        parent, running, needing = self._parent_view, self._agent_list.running, self._agent_list.needing
        scope = "all projects" if self._ui.project.lists_all else Path(self._ui.project.path).name
        names = [*(each.name for each in parent.ancestors), parent.info.name] if parent else [scope]
        query, marked = self._query, self._state.marked
        where = Text.assemble(
            status_lines.breadcrumb(["Agents", *names]),
            (f" [{query.filter}]" if query.filter != "all" else "", ACCENT),
            (f" by {query.order}" if query.order != "attention" else "", MUTED),
        )
        counts = [
            line(f"{len(marked)} marked" if marked else "", f"bold {ACCENT}"),
            line(f"{running} running" if running else "", ACCENT),
            line(f"{needing} {'needs' if needing == 1 else 'need'} you" if needing else "", WARNING),
        ]
        extras = [
            status_lines.attention(self._ui.project, self._keys),
            status_lines.spending(parent.spend, parent.limits) if parent else Text(),
        ]
        # In a narrow window the cost, and then the lessons, give way to the names and the filter.
        while extras and where.cell_len + sum(each.cell_len + 3 for each in (*counts, *extras) if each) > width + 1:
            extras.pop()
        return spread(where, Text(" · ", MUTED).join(filter(None, [*counts, *extras])), width)

    def _hints(self) -> Sequence[Hint | None]:
        if self._reply:
            return self._reply.hints()
        return [
            ("u", "take back") if self._state.sent else None,
            *(self._hints_for_marked() if self._state.marked else self._hints_for_selected()),
            self._escape_hint(),
            ("?", "keys"),
        ]

    def _hints_for_marked(self) -> Sequence[Hint | None]:
        marked = [each.info for each in self.rows.rows if each.info.id in self._state.marked]
        return [
            ("space", f"send to {len(self._state.marked)}"),
            ("!", "interrupt"),
            ("p", "resume" if marked and all(each.paused for each in marked) else "pause"),
            ("s", "stop"),
            ("v", "mark"),
            ("V", "all"),
            ("z", "bring back" if self._query.filter == "archived" else "archive"),
            ("*", "pin"),
            ("R", "read"),
        ]

    def _hints_for_selected(self) -> Sequence[Hint | None]:
        row, query, lists_all = self.rows.selected, self._query, self._ui.project.lists_all
        up = ("←", "up") if self._parent_view else None
        projects = None if self._parent_view else ("A", "this project" if lists_all else "all projects")
        if row is None:
            return [up, ("n", "new"), ("f", "filter"), ("ctrl+l", "refinements"), projects]
        info, can_unfold = row.info, not query.is_flat and any(each.children for each in self.rows.rows)
        return [
            ("enter", "open"),
            ("y", "review cell") if info.awaits_approval else None,
            ("z", "bring back") if info.is_archived else None,
            ("space", "reply"),
            ("d", "review") if info.has_unmerged_work else None,
            ("m", "merge") if info.has_unmerged_work else None,
            ("]", "next for you") if self._agent_list.needing else None,
            ("→", "children") if row.children else None,
            up,
            ("V", "mark all") if query.is_flat else None,
            ("f", "filter"),
            ("v", "mark"),
            ("/", "search"),
            ("t", "fold" if query.unfolded else "unfold") if can_unfold else None,
            ("!", "interrupt") if info.state == "running" else None,
            ("n", "new"),
            ("p", "resume" if info.paused else "pause"),
            ("s", "stop"),
            projects,
            ("o", "sort"),
            ("*", "unpin" if info.is_pinned else "pin"),
            None if info.is_archived else ("z", "archive"),
            ("r", "rename"),
            ("x", "delete"),
            ("ctrl+l", "refinements"),
        ]

    def _escape_hint(self) -> Hint | None:
        if self._search.display:
            return ("esc", "clear search")
        if self._state.marked:
            return ("esc", "unmark")
        if self._query.filter != "all":
            return ("esc", "no filter")
        return ("esc", "chat") if self._ui.project.last_chat else None
