"""Turning past work into tasks. One is kept only if its check fails at its start and passes at its end."""

import json
import shutil
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from prime_tui.api import Client, Options
from prime_tui.api.evaluation import as_a_copy_of, can_sandbox
from prime_tui.api.past_work import Candidate, PastWork
from prime_tui.evals.batch import Progress, no_progress
from prime_tui.evals.check_commands import Check, CheckCannotRun
from prime_tui.evals.task_copy import TaskCopy
from prime_tui.evals.task_file import Task
from prime_tui.support.codec import from_json, to_json
from prime_tui.support.errors import PrimeError
from prime_tui.support.paths import write_private
from prime_tui.support.text import one_line

Consent = Callable[[list[str]], Awaitable[bool]]
"""Given what would run without a sandbox."""
_MOST_TRIED = 100


class NotAllowed(PrimeError):
    def __init__(self) -> None:
        super().__init__("Nothing was run. Install bubblewrap for a sandbox, or allow those commands with --yes.")


@dataclass(frozen=True)
class _Verdict:
    tried: tuple[str, ...] = ()
    check: str | None = None
    why_not: str = ""


@dataclass(frozen=True)
class PastTasks:
    tasks: list[Task]
    dropped: dict[str, str]
    """Why, by id."""


async def find_tasks(
    client: Client,
    past: PastWork,
    consent: Consent,
    *,
    check: str | None = None,
    seconds: float,
    on_progress: Progress = no_progress,
) -> PastTasks:
    """No model is asked. Each check is tried once, and what it showed is remembered."""
    candidates = await past.candidates(check)
    verdicts = {each.id: _stored(each) for each in candidates}
    untried = [
        each
        for each in candidates
        if each.trees and not verdicts[each.id].check and set(each.checks) - set(verdicts[each.id].tried)
    ][:_MOST_TRIED]
    if untried:
        await require_consent(client, past.project, [command for each in untried for command in each.checks], consent)
    for done, candidate in enumerate(untried):
        on_progress(done, len(untried))
        verdicts[candidate.id] = await _try(client, past, candidate, verdicts[candidate.id], seconds)
        on_progress(done + 1, len(untried))
    return PastTasks(
        [_task(past, each, found) for each in candidates if (found := verdicts[each.id].check)],
        {name: each.why_not for name, each in verdicts.items() if each.why_not},
    )


async def require_consent(client: Client, project: Path, checks: Sequence[str], consent: Consent) -> None:
    if not can_sandbox():
        _, worktree = await as_a_copy_of(client, project, Options())
        if not await consent(list(dict.fromkeys(filter(None, [worktree.setup, *checks])))):
            raise NotAllowed


def as_json_lines(tasks: Sequence[Task]) -> str:
    def record(task: Task) -> dict[str, object]:
        paths = {"folder": task.folder, "tests": task.tests, "project": task.project}
        words = {"id": task.id, "prompt": task.prompt, "check": task.check and task.check.command, "group": task.group}
        return {**words, **{key: str(path) for key, path in paths.items()}}

    return "".join(json.dumps(record(each), ensure_ascii=False) + "\n" for each in tasks)


def _task(past: PastWork, candidate: Candidate, command: str) -> Task:
    folder = candidate.folder
    check = Check.plain(command, folder)
    return Task(
        candidate.id,
        candidate.prompt,
        None,
        folder / "start",
        (),
        check,
        folder / "tests",
        past.project,
        candidate.group,
    )


def _stored(candidate: Candidate) -> _Verdict:
    path = candidate.folder / "verdict.json"
    return from_json(_Verdict, path.read_text(encoding="utf-8")) if path.exists() else _Verdict()


async def _try(client: Client, past: PastWork, candidate: Candidate, verdict: _Verdict, seconds: float) -> _Verdict:
    await past.write_files(candidate)
    for command in (each for each in candidate.checks if each not in verdict.tried):
        task = _task(past, candidate, command)
        try:
            if failure := await _failure(client, replace(task, folder=candidate.folder / "end"), seconds):
                why_not = f"`{one_line(command, 80)}` fails at its end. {failure}"
            elif not await _failure(client, task, seconds):
                why_not = f"`{one_line(command, 80)}` passes at its start."
            else:
                verdict = _Verdict((*verdict.tried, command), command)
                break
            verdict = _Verdict((*verdict.tried, command), None, why_not)
        except CheckCannotRun as error:  # It is tried again next time, since the set-up may have been mended.
            verdict = replace(verdict, why_not=str(error))
    for name in ("end",) if verdict.check else ("start", "end", "tests"):
        shutil.rmtree(candidate.folder / name, ignore_errors=True)
    write_private(candidate.folder / "verdict.json", to_json(verdict))
    return verdict


async def _failure(client: Client, task: Task, seconds: float) -> str | None:
    copy = TaskCopy(client, task, frozenset())
    try:
        return (await copy.grade(await copy.open(Options()), "", seconds)).reason or None
    finally:
        shutil.rmtree(copy.folder, ignore_errors=True)
        if copy.session:  # It is never stored, so nothing else would remove what its sandbox has made.
            shutil.rmtree(client.home.session_dir(copy.session.id), ignore_errors=True)
