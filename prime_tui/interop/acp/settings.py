"""A session's model, thinking level and approval mode, as an editor's pickers."""

import asyncio
from collections.abc import Iterable

from acp import schema

from prime_tui.api import Client, Session, SetModel, SetThinking, UsageError, slash_changes
from prime_tui.core.thinking import THINKING_LEVELS, thinking_level
from prime_tui.support.errors import suggest

Option = schema.SessionConfigOptionSelect | schema.SessionConfigOptionBoolean
NAMES = ("model", "thinking", "approval")
_APPROVAL_LABELS = {"off": "Never ask", "risky": "Ask about risky cells", "all": "Ask about every cell"}
_OBEY_SECONDS = 10


class Settings:
    def __init__(self, client: Client, session: Session) -> None:
        self._client = client
        self._session = session
        self._listed: list[str] = []

    async def find_models(self) -> None:
        """A provider can take seconds to list them, so the picker starts with those that the config names."""
        self._listed = await self._client.models.available(await self._session.setup())

    async def options(self) -> list[Option]:
        info, setup = await self._session.info(), await self._session.setup()
        models = dict.fromkeys([*setup.config.named_models(), *self._listed, info.model])
        return [
            _select("model", "model", info.model, ((each, each) for each in models)),
            _select("thinking", "thought_level", info.thinking, ((each, each) for each in THINKING_LEVELS)),
            _select("approval", "mode", setup.settings.approval, _APPROVAL_LABELS.items()),
        ]

    async def change(self, name: str, value: str) -> None:
        match name:
            case "model":
                await self._client.models.describe(value, await self._session.setup())
                await self._order(SetModel(value))
            case "thinking":
                await self._order(SetThinking(thinking_level(value)))
            case "approval":
                await slash_changes.apply(self._session, slash_changes.Change("approval", value))
            case _:
                raise UsageError(f"There is no option {name!r}.{suggest(name, NAMES)}")

    async def _order(self, command: SetModel | SetThinking) -> None:
        """The editor is answered with the new values, so wait until the owner has stored them."""
        with self._session.changes() as changes:
            await self._session.command(command)
            deadline = asyncio.get_running_loop().time() + _OBEY_SECONDS
            while (left := deadline - asyncio.get_running_loop().time()) > 0:
                info = await self._session.info()
                if command in (SetModel(info.model), SetThinking(info.thinking)):
                    return
                await changes.next(left)


def _select(name: str, category: str, current: str, choices: Iterable[tuple[str, str]]) -> Option:
    options = [schema.SessionConfigSelectOption(value=value, name=label) for value, label in choices]
    return schema.SessionConfigOptionSelect(
        id=name, name=name.capitalize(), category=category, current_value=current, options=options
    )
