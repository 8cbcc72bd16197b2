"""Short, plain tracebacks: the model pays for every line, and our own frames tell it nothing."""

from __future__ import annotations

import os
import sys
import traceback
from typing import Any

_HIDDEN = (os.path.dirname(__file__), f"{os.sep}IPython{os.sep}", f"{os.sep}ipykernel{os.sep}")


def install(ipython: Any) -> None:
    ipython.compile.get_code_name = lambda _raw, _code, number: f"<cell {number}>"
    ipython._last_traceback = None  # ipykernel reads this after any error.
    ipython.showtraceback = lambda exc_tuple=None, *_, **__: _show((exc_tuple or sys.exc_info())[1])
    ipython.showsyntaxerror = ipython.showindentationerror = lambda *_, **__: _show(sys.exc_info()[1])


def _show(error: BaseException | None) -> None:
    if error is not None:
        report = traceback.TracebackException.from_exception(error)
        _hide_frames(report)
        sys.stdout.write("".join(report.format()))


def _hide_frames(report: traceback.TracebackException) -> None:
    report.stack[:] = [frame for frame in report.stack if not any(part in frame.filename for part in _HIDDEN)]
    for linked in (report.__cause__, report.__context__, *(getattr(report, "exceptions", None) or ())):
        if linked is not None:
            _hide_frames(linked)
