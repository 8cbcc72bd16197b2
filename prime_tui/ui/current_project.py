"""The project that the lists are about, which is that of the last chat, and its count of lessons to review."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from prime_tui.api import Client, SessionInfo
from prime_tui.api.harness import Harness
from prime_tui.api.types import Attention
from prime_tui.support.paths import project_root


class CurrentProject:
    def __init__(self, client: Client, on_recount: Callable[[], None]) -> None:
        self.last_chat: SessionInfo | None = None
        self.lists_all = False
        """Whether the lists show every other project too."""
        self.attention = Attention()
        self.learning: asyncio.Task[object] | None = None
        """The work of /learn, while it lasts."""
        self.learning_step = ""
        self._client = client
        self._on_recount = on_recount

    @property
    def path(self) -> str:
        return self.last_chat.project if self.last_chat else str(project_root(Path.cwd()))

    @property
    def harness(self) -> Harness:
        return self._client.session(self.last_chat).harness if self.last_chat else self._client.harness()

    def show_learning_step(self, text: str) -> None:
        self.learning_step = text
        self._on_recount()

    async def recount(self) -> None:
        if (counts := await self.harness.attention(everywhere=self.lists_all)) != self.attention:
            self.attention = counts
            self._on_recount()

    async def keep_counting(self) -> None:
        with self._client.changes("harness", "seen") as changes:
            while True:
                await self.recount()
                await changes.next()
