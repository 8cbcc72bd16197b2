"""The application: which screen is open, the theme, and where failures go."""

import asyncio
import logging
import signal
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar

from textual.app import App
from textual.command import Provider
from textual.dom import DOMNode
from textual.drivers import _writer_thread
from textual.notifications import SeverityLevel
from textual.screen import ModalScreen, Screen

from prime_tui.api import Client, Options, Session
from prime_tui.api.harness import Harness
from prime_tui.api.trust import needing_trust
from prime_tui.config import Config
from prime_tui.errors import PrimeError, UsageError, suggest
from prime_tui.paths import shorten
from prime_tui.store.refinements import Attention
from prime_tui.store.sessions import SessionInfo
from prime_tui.text import printable
from prime_tui.ui import clipboard
from prime_tui.ui.palette import Actions
from prime_tui.ui.screens.agents import AgentsScreen
from prime_tui.ui.screens.chat import ChatScreen, Place
from prime_tui.ui.screens.dialogs import Choose
from prime_tui.ui.screens.login import Login
from prime_tui.ui.screens.refinements import RefinementsScreen
from prime_tui.ui.screens.schedules import SchedulesScreen
from prime_tui.ui.slash.past import browse_tree
from prime_tui.ui.style import literal
from prime_tui.ui.themes import Palette, load_palettes, theme_changes
from prime_tui.ui.transcript.view import PAGE, Bookmark
from prime_tui.ui.widgets.bar import Bar
from prime_tui.ui.widgets.prompt import Unsent

log = logging.getLogger(__name__)
# A stalled connection fills the terminal's buffer. With a bounded queue, drawing would then block every agent.
_writer_thread.MAX_QUEUED_WRITES = 0  # type: ignore[misc]
Work = Coroutine[Any, Any, object]


@dataclass(frozen=True)
class Start:
    """What to open: a session, the Agents View, or else the login steps and then, perhaps, a session."""

    session: Session | None = None
    reopen: Callable[[], Awaitable[Session]] | None = None
    """Opens the session as the command line asks, once a login or the project's trust has changed how."""
    prepare: Callable[[Session], Awaitable[None]] | None = None
    text: str = ""
    files: list[Path] = field(default_factory=list)
    options: Options = Options()
    is_return: bool = False
    at: int | None = None
    lists_agents: bool = False


