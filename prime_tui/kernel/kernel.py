"""A running kernel."""

import asyncio
import base64
import dataclasses
import inspect
import logging
import tomllib
from collections import ChainMap
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from prime_tui.core.credentials import Secrets
from prime_tui.core.events import Action
from prime_tui.core.images import prepare_image
from prime_tui.kernel import link as links
from prime_tui.kernel.cell import Cell
from prime_tui.kernel.host_calls import FUNCTION_PREFIX, CallServer, HostCalls
from prime_tui.kernel.interpreter import KernelError
from prime_tui.kernel.link import JupyterMessage, Link
from prime_tui.kernel.output import Output
from prime_tui.kernel.transfer import Transfer
from prime_tui.repl import bridge, decoding
from prime_tui.support.codec import from_plain
from prime_tui.support.errors import UsageError
from prime_tui.support.text import one_line

log = logging.getLogger(__name__)

_START_SECONDS = 60
# A failure inside ipykernel's own handler ends a cell with no reply at all.
_REPLY_SECONDS = 2
_TRANSFER_SECONDS = 600
_KEPT_BETWEEN_CELLS = 4000
_INVOKE_OUTPUT = 1_000_000


_CUT_OFF = "[The connection dropped. This cell was not run again: check whether it ran, and expect gaps in its output.]"


@dataclass(frozen=True)
class KernelSpec:
    project: str
    session_dir: Path
    secrets: Secrets
    interrupt_grace: float


@dataclass
class _Execution:
    """Finished once both channels say so: the reply has the status, and `idle` follows the last output."""

    cell: Cell
    message_id: str
    status: str | None = None
    is_idle: bool = False
    probe: str | None = None
    """Sent after a dropped connection. A kernel answers in order, so its answer means that the cell is not running."""
    finished: asyncio.Future[None] = field(default_factory=asyncio.Future)
    pictures: list[str] = field(default_factory=list)

    def give_up(self) -> None:
        if not self.finished.done():
            self.cell.output.write_line(_CUT_OFF)
            self.finish()

    def finish(self) -> None:
        if not self.finished.done():
            self.finished.set_result(None)


