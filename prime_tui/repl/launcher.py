"""The parent of every kernel and job of one interpreter.

It is the warm template that kernels are forked from, so it must never start a thread. It is also their
warden: when its socket to the host closes, however the host ended, it kills everything below it.
"""

from __future__ import annotations

import contextlib
import gc
import json
import os
import resource
import select
import shutil
import signal
import socket
import sys
import traceback
from typing import Any, NoReturn

from . import kernel, processes


class Launcher:
    def __init__(self, host: socket.socket, forks_kernels: bool) -> None:
        self._host = host
        self._forks_kernels = forks_kernels
        self._requests: dict[int, int] = {}
        self._wake_read, self._wake_write = os.pipe()

    def serve(self) -> None:
        os.set_blocking(self._wake_write, False)
        signal.set_wakeup_fd(self._wake_write, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        received = b""
        while True:
            ready, _, _ = select.select([self._host.fileno(), self._wake_read], [], [])
            if self._wake_read in ready:
                os.read(self._wake_read, 4096)
                self._reap()
            if self._host.fileno() in ready:
                if not (data := self._host.recv(65_536)):
                    return
                *lines, received = (received + data).split(b"\n")
                for line in lines:
                    request = json.loads(line)
                    (self._signal if "signal" in request else self._start)(request)

    def kill_everything(self) -> None:
        processes.kill_families({os.getpid(), *self._requests})

    def _signal(self, request: dict[str, Any]) -> None:
        for pid in (pid for pid, request_id in self._requests.items() if request_id == request["id"]):
            try:
                os.killpg(pid, request["signal"])
            except ProcessLookupError:
                os.kill(pid, request["signal"])  # Just forked, it does not lead its group yet.

    def _start(self, request: dict[str, Any]) -> None:
        try:
            pid = os.fork()
        except OSError as error:
            self._tell(id=request["id"], error=error.strerror)
            return
        if pid == 0:
            self._become(request)
        self._requests[pid] = request["id"]
        self._tell(id=request["id"], pid=pid)

    def _become(self, request: dict[str, Any]) -> NoReturn:
        status = 127
        try:
            os.setsid()
            processes.die_with_parent()
            self._forget_host()
            log = os.open(request["log"], os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
            os.dup2(log, 1)
            os.dup2(log, 2)
            os.close(log)
            if "argv" in request:
                for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
                    signal.signal(ignored_by_python, signal.SIG_DFL)
                os.chdir(request["cwd"])
                os.execvpe(request["argv"][0], request["argv"], request["environment"])
            if not self._forks_kernels:
                kernel.exec_fresh(request)
            kernel.run(request)
            status = 0
        except OSError as error:
            print(error, file=sys.__stderr__, flush=True)
        except BaseException:
            traceback.print_exc(file=sys.__stderr__)
        finally:
            os._exit(status)

    def _forget_host(self) -> None:
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        self._host.close()
        os.close(self._wake_read)
        os.close(self._wake_write)

    def _reap(self) -> None:
        with contextlib.suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                pid, status = ended
                if pid in self._requests:
                    # Whatever it left running would have nobody to stop it.
                    processes.kill_families({pid})
                    self._tell(id=self._requests.pop(pid), exit_code=os.waitstatus_to_exitcode(status))

    def _tell(self, **message: object) -> None:
        self._host.sendall(json.dumps(message).encode() + b"\n")


def main(options: dict[str, Any]) -> None:
    processes.adopt_orphans()
    limits = {
        resource.RLIMIT_DATA: (options["memory_mb"] or 0) * 1_000_000,
        resource.RLIMIT_NPROC: options["processes"],
    }
    for kind, most in limits.items():
        if most:
            resource.setrlimit(kind, (most, most))
    launcher = Launcher(socket.socket(fileno=options["socket"]), options["fork"])
    try:
        if options["fork"]:
            kernel.preload(options["tools"], options["sockets"])
            gc.freeze()  # The collector would otherwise write to, and so copy, every page that forks share.
        with contextlib.suppress(ConnectionError):
            launcher.serve()
    finally:
        launcher.kill_everything()
        shutil.rmtree(options["sockets"], ignore_errors=True)
    os._exit(0)
