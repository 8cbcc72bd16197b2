"""ipykernel, less the parts that only a notebook needs."""

from __future__ import annotations

import faulthandler
import os
from typing import Any

from ipykernel.kernelapp import IPKernelApp
from traitlets.config import Config

from .namespace import install


class _App(IPKernelApp):
    def _skip(self, *_: Any, **__: Any) -> None:
        pass

    # The host sees a kernel die, so it needs no heartbeat. The user's IPython profile is not the agent's.
    init_heartbeat = log_connection_info = write_connection_file = _skip
    load_config_file = init_path = init_gui_pylab = init_extensions = init_code = _skip


def serve(connection_file: str, options: dict[str, Any]) -> None:
    # Keeps the log's descriptor, so that a crash leaves its stack there after output has been redirected.
    faulthandler.enable(os.dup(2), all_threads=False)
    environment = dict(os.environ)
    os.environ["IPYTHONDIR"] = os.path.dirname(connection_file)
    config = Config(
        {
            "HistoryManager": {"enabled": False},
            "InteractiveShell": {"cache_size": 0, "colors": "nocolor"},
            "PlainTextFormatter": {"max_width": 400},
        }
    )
    app: Any = _App.instance(
        config=config,
        connection_file=connection_file,
        capture_fd_output=False,
    )
    app.initialize([])
    # ipykernel forces colours on, which commands would then print.
    os.environ.clear()
    os.environ.update(environment)
    install(app.shell, options)
    app.start()
