"""Running a suite, and summing up how it went."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

from prime_tui.evals import confidence_intervals
from prime_tui.evals.batch import Batch, Progress, no_progress
from prime_tui.evals.confidence_intervals import Estimate
from prime_tui.evals.results_file import Run
from prime_tui.evals.run_settings import Configuration
from prime_tui.support.text import dollars, plural


@dataclass(frozen=True, kw_only=True)
class Summary:
    suite: str
    model: str
    configuration: str
    pass_rate: Estimate | None
    score: Estimate | None
    """Both are None if no run was scored. They differ only where a run had partial credit."""
    tasks: int
    """Distinct, and with a scored run."""
    passed: int
    failed: int
    errors: int
    unfinished: int
    tokens: int
    cost: float | None
    """Both count every attempt, also those that were tried again."""
    runs: tuple[Run, ...]

    @property
    def lines(self) -> list[tuple[str, str]]:
        def worded(rate: Estimate | None) -> str:
            if rate is None:
                return "none: no run was scored"
            return f"{rate.value:.0%} (95% interval {rate.low:.0%} to {rate.high:.0%}, {plural(self.tasks, 'task')})"

        lines = [
            *([("Score", worded(self.score))] if self.score != self.pass_rate else []),
            ("Pass rate", worded(self.pass_rate)),
            ("Scored runs", f"{self.passed:,} passed, {self.failed:,} failed"),
            ("Not scored", f"{plural(self.errors, 'infrastructure failure')}, {self.unfinished:,} unfinished"),
            ("Tokens", f"{self.tokens:,}"),
            ("Cost", cost_label(self.cost)),
        ]
        return [*lines, ("Model", f"{self.model} (configuration {self.configuration})")]


async def run_evaluation(batch: Batch, lessons: tuple[int, ...], on_progress: Progress = no_progress) -> None:
    tasks, repeats = batch.suite.tasks, range(1, batch.plan.repeats + 1)

    def on_end() -> None:
        on_progress(len(batch.ended), len(tasks) * len(repeats))

    if not batch.plan.learns:
        await batch.run([batch.job(task, repeat, lessons, "eval") for repeat in repeats for task in tasks], on_end)
        return
    for repeat in repeats:
        known = lessons  # Each repeat starts over, or it could be told its own answers.
        for task in tasks:
            job = batch.job(task, repeat, known, "eval")
            await batch.run([job], on_end)
            if batch.halt:
                return
            if (run := batch.ended[job.run.key]).is_scored:
                known = run.lessons


def summarise(batch: Batch, configuration: Configuration | None = None) -> Summary:
    configuration = configuration or batch.configuration
    attempts = [run for run in batch.attempts if run.configuration == configuration.fingerprint]
    ended = (run for run in batch.ended.values() if run.configuration == configuration.fingerprint)
    order = {task.id: index for index, task in enumerate(batch.suite.tasks)}
    runs = sorted(ended, key=lambda run: (order[run.task], run.repeat))
    rates = means_by_task((run, run.has_passed) for run in runs if run.is_scored)
    scores = means_by_task((run, run.points) for run in runs if run.is_scored)
    passed, failed, errors = (sum(run.status == each for run in runs) for each in ("passed", "failed", "error"))
    return Summary(
        suite=batch.suite.name,
        model=configuration.options.model or "",
        configuration=configuration.fingerprint,
        pass_rate=confidence_intervals.pass_rate(rates) if rates else None,
        score=confidence_intervals.pass_rate(scores) if scores else None,
        tasks=len(rates),
        passed=passed,
        failed=failed,
        errors=errors,
        unfinished=len(order) * batch.plan.repeats - passed - failed - errors,
        tokens=sum(run.tokens for run in attempts),
        cost=total_cost(attempts),
        runs=tuple(runs),
    )


def means_by_task(values: Iterable[tuple[Run, float]]) -> list[float]:
    """A task that is in the file twice is still one task."""
    grouped = defaultdict(list)
    for run, value in values:
        grouped[run.content].append(value)
    return [fmean(each) for each in grouped.values()]


def total_cost(runs: list[Run]) -> float | None:
    return None if any(run.cost is None for run in runs) else sum(run.cost or 0 for run in runs)


def result_label(run: Run) -> str:
    return f"scored {run.points:.2f}" if 0 < run.points < 1 else run.status


def cost_label(cost: float | None) -> str:
    return "unknown" if cost is None else dollars(cost)
