"""The application: it starts the screens, passes keys to them in order, and decides where failures go."""

from __future__ import annotations

import asyncio
import signal
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, ClassVar, Literal

from textual import events
from textual.actions import SkipAction
from textual.app import App
from textual.binding import Binding, BindingType
from textual.drivers import _writer_thread, linux_driver
from textual.filter import LineFilter
from textual.screen import Screen

from prime_tui.core.config import Config
from prime_tui.support.paths import Home
from prime_tui.ui.key_rebinding import fix_xterm_key, is_typing, rebindings
from prime_tui.ui.no_color import NoColorFilter
from prime_tui.ui.notices import Notices
from prime_tui.ui.paste_parser import PasteParser
from prime_tui.ui.screens.loading import LoadingScreen
from prime_tui.ui.task_runner import TaskRunner
from prime_tui.ui.terminal_title import TerminalTitle
from prime_tui.ui.themes import Themes
from prime_tui.ui.type_ahead import HeldKeys, KeyOrPaste, until_handled
from prime_tui.ui.widgets.bar import Bar

# The first paint needs only the imports above. The API and the other screens load behind it.
if TYPE_CHECKING:
    from prime_tui.api import Client
    from prime_tui.ui.startup import Start

# A stalled connection fills the terminal's buffer. With a bounded queue, drawing would then block every agent.
_writer_thread.MAX_QUEUED_WRITES = 0  # type: ignore[misc]
linux_driver.XTermParser = PasteParser  # type: ignore[attr-defined]
ExitReason = Literal["tour"]


class PrimeApp(App[ExitReason]):
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+p", "palette", priority=True),
        Binding("ctrl+n", "inbox", priority=True),
        Binding("ctrl+right_square_bracket", "next_in_need", priority=True),
        Binding("ctrl+c", "copy_selection", priority=True),
    ]

    def __init__(self, home: Home, config: Config) -> None:
        super().__init__()
        self._uses_mouse = config.mouse
        self._keys = rebindings(asdict(config.keys))
        self.notices = Notices(self)
        self.has_painted = asyncio.Event()
        self.loading_screen = LoadingScreen()
        self.held_keys = HeldKeys(self, self._deliver)
        self.failure: Exception | None = None
        self.animation_level = "none"
        self.themes = Themes(self, home.themes_dir, config.theme)
        self._terminal_title = TerminalTitle(self)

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

    def on_unmount(self) -> None:
        self._terminal_title.restore()

    def get_default_screen(self) -> Screen[None]:
        return self.loading_screen

    def begin(self, client: Client, start: Start) -> None:
        """Leave the loading screen. `ui`, `navigator` and `startup` exist from here on."""
        from prime_tui.ui.context import UiContext
        from prime_tui.ui.current_project import CurrentProject
        from prime_tui.ui.navigator import Navigator
        from prime_tui.ui.startup import Startup

        tasks, project = TaskRunner(self, self.held_keys, self._report), CurrentProject(client, self._refresh_bars)
        self.ui = UiContext(self, client, self._keys, self.notices, self.themes, tasks, project)
        self.navigator = Navigator(self.ui, self.loading_screen, start.options)
        self.startup = Startup(self.ui, self.navigator, self.loading_screen, start)
        self.call_later(lambda: tasks.in_order(self._start_up()))

    async def on_event(self, event: events.Event) -> None:
        if not isinstance(event, KeyOrPaste) or event.is_forwarded:
            await super().on_event(event)
        elif self.screen is not self.loading_screen and self.held_keys.is_clear:
            await self._deliver(event)
        elif isinstance(event, events.Key) and (event.key == "ctrl+q" or (event.key == "ctrl+c" and self._is_starting)):
            self.exit()
        elif self.screen is self.loading_screen:
            self.loading_screen.keep(event)
        else:
            self.held_keys.waiting.append(event)

    def on_signal(self, number: int) -> None:
        # Ctrl+C is only a signal while $EDITOR has the terminal, and then it is the editor's.
        if not (number == signal.SIGINT and self._batch_count):
            self.exit(return_code=128 + number)

    def action_copy_selection(self) -> None:
        if not (text := self.screen.get_selected_text()):
            raise SkipAction
        self.ui.tasks.start(self.ui.copy(text))
        self.screen.clear_selection()

    def action_palette(self) -> None:
        from prime_tui.ui.command_palette import open_palette

        if not self.screen.is_modal:
            open_palette(self.ui)

    async def action_inbox(self) -> None:
        if not self.screen.is_modal:
            await self.navigator.open_inbox()

    def action_next_in_need(self) -> None:
        if not self.screen.is_modal:
            self.ui.tasks.before_next_key(self.navigator.open_next_in_need())

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [NoColorFilter(self.ansi_theme.ansi_colors[8])] if self.no_color else super().get_line_filters()

    @property
    def _is_starting(self) -> bool:
        return all(screen is self.loading_screen or screen.is_modal for screen in self.screen_stack)

    async def _deliver(self, event: KeyOrPaste) -> None:
        if self.screen is self.loading_screen:
            self.loading_screen.keep(event)
            return
        if isinstance(event, events.Key):
            event = self._keys[self.screen.name or "dialogs"].translate(fix_xterm_key(event), is_typing(self))
        is_text = isinstance(event, events.Paste) or (event.is_printable and is_typing(self))
        path = (self.focused or self.screen).ancestors_with_self
        await super().on_event(event)
        if not is_text:
            self.held_keys.hold_until(until_handled(path))

    async def _start_up(self) -> None:
        from prime_tui.ui.agent_alerts import announce

        self.ui.client.watch()
        self.ui.tasks.start(announce(self.ui, self.navigator))
        self.ui.tasks.start(self.ui.project.keep_counting())
        self.ui.tasks.start(self.ui.client.count_work())
        for problem in self.themes.problems:
            self._report(problem)
        try:
            await self.startup.open_first_screen()
        except Exception as error:  # There is no screen to say it on.
            self.failure = error
            self.exit()
            return
        if self.navigator.main:
            self.call_after_refresh(lambda: self.ui.tasks.start(self._watch()))
        await self.startup.begin_work()

    async def _watch(self) -> None:
        self.ui.tasks.start(self._terminal_title.follow(self.ui.client))
        with self.ui.client.on_problem(self._report):
            await self.themes.reload_on_change(self._report)

    def _report(self, error: Exception) -> None:
        self.notices.post(str(self.ui.client.explain(error)), "error", seconds=10)

    def _refresh_bars(self) -> None:
        for screen in self.screen_stack:
            screen.query(Bar).refresh()

    def _print_error_renderables(self) -> None:
        """Textual would print a traceback here, as when the terminal vanishes under its input thread."""
        self._exit_renderables.clear()

    def _fatal_error(self) -> None:
        """Textual would print a traceback here."""
        self.failure = self._exception or RuntimeError("The screen failed.")
        self.exit(return_code=1)
