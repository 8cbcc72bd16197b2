"""The log, which is where tracebacks go."""

import io
import logging
import logging.handlers
import os
from pathlib import Path

from prime_tui.support.paths import Home, open_private


class _PrivateLog(logging.handlers.RotatingFileHandler):
    def _open(self) -> io.TextIOWrapper:
        descriptor = open_private(Path(self.baseFilename), os.O_WRONLY | os.O_APPEND)
        return open(descriptor, "a", encoding="utf-8", errors="replace")

    def handleError(self, record: logging.LogRecord) -> None:
        """A log that cannot be written, on a full disk say, is no reason to print a traceback."""


def start_log(home: Home) -> None:
    handler = _PrivateLog(home.log_file, maxBytes=5_000_000, backupCount=1, delay=True)
    logging.basicConfig(handlers=[handler], format="%(asctime)s %(process)d %(levelname)s %(name)s: %(message)s")
    logging.captureWarnings(True)
