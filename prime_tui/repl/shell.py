"""`bash`, its background jobs, `%%bash` and `!command`."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import os
import sys
from collections.abc import Coroutine, Generator, Iterator
from dataclasses import dataclass
from typing import Any

from . import bridge, expansion
from .command import Command
from .values import Finished


@dataclass(frozen=True, repr=False)
class BashResult(Finished):
    """A finished command: `.output` (stdout and stderr together), `.exit_code` and `.timed_out`.

    It also answers to `.stdout` and `.returncode`, and to the methods of a string.
    """

    output: str
    exit_code: int | None
    timed_out: bool = False

    @property
    def stdout(self) -> str:
        return self.output

    @property
    def stderr(self) -> str:
        """Empty, because `.stdout` has all the output."""
        return ""

    @property
    def returncode(self) -> int | None:
        return self.exit_code

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(str, name):
            raise AttributeError(f"A command's result has no {name!r}. It has .output, .exit_code and .timed_out.")
        return getattr(self.output, name)

    def __contains__(self, text: str) -> bool:
        return text in self.output

    def __getitem__(self, part: slice) -> str:
        if not isinstance(part, slice):
            raise TypeError("A command's result has .output, .exit_code and .timed_out.")
        return self.output[part]

    def _show_if_dropped(self) -> None:
        if self.output.strip() or self.exit_code != 0:
            print(self)

    def __repr__(self) -> str:
        text = self.output.rstrip()
        if self.exit_code == 0 and text:
            return text
        status = "timed out and was killed" if self.timed_out else f"exit code {self.exit_code}"
        return f"{text}\n[{status}]".lstrip("\n")


class Job:
    """A background command: `.tail()`, `.kill()`, `.exit_code`, `.log`, and `await job` for its result.

    When it ends you are told, so end your turn rather than poll it. `bash.jobs()` finds it again.
    """

    def __init__(self, id: int, command: str, kind: str, log: str) -> None:
        self.id = id
        self.command = command
        self.kind = kind
        self.log = log

    @property
    def running(self) -> bool:
        return bool(bridge.call_blocking("job.status", id=self.id)["running"])

    @property
    def exit_code(self) -> int | None:
        """None while it runs. Negative if a signal ended it."""
        code: int | None = bridge.call_blocking("job.status", id=self.id)["exit_code"]
        return code

    returncode = exit_code

    def tail(self, lines: int = 20) -> str:
        """The last lines of its output. All of it is in the file `.log`."""
        return str(bridge.call_blocking("job.tail", id=self.id, lines=lines))

    def kill(self) -> None:
        """End it, and everything that it started."""
        bridge.call_blocking("job.kill", id=self.id)

    async def wait(self, timeout: float | None = None) -> BashResult:
        """Wait for its end. The cell's deadline is paused meanwhile."""
        return BashResult(**await bridge.wait_for(f"job {self.id}", "job.wait", timeout, id=self.id))

    def __await__(self) -> Generator[Any, None, BashResult | Job]:
        if self.kind == "service":
            return self
        return (yield from self.wait().__await__())

    def __repr__(self) -> str:
        code = bridge.call_blocking("job.status", id=self.id)
        return f"<job {self.id} {'running' if code['running'] else 'exited ' + str(code['exit_code'])}: {self.command}>"


