"""What the command line asked to open, and the questions that may come first."""

import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path

from prime_tui.api import Options, Session, SessionInfo
from prime_tui.api.since_last_visit import Digest
from prime_tui.api.trust import needing_trust
from prime_tui.support.errors import UsageError
from prime_tui.support.paths import shorten
from prime_tui.ui.context import UiContext
from prime_tui.ui.dialogs.basic import ChoiceDialog, InputDialog
from prime_tui.ui.navigator import Navigator
from prime_tui.ui.screens.loading import LoadingScreen
from prime_tui.ui.style import literal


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


class Startup:
    def __init__(self, ui: UiContext, navigator: Navigator, loading_screen: LoadingScreen, start: Start) -> None:
        self.saved_model: str | None = None
        self._ui = ui
        self._navigator = navigator
        self._loading_screen = loading_screen
        self._start = start
        self._digest: Digest | None = None

    async def open_first_screen(self) -> None:
        start = self._start
        if start.lists_agents:
            await self._navigator.open_agents(None)
        elif session := start.session or await self._log_in():
            await self._find_directory(session)
            # Asked before any chat opens, so that what was typed ahead reaches the session that stays.
            if await self._is_newly_trusted(session) and start.reopen:
                session = await start.reopen()
            self._digest = await session.digest() if start.is_return else None
            await self._navigator.open_chat(session, start.at)

    async def begin_work(self) -> None:
        start, chat = self._start, self._navigator.chat
        if chat is None:
            return
        if self._digest:
            chat.show_digest(self._digest)
            await self._ui.tasks.attempt(chat.session.attach())
        if start.prepare:
            await start.prepare(chat.session)
        if start.files:
            await chat.session.prompt(await chat.session.compose(start.text, start.files))
        elif start.text:
            await chat.send(start.text)
        elif self._digest and start.at is None and not self._loading_screen.typed_at:
            await self._show_what_waits(chat.view.info)

    async def _show_what_waits(self, info: SessionInfo) -> None:
        """Unless the only entry is about the open chat, which shows it."""
        entries = (await self._ui.client.inbox.read(info.project)).entries
        if any(each.agent.id != info.id for each in entries):
            await self._navigator.open_inbox()

    async def _find_directory(self, session: Session) -> None:
        """If the user gives no new directory, the chat still opens, to be read."""
        info, problem = await session.info(), ""
        title = f"Where should {info.name} work now?"
        note = f"It worked in {shorten(info.cwd)}, which is gone. Until it is moved, it can be read but cannot run."
        while not os.path.isdir((await session.info()).cwd):
            question = InputDialog(self._ui, title, note, verb="move it", placeholder=". for here", error=problem)
            if not (folder := await question.ask()):
                return
            try:
                await self._ui.client.resume(session.id, cwd=folder)
            except UsageError as error:
                problem = str(error)

    async def _is_newly_trusted(self, session: Session) -> bool:
        """Asks once for each project, and only where there is something to trust."""
        client, info = self._ui.client, await session.info()
        settings = (await session.setup()).settings
        if settings.trust_extensions or await client.trust_in(info.project, of_extensions=True) is not None:
            return False
        if not (found := needing_trust(client.home, Path(info.cwd), is_trusted=settings.trust_project)):
            return False
        note = f"It has {', '.join(found)}. That can instruct the agent or run code as you. /trust changes your answer."
        title, choices = f"Trust {shorten(info.project)}?", {"y": "trust it", "n": "do not"}
        question = ChoiceDialog(self._ui, title, choices, literal(note), typed_at=self._loading_screen.typed_at)
        if answer := await question.ask():
            await client.set_trust(info.project, answer == "y")
        return answer == "y"

    async def _log_in(self) -> Session | None:
        """Ends the app unless there is a session to open."""
        from prime_tui.ui.dialogs.login import TOUR, Login  # Imported late: only a first launch needs it.

        reopen = self._start.reopen
        title = "Welcome to prime-tui. Connect a model to begin." if reopen else "Connect a model"
        chosen = await Login(self._ui).run(title, offers_tour=reopen is not None)
        self.saved_model = None if chosen == TOUR else chosen
        if not (self.saved_model and reopen):
            self._ui.app.exit("tour" if chosen == TOUR else None)
            return None
        session = await reopen()
        self._loading_screen.take()  # Keys typed between two login steps may be part of an API key.
        return session
