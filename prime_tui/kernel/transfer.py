"""Files to and from a kernel on another machine, as host calls. The kernel never chooses a path here."""

import asyncio
import base64
import os
import re
from pathlib import Path

from prime_tui.kernel.host_calls import HostCalls
from prime_tui.support.errors import UsageError
from prime_tui.support.paths import open_private

_CHUNK_BYTES = 2_000_000
_MAX_BYTES = 2_000_000_000


class Transfer:
    def __init__(self, scratch: Path) -> None:
        self.offered: Path | None = None
        self._scratch = scratch

    @property
    def host_calls(self) -> HostCalls:
        return {"transfer.put": self._put, "transfer.get": self._get}

    async def _put(self, name: str, offset: int, data: str) -> None:
        if not re.fullmatch(r"snapshot|for-child-\w+", name) or not 0 <= offset < _MAX_BYTES:
            raise UsageError("Only a snapshot or a child's context can be sent, of up to 2 GB.")
        await asyncio.to_thread(_write, self._scratch / name, offset, data)

    async def _get(self, offset: int) -> str:
        if self.offered is None:
            raise UsageError("No file is on offer.")
        return await asyncio.to_thread(_read, self.offered, offset)


def _write(path: Path, offset: int, data: str) -> None:
    with open(open_private(path, os.O_WRONLY | (0 if offset else os.O_TRUNC)), "wb") as file:
        file.seek(offset)
        file.write(base64.b64decode(data))


def _read(path: Path, offset: int) -> str:
    with path.open("rb") as file:
        file.seek(offset)
        return base64.b64encode(file.read(_CHUNK_BYTES)).decode()
