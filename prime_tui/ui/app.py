"""The application: which screen is open, the theme, and where failures go."""

from __future__ import annotations

import asyncio
import signal
from collections import deque
from collections.abc import Coroutine, Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from textual import events
from textual.actions import SkipAction
from textual.app import App
from textual.binding import Binding, BindingType
from textual.drivers import _writer_thread
from textual.screen import Screen

from prime_tui.core.config import Config
from prime_tui.support.errors import UsageError, suggest
from prime_tui.support.paths import Home
from prime_tui.ui.agent_alerts import announce
from prime_tui.ui.key_rebinding import Rebinding, fix_xterm_key, rebindings
from prime_tui.ui.notices import ActiveNotices, Notice
from prime_tui.ui.screens.loading import LoadingScreen
from prime_tui.ui.themes import Palette, load_palettes, theme_changes
from prime_tui.ui.type_ahead import HeldKeys, KeyOrPaste, until_handled
from prime_tui.ui.widgets.bar import Bar

# Only what the loading screen needs is imported above. Each other screen is imported as it is first opened.
if TYPE_CHECKING:
    from textual.dom import DOMNode
    from textual.filter import LineFilter
    from textual.notifications import SeverityLevel

    from prime_tui.api import Client, Session, SessionInfo
    from prime_tui.api.harness import Harness
    from prime_tui.api.types import Attention
    from prime_tui.ui.screens.chat import ChatPosition, ChatScreen
    from prime_tui.ui.startup import Start

# A stalled connection fills the terminal's buffer. With a bounded queue, drawing would then block every agent.
_writer_thread.MAX_QUEUED_WRITES = 0  # type: ignore[misc]
Work = Coroutine[Any, Any, object]
ExitReason = Literal["tour"]
"""What the user has left the app for."""


