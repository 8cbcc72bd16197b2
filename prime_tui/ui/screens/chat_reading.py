"""Getting around in a chat: finding text, jumping to prompts and failures, the pager, and where the user left off."""

import asyncio
import time
from collections.abc import Callable

from prime_tui.api import Session
from prime_tui.ui.context import UiContext
from prime_tui.ui.dialogs.pager import Pager
from prime_tui.ui.transcript.document import document_of, saved_output_of
from prime_tui.ui.transcript.reader import Reader
from prime_tui.ui.transcript.search import is_failure, is_prompt
from prime_tui.ui.transcript.view import Transcript
from prime_tui.ui.widgets.find_box import FindBox
from prime_tui.ui.widgets.prompt import Prompt

_NOTICE_SECONDS = 2
AWAY_SECONDS = 60
"""A shorter look at another window or screen leaves no mark."""


class Reading:
    """While the user finds text, the find box stands in for the prompt."""

    def __init__(
        self, ui: UiContext, session: Session, transcript: Transcript, prompt: Prompt, on_change: Callable[[], None]
    ) -> None:
        self.box = FindBox()
        self._ui = ui
        self._session = session
        self._transcript = transcript
        self._prompt = prompt
        self._on_change = on_change
        self._reader = Reader(transcript)
        self._went_away: tuple[float, int] | None = None
        """When, and the newest event that there was."""

    @property
    def is_finding(self) -> bool:
        return self.box.display

    @property
    def tally(self) -> str:
        return f"find: {self._reader.tally}" if self._reader.tally else ""

    def set_watched(self, is_watched: bool) -> None:
        """A chat can stay open all night, behind another window or another screen."""
        newest = self._transcript.events[-1].id if self._transcript.events else 0
        if not is_watched:
            self._went_away = self._went_away or (time.time(), newest)
        elif self._went_away:
            (since, last_seen), self._went_away = self._went_away, None
            if 0 < last_seen < newest and time.time() - since >= AWAY_SECONDS:
                self._transcript.left_off = last_seen

    def start_finding(self) -> None:
        self.box.open()
        self._prompt.display = False
        self.find(0)

    def find(self, step: int) -> None:
        async def find(query: str) -> None:
            await self._reader.find(query, step)
            self._on_change()

        if self.is_finding:
            self._ui.tasks.start(find(self.box.value), owner=self.box)

    def stop_finding(self) -> bool:
        """The conversation stays at the match. False if the user was not finding anything."""
        if not self.is_finding:
            return False
        self._prompt.display = True
        if self.box.has_focus:
            self.box.screen.set_focus(self._prompt)
        self.box.display = False
        self._ui.tasks.start(self._reader.stop_finding(), owner=self.box)
        return True

    async def to_prompt(self, step: int) -> None:
        """After the last prompt comes the end of the conversation."""
        if not await self._reader.jump(is_prompt, step):
            if step > 0:
                self._transcript.follow()
            else:
                self._ui.notices.post("There is no earlier prompt.", seconds=_NOTICE_SECONDS)

    async def to_failure(self, step: int) -> None:
        if not await self._reader.jump(is_failure, step):
            self._ui.notices.post(f"There is no {'earlier' if step < 0 else 'later'} failure.", seconds=_NOTICE_SECONDS)

    async def open_pager(self) -> None:
        chosen = self._transcript.chosen()
        if chosen is None:
            self._ui.notices.post("There is nothing to open yet.", seconds=_NOTICE_SECONDS)
            return
        (event_id, _), entry = chosen
        body = next((each.body for each in self._transcript.events if each.id == event_id), None)
        path = saved_output_of(entry, body)
        saved = await self._session.saved_output(path) if path else ""
        document = await asyncio.to_thread(document_of, entry, body, saved)
        await Pager(self._ui, document, self.box.value if self.is_finding else "").open()
