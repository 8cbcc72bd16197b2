"""/jobs: a session's background jobs, the end of the chosen one's log, and a key to kill it."""

import time
from collections.abc import Callable, Coroutine
from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import OptionList, Static
from textual.widgets.option_list import Option

from prime_tui.api import Session
from prime_tui.commands import KillJob
from prime_tui.runtime.setup import Setup
from prime_tui.store.jobs import Job
from prime_tui.ui.screens.dialogs import Dialog
from prime_tui.ui.style import ACCENT, ERROR, MUTED, SUCCESS, clock, line, literal

_TAIL_LINES = 10


class JobsScreen(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("x,delete", "kill", "kill")]

    def __init__(self, session: Session, setup: Setup, perform: Callable[[Coroutine[Any, Any, object]], None]) -> None:
        super().__init__("Jobs", [("↑↓", "move"), ("x", "kill")])
        self._session = session
        self._setup = setup
        self._perform = perform
        self._jobs: list[Job] = []
        self._list = OptionList(compact=True, id="jobs")
        self._tail = Static(id="job-tail")

    def body(self) -> ComposeResult:
        yield self._list
        yield self._tail

    async def on_mount(self) -> None:
        await self._reload()
        self.set_interval(0.3, self._reload)

    def on_option_list_option_highlighted(self) -> None:
        self._show_tail()

    def action_kill(self) -> None:
        if (job := self._chosen) and job.is_live:
            self._perform(self._session.command(KillJob(job.id)))

    @property
    def _chosen(self) -> Job | None:
        index = self._list.highlighted
        return self._jobs[index] if index is not None and index < len(self._jobs) else None

    async def _reload(self) -> None:
        jobs = await self._session.jobs()
        if jobs != self._jobs:
            chosen, ids = self._chosen, [job.id for job in jobs]
            self._jobs = jobs
            self._list.set_options([Option(_row(job)) for job in jobs])
            self._list.highlighted = ids.index(chosen.id) if chosen and chosen.id in ids else 0
        for index, job in enumerate(jobs):
            if job.is_live:
                self._list.replace_option_prompt_at_index(index, _row(job))
        self._show_tail()

    def _show_tail(self) -> None:
        if job := self._chosen:
            self._tail.update(literal(self._session.job_output(job, _TAIL_LINES, self._setup) or "(no output yet)"))
        else:
            self._tail.update(literal("No jobs yet. The agent starts one with bash(..., background=True).", MUTED))


def _row(job: Job) -> Text:
    state: str
    if job.is_live:
        glyph, state = ("● ", ACCENT), "running" if job.kind in ("task", "user") else job.kind
    else:
        glyph = ("✓ ", SUCCESS) if job.exit_code == 0 else ("✗ ", ERROR)
        state = "lost" if job.exit_code is None else "killed" if job.exit_code < 0 else f"exit {job.exit_code}"
    elapsed = clock((job.ended or time.time()) - job.started)
    return Text.assemble(glyph, (f"{job.id:<4}{state:<9}{elapsed:>7}  ", MUTED), line(job.command))
