"""Importing a Python extension, and calling its functions so that no fault in them reaches prime-tui."""

import asyncio
import builtins
import concurrent.futures
import functools
import inspect
import linecache
import logging
import sys
import threading
import traceback
import types
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from importlib.metadata import EntryPoint
from typing import Any

from prime_tui.core.lessons import Version
from prime_tui.extensions import Refuse
from prime_tui.extensions.decorators import Mark, marks_of
from prime_tui.support.errors import PrimeError
from prime_tui.support.text import one_line

log = logging.getLogger(__name__)

IMPORT_SECONDS = 20
KERNEL_NAMES = frozenset({
    "agent_message", "agent_observe", "ask_user", "attach_image", "bash", "compact", "context", "edit", "goal",
    "history", "mcp", "plan", "read", "recall", "refine", "rlm", "rlm_heartbeat", "web",
})  # fmt: skip
_GIVEN = {"hook": ("event",), "status": ("session",), "command": ("session", "argument")}


class ExtensionFailed(PrimeError):
    """Its message completes a sentence that begins with the extension's name."""


@dataclass(frozen=True)
class Function:
    extension: str
    name: str
    mark: Mark
    function: Callable[..., Any]

    def __str__(self) -> str:
        return f"{self.extension}.{self.name}"

    @property
    def summary(self) -> str:
        return one_line((inspect.getdoc(self.function) or "").partition("\n\n")[0])

    @property
    def command_name(self) -> str:
        return self.name.replace("_", "-")

    @property
    def use(self) -> str:
        """How a person or a cell meets it."""
        uses = {"hook": self.mark.event, "command": f"/{self.command_name}", "kernel_call": f"{self.name}()"}
        return uses.get(self.mark.role, "a status item")

    async def call(self, *arguments: object, **keywords: object) -> object:
        """Raises Refuse, or ExtensionFailed."""
        code = getattr(inspect.unwrap(self.function), "__code__", None)
        work = functools.partial(self.function, *arguments, **keywords)
        return await _contained(work, self.mark.timeout, code.co_filename if code else "")


@dataclass(frozen=True)
class Extension:
    name: str
    source: str
    functions: list[Function] = field(default_factory=list)
    problem: str = ""
    """Why it is left out."""

    @property
    def offers(self) -> str:
        return ", ".join(dict.fromkeys(each.use for each in self.functions))


async def import_file(version: Version) -> Extension:
    """From the store's copy, since what is on disk may not be approved."""
    lesson, path = version.lesson, version.lesson.folder or ""

    def load() -> types.ModuleType:
        module = types.ModuleType(f"prime_tui_extension_{version.origin}")
        # Standard output belongs to the screen, to JSON lines or to an editor.
        vars(module).update(__file__=path, print=functools.partial(_print_to_log, lesson.title))
        sys.modules[module.__name__] = module
        linecache.cache[path] = (len(lesson.code), None, lesson.code.splitlines(keepends=True), path)
        exec(compile(lesson.code, path, "exec", dont_inherit=True), vars(module))
        return module

    return await _imported(lesson.title, path, load)


async def import_entry_point(entry: EntryPoint) -> Extension:
    return await _imported(entry.name, entry.value, entry.load)


async def _imported(name: str, source: str, load: Callable[[], object]) -> Extension:
    try:
        functions = await _contained(lambda: list(_functions_in(name, load())), IMPORT_SECONDS, source)
    except (ExtensionFailed, Refuse) as error:
        return Extension(name, source, problem=f"It is left out, because it {error}")
    assert isinstance(functions, list)
    return Extension(name, source, functions)


def _functions_in(extension: str, module: object) -> Iterator[Function]:
    members = {getattr(module, "__name__", extension): module} if callable(module) else vars(module)
    for name, function in members.items():
        for mark in marks_of(function):
            _check(name, function, mark)
            yield Function(extension, name, mark, function)


def _check(name: str, function: Callable[..., Any], mark: Mark) -> None:
    signature, given = inspect.signature(function), _GIVEN.get(mark.role)
    if given:
        try:
            signature.bind(*given)
        except TypeError:
            raise TypeError(f"write {name} as {name}({', '.join(given)})") from None
        return
    kinds = {each.kind for each in signature.parameters.values()}
    if list(signature.parameters)[:1] not in (["session"], ["_session"], ["_"]):
        raise TypeError(f"the first parameter of {name} must be `session`")
    if kinds - {inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY}:
        raise TypeError(f"{name} must name each of its parameters")
    if name in KERNEL_NAMES or hasattr(builtins, name):
        raise TypeError(f"the kernel already has a {name}, so give the call another name")


async def _contained(work: Callable[[], Any], seconds: float, filename: str) -> object:
    deadline = asyncio.timeout(seconds)
    try:
        async with deadline:
            result = await asyncio.wrap_future(_start_thread(work))
            return await result if inspect.isawaitable(result) else result
    except Refuse:
        raise
    except (Exception, SystemExit) as error:
        if deadline.expired():
            raise ExtensionFailed(f"took over {seconds:g} s.") from None
        log.warning("An extension failed", exc_info=error)
        lines = [each.lineno for each in traceback.extract_tb(error.__traceback__) if each.filename == filename]
        place = f" at line {lines[-1]}" if lines else ""
        raise ExtensionFailed(f"raised {type(error).__name__}{place}: {one_line(str(error), 500)}") from None


def _start_thread(work: Callable[[], Any]) -> concurrent.futures.Future[Any]:
    """A daemon, unlike the loop's own threads, so that a function that hangs cannot keep the process from ending."""
    future = concurrent.futures.Future[Any]()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except (StopIteration, KeyboardInterrupt, GeneratorExit) as error:  # No future can carry these safely.
            future.set_exception(RuntimeError(repr(error)))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="extension", daemon=True).start()
    return future


def _print_to_log(extension: str, *values: object, **options: Any) -> None:
    if options.get("file") in (None, sys.stdout, sys.stderr):
        log.warning("%s: %s", extension, (options.get("sep") or " ").join(map(str, values)))
    else:
        print(*values, **options)
