"""The real command on a pseudo-terminal, for what only a terminal can show: leaving, hanging up, $EDITOR."""

import asyncio
import contextlib
import fcntl
import os
import pty
import struct
import subprocess
import sys
import termios

from prime_tui.support.text import printable
from tests.support import until

# Makes the terminal the controlling one, as a login does, and then becomes the command.
_LOGIN = "import os, sys; os.login_tty(0); os.execv(sys.executable, [sys.executable, '-P', *sys.argv[1:]])"


class Terminal:
    def __init__(self, *words, cwd, env=None, program=("-m", "prime_tui")):
        self._master, slave = pty.openpty()
        self._received = b""
        self.resize(100, 30)
        environment = os.environ | {"TERM": "xterm-256color"} | (env or {})
        environment = {name: value for name, value in environment.items() if name not in ("COLUMNS", "LINES")}
        self.process = subprocess.Popen(
            [sys.executable, "-c", _LOGIN, *program, *words], stdin=slave, cwd=cwd, env=environment
        )
        os.close(slave)
        asyncio.get_running_loop().add_reader(self._master, self._read)

    def type(self, text):
        os.write(self._master, text.encode())

    def resize(self, columns, rows):
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    async def shows(self, *texts):
        """Whether these were drawn since the last time that this was asked."""
        await until(
            lambda: all(text in printable(self._received.decode(errors="replace").replace("\r", "")) for text in texts)
        )
        assert b"Traceback" not in self._received
        self._received = b""

    async def exit_code(self):
        await until(lambda: self.process.poll() is not None)
        return self.process.returncode

    def hang_up(self):
        if self._master is not None:
            asyncio.get_running_loop().remove_reader(self._master)
            os.close(self._master)
            self._master = None

    def _read(self):
        with contextlib.suppress(OSError):
            self._received += os.read(self._master, 1 << 16)
