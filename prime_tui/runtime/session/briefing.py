"""Before each run, tells the model whatever is new in its standing instructions and its environment."""

import asyncio
import sys
from dataclasses import replace

from prime_tui.agent.briefing import NO_INSTRUCTIONS, briefing
from prime_tui.agent.request import SYSTEM_TOPIC
from prime_tui.core.config import KernelConfig
from prime_tui.core.events import Note
from prime_tui.runtime.feature import Feature
from prime_tui.runtime.workspace.overview import overview


class Briefing(Feature):
    async def before_run(self) -> None:
        context, journal = self._context, self._context.journal
        added = context.setup.settings.system_prompt
        await journal.tell_if_changed(Note(SYSTEM_TOPIC, added), is_empty=not added)
        instructions, environment = await asyncio.to_thread(self._notes)
        await journal.tell_if_changed(instructions, is_empty=instructions == NO_INSTRUCTIONS)
        told = journal.last_note(environment.topic)
        if told is None:
            # The look at its files is only taken once, since the model's own work is what outdates it.
            files = "" if context.location.gateway else context.secrets.redact(await overview(context.session.cwd))
            await journal.append(replace(environment, text=f"{environment.text}\n\n{files}".strip()))
        elif told.text.partition("\n\n")[0] != environment.text:
            await journal.append(environment)

    def _notes(self) -> list[Note]:
        location, limit = self._context.location, self._context.config.kernel.output_limit
        python = location.python or f"{sys.version_info.major}.{sys.version_info.minor}, no environment"
        facts = location.description
        if limit != KernelConfig.output_limit:
            facts += f" Here a cell's output is cut at {limit:,} characters."
        return briefing(
            location.session.cwd,
            location.workspace,
            python,
            self._context.secrets,
            facts.strip(),
            location.instructions(),
        )