class Kernel:
    def __init__(self, link: Link, spec: KernelSpec, host_calls: HostCalls) -> None:
        self.remote_folder: str | None = None
        self._link = link
        self._spec = spec
        self._transfer = Transfer(spec.session_dir / "scratch")
        is_remote = bool(link.setup_code)
        own: HostCalls = {
            "attach_image": self._attach_image,
            "output_limit": self._output_limit,
            "check_toml": _check_toml,
            "detect_encoding": _detect_encoding,
        }
        self.calls = CallServer(
            ChainMap({**(self._transfer.host_calls if is_remote else {}), **own}, cast(dict[str, Any], host_calls)),
            lambda reply: link.send("control", bridge.REPLY, reply),
            may_repeat=is_remote,
        )
        self._is_ready: asyncio.Future[None] = asyncio.Future()
        self._execution: _Execution | None = None
        self._between_cells = ""
        self._skills: dict[str, int] = {}
        self._host_calls = host_calls
        self._defined: dict[str, object] = {}

    @property
    def is_alive(self) -> bool:
        return not self.ended.done()

    @property
    def pid(self) -> int:
        return self._link.pid

    @property
    def project(self) -> str:
        return self._spec.project

    @property
    def ended(self) -> asyncio.Future[int]:
        return self._link.ended

    async def start(self) -> None:
        try:
            await self._link.start(self._on_message)
            self.ended.add_done_callback(lambda _: self.calls.close())
            self._link.send("shell", "kernel_info_request", {})
            await _first_of(self._is_ready, self.ended, timeout=_START_SECONDS)
            if not self._is_ready.done():
                cause = self.cause_of_death() if self.ended.done() else f"did not answer in {_START_SECONDS} s"
                raise KernelError(f"The kernel could not start: it {one_line(cause, 600)}")
            if code := self._link.setup_code:
                succeeded, output = await self._run_unseen(code, _START_SECONDS)
                if not succeeded:
                    raise KernelError(
                        f"The kernel could not be set up. It must be ipykernel on Python 3.9+: {output[-600:]}"
                    )
                self.remote_folder = output.rpartition("\n")[2]
        except BaseException:
            await self._link.kill()
            raise

    async def reach(self, path: Path) -> str:
        """Where the kernel can read a file of ours. One on another machine is sent a copy."""
        if self.remote_folder is None:
            return str(path)
        self._transfer.offered, copy = path, f"{self.remote_folder}/scratch/{path.name}"
        try:
            await self.invoke("transfer.receive", _TRANSFER_SECONDS, path=copy)  # Whatever reads it reports a failure.
        finally:
            self._transfer.offered = None
        return copy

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
        return await self._run_unseen(code, timeout)

    async def _run_unseen(self, code: str, timeout: float) -> tuple[bool, str]:
        cell = Cell(code, timeout, Output(_INVOKE_OUTPUT, self._spec.session_dir, self._spec.secrets), lambda _: None)
        await self._execute(cell, is_silent=True)
        return cell.status == "ok", cell.output.finish()

    async def offer_skills(self, versions: dict[str, int]) -> None:
        """Say which skills it may import, by module name. It drops any other that it has loaded."""
        if versions != self._skills:
            succeeded, output = await self.invoke("skills.offer", _START_SECONDS, versions=versions)
            self._skills = versions if succeeded else self._skills
            self.tell_next_cell(output)

    async def define_functions(self) -> None:
        """Give it a function for each host call under FUNCTION_PREFIX that is new or has changed."""
        for method in [each for each in self._host_calls if each.startswith(FUNCTION_PREFIX)]:
            if (handler := self._host_calls.get(method)) and self._defined.get(method) != handler:
                await self.invoke(
                    "namespace.define_function",
                    _START_SECONDS,
                    name=method.removeprefix(FUNCTION_PREFIX),
                    method=method,
                    parameters=list(inspect.signature(handler).parameters),
                    doc=inspect.getdoc(handler),
                )
                self._defined[method] = handler

    def tell_next_cell(self, text: str) -> None:
        self._between_cells += f"{text}\n" if text else ""

    async def _execute(self, cell: Cell, is_silent: bool) -> None:
        request = {"code": cell.code, "silent": is_silent, "allow_stdin": False, "stop_on_error": False}
        execution = self._execution = _Execution(cell, self._link.send("shell", "execute_request", request))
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
        await self._link.kill()

    def cause_of_death(self) -> str:
        return self._spec.secrets.redact(self._link.cause_of_death())

    async def _stop(self, execution: _Execution) -> None:
        """Interrupt; interrupt again, which cancels the cell's task; then kill."""
        try:
            for _ in range(2):
                if not execution.finished.done():
                    await self._link.interrupt()
                    await _first_of(execution.finished, self.ended, timeout=self._spec.interrupt_grace)
        finally:
            if not execution.finished.done():
                await self._link.kill()

    def _on_message(self, message: JupyterMessage) -> None:
        try:
            self._handle(message)
        except Exception:
            log.exception("Could not handle a kernel's %s", message.get("msg_type"))

    def _handle(self, message: JupyterMessage) -> None:
        content, execution = message["content"], self._execution
        is_current = execution is not None and message["parent_header"].get("msg_id") == execution.message_id
        match message["msg_type"]:
            case "kernel_info_reply" if not self._is_ready.done():
                # Until our subscription has reached the kernel, what it publishes is lost. Ask again.
                self._link.send("shell", "kernel_info_request", {})
            case "status" if not self._is_ready.done():
                self._is_ready.set_result(None)
            case links.RECONNECTED:
                self._link.send("control", bridge.REPLY, {})
                if execution:
                    execution.probe = self._link.send("shell", "kernel_info_request", {})
            case "kernel_info_reply" if execution and message["parent_header"].get("msg_id") == execution.probe:
                asyncio.get_running_loop().call_later(_REPLY_SECONDS, execution.give_up)
            case "error" if execution and is_current and self._link.setup_code and self.remote_folder is None:
                execution.cell.output.write_line(f"{content.get('ename')}: {content.get('evalue')}")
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

    async def _output_limit(self) -> int | None:
        return self._execution.cell.output.limit if self._execution else None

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


async def _check_toml(text: str) -> None:
    try:
        await asyncio.to_thread(tomllib.loads, text)
    except (ValueError, RecursionError) as error:
        raise UsageError(str(error)) from None


async def _detect_encoding(start: str) -> str:
    return await asyncio.to_thread(decoding.detect, base64.b64decode(start))


async def _first_of(*futures: asyncio.Future[Any], timeout: float | None = None) -> None:
    await asyncio.wait(futures, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
