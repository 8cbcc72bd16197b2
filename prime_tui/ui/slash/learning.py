"""/learn: the work of `harness learn`, in the background."""

import asyncio
from pathlib import Path

from prime_tui.api import Options
from prime_tui.core.lessons import NO_HARNESS
from prime_tui.support.errors import UsageError
from prime_tui.support.paths import absolute
from prime_tui.support.text import revealed
from prime_tui.ui.context import ChatContext
from prime_tui.ui.dialogs.basic import ChoiceDialog
from prime_tui.ui.style import MUTED, literal

_REPORT_SECONDS = 30


async def learn(chat: ChatContext, argument: str) -> None:
    from prime_tui.evals.learning import learn as learning  # Imported late: it loads all that evaluates.

    ui, project, info = chat.ui, chat.ui.project, chat.view.info
    if argument == "stop":
        if project.learning is None:
            raise UsageError("Nothing is being learned.")
        project.learning.cancel()
        ui.notices.post("Stopped. /learn goes on from here.")
        return
    if project.learning:
        raise UsageError(f"A study is under way: {project.learning_step}. /learn stop ends it.")
    if (await chat.session.setup()).settings.no_harness:
        raise UsageError(NO_HARNESS)

    async def agrees(plan: str) -> bool:
        note = literal("Its agent will be in the Agents View. If you leave prime-tui, /learn goes on later.", MUTED)
        return bool(await ChoiceDialog(ui, "Learn from this project?", {"y": "start"}, literal(plan), note).ask())

    async def consents(commands: list[str]) -> bool:
        listing = literal("\n".join(f"  {revealed(each)}" for each in commands))
        note = literal("These would run as you, in copies of the project:")
        return bool(await ChoiceDialog(ui, "There is no sandbox here", {"y": "run them"}, note, listing).ask())

    async def run() -> None:
        tasks = (Path(argument) if argument == "builtin" else absolute(argument)) if argument else None
        request = learning.Request(Path(info.project), Options(model=info.model), tasks=tasks)
        project.learning = asyncio.current_task()
        project.show_learning_step("looking at past work")
        try:
            report = await learning.learn(
                ui.client, request, learning.Supervisor(agrees, consents, project.show_learning_step)
            )
        finally:
            project.learning = None
            project.show_learning_step("")
        ui.notices.post("\n".join(report.lines), seconds=_REPORT_SECONDS)

    ui.tasks.start(run())
