"""/jobs: a session's background jobs, the end of the chosen one's log, and a key to kill it."""

import time
from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from prime_tui.api import Session
from prime_tui.api.types import Job, Setup
from prime_tui.core.commands import KillJob
from prime_tui.ui.context import UiContext
from prime_tui.ui.dialogs.basic import Dialog
from prime_tui.ui.style import ACCENT, ERROR, MUTED, SUCCESS, clock, line, literal
from prime_tui.ui.widgets.key_hints import Hint
from prime_tui.ui.widgets.rows import Rows

_TAIL_LINES = 10


class _JobRows(Rows[Job]):
    def _key(self, row: Job) -> str:
        return str(row.id)

    def _line(self, row: Job, is_selected: bool, width: int) -> Text:
        state: str
        if row.is_live:
            glyph, state = ("● ", ACCENT), "running" if row.kind in ("task", "user") else row.kind
        else:
            glyph = ("✓ ", SUCCESS) if row.exit_code == 0 else ("✗ ", ERROR)
            state = "lost" if row.exit_code is None else "killed" if row.exit_code < 0 else f"exit {row.exit_code}"
        elapsed = clock((row.ended or time.time()) - row.started)
        command = line(row.command, "bold" if is_selected else "")
        return Text.assemble(glyph, (f"{row.id:<4}{state:<9}{elapsed:>7}  ", MUTED), command)


class JobsDialog(Dialog[None]):
    NAME = "jobs"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("x,delete", "kill")]

    def __init__(self, ui: UiContext, session: Session, setup: Setup) -> None:
        super().__init__(ui, "Jobs", escape="close")
        self._session = session
        self._setup = setup
        self._rows = _JobRows(id="jobs")
        self._rows.empty_text = "None yet. Ask the agent to run something in the background."
        self._tail = Static(id="job-tail")

    def body(self) -> ComposeResult:
        yield self._rows
        yield self._tail

    def hints(self) -> Sequence[Hint | None]:
        job = self._rows.selected
        return [("↑↓", "move") if job else None, ("x", "kill") if job and job.is_live else None, *super().hints()]

    async def on_mount(self) -> None:
        await self._reload()
        self.set_interval(0.3, self._reload)

    def on_rows_selected(self) -> None:
        job = self._rows.selected
        self._tail.display = job is not None
        if job:
            self._tail.update(literal(self._session.job_output(job, _TAIL_LINES, self._setup) or "(no output yet)"))
        self.hint_bar.redraw()

    def action_kill(self) -> None:
        if (job := self._rows.selected) and job.is_live:
            self._ui.tasks.start(self._session.command(KillJob(job.id)))

    async def _reload(self) -> None:
        self._rows.show(await self._session.jobs())
        self.on_rows_selected()