class PrimeApp(App[ExitReason]):
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+p", "palette", priority=True),
        Binding("ctrl+c", "copy_selection", priority=True),
    ]

    client: Client
    _start: Start
    """Both are given to `begin`."""

    def __init__(self, home: Home, config: Config) -> None:
        super().__init__()
        self._uses_mouse = config.mouse
        self._keys = rebindings(asdict(config.keys))
        self.notices = ActiveNotices(self)
        self.has_painted = asyncio.Event()
        self.chat: ChatScreen | None = None
        self.loading_screen = LoadingScreen()
        self.held_keys = HeldKeys(self, self._deliver)
        self.answer_is_awaited = asyncio.Event()
        """Set by a dialog that is ready for keys."""
        self.failure: Exception | None = None
        self.palettes: dict[str, Palette]
        self.palettes, self._theme_problems = load_palettes(home.themes_dir)
        self.theme_name = config.theme
        self.last_chat: SessionInfo | None = None
        self.lists_all_projects = False
        self.attention: Attention | None = None
        self.trials: dict[int, str] = {}
        """How far each refinement's trial has got."""
        self.reviewing: str | None = None
        """The row to return to, after a look at its evidence."""
        self._main: Screen[None] | None = None
        self._places: dict[str, ChatPosition] = {}
        self._visited_roots: set[str] = set()
        self.saved_model: str | None = None
        self._turn = asyncio.Lock()
        self.animation_level = "none"
        if config.theme not in self.palettes and self._theme_problems:
            raise self._theme_problems[0]
        self.use_theme(config.theme)

    async def show(self) -> None:
        try:
            await self.run_async(mouse=self._uses_mouse)
        except Exception as error:  # Agents outlive a screen that fails, too.
            self.failure = error

    async def on_mount(self) -> None:
        if not self.is_headless:  # Textual has just asked to stop the process on these.
            signal.signal(signal.SIGTSTP, signal.SIG_IGN)
            signal.signal(signal.SIGCONT, signal.SIG_DFL)
        self.call_after_refresh(self.has_painted.set)

    def get_default_screen(self) -> Screen[None]:
        return self.loading_screen

    def begin(self, client: Client, start: Start) -> None:
        """Leave the loading screen."""
        self.client, self._start = client, start
        self.call_later(self._arrive)

    async def on_event(self, event: events.Event) -> None:
        if not isinstance(event, KeyOrPaste) or event.is_forwarded:
            await super().on_event(event)
        elif self.screen is not self.loading_screen and self.held_keys.is_clear:
            await self._deliver(event)
        elif isinstance(event, events.Key) and (event.key == "ctrl+q" or (event.key == "ctrl+c" and not self._main)):
            self.exit()
        elif self._is_opening:
            self.loading_screen.keep(event)
        else:
            self.held_keys.waiting.append(event)

    @property
    def _is_opening(self) -> bool:
        return self._main is None and self.screen is self.loading_screen

    async def _deliver(self, event: KeyOrPaste) -> None:
        if self._is_opening:
            self.loading_screen.keep(event)
            return
        if isinstance(event, events.Key):
            event = self.keys_on(self.screen).translate(fix_xterm_key(event), self.is_typing)
        is_text = isinstance(event, events.Paste) or (event.is_printable and self.is_typing)
        path = (self.focused or self.screen).ancestors_with_self
        await super().on_event(event)
        if not is_text:
            self.held_keys.hold_until(until_handled(path))

    def keys_on(self, screen: Screen[Any]) -> Rebinding:
        return self._keys[screen.name or "dialogs"]

    @property
    def is_typing(self) -> bool:
        return self.focused is not None and self.focused.check_consume_key("a", "a")

    def _arrive(self) -> None:
        from prime_tui.ui.startup import arrive

        self.client.watch()
        for work in (announce(self, self._visited_roots), self._count_refinements()):
            self.perform(work)
        for problem in self._theme_problems:
            self.report(problem)
        self.in_order(arrive(self, self._start))

    def on_signal(self, number: int) -> None:
        # Ctrl+C is only a signal while $EDITOR has the terminal, and then it is the editor's.
        if not (number == signal.SIGINT and self._batch_count):
            self.exit(return_code=128 + number)

    async def attempt(self, work: Work) -> None:
        """If it fails, the user is told and the app goes on."""
        try:
            await work
        except Exception as error:
            self.report(error)

    def perform(self, work: Work, owner: DOMNode | None = None) -> None:
        """Attempt something off the message loop, for as long as its owner lives."""
        (owner or self).run_worker(self.attempt(work), description="")

    def in_order(self, work: Work) -> None:
        """Like `perform`, but after all that was asked for earlier: an Escape must not overtake a prompt."""

        async def in_turn() -> None:
            async with self._turn:
                await work

        self.perform(in_turn())

    def lead_to(self, work: Work) -> None:
        """Like `in_order`, for work that opens a screen or asks a question. Keys wait for that."""
        ready = self.answer_is_awaited = asyncio.Event()

        async def lead() -> None:
            try:
                await work
            finally:
                ready.set()

        self.held_keys.hold_until(ready.wait())
        self.in_order(lead())

    def tell(self, text: str, severity: SeverityLevel = "information", seconds: float = 4) -> None:
        self.notices.post(Notice(text, severity), seconds)

    def report(self, error: Exception) -> None:
        self.tell(str(self.client.explain(error)), "error", seconds=10)

    async def copy(self, text: str) -> None:
        from prime_tui.ui import clipboard

        self.tell(await clipboard.copy(text, self.copy_to_clipboard))

    def action_copy_selection(self) -> None:
        if not (text := self.screen.get_selected_text()):
            raise SkipAction
        self.perform(self.copy(text))
        self.screen.clear_selection()

    def action_palette(self) -> None:
        from prime_tui.ui.command_palette import open_palette

        if not self.screen.is_modal:
            open_palette(self)

    def get_line_filters(self) -> Sequence[LineFilter]:
        if not self.no_color:
            return super().get_line_filters()
        from prime_tui.ui.no_color import NoColorFilter

        return [NoColorFilter(self.ansi_theme.ansi_colors[8])]

    def use_theme(self, name: str) -> None:
        if name not in self.palettes:
            raise UsageError(f"There is no theme {name!r}.{suggest(name, self.palettes)}")
        palette, self.theme_name = self.palettes[name], name
        # Textual only repaints when the name changes, and an edited file keeps its name.
        theme = palette.textual_theme(f"{name}-{hash(palette)}")
        self.register_theme(theme)
        self.ansi_theme_dark = self.ansi_theme_light = palette.terminal_theme()
        self.theme = theme.name

    async def open_chat(self, session: Session, at: int | None = None) -> None:
        """`at` is an event to show. One that is on another branch is shown in /tree."""
        from prime_tui.ui.screens.chat import ChatPosition, ChatScreen
        from prime_tui.ui.slash.branches import browse_tree
        from prime_tui.ui.transcript.view import PAGE, Bookmark
        from prime_tui.ui.widgets.prompt import Unsent

        with self.held_keys.hold():
            left_at = self._places.get(session.id)
            around = await session.past.around(at, PAGE) if at else []
            if at and around:
                left_at = ChatPosition(left_at.prompt if left_at else Unsent("", {}), Bookmark.at(around, at))
            seen = left_at.transcript.events if left_at else []
            view = await (session.view(after=seen[-1].id) if seen else session.view(limit=PAGE))
            chat = ChatScreen(session, view, await session.setup(), left_at)
            await self._switch(chat, chat)
            self.last_chat = view.info
        if at and not around and self.chat:
            self.in_order(browse_tree(self.chat, at))
        self.follow_tree(session.root_id)
        await self.recount_refinements()

    async def open_agents(self, parent_id: str | None, selected: str | None = None) -> None:
        """The roots, or one agent's children."""
        from prime_tui.ui.screens.agents import AgentsScreen

        await self._switch(AgentsScreen(parent_id, selected))

    async def open_new(self, name: str | None = None) -> None:
        options, like = replace(self._start.options, name=name), self.chat.view.info if self.chat else self.last_chat
        if like and like.parent_id is None:
            options = replace(options, model=like.model, thinking=like.thinking)
        folder = like.project if like and like.parent_id else like.cwd if like else "."
        with self.held_keys.hold():
            await self.open_chat(await self.client.create(folder, options))

    @property
    def harness(self) -> Harness:
        return self.client.session(self.last_chat).harness if self.last_chat else self.client.harness()

    async def action_refinements(self) -> None:
        from prime_tui.ui.screens.refinements import RefinementsScreen

        selected, self.reviewing = self.reviewing, None
        await self.push_screen(RefinementsScreen(self.harness, selected))

    async def action_schedules(self) -> None:
        from prime_tui.ui.dialogs.schedules import SchedulesDialog

        await self.push_screen(SchedulesDialog())

    async def recount_refinements(self) -> None:
        if (counts := await self.harness.attention(everywhere=self.lists_all_projects)) != self.attention:
            self.attention = counts
            for bar in (each for screen in self.screen_stack for each in screen.query(Bar)):
                bar.refresh()

    async def _count_refinements(self) -> None:
        with self.client.changes("harness", "seen") as changes:
            while True:
                await self.recount_refinements()
                await changes.next()

    async def _switch(self, screen: Screen[None], chat: ChatScreen | None = None) -> None:
        if self.chat:
            self._places[self.chat.session.id] = self.chat.place()
            self.perform(self.chat.session.record_visit())
        while self._main and self.screen is not self._main:
            await self.pop_screen()
        is_first, self._main, self.chat = self._main is None, screen, chat
        if is_first:
            self.held_keys.waiting = deque(
                self.loading_screen.take() if chat else ()
            )  # A list would take text for commands.
            await self.push_screen(screen)
            self.call_after_refresh(lambda: self.perform(self._watch()))
        else:
            await self.switch_screen(screen)

    def follow_tree(self, root_id: str) -> None:
        """Announce this tree's agents from now on."""
        self._visited_roots.add(root_id)

    async def record_visit(self) -> None:
        if self.chat:
            await self.chat.session.record_visit()

    def _print_error_renderables(self) -> None:
        """Textual would print a traceback here, as when the terminal vanishes under its input thread."""
        self._exit_renderables.clear()

    def _fatal_error(self) -> None:
        """Textual would print a traceback here."""
        self.failure = self._exception or RuntimeError("The screen failed.")
        self.exit(return_code=1)

    async def _watch(self) -> None:
        folder = self.client.home.themes_dir
        with self.client.on_problem(self.report):
            async for _ in theme_changes(folder):
                palettes, problems = load_palettes(folder)
                # A theme that is saved half edited keeps its last good colours.
                self.palettes = {self.theme_name: self.palettes[self.theme_name]} | palettes
                self.use_theme(self.theme_name)
                for problem in problems:
                    self.report(problem)
