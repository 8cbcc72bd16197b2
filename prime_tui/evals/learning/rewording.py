"""Improving the words of lessons with gepa, which reflects on failed runs and keeps a pool of the best wordings."""

import asyncio
import importlib.util
from collections.abc import Callable, Coroutine, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import Any, TypeVar

from prime_tui.core.lessons import Edit
from prime_tui.evals.learning.selection import Drafts
from prime_tui.evals.results_file import Run
from prime_tui.evals.task_file import Task

T = TypeVar("T")
RunTasks = Callable[[Sequence[Task], Drafts], Coroutine[Any, Any, list[Run]]]
RUNS_FOR_EACH_TASK = 4
LONGEST_LESSON = 2000
_TEMPLATE = """\
An agent was given this lesson:
```
<curr_param>
```

These are tasks that it then did, with its answers and how they were graded:
```
<side_info>
```

Rewrite the lesson so that it would help on other tasks of this kind. Give only the new lesson, within ``` marks."""


def is_available() -> bool:
    return importlib.util.find_spec("gepa") is not None


async def reword(
    drafts: Drafts,
    studied: Sequence[Task],
    validation: Sequence[Task],
    run: RunTasks,
    ask: Callable[[str], Coroutine[Any, Any, str]],
) -> Drafts:
    """It reflects only on the studied tasks, and the validation tasks choose. Code is left as it is."""
    from gepa.api import optimize

    texts = {str(place): each.lesson.content for place, each in enumerate(drafts) if _is_prose(each)}
    if not texts:
        return drafts
    bridge = _Bridge()
    adapter: Any = _Adapter(drafts, lambda tasks, candidate: bridge.wait(run(tasks, candidate)))

    def best_texts() -> Any:
        return optimize(
            texts,
            list(studied),
            list(validation),
            adapter,
            reflection_lm=lambda prompt: bridge.wait(ask(str(prompt))),
            reflection_prompt_template=_TEMPLATE,
            max_metric_calls=RUNS_FOR_EACH_TASK * len(validation),
            stop_callbacks=lambda gepa_state: bridge.problem is not None,
            logger=_Silence(),
        ).best_candidate

    search = asyncio.ensure_future(asyncio.to_thread(best_texts))
    await bridge.serve(search)
    return _with_texts(drafts, search.result())


class _Bridge:
    """gepa is synchronous, so it runs in a thread, and its runs and requests are made on the event loop."""

    def __init__(self) -> None:
        self.problem: BaseException | None = None
        self._loop = asyncio.get_running_loop()
        self._current: Future[Any] | None = None

    def wait(self, work: Coroutine[Any, Any, T]) -> T:
        if self.problem:
            work.close()
            raise self.problem
        self._current = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            result: T = self._current.result()
        except Exception as error:
            self.problem = error  # gepa would take a spent budget for one bad proposal, and go on.
            raise
        return result

    async def serve(self, search: "asyncio.Future[Any]") -> None:
        try:
            await asyncio.wait([search])
        except asyncio.CancelledError:
            self.problem = InterruptedError()
            if self._current:
                self._current.cancel()
            await asyncio.gather(search, return_exceptions=True)
            raise
        if self.problem:
            search.exception()
            raise self.problem


class _Adapter:
    propose_new_texts = None

    def __init__(self, drafts: Drafts, run: Callable[[Sequence[Task], Drafts], list[Run]]) -> None:
        self._drafts = drafts
        self._run = run

    def evaluate(self, batch: list[Task], candidate: dict[str, str], capture_traces: bool = False) -> Any:
        from gepa.core.adapter import EvaluationBatch

        runs = self._run(batch, _with_texts(self._drafts, candidate))
        records = [
            {"Task": task.prompt[:4000], "Answer": run.answer, "Grade": f"{run.status}. {run.reason}"}
            for task, run in zip(batch, runs, strict=True)
        ]
        return EvaluationBatch([run.answer for run in runs], [run.points for run in runs], records)

    def make_reflective_dataset(self, candidate: dict[str, str], batch: Any, components: list[str]) -> dict[str, Any]:
        return dict.fromkeys(components, batch.trajectories)


class _Silence:
    def log(self, message: str) -> None:
        """gepa would print it over the screen."""


def _is_prose(edit: Edit) -> bool:
    return edit.lesson.kind in ("prompt_note", "memory") and not edit.is_deletion


def _with_texts(drafts: Drafts, texts: Mapping[str, str]) -> Drafts:
    def reworded(edit: Edit, text: str) -> Edit:
        is_usable = 0 < len(text.strip()) <= LONGEST_LESSON
        return replace(edit, lesson=replace(edit.lesson, content=text.strip())) if is_usable else edit

    return tuple(reworded(each, texts.get(str(place), "")) for place, each in enumerate(drafts))
