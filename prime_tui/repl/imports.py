"""Watches imports, to reload the project's modules when their files change."""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_Stamp = tuple[int, int, int]


class ImportWatcher:
    """A finder that finds nothing itself. It notes each file as it was when imported."""

    def __init__(self) -> None:
        self._project = ""
        self._files: dict[str, tuple[str, _Stamp | None]] = {}
        self._old_objects: dict[object, object] = {}

    def install(self, project: str) -> None:
        self._project = os.path.join(project, "")
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Any = None, target: ModuleType | None = None) -> ModuleSpec | None:
        for finder in sys.meta_path:
            if finder is not self and hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                origin = spec.origin or ""
                if origin.startswith(self._project) and "site-packages" not in origin:
                    self._files[name] = (origin, _stamp(origin))
                if name == "matplotlib" and "MPLBACKEND" not in os.environ:
                    _show_plots_inline(spec.loader)
                return spec
        return None

    def reload_changed(self) -> None:
        importlib.invalidate_caches()
        reloaded = []
        # Last imported first, so that a module sees the new version of those it imports.
        for name, (path, stamp) in reversed(list(self._files.items())):
            if name not in sys.modules or _stamp(path) == stamp:
                continue
            self._files[name] = (path, _stamp(path))
            try:
                self._reload(sys.modules[name], path)
            except (Exception, SystemExit) as error:
                print(f"[{name} changed on disk but is stale in this kernel: {type(error).__name__}: {error}]")
            else:
                reloaded.append(name)
        if reloaded:
            print(f"[reloaded {', '.join(reloaded)}; constants imported by name keep their old values]")

    def _reload(self, module: ModuleType, path: str) -> None:
        from IPython.extensions.autoreload import superreload

        if not path.endswith(".py"):
            raise ImportError("an extension module needs a new kernel; run it through bash instead")
        # Bytecode is checked by size and whole seconds, which a quick edit can leave the same.
        with contextlib.suppress(OSError):
            os.unlink(importlib.util.cache_from_source(path))
        superreload(module, importlib.reload, self._old_objects)


def _stamp(path: str) -> _Stamp | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


def _show_plots_inline(loader: Any) -> None:
    """MPLBACKEND would do this too, but it would break the scripts that cells run, which lack the backend."""
    execute = loader.exec_module

    def exec_module(module: Any) -> None:
        execute(module)
        if module.__name__ == "matplotlib":
            module.rcParams["backend"] = "module://matplotlib_inline.backend_inline"

    loader.exec_module = exec_module


watcher = ImportWatcher()
