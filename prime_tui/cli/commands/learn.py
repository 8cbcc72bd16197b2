"""`prime-tui harness learn` and `harness tasks`."""

import argparse
import sys
from functools import partial
from pathlib import Path

from prime_tui.api import Client
from prime_tui.cli.commands.evals import plan_from, run_resumable
from prime_tui.cli.json_records import refinement_record
from prime_tui.cli.output import is_attended, print_json, say, says_yes
from prime_tui.cli.session_from_flags import options_from
from prime_tui.evals import past_tasks
from prime_tui.evals.learning import learn as learning
from prime_tui.evals.run_settings import Plan
from prime_tui.support.errors import UsageError
from prime_tui.support.paths import Home, absolute, existing_dir, project_root, write_private
from prime_tui.support.text import one_line, plural, printable, revealed


async def learn(home: Home, arguments: argparse.Namespace) -> int:
    if arguments.tasks and arguments.check:
        raise UsageError("--check is for making tasks of past work, so it does not go with a task file.")
    tasks = Path(arguments.tasks) if arguments.tasks else None
    project, options = project_root(existing_dir(".")), options_from(arguments)
    request = learning.Request(project, options, plan_from(arguments), tasks, arguments.check, arguments.remove)
    supervisor = learning.Supervisor(partial(_agrees, arguments), partial(_consents, arguments), _Status().show)

    async def work(client: Client) -> None:
        try:
            report = await learning.learn(client, request, supervisor)
        finally:
            supervisor.tell("")
        if arguments.json:
            print_json({"report": report.lines, "refinements": list(map(refinement_record, report.refinements))})
        else:
            print(printable("\n".join(report.lines)))

    return await run_resumable(home, work)


async def tasks(home: Home, arguments: argparse.Namespace) -> int:
    status = _Status()
    async with Client.open(home, runs_agents=False) as client:
        found = await past_tasks.find_tasks(
            client,
            client.studies().past,
            partial(_consents, arguments),
            check=arguments.check,
            seconds=arguments.check_timeout or Plan().check_seconds,
            on_progress=lambda done, total: status.show(f"checking past work: {done} of {total}"),
        )
    status.show("")
    for name, why in found.dropped.items():
        say(f"Left out {name}: {one_line(why, 300)}")
    if arguments.output:
        write_private(absolute(arguments.output), past_tasks.as_json_lines(found.tasks))
    else:
        print(past_tasks.as_json_lines(found.tasks), end="")
    advice = "" if found.tasks else " A task needs a prompt that changed files, and a check. --check CMD names one."
    say(f"{plural(len(found.tasks), 'task')}.{advice}")
    return 0


async def _agrees(arguments: argparse.Namespace, plan: str) -> bool:
    """A script is told, but not asked: its budget is its consent."""
    say(printable(plan))
    return arguments.yes or not is_attended() or says_yes("Start?")


async def _consents(arguments: argparse.Namespace, commands: list[str]) -> bool:
    say("There is no sandbox here, so these would run as you, in copies of the project:")
    say("\n".join(f"  {revealed(each)}" for each in commands))
    return arguments.yes or (is_attended() and says_yes("Run them?"))


class _Status:
    """Redrawn in a terminal. In a log, a line for each change."""

    def __init__(self) -> None:
        self._text = ""

    def show(self, text: str) -> None:
        if text != self._text and sys.stderr.isatty():
            print(f"\r\x1b[K{text}", end="\r", file=sys.stderr, flush=True)
        elif text and text != self._text:
            say(text)
        self._text = text