class PrimeApp(App[None]):
    CSS_PATH = "app.tcss"
    COMMANDS: ClassVar[set[type[Provider] | Callable[[], type[Provider]]]] = {Actions}

    def __init__(self, client: Client, config: Config, start: Start) -> None:
        super().__init__()
        self.client = client
        self.failure: PrimeError | None = None
        self.has_closed_a_dialog = False
        self.palettes: dict[str, Palette]
        self.palettes, self._theme_problems = load_palettes(client.home.themes_dir)
        self.theme_name = config.theme
        self._start = start
        self.last_chat: SessionInfo | None = None
        self.lists_all_projects = False
        self.attention = Attention()
        self.trials: dict[int, str] = {}
        """How far each refinement's trial has got."""
        self.reviewing: str | None = None
        """The row to return to, after a look at its evidence."""
        self._main: Screen[None] | None = None
        self._places: dict[str, Place] = {}
        self._visited_roots: set[str] = set()
        self.saved_model: str | None = None
        self._turn = asyncio.Lock()
        self.animation_level = "none"
        if config.theme not in self.palettes and self._theme_problems:
            raise self._theme_problems[0]
        self.use_theme(config.theme)

    async def on_mount(self) -> None:
        if not self.is_headless:  # Textual has just asked to stop the process on these.
            signal.signal(signal.SIGTSTP, signal.SIG_IGN)
            signal.signal(signal.SIGCONT, signal.SIG_DFL)
        self.client.watch()
        self.perform(self._announce())
        self.perform(self._count_refinements())
        for problem in self._theme_problems:
            self.report(problem)
        if self._start.session:
            await self.open_chat(self._start.session, self._start.at)
            self.in_order(self._begin(self._start.session))
        elif self._start.lists_agents:
            await self.open_agents(None)
        else:
            self.perform(self._first_run())
        self.call_after_refresh(lambda: self.perform(self._watch()))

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

    def tell(self, text: str, severity: SeverityLevel = "information", seconds: float = 4) -> None:
        self.notify(printable(text), severity=severity, timeout=seconds, markup=False)

    def report(self, error: Exception) -> None:
        self.tell(str(self.client.explain(error)), "error", seconds=10)

    async def copy(self, text: str) -> None:
        self.tell(await clipboard.copy(text, self.copy_to_clipboard))

    def use_theme(self, name: str) -> None:
        if name not in self.palettes:
            raise UsageError(f"There is no theme {name!r}.{suggest(name, self.palettes)}")
        palette, self.theme_name = self.palettes[name], name
        # Textual only repaints when the name changes, and an edited file keeps its name.
        theme = palette.textual_theme(f"{name}-{hash(palette)}")
        self.register_theme(theme)
        self.ansi_theme_dark = self.ansi_theme_light = palette.terminal_theme()
        self.theme = theme.name

    @property
    def chat(self) -> ChatScreen | None:
        return self._main if isinstance(self._main, ChatScreen) else None

    async def open_chat(self, session: Session, at: int | None = None) -> None:
        """`at` is an event to show. One that is on another branch is shown in /tree."""
        left_at = self._places.get(session.id)
        around = await session.past.around(at, PAGE) if at else []
        if at and around:
            left_at = Place(left_at.prompt if left_at else Unsent("", {}), Bookmark.at(around, at))
        seen = left_at.transcript.events if left_at else []
        view = await (session.view(after=seen[-1].id) if seen else session.view(limit=PAGE))
        await self._switch(ChatScreen(session, view, await session.setup(), left_at))
        self.last_chat = view.info
        if at and not around and self.chat:
            self.in_order(browse_tree(self.chat, at))
        self.follow_tree(session.root_id)
        await self.recount_refinements()

    async def open_agents(self, parent_id: str | None, selected: str | None = None) -> None:
        """The roots, or one agent's children."""
        await self._switch(AgentsScreen(parent_id, selected))

    async def open_new(self, name: str | None = None) -> None:
        options, like = replace(self._start.options, name=name), self.chat.view.info if self.chat else self.last_chat
        if like and like.parent_id is None:
            options = replace(options, model=like.model, thinking=like.thinking)
        await self.open_chat(
            await self.client.create(like.project if like and like.parent_id else like.cwd if like else ".", options)
        )

    @property
    def harness(self) -> Harness:
        return self.client.session(self.last_chat).harness if self.last_chat else self.client.harness()

    async def action_refinements(self) -> None:
        selected, self.reviewing = self.reviewing, None
        await self.push_screen(RefinementsScreen(self.harness, selected))

    async def action_schedules(self) -> None:
        await self.push_screen(SchedulesScreen())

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

    async def _switch(self, screen: Screen[None]) -> None:
        if self.chat:
            self._places[self.chat.session.id] = self.chat.place()
            self.perform(self.chat.session.record_visit())
        while self._main and self.screen is not self._main:
            await self.pop_screen()
        self.has_closed_a_dialog = True  # Escape may be what brought the user here.
        await (self.switch_screen(screen) if self._main else self.push_screen(screen))
        self._main = screen

    async def _announce(self) -> None:
        async for alerts in self.client.alerts():
            in_sight = self.chat.session.id if self.chat and self.app_focus else None
            ours = [a for a in alerts if a.session.id != in_sight and a.session.root_id in self._visited_roots]
            for needs_user, verb in ((True, "needs you"), (False, "finished")):
                if names := [alert.session.name for alert in ours if alert.needs_user == needs_user]:
                    more = f" and {len(names) - 3} more" if len(names) > 3 else ""
                    self.tell(f"{', '.join(names[:3])}{more}: {verb}", "warning" if needs_user else "information")
            if ours:
                self.bell()

    def follow_tree(self, root_id: str) -> None:
        """Announce this tree's agents from now on."""
        self._visited_roots.add(root_id)

    def pop_screen(self) -> Any:
        self.has_closed_a_dialog = isinstance(self.screen, ModalScreen | RefinementsScreen)
        return super().pop_screen()

    async def record_visit(self) -> None:
        if self.chat:
            await self.chat.session.record_visit()

    def _print_error_renderables(self) -> None:
        """Textual would print a traceback here, as when the terminal vanishes under its input thread."""
        self._exit_renderables.clear()

    def _fatal_error(self) -> None:
        """Textual would print a traceback here."""
        self.failure = self.client.explain(self._exception or RuntimeError("The screen failed."))
        self.exit(return_code=1)

    async def _begin(self, session: Session) -> None:
        """What follows the first chat's opening."""
        digest = await session.digest() if self._start.is_return else None
        if await self._is_newly_trusted(session) and self._start.reopen:
            await self.open_chat(session := await self._start.reopen(), self._start.at)
        if digest and self.chat:
            self.chat.show_digest(digest)
            self.in_order(session.attach())

        if self._start.prepare:
            await self._start.prepare(session)

        async def send() -> None:
            await session.prompt(await session.compose(self._start.text, self._start.files))

        if self._start.files:
            self.in_order(send())
        elif self._start.text and self.chat:
            self.chat.run_line(self._start.text)

    async def _is_newly_trusted(self, session: Session) -> bool:
        """Asks once for each project, and only where there is something to trust."""
        project = (await session.info()).project
        if (await session.setup()).settings.trust_project or await self.client.trust_in(project) is not None:
            return False
        if not (found := needing_trust(self.client.home, project)):
            return False
        note = (
            f"It has {', '.join(found)}. These can instruct the agent and run code as you. /trust changes your answer."
        )
        answer = await Choose(f"Trust {shorten(project)}?", {"y": "trust it", "n": "do not"}, literal(note)).ask(self)
        if answer:
            await self.client.set_trust(project, answer == "y")
        return answer == "y"

    async def _first_run(self) -> None:
        after_login = self._start.reopen
        try:
            title = "Welcome to prime-tui. Connect a model to begin." if after_login else "Connect a model"
            self.saved_model = await Login(self, self.client).run(title)
            if self.saved_model and after_login:
                await self.open_chat(session := await after_login())
                await self._begin(session)
                return
        except Exception as error:
            self.failure = self.client.explain(error)
        self.exit()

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
