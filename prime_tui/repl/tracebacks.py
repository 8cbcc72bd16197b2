"""Short, plain tracebacks: the model pays for every line, and our own frames tell it nothing."""

from __future__ import annotations

import os
import re
import sys
import traceback
from typing import Any

from . import slips
from .source import MAGIC_CALL

_HIDDEN = (os.path.dirname(__file__), *(f"{os.sep}{name}{os.sep}" for name in ("IPython", "ipykernel", "asyncio")))


def install(ipython: Any) -> None:
    running = ""

    def note_cell(info: Any) -> None:
        nonlocal running
        running = info.raw_cell

    ipython.events.register("pre_run_cell", note_cell)
    ipython.compile.get_code_name = lambda _raw, _code, number: f"<cell {number}>"
    ipython._last_traceback = None  # ipykernel reads this after any error.
    ipython.showtraceback = lambda exc_tuple=None, *_, **__: _show((exc_tuple or sys.exc_info())[1], running)
    ipython.showsyntaxerror = ipython.showindentationerror = lambda *_, **__: _show(sys.exc_info()[1], running)


def _show(error: BaseException | None, cell: str) -> None:
    if error is None:
        return
    report = traceback.TracebackException.from_exception(error)
    _hide_frames(report)
    advice = slips.advice_for(error, cell)
    if advice and isinstance(error, NameError):
        sys.stdout.write(f"NameError: {error}. {advice}\n")
        return
    text = re.sub(r"(?m)^prime_repl\.\w+\.", "", "".join(report.format()))
    sys.stdout.write(f"{text}{advice}\n" if advice else text)


def _hide_frames(report: traceback.TracebackException) -> None:
    report.stack[:] = [frame for frame in report.stack if not _is_hidden(frame)]
    for linked in (report.__cause__, report.__context__, *(getattr(report, "exceptions", None) or ())):
        if linked is not None:
            _hide_frames(linked)


def _is_hidden(frame: traceback.FrameSummary) -> bool:
    """The line of a cell magic holds its whole body."""
    return any(part in frame.filename for part in _HIDDEN) or (frame.line or "").startswith(MAGIC_CALL)
