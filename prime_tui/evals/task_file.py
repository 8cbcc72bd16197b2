"""Reading a task file. Every line is checked before anything runs."""

import functools
import os
import re
from dataclasses import dataclass
from pathlib import Path

from prime_tui.api.evaluation import context_path
from prime_tui.evals.check_commands import Check
from prime_tui.evals.oolong import SCORERS
from prime_tui.support.codec import ShapeError, from_plain
from prime_tui.support.errors import UsageError, suggest
from prime_tui.support.paths import absolute, as_on_disk, existing_dir
from prime_tui.support.syntax import BadSyntax, json_lines, parse_json
from prime_tui.support.text import one_line
from prime_tui.support.text_files import mistake, read_text

MAX_FILE_BYTES = 100_000_000
_ERRORS_SHOWN = 5
_SPELLINGS = {
    "id": ("name", "task_id"),
    "prompt": ("question", "task", "input", "instruction", "query"),
    "context": ("context_file", "context_path"),
    "folder": ("dir", "directory", "cwd", "workspace", "workdir", "start", "starting_folder", "start_dir"),
    "expected": ("answer", "answers", "expected_answer", "expected_output", "expect", "target"),
    "scorer": (),
    "tests": (),
    "project": (),
    "group": ("session",),
    "check": ("check_command", "check_cmd", "verify", "test", "command"),
}
_KEYS = {spelling.replace("_", ""): key for key, others in _SPELLINGS.items() for spelling in (key, *others)}
_NOTES = ("meta", "metadata", "tags", "comment", "note", "notes", "description", "category", "source")


@dataclass(frozen=True)
class Task:
    id: str
    prompt: str
    context: Path | None = None
    folder: Path | None = None
    expected: tuple[str, ...] = ()
    """Any one of these is right."""
    check: Check | None = None
    tests: Path | None = None
    """Files that are copied over the workspace before the check."""
    project: Path | None = None
    """For past work: the project that `folder` is an earlier state of."""
    group: str = ""
    """Tasks of one group are never split between those that are studied and those that are held out."""
    scorer: str | None = None
    """What compares a reply with `expected`, where that may earn partial credit."""


@dataclass(frozen=True)
class Suite:
    path: Path
    name: str
    tasks: tuple[Task, ...]

    def hidden_from(self, task: Task) -> frozenset[Path]:
        """The task file and the files of every check, except those that this task's prompt speaks of."""
        own = task.check.files if task.check else ()
        others = (each for each in self._check_files if each.name not in task.prompt)
        return frozenset({self.path.resolve(), *own, *others, *filter(None, [task.tests])})

    @functools.cached_property
    def _check_files(self) -> frozenset[Path]:
        return frozenset(file for task in self.tasks if task.check for file in task.check.files)


@dataclass(frozen=True)
class _Line:
    prompt: str
    id: str | None = None
    context: str | None = None
    folder: str | None = None
    expected: tuple[str, ...] = ()
    check: str | None = None
    tests: str | None = None
    project: str | None = None
    group: str = ""
    scorer: str | None = None


def read_suite(path: Path, name: str | None = None) -> Suite:
    path = absolute(path)
    try:
        tasks = _tasks(read_text(path, MAX_FILE_BYTES), path)
    except BadSyntax as error:
        raise mistake(path, error.line, error) from None
    if not tasks:
        raise UsageError(f'{path} has no tasks. A line looks like {{"prompt": "What is 6 * 7?", "expected": 42}}.')
    return Suite(path, name or path.stem, tuple(tasks))


def _tasks(text: str, path: Path) -> list[Task]:
    tasks: list[Task] = []
    lines: dict[str, int] = {}
    errors: list[str] = []
    for number, line in json_lines(text):
        try:
            task = _task(from_plain(_Line, _fields(line)), path, f"task-{len(tasks) + 1}")
            if (first := lines.setdefault(task.id, number)) != number:
                raise UsageError(f"the id {task.id!r} is already that of line {first}.")
            tasks.append(task)
        except (UsageError, ShapeError, BadSyntax) as error:
            errors.append(f"line {number}: {error}")
        except OSError as error:
            errors.append(f"line {number}: {error.strerror}.")
        if len(errors) > _ERRORS_SHOWN:
            break
    if errors:
        more = " There are more." if len(errors) > _ERRORS_SHOWN else ""
        raise UsageError(f"{path}, {' Also '.join(errors[:_ERRORS_SHOWN])}{more}")
    return tasks


def _fields(line: str) -> dict[str, object]:
    # Numbers stay as they were written, so that an id or an answer may be one.
    record = parse_json(line, parse_int=str, parse_float=str, strict=False)
    if not isinstance(record, dict):
        raise UsageError('a task is an object, such as {"prompt": "What is 6 * 7?", "expected": 42}.')
    fields: dict[str, object] = {}
    for spelling, value in record.items():
        folded = re.sub(r"[\s_-]", "", spelling.lower())
        if value in (None, "") or folded in _NOTES or spelling.startswith("_"):
            continue
        key = _KEYS.get(folded) or str(spelling)
        if key in fields:
            raise UsageError(f"{spelling} gives the {key} a second time.")
        if key == "expected":
            answers = value if isinstance(value, list) else [value]
            value = [str(each).lower() if isinstance(each, bool) else each for each in answers]  # noqa: PLW2901
        fields[key] = value
    return fields


def _task(line: _Line, path: Path, default_id: str) -> Task:
    if not line.prompt.strip():
        raise UsageError("the prompt is empty.")
    if not (line.expected or (line.check or "").strip()):
        raise UsageError("needs expected (the answer) or check (a command).")
    if line.scorer and line.scorer not in SCORERS:
        raise UsageError(f"there is no scorer {line.scorer!r}.{suggest(line.scorer, SCORERS)}")
    if line.scorer and not line.expected:
        raise UsageError("a scorer needs expected (the answer).")
    if not all(map(str.strip, line.expected)):
        raise UsageError("an expected answer is empty.")
    if line.context and ("\n" in line.context or len(line.context) > 1000):
        raise UsageError("context is the path of a file, not its text.")
    if any("\0" in (each or "") for each in (line.context, line.folder, line.check, line.tests, line.project)):
        raise UsageError("a path or a command has a NUL character.")
    context = context_path(_beside(path, line.context)) if line.context else None
    if context == path.resolve():
        raise UsageError("the context is the task file, which holds the answers.")
    folder, tests, project = (
        existing_dir(_beside(path, each)) if each else None for each in (line.folder, line.tests, line.project)
    )
    # Past work starts from the project as it was, with nothing hidden.
    check = Check.read(line.check, path.parent.resolve(), folder, line.prompt) if line.check and not project else None
    check = check or (Check.plain(line.check, path.parent.resolve()) if line.check else None)
    name = one_line(line.id or "") or default_id
    return Task(name, line.prompt, context, folder, line.expected, check, tests, project, line.group, line.scorer)


def _beside(task_file: Path, name: str) -> Path:
    path = absolute(name.strip(), task_file.parent)
    return path if os.path.exists(path) else as_on_disk(absolute(name.strip().replace("\\", "/"), task_file.parent))
