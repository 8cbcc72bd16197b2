"""Fits an IPython shell out for the model: the preloaded names, the magics and the hooks around a cell."""

from __future__ import annotations

import ast
import contextlib
import inspect
import os
import sys
from typing import Any, NoReturn

from IPython import get_ipython

from . import (
    asking,
    bridge,
    children,
    event_loops,
    files,
    harness,
    history,
    imports,
    manual,
    mcp,
    memory,
    messages,
    packages,
    pools,
    pursuits,
    shell,
    skills,
    slips,
    snapshot,
    source,
    tracebacks,
    unawaited,
    viewing,
    web,
)
from .interrupts import Interrupts
from .output import CellOutput

_kernel_calls: dict[str, Any] = {}


def install(ipython: Any, options: dict[str, Any]) -> None:
    bridge.connect(ipython.kernel)
    output = CellOutput.install()
    interrupts = Interrupts(ipython.kernel)
    imports.watcher.install(options["project"])
    tracebacks.install(ipython)
    source.install(ipython)
    shell.install(ipython)
    files.install(ipython)
    event_loops.install()
    unawaited.install()
    pools.install()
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
        "ask_user": asking.ask_user,
        "plan": asking.Plan(),
        "refine": harness.Refine(),
        "mcp": mcp.Mcp(),
        "web": web.Web(),
        "recall": memory.recall,
        "edit": files.edit,
        "read": viewing.read,
        "attach_image": viewing.attach_image,
        "help": manual.help,
        "rlm": children.Rlm(options["folder"]),
        "agent_message": messages.AgentMessage(),
        "agent_observe": messages.AgentObserve(),
    }
    memory.folder = os.path.join(options["folder"], "dropped")
    snapshot.start_path[:] = sys.path
    ipython.user_ns.update(names)
    ipython.user_ns_hidden.update(names)
    _kernel_calls.update(names)
    _forgive_slips(ipython)


def define_function(name: str, method: str, parameters: list[str], doc: str | None) -> None:
    """For a host call that has no module of its own here."""
    signature = inspect.Signature(
        [inspect.Parameter(each, inspect.Parameter.POSITIONAL_OR_KEYWORD) for each in parameters]
    )

    async def function(*arguments: Any, **keywords: Any) -> Any:
        return await bridge.call(method, **signature.bind_partial(*arguments, **keywords).arguments)

    vars(function)["__signature__"] = signature
    function.__name__, function.__qualname__, function.__doc__ = name, name, doc
    ipython: Any = get_ipython()
    ipython.user_ns[name] = ipython.user_ns_hidden[name] = _kernel_calls[name] = function


def _forgive_slips(ipython: Any) -> None:
    transform_ast = ipython.transform_ast

    def with_slips_mended(tree: ast.Module) -> Any:
        slips.import_forgotten(tree)
        unawaited.add_checks(tree, _kernel_calls)
        return transform_ast(tree)

    def refuse_input(*_: object, **__: object) -> NoReturn:
        raise EOFError(slips.NO_INPUT)

    ipython.transform_ast = with_slips_mended
    ipython.kernel.raw_input = ipython.kernel.getpass = refuse_input
