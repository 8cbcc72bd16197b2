"""A running kernel."""

import asyncio
import base64
import dataclasses
import logging
import signal
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from prime_tui.codec import from_plain
from prime_tui.credentials import Secrets
from prime_tui.errors import UsageError
from prime_tui.events import Action
from prime_tui.images import prepare_image
from prime_tui.kernel.calls import CallServer, HostCalls
from prime_tui.kernel.cell import Cell
from prime_tui.kernel.interpreter import KernelError, find_uv
from prime_tui.kernel.launcher import Launcher, Process
from prime_tui.kernel.output import Output
from prime_tui.paths import private_dir
from prime_tui.repl import bridge
from prime_tui.text import one_line

if TYPE_CHECKING:
    from prime_tui.kernel.connection import JupyterMessage

log = logging.getLogger(__name__)

_START_SECONDS = 60
# A failure inside ipykernel's own handler ends a cell with no reply at all.
_REPLY_SECONDS = 2
_KEPT_BETWEEN_CELLS = 4000
_INVOKE_OUTPUT = 1_000_000


@dataclass(frozen=True)
class KernelSpec:
    cwd: str
    project: str
    environment: dict[str, str]
    session_dir: Path
    packages_dir: Path
    secrets: Secrets
    interrupt_grace: float


@dataclass
class _Execution:
    """Finished once both channels say so: the reply has the status, and `idle` follows the last output."""

    cell: Cell
    message_id: str
    status: str | None = None
    is_idle: bool = False
    finished: asyncio.Future[None] = field(default_factory=asyncio.Future)
    pictures: list[str] = field(default_factory=list)

    def finish(self) -> None:
        if not self.finished.done():
            self.finished.set_result(None)


