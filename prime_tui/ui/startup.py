"""What the command line asked to open, and the questions that may come first."""

import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path

from prime_tui.api import Options, Session
from prime_tui.api.trust import needing_trust
from prime_tui.support.errors import UsageError
from prime_tui.support.paths import shorten
from prime_tui.ui.app import PrimeApp
from prime_tui.ui.dialogs.basic import ChoiceDialog, InputDialog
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


async def arrive(app: PrimeApp, start: Start) -> None:
    try:
        if start.lists_agents:
            await app.open_agents(None)
            return
        session = start.session or await _log_in(app, start)
        if session is None:
            return
        await _find_directory(app, session)
        # Asked before any chat opens, so that what was typed ahead reaches the session that stays.
        if await _is_newly_trusted(app, session) and start.reopen:
            session = await start.reopen()
        digest = await session.digest() if start.is_return else None
        await app.open_chat(session, start.at)
    except Exception as error:  # There is no screen to say it on.
        app.failure = error
        app.exit()
        return
    if digest and app.chat:
        app.chat.show_digest(digest)
        await app.attempt(session.attach())
    if start.prepare:
        await start.prepare(session)
    if start.files:
        await session.prompt(await session.compose(start.text, start.files))
    elif start.text and app.chat:
        await app.chat.send(start.text)


async def _find_directory(app: PrimeApp, session: Session) -> None:
    """With no answer it still opens, to be read."""
    info, problem = await session.info(), ""
    note = f"It worked in {shorten(info.cwd)}, which is gone. Until it is moved, it can be read but cannot run."
    while not os.path.isdir((await session.info()).cwd):
        question = InputDialog(
            f"Where should {info.name} work now?", note, verb="move it", placeholder=". for here", error=problem
        )
        if not (folder := await question.ask(app)):
            return
        try:
            await app.client.resume(session.id, cwd=folder)
        except UsageError as error:
            problem = str(error)


async def _is_newly_trusted(app: PrimeApp, session: Session) -> bool:
    """Asks once for each project, and only where there is something to trust."""
    info = await session.info()
    project = info.project
    if (await session.setup()).settings.trust_project or await app.client.trust_in(project) is not None:
        return False
    if not (found := needing_trust(app.client.home, Path(info.cwd))):
        return False
    note = f"It has {', '.join(found)}. That can instruct the agent or run code as you. /trust changes your answer."
    choices = {"y": "trust it", "n": "do not"}
    answer = await ChoiceDialog(
        f"Trust {shorten(project)}?", choices, literal(note), typed_at=app.loading_screen.typed_at
    ).ask(app)
    if answer:
        await app.client.set_trust(project, answer == "y")
    return answer == "y"


async def _log_in(app: PrimeApp, start: Start) -> Session | None:
    """Ends the app unless there is a session to open."""
    from prime_tui.ui.dialogs.login import TOUR, Login

    title = "Welcome to prime-tui. Connect a model to begin." if start.reopen else "Connect a model"
    chosen = await Login(app, app.client).run(title, offers_tour=start.reopen is not None)
    if chosen == TOUR:
        app.exit("tour")
        return None
    app.saved_model = chosen
    if not (chosen and start.reopen):
        app.exit()
        return None
    session = await start.reopen()
    app.loading_screen.take()  # What fell between two steps may be part of an API key.
    return session
