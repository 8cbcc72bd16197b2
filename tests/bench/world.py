"""The installed command, a home of its own, and an instant scripted model, all seen from outside."""

import collections
import contextlib
import fcntl
import json
import os
import pty
import select
import shutil
import struct
import subprocess
import sys
import tempfile
import termios
import time
from pathlib import Path

import psutil

from prime_tui.support.text import printable
from tests.support.server import ScriptedModel

COMMAND = str(Path(sys.executable).with_name("prime-tui"))
CONFIG = 'model = "chat/main"\n{extra}\n[providers.chat]\napi = "openai-chat"\nbase_url = "{url}/v1"\ncontext_window = {window}\n'


class World:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="bench-")).resolve()
        self.project = self.folder / "project"
        self.project.mkdir()
        subprocess.run(["git", "init", "-q"], cwd=self.project, check=True)
        (self.project / "README.md").write_text("A project.\n")
        self.model = ScriptedModel()
        self.model.requests = collections.deque(maxlen=1)
        self.home = None
        self.use_home("first")

    def use_home(self, name, window=1_000_000, extra=""):
        """All homes share one cache, as a user's runs do."""
        self.home = self.folder / name
        if not self.home.exists():
            self.home.mkdir()
            (self.folder / "cache").mkdir(exist_ok=True)
            (self.home / "cache").symlink_to(self.folder / "cache")
        (self.home / "config.toml").write_text(CONFIG.format(url=self.model.url, window=window, extra=extra))

    @property
    def environment(self):
        kept = {name: os.environ[name] for name in ("PATH", "LANG", "TMPDIR", "PYTHONPATH") if name in os.environ}
        return kept | {"HOME": str(self.folder), "PRIME_TUI_HOME": str(self.home), "TERM": "xterm-256color"}

    def start(self, *words):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        return subprocess.Popen([COMMAND, *words], cwd=self.project, env=self.environment, **pipes)

    def run(self, *words):
        process = self.start(*words)
        output = process.communicate(timeout=1800)[0].decode()
        assert process.returncode == 0, f"{words} ended with {process.returncode}: {output[-500:]}"
        return output

    def result(self, *words):
        return json.loads(self.run("--mode", "json", *words).splitlines()[-1])

    def screen(self, *words, program=COMMAND):
        return Screen([program, *words], self.project, self.environment)

    def close(self):
        self.model.close()
        shutil.rmtree(self.folder, ignore_errors=True)


class Screen:
    """A program on a terminal that echoes nothing by itself."""

    def __init__(self, argv, cwd, environment):
        self._master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 120, 0, 0))
        modes = termios.tcgetattr(slave)
        modes[3] &= ~termios.ECHO
        termios.tcsetattr(slave, termios.TCSANOW, modes)
        self._seen = b""
        self.started = time.perf_counter()
        self.process = subprocess.Popen(
            argv, cwd=cwd, env=environment, stdin=slave, stdout=slave, stderr=slave, start_new_session=True
        )
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        processes = family(self.process.pid)
        self.process.terminate()
        deadline = time.monotonic() + 120
        while self.process.poll() is None and time.monotonic() < deadline:
            self.read(0.02)
        for each in psutil.wait_procs(processes, timeout=10)[1]:
            each.kill()
        os.close(self._master)

    def type(self, text):
        data = memoryview(text.encode())
        while data:
            data = data[os.write(self._master, data) :]

    def read(self, seconds):
        if select.select([self._master], [], [], seconds)[0]:
            with contextlib.suppress(OSError):
                self._seen = self._seen[-200_000:] + os.read(self._master, 1 << 16)

    def drain(self, seconds):
        deadline = time.perf_counter() + seconds
        while (left := deadline - time.perf_counter()) > 0:
            self.read(left)
        self._seen = b""

    def shows(self, text, pressing="", seconds=120):
        """When it was drawn. `pressing` is typed again every 10 ms until then."""
        deadline, pressed = time.perf_counter() + seconds, 0
        while text.encode() not in self._seen:
            assert time.perf_counter() < deadline, (
                f"Never saw {text!r} in: {printable(self._seen.decode(errors='replace'))[-2000:]}"
            )
            if pressing and time.perf_counter() - pressed >= 0.01:
                pressed = time.perf_counter()
                self.type(pressing)
            self.read(0.01)
        self._seen = b""
        return time.perf_counter()


def family(pid):
    with contextlib.suppress(psutil.Error):
        return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
    return []


def total(processes, read):
    amount = 0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            amount += read(process)
    return amount


def megabytes(processes):
    """PSS, which counts a shared page once between all that share it."""
    return total(processes, lambda each: each.memory_full_info().pss) / 1e6
