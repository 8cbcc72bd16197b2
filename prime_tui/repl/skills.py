"""Python skills. Their source comes from the host, on first use, so only what is in force can be imported."""

from __future__ import annotations

import builtins
import contextlib
import hashlib
import importlib
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import tempfile
import types
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from typing import Any, NoReturn

from . import bridge
from .packages import pip_command
from .pickling import namespace

_INSTALL_SECONDS = 600
_TEST_SECONDS = 120
_TEST = (
    "import sys; sys.path += sys.argv[2:]; import {0}; from {0} import *; exec(compile(sys.argv[1], 'test', 'exec'))"
)

options: dict[str, str] = {}
_offered: dict[str, int] = {}
_loaded: dict[str, int] = {}


class _Skill(types.ModuleType):
    """Calling the module calls its `run`, as skills written for Prime Agent expect."""

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self.run(*arguments, **options)

    def __reduce__(self) -> tuple[Any, ...]:
        return importlib.import_module, (self.__name__,)


class _Loader(SourceFileLoader):
    def create_module(self, spec: ModuleSpec) -> types.ModuleType:
        return _Skill(spec.name)


class _Finder:
    """It gives way to any real module, but not to a folder that only has the skill's name."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in _offered:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        if any((spec := each.find_spec(name, path)) and spec.origin for each in later if hasattr(each, "find_spec")):
            return None
        try:
            skill = bridge.call_blocking("skill.load", name=name)
        except (ValueError, bridge.HostError, TimeoutError) as error:
            raise ImportError(str(error), name=name) from None
        sys.path += [each for each in _installed(skill["dependencies"]) if each not in sys.path]
        folder = write_copy(name, skill["files"])
        _loaded[name] = _offered[name] = skill["version"]
        main = os.path.join(folder, skill["main"])
        loader: Any = _Loader(name, main)
        return importlib.util.spec_from_file_location(name, main, loader=loader)


def install(kernel_options: dict[str, str]) -> None:
    options.update(kernel_options)
    sys.meta_path.insert(1, _Finder())  # After the watcher, which asks every other finder.


def offer(versions: dict[str, int]) -> None:
    """From the host, between cells."""
    _offered.clear()
    _offered.update(versions)
    for name in [each for each, version in _loaded.items() if versions.get(each) != version]:
        was_imported, names = name in sys.modules, _unload(name)
        if was_imported:
            fate = "has changed: import it again" if versions.get(name) else "is no longer in force"
            print(f"The skill {name} {fate}." + (f" These names were removed: {', '.join(names)}." if names else ""))


def expect(name: str) -> None:
    """The running cell has just written this one."""
    _offered.setdefault(name, 0)


def before_cell(source: str) -> None:
    """Import the skills that a cell names without importing them, and tell the host which ones it uses."""
    if not _offered:
        return
    live, words = namespace(), set(re.findall(r"\w+", source))
    used = [
        version for name, version in _loaded.items() if name in words or any(_is_of(live.get(w), name) for w in words)
    ]
    for name in set(re.findall(r"(?<![\w.'\"/-])(\w+)\.\w", source)).intersection(_offered):
        if name not in live and not hasattr(builtins, name) and not re.search(rf"\b(import|from)\s+{name}\b", source):
            try:
                live[name] = importlib.import_module(name)
            except (Exception, SystemExit) as error:
                print(f"[The skill {name} could not be imported: {type(error).__name__}: {error}]")
    if used:
        with contextlib.suppress(bridge.HostError, TimeoutError):
            bridge.call_blocking("skill.used", versions=used)


def write_copy(name: str, files: dict[str, str]) -> str:
    """A skill's files as they are in the store. Returns their folder."""
    shutil.rmtree(folder := _folder_of(name), ignore_errors=True)
    for relative, text in files.items():
        _write(os.path.join(folder, relative), text)
        os.chmod(os.path.join(folder, relative), 0o700)
    return folder


def run_test(title: str, code: str, test: str, dependencies: Sequence[str]) -> None:
    if failure := _test_failure(title, code, test, dependencies):
        raise ValueError(f"The skill's test failed, so nothing was saved:\n{failure}")


