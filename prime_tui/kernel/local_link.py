"""A kernel that runs on this machine: its process, and its channels."""

import asyncio
import signal
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from prime_tui.kernel.interpreter import find_uv
from prime_tui.kernel.launcher import Launcher, Process
from prime_tui.kernel.link import Channel, JupyterMessage
from prime_tui.support.paths import open_plain, private_dir

_LOG_TAIL_BYTES = 100_000


@dataclass(frozen=True)
class LocalSpec:
    cwd: str
    project: str
    environment: dict[str, str]
    session_dir: Path
    packages_dir: Path


class LocalLink:
    setup_code = ""

    def __init__(self, launcher: Launcher, spec: LocalSpec) -> None:
        self._launcher = launcher
        self._spec = spec
        self._log = private_dir(spec.session_dir / "logs") / "kernel.log"
        self._process = Process()

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def ended(self) -> asyncio.Future[int]:
        return self._process.exit_code

    async def start(self, on_message: Callable[[JupyterMessage], None]) -> None:
        from prime_tui.kernel.connection import Connection

        spec = self._spec
        self._connection = connection = Connection(self._launcher.sockets, on_message)
        try:
            self._log.unlink(missing_ok=True)
            self._process = await self._launcher.start(
                cwd=spec.cwd,
                environment=spec.environment,
                log=self._log,
                connection_file=connection.file,
                tools=str(self._launcher.interpreter.tools),
                options={
                    "project": spec.project,
                    "packages": str(spec.packages_dir),
                    "uv": find_uv(),
                    "folder": str(spec.session_dir),
                },
            )
        except BaseException:
            connection.close()
            raise
        self.ended.add_done_callback(lambda _: connection.close())

    def send(self, channel: Channel, kind: str, content: dict[str, Any]) -> str:
        return self._connection.send(channel, kind, content)

    async def interrupt(self) -> None:
        self._process.signal(signal.SIGINT)

    async def kill(self) -> None:
        if self._process.pid:
            await self._process.kill()

    def cause_of_death(self) -> str:
        code = self.ended.result()
        cause = f"exited with status {code}" if code >= 0 else f"was ended by {_signal_name(-code)}"
        if code == -signal.SIGKILL:
            cause += ", perhaps for using too much memory"
        try:
            with open_plain(self._log) as file:
                last_words = file.read(_LOG_TAIL_BYTES).decode(errors="replace").partition("\nExtension modules")[0]
        except OSError:
            last_words = ""
        # A crash leaves the innermost frames first; a Python error leaves its message last.
        lines = last_words.strip().splitlines()
        return "\n".join([f"{cause}.", *filter(None, lines[:6] if code < 0 else lines[-1:])])


def _signal_name(number: int) -> str:
    return signal.Signals(number).name if number in set(signal.Signals) else f"signal {number}"
