"""A kernel on a Jupyter Server or an Enterprise Gateway: its REST calls, and a websocket that reconnects."""

import asyncio
import base64
import contextlib
import datetime
import functools
import getpass
import importlib.util
import io
import json
import math
import os
import time
import uuid
import zipfile
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from tornado.httpclient import AsyncHTTPClient, HTTPClientError, HTTPRequest
from tornado.websocket import WebSocketClientConnection, WebSocketError, websocket_connect

from prime_tui import repl
from prime_tui.core.config import GatewayConfig
from prime_tui.kernel.interpreter import KernelError
from prime_tui.kernel.link import RECONNECTED, Channel, JupyterMessage
from prime_tui.support import open_files
from prime_tui.support.errors import UsageError
from prime_tui.support.paths import absolute
from prime_tui.support.text import one_line

_CALL_SECONDS = 20
_PING_SECONDS = 20
_SHUTDOWN_RETRY_SECONDS = (0.5, 1, 2, 4)
_LONGEST_DELAY_SECONDS = 5
_MAX_MESSAGE_BYTES = 256 << 20
_NETWORK_ERRORS = (OSError, HTTPClientError, WebSocketError)
_SETUP = """
def _set_up():
    import base64, os, sys, tempfile
    folder = tempfile.mkdtemp(prefix="prime-tui-")
    sys.path.append(os.path.join(folder, "code.zip"))
    with open(sys.path[-1], "wb") as file:
        file.write(base64.b64decode({archive!r}))
    __import__("prime_repl.remote").remote.install(folder, {cwd!r})
_set_up()
del _set_up
"""


class KernelGone(KernelError):
    pass


class _ServerError(KernelError):
    pass


class Gateway:
    def __init__(self, name: str, config: GatewayConfig) -> None:
        self.name = name
        self.config = config

    async def call(self, method: str, path: str, body: object = None, seconds: float = _CALL_SECONDS) -> Any:
        request = self.request(self.config.url, path, method=method, request_timeout=seconds)
        request.body = json.dumps(body or {}).encode() if method == "POST" else None  # type: ignore[assignment]
        client = AsyncHTTPClient(force_instance=True)
        fetching = client.fetch(request)
        fetching.add_done_callback(_forget_error)
        fetching.add_done_callback(lambda _: client.close())
        try:
            answer = (await asyncio.shield(fetching)).body  # Tornado logs an error for one that was cancelled.
            return json.loads(answer) if answer else None
        except (*_NETWORK_ERRORS, ValueError) as error:
            if shortage := open_files.shortage_behind(error):
                raise KernelError(shortage) from error
            code = getattr(error, "code", None)
            if code in (401, 403):
                advice = (
                    f"Check the token in its address, or in ${self.config.token_env}."
                    if self.config.token_env
                    else "Give it a token_env."
                )
                raise UsageError(f"The gateway {self.name} refused us. {advice}") from None
            said = response.body.decode(errors="replace") if (response := getattr(error, "response", None)) else ""
            reason = one_line(said, 300) if said.startswith("{") else ""
            problem = f"The gateway {self.name} failed: {error} {reason}".strip()
            kind = KernelGone if code == 404 and path else _ServerError if code == 500 else KernelError
            raise kind(problem) from None

    async def shut_down(self, kernel_id: str) -> None:
        with contextlib.suppress(KernelGone):
            for delay in _SHUTDOWN_RETRY_SECONDS:
                with contextlib.suppress(_ServerError):  # Jupyter fails while it is restarting a kernel that died.
                    await self.call("DELETE", f"/{kernel_id}")
                    return
                await asyncio.sleep(delay)
            await self.call("DELETE", f"/{kernel_id}")

    def request(self, base: str, path: str, **options: Any) -> HTTPRequest:
        config = self.config
        token = os.environ.get(config.token_env or "", "").strip()
        files = {"ca_certs": config.ca_file, "client_cert": config.client_cert, "client_key": config.client_key}
        return HTTPRequest(
            f"{base.rstrip('/')}/api/kernels{path}",
            headers={"Content-Type": "application/json"} | ({"Authorization": f"token {token}"} if token else {}),
            follow_redirects=False,  # The token is for this address alone.
            connect_timeout=_CALL_SECONDS,
            **{name: str(absolute(file)) for name, file in files.items() if file},  # type: ignore[arg-type]
            **options,
        )


