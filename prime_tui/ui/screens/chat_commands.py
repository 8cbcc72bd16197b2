"""The commands that a chat offers, and its extensions' status items, kept up to date as the user's files change."""

import asyncio
import contextlib
import os

from prime_tui.api import Session, SessionGone, UsageError
from prime_tui.api.slash_commands import COMMANDS
from prime_tui.ui.context import UiContext
from prime_tui.ui.widgets.completions import Choice

_GATHER_SECONDS = 0.3
_LOOK_SECONDS = 3
"""For status items, and for a folder that did not exist and so cannot be watched."""


class OfferedCommands:
    def __init__(self, ui: UiContext, session: Session) -> None:
        self._built_in = {name: Choice(f"/{name}", c.summary, not c.needs_argument) for name, c in COMMANDS.items()}
        self.choices = dict(self._built_in)
        self._client = ui.client
        self._session = session

    async def follow(self) -> None:
        with self._client.changes("harness") as changes, contextlib.suppress(SessionGone):
            await self._session.harness.sync(watches=True)
            while True:
                await self._read()
                has_status = await self._refresh_status()
                while not await changes.next(_LOOK_SECONDS):
                    await self._session.harness.watch_new_folders()
                    has_status = has_status and await self._refresh_status()
                await asyncio.sleep(_GATHER_SECONDS)

    async def _read(self) -> None:
        own, skills = await self._session.extensions.commands(), await self._session.harness.skill_summaries()
        self.choices.clear()
        self.choices |= self._built_in
        for name, each in sorted(own.items()):
            note = " · ".join(filter(None, [each.argument, each.summary]))
            self.choices.setdefault(name, Choice(f"/{name}", note, is_whole=not each.argument))
        self.choices |= {f"skill:{name}": Choice(f"/skill:{name}", note) for name, note in skills.items()}

    async def _refresh_status(self) -> bool:
        """Another process that runs the tree has the extensions' variables, and stores the items itself."""
        with contextlib.suppress(UsageError):  # The next run reports a broken config.
            if await self._session.owner_pid() in (None, os.getpid()):
                return await self._session.extensions.refresh_status()
        return True
