"""The Jupyter channels to one local kernel, over Unix sockets in a private folder."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import os
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any

import zmq
import zmq.asyncio
from jupyter_client.asynchronous.client import AsyncKernelClient
from jupyter_client.connect import write_connection_file
from jupyter_client.session import DELIM

from prime_tui.kernel.link import Channel, JupyterMessage

_CONTROL_SECONDS = 0.25
_LINGER_MS = 120_000


@functools.cache
def _context() -> zmq.asyncio.Context:
    context = zmq.asyncio.Context()
    # A full queue would make the kernel drop messages, and one of them may be a host call.
    context.setsockopt(zmq.RCVHWM, 0)
    context.setsockopt(zmq.SNDHWM, 0)
    # We connect before the kernel listens, and the default retry would add 100 ms to every start.
    context.setsockopt(zmq.RECONNECT_IVL, 5)
    return context


class Connection:
    def __init__(self, folder: Path, on_message: Callable[[JupyterMessage], None]) -> None:
        self._folder = folder
        self._name = secrets.token_hex(4)
        self.file, details = write_connection_file(
            str(folder / f"{self._name}.json"),
            transport="ipc",
            ip=str(folder / self._name),
            key=secrets.token_hex(16).encode(),
        )
        self._client = AsyncKernelClient(context=_context())
        self._client.load_connection_info(details)
        self._channels = {"iopub": self._client.iopub_channel, "shell": self._client.shell_channel}
        self._control: zmq.Socket[bytes] | None = None
        self._closing: asyncio.TimerHandle | None = None
        self._readers = [asyncio.create_task(self._read(name, on_message)) for name in ("iopub", "shell")]

    def send(self, channel: Channel, kind: str, content: dict[str, Any]) -> str:
        message = self._client.session.msg(kind, content)
        if channel == "control":
            self._client.session.send(self._control_socket(), message)
        elif socket := self._channels[channel].socket:
            self._channels[channel].send(message)
            # Sending can swallow the edge that announces a reply. This makes pyzmq look for one again.
            socket.get(zmq.EVENTS)
        return str(message["header"]["msg_id"])

    def _control_socket(self) -> zmq.Socket[bytes]:
        """Open only while it is in use. At six descriptors each, 200 kernels would not fit the usual limit."""
        if self._closing:
            self._closing.cancel()
        self._closing = asyncio.get_running_loop().call_later(_CONTROL_SECONDS, self._close_control, _LINGER_MS)
        if self._control is None:
            self._control = zmq.Socket(_context(), zmq.DEALER)
            self._control.connect(f"ipc://{self._client.ip}-{self._client.control_port}")
        return self._control

    def _close_control(self, linger: int) -> None:
        if self._control and self._closing:
            self._closing.cancel()
            self._control.close(linger)
            self._control = None

    def close(self) -> None:
        self._close_control(0)
        for reader in self._readers:
            reader.cancel()
        for channel in self._channels.values():
            channel.close()
        with contextlib.suppress(FileNotFoundError):  # The launcher removes the whole folder as it ends.
            for name in os.listdir(self._folder):
                if name.startswith(self._name):
                    (self._folder / name).unlink(missing_ok=True)

    async def _read(self, name: str, on_message: Callable[[JupyterMessage], None]) -> None:
        socket: Any = self._channels[name].socket
        while True:
            on_message(self._decoded(await socket.recv_multipart()))
            await asyncio.sleep(0)  # A flood of output must not starve the screen.

    def _decoded(self, frames: list[bytes]) -> JupyterMessage:
        """`Session.deserialize` would spend most of its time looking for dates in the headers, which we never read."""
        session = self._client.session
        signature, *parts = frames[frames.index(DELIM) + 1 :][:5]
        if not secrets.compare_digest(signature, session.sign(parts)):
            raise ValueError("A kernel's message has the wrong signature.")
        header, parent_header, _, content = map(session.unpack, parts)
        return {"msg_type": header["msg_type"], "parent_header": parent_header, "content": content}
