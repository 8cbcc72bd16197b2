"""Turning this process into a kernel: its import path, its directory and environment, and ipykernel."""

from __future__ import annotations

import importlib
import json
import os
import random
import site
import sys
import sysconfig
from typing import Any, NoReturn

# Importing these costs more than the rest of a kernel, for a debugger and completions that nobody uses.
_KEPT_OUT = ("debugpy", "jedi")
_PRELOADED = (
    "prime_repl.app",
    "prime_repl.restore",
    "ipykernel.debugger",
    "IPython.core.magics.execution",
    "IPython.core.magics.osm",
    "tornado.platform.asyncio",
    "IPython.extensions.autoreload",
)


def preload(tools: str, folder: str) -> None:
    """Import what a kernel needs while no file of the project is on the path to shadow it."""
    own = [*site.getsitepackages(), site.getusersitepackages()]
    # An editable install has put the project's folder on the path already.
    whole_path = list(sys.path)
    sys.path[:] = [*whole_path[: _end_of_standard_library()], *(p for p in whole_path if p in own), tools]
    modules: dict[str, Any] = sys.modules
    modules.update(dict.fromkeys(_KEPT_OUT))
    for name in _PRELOADED:
        importlib.import_module(name)
    modules["prime_repl.app"].prepare(folder)
    for name in _KEPT_OUT:
        del modules[name]
    sys.path[:] = [*whole_path, tools]


def run(request: dict[str, Any]) -> None:
    from .app import serve

    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["environment"])
    random.seed()
    # The project comes before its installed packages, as for a script, but cannot shadow the standard library.
    first = [request["cwd"], *filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))]
    position = _end_of_standard_library()
    sys.path[position:position] = map(os.path.abspath, first)
    sys.path.insert(-1, request["options"]["packages"])
    serve(request["connection_file"], request["options"])


def exec_fresh(request: dict[str, Any]) -> NoReturn:
    """Where forking a loaded interpreter is unsafe, start a new one."""
    # A file, because any user can read a command line.
    path = f"{request['connection_file']}.request"
    with open(path, "w") as file:
        json.dump(request, file)
    script = os.path.join(os.path.dirname(__file__), "main.py")
    os.execv(sys.executable, [sys.executable, script, "kernel", json.dumps({"request": path})])


def main(options: dict[str, Any]) -> None:
    with open(options["request"]) as file:
        request = json.load(file)
    os.unlink(options["request"])
    preload(request["tools"], os.path.dirname(request["connection_file"]))
    run(request)


def _end_of_standard_library() -> int:
    library = sysconfig.get_path("stdlib")
    places = [i for i, entry in enumerate(sys.path) if entry == library or entry.endswith("lib-dynload")]
    return max(places, default=len(sys.path) - 1) + 1