class RemoteLink:
    """`record` is told each kernel's id as it starts, and again, with False, once it is shut down."""

    def __init__(self, gateway: Gateway, record: Callable[[str, bool], Awaitable[None]]) -> None:
        self.pid = os.getpid()
        self.ended: asyncio.Future[int] = asyncio.Future()
        self._gateway = gateway
        self._record = record
        self._id = ""
        self._session = uuid.uuid4().hex  # The server keeps what arrives for it while we are away.
        self._socket: WebSocketClientConnection | None = None
        self._unsent: list[str] = []
        self._reader: asyncio.Task[None] | None = None
        self._cause = "was shut down"

    @property
    def setup_code(self) -> str:
        return _SETUP.format(archive=_archive(), cwd=self._gateway.config.cwd)

    async def start(self, on_message: Callable[[JupyterMessage], None]) -> None:
        config = self._gateway.config
        # Enterprise Gateway otherwise gives up after its own, shorter time.
        defaults = {"KERNEL_USERNAME": getpass.getuser(), "KERNEL_LAUNCH_TIMEOUT": str(math.ceil(config.start_timeout))}
        wanted = {"env": defaults | config.env} | ({"name": config.kernel_name} if config.kernel_name else {})

        async def create() -> None:
            answer = await self._gateway.call("POST", "", wanted, config.start_timeout)
            if not (isinstance(answer, dict) and "id" in answer):
                raise UsageError(f"{self._gateway.name} answers, but not as a Jupyter Server does.")
            self._id = str(answer["id"])
            await self._record(self._id, True)

        creating = asyncio.ensure_future(create())
        try:
            await asyncio.shield(creating)
        except asyncio.CancelledError:  # Its id is needed to shut it down.
            await asyncio.wait([creating], timeout=_CALL_SECONDS)
            raise
        try:
            await self._connect()
        except _NETWORK_ERRORS as error:
            problem = f"The gateway {self._gateway.name} gave no websocket: {error}"
            raise KernelError(open_files.shortage_behind(error) or problem) from None
        self._reader = asyncio.create_task(self._read(on_message))

    def send(self, channel: Channel, kind: str, content: dict[str, Any]) -> str:
        message_id, now = uuid.uuid4().hex, datetime.datetime.now(datetime.UTC).isoformat()
        header = {
            "msg_id": message_id,
            "msg_type": kind,
            "session": self._session,
            "date": now,
            "username": "",
            "version": "5.3",
        }
        self._unsent.append(
            json.dumps({"header": header, "parent_header": {}, "metadata": {}, "content": content, "channel": channel})
        )
        self._flush()
        return message_id

    async def interrupt(self) -> None:
        with contextlib.suppress(KernelError, UsageError):
            await self._gateway.call("POST", f"/{self._id}/interrupt")

    async def kill(self) -> None:
        if self._reader and self._reader is not asyncio.current_task():
            self._reader.cancel()
        if self._socket:
            self._socket.close()
        kernel_id, self._id, self._socket = self._id, "", None
        try:
            with contextlib.suppress(KernelError, UsageError):  # Then it stays on record, for a later owner.
                if kernel_id:
                    await self._gateway.shut_down(kernel_id)
                    await self._record(kernel_id, False)
        finally:
            if not self.ended.done():
                self.ended.set_result(1)

    def cause_of_death(self) -> str:
        return f"on {self._gateway.name} {self._cause}."

    def _flush(self) -> None:
        """What has been written is never written again, so nothing can run twice."""
        with contextlib.suppress(WebSocketError):
            while self._socket and self._unsent:
                self._socket.write_message(self._unsent[0]).add_done_callback(_forget_error)
                del self._unsent[0]

    async def _connect(self) -> None:
        address = "ws" + self._gateway.config.url.removeprefix("http")
        request = self._gateway.request(
            address,
            f"/{self._id}/channels?session_id={self._session}",
            request_timeout=self._gateway.config.start_timeout,
        )
        self._socket = await websocket_connect(
            request, ping_interval=_PING_SECONDS, max_message_size=_MAX_MESSAGE_BYTES
        )
        self._flush()

    async def _read(self, on_message: Callable[[JupyterMessage], None]) -> None:
        while self._socket:
            raw = await self._socket.read_message()
            if raw is None:
                if await self._reconnect():
                    on_message({"msg_type": RECONNECTED, "content": {}, "parent_header": {}})
            elif isinstance(raw, str):  # A binary one carries a widget's buffers.
                message = json.loads(raw)
                if message["content"].get("execution_state") in ("restarting", "dead"):
                    self._cause = "died"
                    break
                on_message(message | {"msg_type": message["header"]["msg_type"]})
        await self.kill()

    async def _reconnect(self) -> bool:
        self._socket, seconds = None, self._gateway.config.reconnect_timeout
        deadline, delay = time.monotonic() + seconds, 0.05
        self._cause = f"could not be reached for {seconds:g} s"
        while time.monotonic() < deadline:
            try:
                await self._gateway.call("GET", f"/{self._id}")
                await self._connect()
            except KernelGone:
                self._cause = "is no longer there"
                return False
            except (KernelError, UsageError, *_NETWORK_ERRORS) as error:
                if shortage := open_files.shortage_behind(error):
                    self._cause = f"was given up. {shortage.removesuffix('.')}"
                await asyncio.sleep(delay := min(2 * delay, _LONGEST_DELAY_SECONDS))
            else:
                self._cause = "was shut down"
                return True
        return False


def _forget_error(future: asyncio.Future[Any]) -> None:
    if not future.cancelled():
        future.exception()


@functools.cache
def _archive() -> str:
    """`repl` and cloudpickle, which is pure Python, so that the other machine needs only ipykernel."""
    found = importlib.util.find_spec("cloudpickle")
    assert found
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, module in (("prime_repl", repl.__file__), ("cloudpickle", found.origin or "")):
            for path in sorted(Path(module).parent.glob("*.py")):
                archive.writestr(f"{name}/{path.name}", path.read_bytes())
    return base64.b64encode(data.getvalue()).decode()
