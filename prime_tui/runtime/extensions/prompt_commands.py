"""Turning /NAME into the prompt that it stands for, at the moment when it reaches the agent."""

import asyncio
from pathlib import Path

from prime_tui.agent.prompts import prompt
from prime_tui.agent.transcript import clipped
from prime_tui.core import prompt_commands
from prime_tui.core.events import Note
from prime_tui.core.hook_events import DEFAULT_SECONDS
from prime_tui.core.lessons import Lesson
from prime_tui.harness.packages import PLUGIN_ROOT, package_around
from prime_tui.repl.command import shell_argv
from prime_tui.runtime.base.location import Location
from prime_tui.runtime.extensions.programs import Programs
from prime_tui.support.text import printable

MAX_OUTPUT = 30_000
_MAX_ARGUMENT = 100_000
"""Linux takes no longer variable."""


async def expansion_of(command: Lesson, name: str, argument: str, location: Location) -> Note:
    package = package_around(location.home, Path(command.folder or ""))

    async def run(line: str) -> str:
        """The arguments arrive as variables, so that no quote or semicolon in them is read by the shell."""
        given = argument[:_MAX_ARGUMENT].replace("\0", "")
        try:
            async with asyncio.timeout(DEFAULT_SECONDS):
                ran = await Programs(location, location.sandbox).run(
                    [*shell_argv(line), name, *prompt_commands.words_of(given)],
                    cwd=location.session.cwd,
                    variables={"ARGUMENTS": given},
                    needs=[package] if package else [],
                )
        except TimeoutError:
            return f"[`{line}` took over {DEFAULT_SECONDS:g} s]"
        output = clipped(printable(location.setup.secrets.redact(ran.stdout + ran.stderr)).strip(), MAX_OUTPUT)
        return f"{output}\n[`{line}` ended with exit code {ran.exit_code}]" if ran.exit_code else output

    template = command.content.replace(PLUGIN_ROOT, str(package)) if package else command.content
    text = await prompt_commands.expand(template, argument, run)
    return Note("command", prompt("command", name=name, text=text), " ".join([f"expanded /{name}.", *command.caveats]))