class Kernel:
    def __init__(self, launcher: Launcher, spec: KernelSpec, host_calls: HostCalls) -> None:
        from prime_tui.kernel.connection import Connection

        self._launcher = launcher
        self._spec = spec
        self._log = private_dir(spec.session_dir) / "kernel.log"
        self._connection = Connection(launcher.sockets, self._on_message)
        self.calls = CallServer(
            {**host_calls, "attach_image": self._attach_image},
            lambda reply: self._connection.send("control", bridge.REPLY, reply),
        )
        self._process = Process()
        self._is_ready: asyncio.Future[None] = asyncio.Future()
        self._execution: _Execution | None = None
        self._between_cells = ""
        self._skills: dict[str, int] = {}

    @property
    def is_alive(self) -> bool:
        return not self._process.exit_code.done()

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def project(self) -> str:
        return self._spec.project

    @property
    def ended(self) -> asyncio.Future[int]:
        return self._process.exit_code

    async def start(self) -> None:
        spec = self._spec
        self._log.unlink(missing_ok=True)
        try:
            self._process = await self._launcher.start(
                cwd=spec.cwd,
                environment=spec.environment,
                log=self._log,
                connection_file=self._connection.file,
                tools=str(self._launcher.interpreter.tools),
                options={
                    "project": spec.project,
                    "packages": str(spec.packages_dir),
                    "uv": find_uv(),
                    "folder": str(spec.session_dir),
                },
            )
            self.ended.add_done_callback(lambda _: self._disconnect())
            self._connection.send("shell", "kernel_info_request", {})
            await _first_of(self._is_ready, self.ended, timeout=_START_SECONDS)
            if not self._is_ready.done():
                cause = self.cause_of_death() if self.ended.done() else f"did not answer in {_START_SECONDS} s"
                raise KernelError(f"The kernel could not start: it {one_line(cause, 600)}")
        except BaseException:
            self._process.signal(signal.SIGKILL)
            self._disconnect()
            raise

    async def run(self, cell: Cell) -> None:
        """Run a cell to its end, its deadline or our cancellation. Either way it has ended on return."""
        if self._between_cells:
            cell.output.write_line(f"[printed before this cell]\n{self._between_cells.rstrip()}\n[this cell]")
            self._between_cells = ""
        await self._execute(cell, is_silent=False)

    async def invoke(self, function: str, timeout: float, **arguments: object) -> tuple[bool, str]:
        """Call a function of `repl`, unseen by the model. Returns whether it succeeded, and what it printed."""
        module, _, name = function.partition(".")
        code = f"__import__('importlib').import_module('prime_repl.{module}').{name}(**{arguments!r})"
        cell = Cell(code, timeout, Output(_INVOKE_OUTPUT, self._spec.session_dir, self._spec.secrets), lambda _: None)
        await self._execute(cell, is_silent=True)
        return cell.status == "ok", cell.output.finish()

    async def offer_skills(self, versions: dict[str, int]) -> None:
        """Say which skills it may import, by module name. It drops any other that it has loaded."""
        if versions != self._skills:
            succeeded, output = await self.invoke("skills.offer", _START_SECONDS, versions=versions)
            self._skills = versions if succeeded else self._skills
            self.tell_next_cell(output)

    def tell_next_cell(self, text: str) -> None:
        self._between_cells += f"{text}\n" if text else ""

    async def _execute(self, cell: Cell, is_silent: bool) -> None:
        request = {"code": cell.code, "silent": is_silent, "allow_stdin": False, "stop_on_error": False}
        execution = self._execution = _Execution(cell, self._connection.send("shell", "execute_request", request))
        cell.start_clock()
        overdue = asyncio.create_task(cell.overdue())
        try:
            await _first_of(execution.finished, self.ended, overdue)
            if execution.finished.done():
                cell.status = "ok" if execution.status == "ok" else "error"
            elif not self.is_alive:
                cell.status = "died"
            else:
                cell.status = "timeout"
                await self._stop(execution)
            await self._add_pictures(execution)
        except asyncio.CancelledError:
            await self._stop(execution)
            raise
        finally:
            overdue.cancel()
            cell.has_ended = True
            self._execution = None

    async def close(self) -> None:
        await self._process.kill()

    def cause_of_death(self) -> str:
        code = self.ended.result()
        cause = f"exited with status {code}" if code >= 0 else f"was ended by {_signal_name(-code)}"
        if code == -signal.SIGKILL:
            cause += ", perhaps for using too much memory"
        try:
            last_words = self._log.read_text(errors="replace").partition("\nExtension modules")[0].strip()
        except OSError:
            last_words = ""
        # A crash leaves the innermost frames first; a Python error leaves its message last.
        lines = last_words.splitlines()
        telling = lines[:6] if code < 0 else lines[-1:]
        return self._spec.secrets.redact("\n".join([f"{cause}.", *filter(None, telling)]))

    async def _stop(self, execution: _Execution) -> None:
        """Interrupt; interrupt again, which cancels the cell's task; then kill."""
        try:
            for _ in range(2):
                if not execution.finished.done():
                    self._process.signal(signal.SIGINT)
                    await _first_of(execution.finished, self.ended, timeout=self._spec.interrupt_grace)
        finally:
            if not execution.finished.done():
                await self._process.kill()

    def _disconnect(self) -> None:
        self.calls.close()
        self._connection.close()

    def _on_message(self, message: "JupyterMessage") -> None:
        try:
            self._handle(message)
        except Exception:
            log.exception("Could not handle a kernel's %s", message.get("msg_type"))

    def _handle(self, message: "JupyterMessage") -> None:
        content, execution = message["content"], self._execution
        is_current = execution is not None and message["parent_header"].get("msg_id") == execution.message_id
        match message["msg_type"]:
            case "kernel_info_reply" if not self._is_ready.done():
                # Until our subscription has reached the kernel, what it publishes is lost. Ask again.
                self._connection.send("shell", "kernel_info_request", {})
            case "status" if not self._is_ready.done():
                self._is_ready.set_result(None)
            case "status" if execution and is_current:
                execution.is_idle = content["execution_state"] == "idle"
                if execution.is_idle and not execution.status:
                    asyncio.get_running_loop().call_later(_REPLY_SECONDS, execution.finish)
            case "execute_reply" if execution and is_current:
                execution.status = content["status"]
            case "stream":
                self._print(content["text"])
            case "execute_result" | "display_data" if execution:
                self._display(execution, content["data"])
            case "comm_msg" if "method" in content["data"]:
                self._on_call(content["data"], execution.cell if execution else None)
        if execution and execution.status and execution.is_idle:
            execution.finish()

    def _print(self, text: str) -> None:
        if self._execution:
            self._execution.cell.output.write(text)
            self._execution.cell.changed()
        else:
            self._between_cells = self._spec.secrets.redact(self._between_cells + text)[-_KEPT_BETWEEN_CELLS:]

    def _display(self, execution: _Execution, data: dict[str, str]) -> None:
        if picture := data.get("image/png") or data.get("image/jpeg"):
            execution.pictures.append(picture)
        if text := data.get("text/plain"):
            execution.cell.output.write_line(text)
            execution.cell.changed()

    def _on_call(self, request: dict[str, Any], cell: Cell | None) -> None:
        method, arguments = request["method"], request["arguments"]
        if "id" in request:
            self.calls.accept(request, cell)
        elif method == "cancel":
            self.calls.cancel(arguments["id"])
        elif cell and method == "extend_deadline":
            cell.allow(arguments["seconds"])
        elif cell and method == "action":
            cell.add_action(self._action(arguments))
        elif cell and method == "progress":
            cell.current = self._action(arguments)
            cell.changed()

    def _action(self, arguments: dict[str, Any]) -> Action:
        action: Action = from_plain(Action, arguments)
        redact = self._spec.secrets.redact
        return dataclasses.replace(action, target=redact(action.target)[:2000], detail=redact(action.detail))

    async def _attach_image(self, name: str, data: str) -> None:
        if self._execution is None:
            raise UsageError("attach_image() only works while a cell runs.")
        cell = self._execution.cell
        cell.add_image(await asyncio.to_thread(prepare_image, base64.b64decode(data), name))
        cell.add_action(Action("image", name))

    async def _add_pictures(self, execution: _Execution) -> None:
        for number, picture in enumerate(execution.pictures, 1):
            try:
                await self._attach_image(f"figure {number}", picture)
            except (UsageError, ValueError) as error:
                execution.cell.output.write_line(f"[{error}]")


async def _first_of(*futures: asyncio.Future[Any], timeout: float | None = None) -> None:
    await asyncio.wait(futures, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)


def _signal_name(number: int) -> str:
    return signal.Signals(number).name if number in set(signal.Signals) else f"signal {number}"
