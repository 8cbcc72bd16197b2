"""Which screen is open, and where the user was in each screen that they have left.

A launch loads only the screen that it opens, so each is imported where it is first shown.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from prime_tui.api import Options, Session
from prime_tui.core.lesson_triage import waiting_for_review
from prime_tui.ui.context import LoadReview, UiContext
from prime_tui.ui.screens.chat import ChatPosition, ChatScreen
from prime_tui.ui.screens.kept_state import AgentsState, ReviewState
from prime_tui.ui.screens.loading import LoadingScreen
from prime_tui.ui.task_runner import Work
from prime_tui.ui.transcript.view import PAGE, Bookmark

if TYPE_CHECKING:
    from prime_tui.ui.screens.agents import AgentsScreen


class Navigator:
    def __init__(self, ui: UiContext, loading_screen: LoadingScreen, options: Options) -> None:
        self.main: ChatScreen | AgentsScreen | None = None
        """A chat or the Agents View. Everything else opens over it."""
        self.announced_roots: set[str] = set()
        self._ui = ui
        self._loading_screen = loading_screen
        self._options = options
        self._positions: dict[str, ChatPosition] = {}
        self._review = ReviewState()
        # Not by each chat: the app would then keep every chat that has been left in memory.
        ui.app.watch(ui.app, "app_focus", self._on_window_focus, init=False)
        self._agents = AgentsState()

    @property
    def chat(self) -> ChatScreen | None:
        return self.main if isinstance(self.main, ChatScreen) else None

    async def open_chat(self, session: Session, at: int | None = None, draft: str = "") -> None:
        """`at` is an event to show; one on another branch is shown in /tree. `draft` goes in the prompt."""
        with self._ui.tasks.held_keys.hold():
            is_open = self.chat is not None and self.chat.session.id == session.id  # Its visit is not recorded yet.
            last_seen = 0 if is_open else await session.last_seen()
            position = replace(self._positions.get(session.id, ChatPosition()), last_seen=last_seen)
            around = await session.past.around(at, PAGE) if at else []
            if at and around:
                position = replace(position, transcript=Bookmark.at(around, at))
            seen = position.transcript.events if position.transcript else []
            view = await (session.view(after=seen[-1].id) if seen else session.view(limit=PAGE))
            setup = await session.setup()
            chat = ChatScreen(self._ui, self, session, view, setup, position, lambda: self.chat)
            await self._switch(chat)
            # A trial's run works in a copy, and looking at it is not moving to another project.
            if setup.settings.lessons is None or self._ui.project.last_chat is None:
                self._ui.project.last_chat = view.info
        if at and not around:
            chat.browse_tree(at)
        if draft:
            chat.composer.restore_text(draft)
        self.announce_agents_of(session.root_id)
        await self._ui.project.recount()
        if view.info.updated is None and (held := self._ui.project.attention.held):
            key = self._ui.keys["chat"].label("ctrl+l")
            self._ui.notices.post(f"{waiting_for_review(held)} {key} opens Refinements.", seconds=8)

    async def open_new(self, name: str | None = None) -> None:
        """A session in the folder of the last chat and, if that was a root, with its model."""
        options, folder = replace(self._options, name=name), "."
        if last := self.chat.view.info if self.chat else self._ui.project.last_chat:
            folder = last.project if last.parent_id else last.cwd
            if last.parent_id is None:
                options = replace(options, model=last.model, thinking=last.thinking)
        with self._ui.tasks.held_keys.hold():
            await self.open_chat(await self._ui.client.create(folder, options))

    async def open_agents(self, parent_id: str | None, selected: str | None = None) -> None:
        """The roots, or one agent's children."""
        from prime_tui.ui.screens.agents import AgentsScreen

        await self._switch(AgentsScreen(self._ui, self, self._agents, parent_id, selected))

    async def open_next_in_need(self) -> None:
        """The chat of the next agent that needs the user, in any project."""
        client, here = self._ui.client, self.chat.session.id if self.chat else None
        agent = await client.agents.next_in_need(here)
        if agent is None:
            self._ui.notices.post("No agent needs you.")
        elif agent.id == here and self._ui.app.screen is self.chat:
            self._ui.notices.post("No other agent needs you.")
        else:
            await self.open_chat(client.session(agent))

    async def open_changes(self, load: LoadReview, afterwards: Callable[[], Work] | None = None) -> None:
        """`afterwards` runs if the user goes back from it."""
        from prime_tui.ui.screens.changes import ChangesScreen

        with self._ui.tasks.held_keys.hold():
            screen = ChangesScreen(self._ui, self, await load(), load)
            await self._ui.app.push_screen(
                screen, lambda _: self._ui.tasks.in_order(afterwards()) if afterwards else None
            )

    async def open_inbox(self) -> None:
        from prime_tui.ui.screens.inbox import InboxScreen

        app = self._ui.app
        while any(isinstance(each, InboxScreen) for each in app.screen_stack[:-1]):
            await app.pop_screen()
        if not isinstance(app.screen, InboxScreen):
            await app.push_screen(InboxScreen(self._ui, self))

    async def open_refinements(self) -> None:
        from prime_tui.ui.screens.refinements import RefinementsScreen

        await self._ui.app.push_screen(RefinementsScreen(self._ui, self, self._review))

    async def open_schedules(self) -> None:
        from prime_tui.ui.dialogs.schedules import SchedulesDialog

        await SchedulesDialog(self._ui, self).open()

    def announce_agents_of(self, root_id: str) -> None:
        self.announced_roots.add(root_id)

    def _on_window_focus(self, has_focus: bool) -> None:
        if self.chat:
            self.chat.set_window_focus(has_focus)

    async def _switch(self, screen: "ChatScreen | AgentsScreen") -> None:
        app, tasks = self._ui.app, self._ui.tasks
        if isinstance(self.main, ChatScreen):
            self._positions[self.main.session.id] = self.main.position()
            tasks.start(self.main.session.record_visit())
        elif self.main:
            self.main.keep_unsent_reply()
        while self.main and app.screen is not self.main:
            await app.pop_screen()
        is_first, self.main = self.main is None, screen
        if is_first:
            # What was typed while loading is for a prompt. A list would take its letters for commands.
            tasks.held_keys.waiting = deque(self._loading_screen.take() if self.chat else ())
        else:
            self._ui.notices.clear_errors()  # They were about the screen that is being left.
        await (app.push_screen(screen) if is_first else app.switch_screen(screen))
