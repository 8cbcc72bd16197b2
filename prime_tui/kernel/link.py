"""One kernel's process and its channels, wherever it runs."""

import asyncio
from collections.abc import Callable
from typing import Any, Literal, Protocol

JupyterMessage = dict[str, Any]
Channel = Literal["shell", "control"]

RECONNECTED = "prime_tui_reconnected"
"""The type of a message that a link makes up: some of what was sent either way may have been lost."""


class Link(Protocol):
    @property
    def pid(self) -> int:
        """A process on this machine whose memory is the kernel's, or else our own."""

    @property
    def ended(self) -> asyncio.Future[int]: ...

    @property
    def setup_code(self) -> str:
        """What a stock kernel must run first. It prints the folder that it has made."""

    async def start(self, on_message: Callable[[JupyterMessage], None]) -> None: ...

    def send(self, channel: Channel, kind: str, content: dict[str, Any]) -> str:
        """Returns the message's id."""

    async def interrupt(self) -> None: ...

    async def kill(self) -> None: ...

    def cause_of_death(self) -> str: ...
