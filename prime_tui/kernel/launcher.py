"""The host's handle on the launcher process, which starts kernels and jobs and never lets them outlive us."""

import asyncio
import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from prime_tui import repl
from prime_tui.kernel.interpreter import Interpreter, KernelError, digest, find_uv, prepare
from prime_tui.kernel.sandbox import Sandbox
from prime_tui.repl import processes
from prime_tui.support.text import one_line

# An interpreter reads these as it starts, so a fork cannot change them.
_STARTUP_VARIABLES = ("HOME", "LANG", "LC_", "LD_", "DYLD_", "PYTHON", "TMPDIR", "TZ")
# The whole path of a Unix socket must fit in about 104 bytes.
_LONGEST_TEMP_DIR = 55
_START_SECONDS = 60
_TERMINATE_SECONDS = 2
_OBEY_SECONDS = 5
# Whoever was given a launcher may queue for a while before starting a kernel on it.
_UNUSED_SECONDS = 300


class Process:
    """A kernel or a job. It leads a session, which ends with it."""

    def __init__(self, confined_in: "Launcher | None" = None, request_id: int = 0) -> None:
        self.pid = 0
        """In a sandbox, that of the sandbox: the pids inside it mean other processes out here."""
        self._confined_in = confined_in
        self._request_id = request_id
        self.started: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.exit_code: asyncio.Future[int] = asyncio.get_running_loop().create_future()

    async def wait(self) -> int:
        return await asyncio.shield(self.exit_code)

    def signal(self, number: signal.Signals) -> None:
        if self._confined_in:
            self._confined_in.signal_inside(self._request_id, number)
        elif self.pid and not self.exit_code.done():
            try:
                os.killpg(self.pid, number)
            except (ProcessLookupError, PermissionError):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(self.pid, number)  # Just forked, it does not lead its group yet.

    async def kill(self) -> None:
        self.signal(signal.SIGKILL)
        if self._confined_in and not (await asyncio.wait([self.exit_code], timeout=_OBEY_SECONDS))[0]:
            self._confined_in.kill()
        await asyncio.wait([self.exit_code], timeout=_START_SECONDS)

    async def terminate(self) -> None:
        self.signal(signal.SIGTERM)
        await asyncio.wait([self.exit_code], timeout=_TERMINATE_SECONDS)
        await self.kill()


