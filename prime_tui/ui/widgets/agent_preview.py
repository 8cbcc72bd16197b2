"""The selected agent, live, beside the list: its task, its queue and its last messages."""

import contextlib

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.message import Message

from prime_tui.api import Session, SessionGone, View, automation_text
from prime_tui.core.events import Event
from prime_tui.support.paths import shorten
from prime_tui.ui.style import MUTED, line
from prime_tui.ui.transcript.view import Transcript
from prime_tui.ui.widgets.bar import Bar
from prime_tui.ui.widgets.queue import typed_form

_EVENTS = 30
_FRAME_SECONDS = 1 / 15


class Preview(Vertical):
    class Shown(Message):
        pass

    def __init__(self) -> None:
        super().__init__()
        self.view: View | None = None
        self._session: Session | None = None
        self._transcript = Transcript(self._events_before)
        self._facts = Bar(lambda _: Text("\n", no_wrap=True).join(self._fact_lines()), id="facts")

    def compose(self) -> ComposeResult:
        yield self._facts
        yield self._transcript

    def follow(self, session: Session | None) -> None:
        if (session and session.id) != (self._session and self._session.id):
            self._session = session
            self.run_worker(self._follow(session), exclusive=True, exit_on_error=False)

    async def _events_before(self, event: Event, limit: int) -> list[Event]:
        return await self._session.events_before(event, limit) if self._session else []

    async def _follow(self, session: Session | None) -> None:
        known = 0
        if session:
            with session.changes() as changes, contextlib.suppress(SessionGone):
                while True:
                    view = await session.own_view(after=known, limit=_EVENTS)
                    if not known:
                        self._transcript.clear()
                    self._show(view)
                    known = view.events[-1].id if view.events else known
                    await changes.rest(_FRAME_SECONDS)
                    await changes.next()
        self._transcript.clear()
        self._show(None)

    def _show(self, view: View | None) -> None:
        self.view = view
        if view:
            self._transcript.show(view.events, view.draft)
            self.post_message(self.Shown())
        self._facts.display = view is not None
        self._facts.styles.height = len(self._fact_lines()) + 1  # With the rule below.
        self._facts.refresh()

    def _fact_lines(self) -> list[Text]:
        if self.view is None:
            return []
        info = self.view.info
        place = info.worktree.branch if info.worktree else shorten(info.cwd)
        facts = [("task", info.task), ("on", f"{info.model} · {place}")]
        facts += automation_text.lines(self.view.automation)
        facts += [(item.lane, typed_form(item)) for item in self.view.queue[:3]]
        return [Text.assemble((f"{label:<6}", MUTED), line(text)) for label, text in facts if text]
