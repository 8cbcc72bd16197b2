"""Fits an IPython shell out for the model: the preloaded names, the magics and the hooks around a cell."""

from __future__ import annotations

import contextlib
import os
import sys
from typing import Any

from . import (
    bridge,
    children,
    files,
    harness,
    history,
    imports,
    mcp,
    memory,
    messages,
    packages,
    pursuits,
    shell,
    skills,
    snapshot,
    tracebacks,
)
from .interrupts import Interrupts
from .output import CellOutput


def install(ipython: Any, options: dict[str, Any]) -> None:
    bridge.connect(ipython.kernel)
    output = CellOutput.install()
    interrupts = Interrupts(ipython.kernel)
    imports.watcher.install(options["project"])
    tracebacks.install(ipython)
    shell.install(ipython)
    packages.install(ipython, options["uv"], options["packages"])
    skills.install(options)

    def before_cell(info: Any) -> None:
        memory.note_use(info.raw_cell)
        output.begin_cell()
        interrupts.arm()
        imports.watcher.reload_changed()
        skills.before_cell(info.raw_cell)

    def after_cell(result: Any) -> None:
        interrupts.disarm()
        output.end_cell()
        if result is not None:
            result.result = None
        getattr(ipython.history_manager, "outputs", {}).clear()

    ipython.events.register("pre_run_cell", before_cell)
    ipython.events.register("post_run_cell", after_cell)
    # IPython 9 keeps a copy of everything that a cell prints.
    ipython._tee = lambda channel: contextlib.nullcontext()
    ipython.display_page = True
    ipython.display_formatter.active_types = ["text/plain", "image/png", "image/jpeg"]

    names = {
        "bash": shell.bash,
        "history": history.History(),
        "compact": history.Compact(),
        "goal": pursuits.Goal(),
        "rlm_heartbeat": pursuits.Heartbeats(),
        "refine": harness.Refine(),
        "mcp": mcp.Mcp(),
        "recall": memory.recall,
        "edit": files.edit,
        "attach_image": files.attach_image,
        "rlm": children.Rlm(options["folder"]),
        "agent_message": messages.AgentMessage(),
        "agent_observe": messages.AgentObserve(),
    }
    memory.folder = os.path.join(options["folder"], "dropped")
    snapshot.start_path[:] = sys.path
    ipython.user_ns.update(names)
    ipython.user_ns_hidden.update(names)
