"""ipykernel, less the parts that only a notebook needs."""

from __future__ import annotations

import contextlib
import faulthandler
import os
import sys
import types
from collections.abc import Iterator
from typing import Any

from ipykernel import ipkernel
from ipykernel.compiler import XCachingCompiler
from ipykernel.kernelapp import IPKernelApp
from ipykernel.zmqshell import ZMQInteractiveShell
from traitlets.config import Config

from .namespace import install

# Python rewrites a function's code once it has run a few times, which would copy that page in every fork.
_WARMING_CELLS = 10
_CONFIG = Config(
    {
        "HistoryManager": {"enabled": False},
        "InteractiveShell": {"cache_size": 0, "colors": "nocolor"},
        "PlainTextFormatter": {"max_width": 400},
        "Kernel": {"_execute_sleep": 0},  # It is there to let output get ahead of the reply, and we wait for both.
    }
)


class _App(IPKernelApp):
    def _skip(self, *_: Any, **__: Any) -> None:
        pass

    # The host sees a kernel die, so it needs no heartbeat. The user's IPython profile is not the agent's.
    init_heartbeat = log_connection_info = write_connection_file = init_pdb = _skip
    load_config_file = init_path = init_gui_pylab = init_extensions = init_code = _skip
    # It has no command line, and `prepare` has done the rest.
    parse_command_line = init_crash_handler = init_profile_dir = init_config_files = update_config = _skip

    def init_kernel(self) -> None:
        """It would list every module, for the debugger that we keep out, and touching each copies its pages."""
        with _replaced(ipkernel, "sys", types.SimpleNamespace(modules={}, platform=sys.platform)):
            super().init_kernel()  # type: ignore[no-untyped-call]


@contextlib.contextmanager
def _replaced(owner: object, name: str, value: object) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


def prepare(folder: str) -> None:
    """All that needs no thread or socket. Kernels that are forked afterwards share its memory, and skip its work."""
    os.environ["IPYTHONDIR"] = folder
    shell: Any = ZMQInteractiveShell.instance(config=_CONFIG, compiler_class=XCachingCompiler)
    _App.instance(config=_CONFIG, capture_fd_output=False, profile_dir=shell.profile_dir)
    for _ in range(_WARMING_CELLS):
        shell.run_cell("pass", silent=True)


def serve(connection_file: str, options: dict[str, Any]) -> None:
    # Keeps the log's descriptor, so that a crash leaves its stack there after output has been redirected.
    faulthandler.enable(os.dup(2), all_threads=False)
    app: Any = _App.instance()
    app.connection_dir, app.connection_file = os.path.dirname(connection_file), connection_file
    app.initialize([])
    app.shell.kernel = app.kernel
    app.shell.user_ns["_dh"][:] = [os.getcwd()]
    install(app.shell, options)
    app.start()
