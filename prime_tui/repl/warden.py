"""The parent of one MCP server. When the server or the host ends, however it ends, it kills everything below it."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
from typing import Any

from . import processes

_CHECK_SECONDS = 0.5


def main(options: dict[str, Any]) -> None:
    processes.adopt_orphans()
    # The signal goes to the whole group. The server may act on it, and this process must stay to clear up.
    signal.signal(signal.SIGTERM, lambda *_: None)
    try:
        server = subprocess.Popen(options["argv"], cwd=options["cwd"])
    except OSError as error:
        sys.exit(f"Cannot run {options['argv'][0]}: {error.strerror}: {error.filename}")
    try:
        while server.returncode is None and os.getppid() == options["host"]:
            with contextlib.suppress(subprocess.TimeoutExpired):
                server.wait(_CHECK_SECONDS)
    finally:
        processes.kill_families({os.getpid()})
    if status := server.returncode:
        sys.exit(f"[exit code {status}]" if status > 0 else f"[killed by signal {-status}]")
