"""Python's garbage collector, tuned for a program in which most objects are code."""

import gc
import sys

_THRESHOLDS = (50_000, 1, 1)
_MANY_MODULES = 100


def keep_code_from_the_collector() -> None:
    """Scanning what a large import has made takes tens of milliseconds, at every full collection, and frees little.

    So a collection that follows such an import freezes all objects instead. That happens only a few times in a process.
    """
    known = len(sys.modules)

    def freeze_new_code(phase: str, _: object) -> None:
        nonlocal known
        if phase == "start" and len(sys.modules) >= known + _MANY_MODULES:
            known = len(sys.modules)
            gc.freeze()

    gc.set_threshold(*_THRESHOLDS)
    gc.callbacks.append(freeze_new_code)