def print_test_failure(title: str, code: str, test: str, dependencies: Sequence[str]) -> None:
    """For the host, after the user has edited a skill. It prints nothing if the test passes."""
    print(_test_failure(title, code, test, dependencies), end="")


def _test_failure(title: str, code: str, test: str, dependencies: Sequence[str]) -> str:
    """In a new process, so that the skill cannot lean on this kernel's variables."""
    name = re.sub(r"\W+", "_", title.strip().lower()).strip("_")
    with tempfile.TemporaryDirectory() as folder:
        _write(os.path.join(folder, f"{name}.py"), code)
        paths = [*_installed(dependencies), *map(os.path.abspath, sys.path)]
        failure = _failure_of([sys.executable, "-c", _TEST.format(name), test, *paths], _TEST_SECONDS, folder)
        return failure.replace(os.path.realpath(folder) + os.sep, "")


def _installed(dependencies: Sequence[str]) -> list[str]:
    """A folder for each set of them, beside the project's own packages."""
    if not dependencies:
        return []
    key = hashlib.sha256(repr(sorted(dependencies)).encode()).hexdigest()[:16]
    parent = os.path.join(os.path.dirname(options["packages"]), "skills", sys.implementation.cache_tag)
    folder = os.path.join(parent, key)
    if not os.path.isdir(folder):
        os.makedirs(parent, exist_ok=True)
        building = tempfile.mkdtemp(dir=parent)
        try:
            command = [*pip_command(options["uv"], "install", building), "--quiet"]
            if failure := _failure_of([*command, "--", *dependencies], _INSTALL_SECONDS, building):
                raise ImportError(f"The skill's dependencies could not be installed:\n{failure}")
            with contextlib.suppress(OSError):  # Another kernel was quicker.
                os.rename(building, folder)
        finally:
            shutil.rmtree(building, ignore_errors=True)
    return [folder]


def _failure_of(command: list[str], seconds: float, cwd: str) -> str:
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    try:
        done = subprocess.run(command, cwd=cwd, timeout=seconds, check=False, **pipes)  # type: ignore[call-overload]
    except subprocess.TimeoutExpired:
        return f"It took over {seconds:g} s."
    output = done.stdout.decode(errors="replace").strip()[-3000:]
    return (output or f"It ended with exit code {done.returncode}.") if done.returncode else ""


def _folder_of(name: str) -> str:
    return os.path.join(options["folder"], "skills", name)


def _write(path: str, text: str) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "w", encoding="utf-8") as file:
        file.write(text)


def _is_of(value: object, skill: str) -> bool:
    """Without touching the value's attributes, which could run anything."""
    kind = type(value)
    if kind is types.MethodType:
        return _is_of(value.__func__, skill)  # type: ignore[attr-defined]
    if kind in (types.ModuleType, _Skill):
        owner = vars(value).get("__name__")
    else:
        owner = (value if kind is types.FunctionType or issubclass(kind, type) else kind).__module__
    return str(owner).partition(".")[0] == skill


def _unload(skill: str) -> list[str]:
    """Returns the variables that went with it. Its plain functions fail from now on, wherever they are still held."""
    del _loaded[skill]
    live = namespace()
    names = [name for name, value in live.items() if _is_of(value, skill)]
    for name in names:
        del live[name]
    for module in [each for each in sys.modules if each.partition(".")[0] == skill]:
        members = vars(sys.modules.pop(module))
        own = [each for each in members.values() if _is_of(each, skill)]
        for value in [*own, *(member for each in own if isinstance(each, type) for member in vars(each).values())]:
            if type(value) is types.FunctionType and _is_of(value, skill) and not value.__closure__:
                value.__code__ = _withdrawn.__code__
        for name in [each for each in members if each != "__builtins__"]:
            del members[name]
    shutil.rmtree(_folder_of(skill), ignore_errors=True)
    return sorted(name for name in names if not name.startswith("_"))


def _withdrawn(*_: object, **__: object) -> NoReturn:
    raise ImportError("This function belongs to a version of a skill that is no longer in force.")
