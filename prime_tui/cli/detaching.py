"""Leaving the terminal without a daemon.

The process forks once, before any thread. The shell waits on the parent, a stub; the child runs the app and the
agents. To leave, the child lets go of the terminal and tells the stub to exit, and its agents never notice.
"""

import contextlib
import io
import os
import signal
import socket
import sys
import termios
from typing import Any, NoReturn

# Off: the kitty keyboard, the alternate screen, mouse and focus reports, bracketed paste. On: wrapping and the cursor.
_RESET = b"\x1b[<u\x1b[?1049l\x1b[?1000;1003;1004;1006;1015;2004l\x1b[?7;25h"
# macOS's system frameworks, which look up proxies and certificates, can crash in a fork that has not called exec.
_MUST_EXEC = sys.platform == "darwin"
_STUB_VARIABLE = "_PRIME_STUB_DESCRIPTOR"


class _ForgivingOutput(io.TextIOWrapper):
    """A write to a terminal that has gone would end the thread that draws, and then block everything behind it."""

    def write(self, text: str) -> int:
        with contextlib.suppress(OSError):
            return super().write(text)
        return len(text)

    def flush(self) -> None:
        with contextlib.suppress(OSError):
            super().flush()


class Terminal:
    def __init__(self, stub: socket.socket) -> None:
        self.stub = stub
        """Becomes readable if the stub is killed, which gives the shell the terminal back."""

    @classmethod
    def take(cls) -> "Terminal":
        """Returns in the child only."""
        if inherited := os.environ.pop(_STUB_VARIABLE, None):
            ours = socket.socket(fileno=int(inherited))
            ours.set_inheritable(False)
        else:
            ours = _fork()
        output = _ForgivingOutput(open(2, "wb", closefd=False), encoding="utf-8", errors="replace", line_buffering=True)  # noqa: SIM115
        sys.stderr = sys.__stderr__ = output  # type: ignore[misc]
        return cls(ours)

    def disconnect(self) -> None:
        nowhere = os.open(os.devnull, os.O_RDWR)
        for descriptor in (0, 1, 2):
            os.dup2(nowhere, descriptor)
        os.close(nowhere)

    def leave(self, exit_code: int) -> None:
        """Give the shell back, and go on in a session of our own."""
        sys.stderr.flush()
        self.disconnect()
        os.setsid()
        os.chdir("/")
        with self.stub, contextlib.suppress(OSError):
            self.stub.sendall(bytes([exit_code]))


def _fork() -> socket.socket:
    """Gives the child its link to the stub. After an exec, the command starts again and finds that in `take`."""
    ours, theirs = socket.socketpair()
    modes = termios.tcgetattr(0)
    # Stopping the process would freeze every agent in it.
    signal.signal(signal.SIGTSTP, signal.SIG_IGN)
    if child := os.fork():
        ours.close()
        _stand_in_for(child, theirs, modes)
    theirs.close()
    if _MUST_EXEC:
        ours.set_inheritable(True)
        environment = os.environ | {_STUB_VARIABLE: str(ours.fileno())}
        os.execve(sys.executable, [sys.executable, "-P", "-m", "prime_tui", *sys.argv[1:]], environment)
    return ours


def _stand_in_for(child: int, link: socket.socket, modes: list[Any]) -> NoReturn:
    for number in (signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, signal.SIG_IGN)
    for number in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, lambda received, _: os.kill(child, received))
    if said := link.recv(1):
        os._exit(said[0])
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status < 0:  # Killed, so it could not put the terminal back.
        with contextlib.suppress(OSError, termios.error):
            termios.tcsetattr(0, termios.TCSANOW, modes)
            os.write(2, _RESET + b"prime-tui was killed. Nothing that it had saved is lost: prime-tui -c goes on.\n")
    os._exit(status if status >= 0 else 128 - status)
