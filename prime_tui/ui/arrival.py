"""What the command line asked to open, and the questions that may come first."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path

from prime_tui.api import Options, Session
from prime_tui.api.trust import needing_trust
from prime_tui.paths import shorten
from prime_tui.ui.app import PrimeApp
from prime_tui.ui.screens.dialogs import Choose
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
    if start.session:
        await app.open_chat(start.session, start.at)
        app.in_order(_begin(app, start, start.session))
    elif start.lists_agents:
        await app.open_agents(None)
    else:
        app.perform(_first_run(app, start))


async def _begin(app: PrimeApp, start: Start, session: Session) -> None:
    """What follows the first chat's opening."""
    digest = await session.digest() if start.is_return else None
    if await _is_newly_trusted(app, session) and start.reopen:
        await app.open_chat(session := await start.reopen(), start.at)
    if digest and app.chat:
        app.chat.show_digest(digest)
        app.in_order(session.attach())

    if start.prepare:
        await start.prepare(session)

    async def send() -> None:
        await session.prompt(await session.compose(start.text, start.files))

    if start.files:
        app.in_order(send())
    elif start.text and app.chat:
        app.chat.run_line(start.text)


async def _is_newly_trusted(app: PrimeApp, session: Session) -> bool:
    """Asks once for each project, and only where there is something to trust."""
    project = (await session.info()).project
    if (await session.setup()).settings.trust_project or await app.client.trust_in(project) is not None:
        return False
    if not (found := needing_trust(app.client.home, project)):
        return False
    note = f"It has {', '.join(found)}. These can instruct the agent and run code as you. /trust changes your answer."
    answer = await Choose(f"Trust {shorten(project)}?", {"y": "trust it", "n": "do not"}, literal(note)).ask(app)
    if answer:
        await app.client.set_trust(project, answer == "y")
    return answer == "y"


async def _first_run(app: PrimeApp, start: Start) -> None:
    from prime_tui.ui.screens.login import DEMO, Login

    after_login = start.reopen
    try:
        title = "Welcome to prime-tui. Connect a model to begin." if after_login else "Connect a model"
        chosen = await Login(app, app.client).run(title, offers_demo=after_login is not None)
        app.wants_demo, app.saved_model = chosen == DEMO, None if chosen == DEMO else chosen
        if app.saved_model and after_login:
            await app.open_chat(session := await after_login())
            await _begin(app, start, session)
            return
    except Exception as error:
        app.failure = error
    app.exit()
