"""Commands about what the agent learns."""

from __future__ import annotations

from typing import TYPE_CHECKING

from prime_tui.core.commands import Refine
from prime_tui.support.errors import UsageError
from prime_tui.support.paths import shorten
from prime_tui.ui.dialogs.basic import Page
from prime_tui.ui.slash.registry import slash
from prime_tui.ui.style import MUTED, WARNING, line, literal

if TYPE_CHECKING:
    from prime_tui.ui.screens.chat import ChatScreen


@slash("/refine [INSTRUCTIONS]", "learn from this session, in the background", lambda _: ["--project", "--global"])
async def refine(chat: ChatScreen, instructions: str) -> None:
    await chat.session.command(Refine(instructions))


@slash("/refinements", "review, approve and roll back what was learned")
async def refinements(chat: ChatScreen, _: str) -> None:
    await chat.app.action_refinements()


@slash("/skills", "list the skills, and their problems")
async def skills(chat: ChatScreen, _: str) -> None:
    parts = []
    for skill in await chat.session.harness.skills():
        source = line(shorten(skill.source) + "; not in force" * (not skill.is_in_force), MUTED)
        text = line(skill.name, "bold").append("  ").append(source).append("\n  ").append(line(skill.description))
        parts += [text, *(literal(f"  ! {problem}", WARNING) for problem in skill.problems)]
    await chat.app.push_screen(Page("Skills · /skill:NAME runs one", *parts))


@slash("/trust [no]", "use this project's config, skills and environment", lambda _: ["no"])
async def trust(chat: ChatScreen, answer: str) -> None:
    if answer not in ("", "no"):
        raise UsageError("Write it as /trust, or /trust no")
    await chat.app.client.set_trust(chat.view.info.project, not answer)
    await chat.session.harness.sync(watches=True)
    is_other_python = (await chat.session.setup()).settings.python != chat.setup.settings.python
    chat.app.tell(
        f"{shorten(chat.view.info.project)} is {'not ' * bool(answer)}trusted, from the next prompt on."
        + " A kernel that is running keeps its Python until /kernel restart." * is_other_python
    )
