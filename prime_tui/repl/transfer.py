"""Files to and from the host, for a kernel on another machine."""

from __future__ import annotations

import base64
import os

from . import bridge

_CHUNK_BYTES = 2_000_000

is_remote = False


def send(path: str, name: str) -> None:
    """Into the session's scratch folder, where a kernel on the host's machine would have written it."""
    with open(path, "rb") as file:
        while data := file.read(_CHUNK_BYTES):
            bridge.call_blocking(
                "transfer.put", name=name, offset=file.tell() - len(data), data=base64.b64encode(data).decode()
            )


def receive(path: str) -> None:
    """The file that the host has on offer."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "wb") as file:
        while data := bridge.call_blocking("transfer.get", offset=file.tell()):
            file.write(base64.b64decode(data))
