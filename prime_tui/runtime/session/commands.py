"""Passing the commands in a session's inbox to its features."""

import asyncio

from prime_tui.core import commands
from prime_tui.core.events import Notice
from prime_tui.runtime.feature import SessionContext
from prime_tui.runtime.state import user_input
from prime_tui.store import Tables
from prime_tui.store.inbox import InboxItem
from prime_tui.support.errors import PrimeError, UsageError


class CommandRunner:
    def __init__(self, context: SessionContext) -> None:
        self._context = context
        self._store = context.services.store
        self._effects: set[asyncio.Task[None]] = set()

    @property
    def is_busy(self) -> bool:
        return bool(self._effects)

    async def run(self, item: InboxItem) -> None:
        """The row goes first, with all that the command stores. So nothing is done twice, even across a crash.

        A queued command is waited for. One sent at once is not, so that the next can be run.
        """
        if isinstance(item.body, commands.MoveTo):
            # Its row stays until it is done, which keeps every other row back, and says how far it has come.
            await self._carry_out(item)
            await self._store.write(lambda db: db.inbox.remove(item))
        elif await self._store.write(lambda db: self._accept(db, item)):
            effect = self._context.services.spawn(self._carry_out(item))
            self._effects.add(effect)
            effect.add_done_callback(self._effects.discard)
            if item.lane == "later":
                await asyncio.wait([effect])

    def _accept(self, db: Tables, item: InboxItem) -> bool:
        if not user_input.consume_command(db, item):
            return False
        for feature in self._context.features:
            feature.accept_command(db, item)
        return True

    async def _carry_out(self, item: InboxItem) -> None:
        try:
            if isinstance(item.body, commands.FeatureCommand):
                await self._run_slash_command(item.body)
            for feature in self._context.features:
                await feature.carry_out_command(item)
        except PrimeError as error:
            await self._context.record(Notice(f"{item.body}: {error}", "error"))

    async def _run_slash_command(self, command: commands.FeatureCommand) -> None:
        await self._context.reload()
        for feature in self._context.features:
            await feature.before_command()
            if run := feature.slash_commands.get(command.name):
                return await run(command.arguments)
        raise UsageError("This session has no such command.")
