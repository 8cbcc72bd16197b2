"""The bars around a conversation: what each shows, and how many rows it gets."""

import contextlib
from collections.abc import Sequence

from rich.text import Text

from prime_tui.api import View
from prime_tui.api.types import Setup
from prime_tui.support.errors import PrimeError
from prime_tui.support.text import one_line
from prime_tui.ui.context import UiContext
from prime_tui.ui.screens import chat_hints
from prime_tui.ui.screens.chat_reading import Reading
from prime_tui.ui.style import ACCENT, MUTED, line
from prime_tui.ui.transcript.view import Transcript
from prime_tui.ui.widgets import status_lines
from prime_tui.ui.widgets.bar import Bar
from prime_tui.ui.widgets.composer import Composer
from prime_tui.ui.widgets.key_hints import Hint, Hints
from prime_tui.ui.widgets.progress_lines import progress_lines, share_rows

_RECOUNT_SECONDS = 0.5
_SHELL_ROWS = 3


class Frame:
    def __init__(
        self, ui: UiContext, view: View, setup: Setup, transcript: Transcript, composer: Composer, reading: Reading
    ) -> None:
        self._ui = ui
        self._keys = ui.keys["chat"]
        self._session = composer.session
        self._view = view
        self._setup = setup
        self._transcript = transcript
        self._composer = composer
        self._reading = reading
        self._python = setup.describe_python(view.info.cwd)
        self._window: int | None = None
        self._others_in_need = self._progress_rows = 0
        self.header = Bar(self._header_line, id="header")
        self.shell = Bar(self._shell_output, id="shell")
        self.status = Bar(self._status_line, id="status")
        self.progress = Bar(lambda width: progress_lines(self._view, self._progress_rows, width), id="progress")
        self.strip = Bar(lambda width: status_lines.jobs_and_children(self._view, width), id="strip")
        self.hints = Hints(self._keys, self._hints)

    def show(self, view: View) -> None:
        if view.info.model != self._view.info.model:
            self._window = None
        self._view = view
        self.strip.display = has_strip = bool(view.jobs or view.children)
        self.shell.display = has_shell = any(job.kind == "user" for job in view.jobs)
        rows = share_rows(view, self._ui.app.size.height, has_strip + (_SHELL_ROWS if has_shell else 0))
        self.progress.styles.height = self._progress_rows = rows.progress
        self._composer.queue.limit_to(rows.queue)
        self.redraw()

    def redraw(self) -> None:
        for bar in (self.header, self.progress, self.hints):
            bar.redraw()
        self.tick()

    def tick(self) -> None:
        """Only the bars that change as time passes."""
        for bar in (self.shell, self.status, self.strip):
            bar.redraw()

    async def look_up_window(self) -> None:
        with contextlib.suppress(PrimeError):  # The first prompt will report it, in the conversation.
            self._window = (await self._ui.client.models.describe(self._view.info.model, self._setup)).context_window
        self.header.redraw()

    async def keep_counting(self) -> None:
        """The other agents that need the user. Like the Inbox, it covers every project."""
        with self._ui.client.changes("session") as changes:
            while True:
                needy = await self._ui.client.agents.in_need()
                self._others_in_need = sum(each.id != self._session.id for each in needy)
                self.status.redraw()
                await changes.rest(_RECOUNT_SECONDS)
                await changes.next()

    def _header_line(self, width: int) -> Text:
        return status_lines.header(self._view, self._setup, self._python, self._window, width)

    def _status_line(self, width: int) -> Text:
        if self._reading.is_finding:
            right = line(self._reading.tally, ACCENT)
        elif self._transcript.is_following:
            waiting = status_lines.waiting_for_user(self._others_in_need, self._ui.project, self._keys)
            items = line(one_line(self._view.status_items, max(2, width // 2 - waiting.cell_len)), MUTED)
            right = Text(" · ", MUTED).join(filter(None, [items, waiting]))
        else:
            way_back = line(f"scrolled back · {self._keys.label('ctrl+end')} for the latest", MUTED)
            agents = status_lines.waiting_for_user(self._others_in_need, None, self._keys)
            right = Text(" · ", MUTED).join(filter(None, [agents, way_back]))
        return status_lines.status(self._view, right, width)

    def _shell_output(self, width: int) -> Text:
        jobs = [job for job in self._view.jobs if job.kind == "user"]
        output = self._session.job_output(jobs[-1], _SHELL_ROWS, self._setup) if jobs else ""
        lines = (Text.assemble(("    │ ", MUTED), line(each)) for each in output.split("\n"))
        return Text("\n", no_wrap=True).join(lines)

    def _hints(self) -> Sequence[Hint | None]:
        transcript = self._transcript
        if transcript.has_focus:
            return chat_hints.WALKING
        if self._reading.is_finding:
            return chat_hints.FINDING
        return self._composer.hints or chat_hints.prompt_hints(
            self._view, self._composer.prompt, has_events=bool(transcript.events), is_following=transcript.is_following
        )