class Launcher:
    def __init__(
        self, interpreter: Interpreter, environment: Mapping[str, str], fork: bool, sandbox: Sandbox | None = None
    ) -> None:
        self.interpreter = interpreter
        self._is_confined = sandbox is not None
        temp_dir = tempfile.gettempdir()
        parent = temp_dir if len(os.fsencode(temp_dir)) <= _LONGEST_TEMP_DIR else "/tmp"
        self.sockets = Path(tempfile.mkdtemp(prefix=f"prime-tui-{os.getpid()}-", dir=parent))
        self._requests_sent = 0
        self._processes: dict[int, Process] = {}
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._socket, theirs = socket.socketpair()
        options = {
            "socket": theirs.fileno(),
            "fork": fork,
            "tools": str(interpreter.tools),
            "sockets": str(self.sockets),
            "memory_mb": sandbox.config.memory_mb if sandbox else None,
            "processes": sandbox.config.processes if sandbox else None,
        }
        confined = (
            sandbox.command(needs=kernel_needs(interpreter.python, interpreter.tools), sockets=self.sockets)
            if sandbox
            else []
        )
        with theirs:
            self._process = subprocess.Popen(
                [
                    *confined,
                    interpreter.python,
                    str(Path(repl.__file__).with_name("main.py")),
                    "launcher",
                    json.dumps(options),
                ],
                env=environment,
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=self._errors,
                stderr=self._errors,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._streams = asyncio.ensure_future(asyncio.open_unix_connection(sock=self._socket))
        self._listening = asyncio.create_task(self._listen())

    @property
    def is_alive(self) -> bool:
        return not self._listening.done()

    @property
    def is_idle(self) -> bool:
        return not self._processes

    async def start(self, *, cwd: str, environment: Mapping[str, str], log: Path, **request: object) -> Process:
        """Start a command, given `argv`, or else a kernel."""
        _, writer = await asyncio.shield(self._streams)
        if not self.is_alive:
            raise KernelError("The process that starts kernels has ended. Try again.")
        self._requests_sent += 1
        process = self._processes[self._requests_sent] = Process(
            self if self._is_confined else None, self._requests_sent
        )
        request |= {"id": self._requests_sent, "cwd": cwd, "environment": environment, "log": str(log)}
        writer.write(json.dumps(request).encode() + b"\n")
        try:
            await asyncio.wait_for(process.started, _START_SECONDS)
        except TimeoutError:
            raise KernelError(f"{self.interpreter.python} did not start in {_START_SECONDS} s.") from None
        except asyncio.CancelledError:
            process.signal(signal.SIGKILL)
            raise
        return process

    def signal_inside(self, request_id: int, number: signal.Signals) -> None:
        if self.is_alive and request_id in self._processes:
            self._streams.result()[1].write(json.dumps({"signal": number, "id": request_id}).encode() + b"\n")

    def kill(self) -> None:
        self._process.kill()

    async def close(self) -> None:
        _, writer = await self._streams
        if not self._requests_sent:
            self._process.kill()  # It may be busy importing, and has nothing to clean up.
        writer.close()
        if self._is_confined:
            self.kill()  # All inside goes with it, and none of that can be relied on to leave when asked.
        await self._listening

    async def _listen(self) -> None:
        reader, writer = await self._streams
        try:
            async for line in reader:
                self._on_message(json.loads(line))
        except ConnectionError:
            pass
        except (ValueError, LookupError, TypeError):  # Something in the sandbox has tampered with it.
            self.kill()
        writer.close()
        await asyncio.to_thread(self._process.wait)
        # Only a launcher that was itself killed leaves anything to do here.
        orphans = {each.pid for each in self._processes.values() if each.pid and not self._is_confined}
        if self._process.returncode and orphans:
            await asyncio.to_thread(processes.kill_families, orphans)
        shutil.rmtree(self.sockets, ignore_errors=True)
        with self._errors:
            self._errors.seek(0)
            last_words = one_line(self._errors.read().decode(errors="replace").strip().rpartition("\n")[2])
        for process in self._processes.values():
            if not process.started.done():
                problem = f"{self.interpreter.python} could not start a kernel: {last_words or 'it was killed'}"
                process.started.set_exception(KernelError(problem))
            process.exit_code.set_result(-signal.SIGKILL)
        self._processes.clear()

    def _on_message(self, message: dict[str, int]) -> None:
        process = self._processes[message["id"]]
        if "pid" in message:
            process.pid = self._process.pid if self._is_confined else message["pid"]
            if process.started.done():
                process.signal(signal.SIGKILL)  # Whoever asked for it has given up.
            else:
                process.started.set_result(None)
            return
        del self._processes[message["id"]]
        if "error" not in message:
            process.exit_code.set_result(message["exit_code"])
        elif not process.started.done():
            process.started.set_exception(KernelError(f"Cannot start another process: {message['error']}."))


class Launchers:
    """One launcher per interpreter, started when first needed."""

    def __init__(self, cache: Path) -> None:
        self._cache = cache
        self._launchers: dict[str, Launcher] = {}
        self._locks: dict[str, asyncio.Lock] = {}
        self._asked_at: dict[str, float] = {}

    async def get(self, python: str | None, environment: Mapping[str, str], *, fork: bool) -> Launcher:
        fork = fork and sys.platform == "linux"
        key = digest(python, sorted(_startup_part(environment).items()), fork)
        async with self._locks.setdefault(key, asyncio.Lock()):
            if key not in self._launchers or not self._launchers[key].is_alive:
                self._launchers[key] = await self.start_one(python, environment, fork=fork)
            self._asked_at[key] = time.monotonic()
            launcher = self._launchers[key]
        await self._close_unused(launcher)
        return launcher

    async def _close_unused(self, wanted: Launcher) -> None:
        """Each worktree can have an environment of its own, so over days they would pile up."""
        long_ago = time.monotonic() - _UNUSED_SECONDS
        unused = [
            key
            for key, each in self._launchers.items()
            if each is not wanted and each.is_idle and self._asked_at[key] <= long_ago
        ]
        await asyncio.shield(asyncio.gather(*(self._launchers.pop(key).close() for key in unused)))

    async def start_one(
        self, python: str | None, environment: Mapping[str, str], *, fork: bool, sandbox: Sandbox | None = None
    ) -> Launcher:
        """One that is not shared, and that the caller closes."""
        try:
            confined = sandbox.command(needs=kernel_needs(python or sys.executable)) if sandbox else []
            interpreter = await prepare(python, self._cache, environment, confined)
            # PATH, for an interpreter that is a version manager's shim.
            return Launcher(interpreter, _startup_part(environment) | {"PATH": environment["PATH"]}, fork, sandbox)
        except OSError as error:
            raise KernelError(f"Cannot start {python or 'Python'}: {error}.") from error

    def packages_dir(self, interpreter: Interpreter, project: str) -> Path:
        """Where `%pip install` puts packages for one project's kernels."""
        return self._cache / "packages" / digest(interpreter.abi, project)

    async def close(self) -> None:
        await asyncio.gather(*(launcher.close() for launcher in self._launchers.values()))


def _startup_part(environment: Mapping[str, str]) -> dict[str, str]:
    # PYTHONPATH can name the project, whose files must not shadow the kernel's.
    return {
        name: value
        for name, value in environment.items()
        if name.startswith(_STARTUP_VARIABLES) and name != "PYTHONPATH"
    }


def kernel_needs(python: str, *more: Path) -> list[str | Path]:
    """What a kernel loads, which may lie in a folder that the sandbox hides."""
    return [Path(python).parent.parent, sys.prefix, sys.base_prefix, Path(repl.__file__).parent, find_uv(), *more]