def bash(
    command: str,
    timeout: float | None = None,
    *,
    background: bool = False,
    service: bool = False,
    detach: bool = False,
    cwd: str | os.PathLike[str] | None = None,
) -> Coroutine[Any, Any, BashResult] | Job:
    """Run a shell command in the kernel's directory and environment. Each call is a new shell.

    result = await bash("make test", timeout=900)
        Has .output and .exit_code (or .stdout and .returncode), and does not raise when the command fails.
        Without a timeout the cell's deadline applies.
    job = bash("make train", background=True)
        Has .tail() and .kill(), and can be awaited. It has no deadline unless given one, survives
        interrupts and kernel restarts, and its end wakes you. bash.jobs() lists jobs.
    service=True: a job that nothing waits for, such as a server. Awaiting it returns the job at once.
    detach=True: a job that goes on after prime-tui has ended.
    """
    if not isinstance(command, str):
        raise TypeError("bash() takes the command as one string. Use shlex.join(words) for a list.")
    if timeout is not None and not timeout > 0:
        raise ValueError("timeout is in seconds, and must be above zero.")
    if cwd is not None and not os.path.isdir(cwd):
        raise NotADirectoryError(f"cwd={os.fspath(cwd)!r} is not a directory.")
    if not (background or service or detach):
        return run_in_foreground(command, timeout, cwd)
    started = bridge.call_blocking(
        "job.start",
        command=command,
        kind="detached" if detach else "service" if service else "task",
        cwd=os.path.abspath(cwd or "."),
        environment=dict(os.environ),
        timeout=timeout,
    )
    bridge.notify("action", kind="job", target=command, summary=f"job {started['id']}")
    return Job(**started)


def jobs() -> list[Job]:
    """This session's background jobs, running ones first."""
    return [Job(**each) for each in bridge.call_blocking("job.list")]


async def run_in_foreground(command: str, timeout: float | None, cwd: str | os.PathLike[str] | None) -> BashResult:
    if timeout is not None:
        bridge.notify("extend_deadline", seconds=timeout)
    with _running(command, cwd) as process:
        finished, _ = await asyncio.wait([asyncio.wrap_future(process.exit_code)], timeout=timeout)
    return BashResult(process.output, process.exit_code.result() if finished else None, timed_out=not finished)


def run_and_print(command: str) -> int:
    with _running(command, None) as process:
        concurrent.futures.wait([process.exit_code])
    exit_code = process.exit_code.result()
    if process.output or exit_code:
        print(BashResult(process.output, exit_code))
    return exit_code


@contextlib.contextmanager
def _running(command: str, cwd: str | os.PathLike[str] | None) -> Iterator[Command]:
    process = Command(command, cwd)
    try:
        yield process
    except BaseException:
        process.kill()
        print(process.output, end="")  # There will be no result to read it from.
        _report(command, "interrupted", process.output)
        raise
    if process.exit_code.done():
        exit_code = process.exit_code.result()
        _report(command, f"exit {exit_code}" if exit_code else "", process.output)
    else:
        process.kill()
        _report(command, "timed out", process.output)


def _report(command: str, failure: str, output: str) -> None:
    bridge.notify("action", kind="bash", target=command, summary=failure, detail=output[-2000:], failed=bool(failure))


def install(ipython: Any) -> None:
    """IPython's own versions wait for the output to close, which a server never does."""

    def var_expand(line: str, depth: int = 0, formatter: object = None) -> str:
        return expansion.expand(line, sys._getframe(depth + 1).f_locals)

    def expanded(line: str, depth: int) -> str:
        if (command := var_expand(line, depth + 1)) != line:
            print(f"$ {command}")
        return command

    def system(line: str) -> None:
        ipython.user_ns["_exit_code"] = run_and_print(expanded(line, depth=1))

    def bash_magic(line: str, cell: str) -> None:
        if line.strip():
            raise ValueError("%%bash takes no options here. For more control, use bash(): see help(bash).")
        run_and_print(cell)

    def getoutput(line: str, split: bool = True, depth: int = 0) -> object:
        from IPython.utils.text import LSString, SList

        with _running(expanded(line, depth + 1), None) as process:
            concurrent.futures.wait([process.exit_code])
        return SList(process.output.splitlines()) if split else LSString(process.output)

    ipython.system, ipython.getoutput, ipython.var_expand = system, getoutput, var_expand
    for name in ("bash", "sh"):
        ipython.register_magic_function(bash_magic, "cell", name)
    vars(bash)["jobs"] = jobs
    # This is the name in Python's warning about a forgotten `await`.
    run_in_foreground.__qualname__ = "bash"
