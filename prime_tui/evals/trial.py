"""Whether a refinement helps: the same tasks with and without it, in pairs."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from prime_tui.api import Client, Options
from prime_tui.api.harness import Harness
from prime_tui.core.lessons import ChangedTask, Trial
from prime_tui.evals import confidence_intervals
from prime_tui.evals.batch import Batch, Progress, no_progress
from prime_tui.evals.builtin_suite import find_suite
from prime_tui.evals.evaluation import means_by_task, total_cost
from prime_tui.evals.failures import Halt
from prime_tui.evals.results_file import Run
from prime_tui.evals.run_settings import Plan
from prime_tui.evals.single_run import PlannedRun
from prime_tui.support.errors import PrimeError, UsageError

FEWEST_TASKS = 6
"""With fewer, no result could be "better"."""
_OPTIONS, _PLAN = Options(), Plan()
_LEAST_SAVING = 0.05


class TrialStopped(PrimeError):
    """It has no verdict. Running it again goes on from the runs that were scored."""

    def __init__(self, halt: Halt) -> None:
        super().__init__(f"{halt.text} No verdict was stored.")
        self.exit_code = halt.exit_code


async def run_trial(
    client: Client,
    harness: Harness,
    refinement_id: int,
    tasks: Path,
    *,
    options: Options = _OPTIONS,
    plan: Plan = _PLAN,
    on_progress: Progress = no_progress,
) -> Trial:
    """Stores the verdict. The budgets in `options` are for all runs together. Cancelling it stops its trees."""
    if options.no_harness:
        raise UsageError("A trial compares lessons, so it cannot run with --no-harness.")
    suite = await asyncio.to_thread(find_suite, client.home, tasks)
    await harness.sync()
    without, with_it = await harness.trial_arms(refinement_id)
    name = f"r{refinement_id}"
    folder = plan.folder(client.home, suite, name)
    async with Batch.open(client, suite, replace(options, lessons=None), plan, folder) as batch:
        planned = [
            (batch.job(task, repeat, without, f"without-{name}"), batch.job(task, repeat, with_it, f"with-{name}"))
            for repeat in range(1, plan.repeats + 1)
            for task in suite.tasks
        ]
        pairs = await run_pairs(batch, planned, on_progress)
    trial = judge(pairs, str(suite.path))
    await harness.record_trial(refinement_id, trial)
    return trial


async def run_pairs(
    batch: Batch, planned: list[tuple[PlannedRun, PlannedRun]], on_progress: Progress
) -> list[tuple[Run, Run]]:
    """Those in which both runs were scored. Raises TrialStopped."""
    jobs = in_turns(planned)
    await batch.run(jobs, lambda: on_progress(sum(job.run.key in batch.ended for job in jobs), len(jobs)))
    if batch.halt:
        raise TrialStopped(batch.halt)
    ended = [(batch.ended[before.run.key], batch.ended[after.run.key]) for before, after in planned]
    if not (pairs := [pair for pair in ended if all(run.is_scored for run in pair)]):
        reason = next(run.reason for run in ended[0] if not run.is_scored)
        raise TrialStopped(Halt(f"No pair of runs could be scored. {reason}", 1))
    return pairs


def in_turns(planned: list[tuple[PlannedRun, PlannedRun]]) -> list[PlannedRun]:
    """The arms take turns to go first, so that neither gains from a warm cache or a provider's drift."""
    return [job for index, pair in enumerate(planned) for job in (pair[::-1] if index % 2 else pair)]


def judge(pairs: list[tuple[Run, Run]], tasks: str) -> Trial:
    """Each pair is a run without the refinement and one with it. It can win by scoring more, or by costing less."""
    changes = means_by_task((old, new.points - old.points) for old, new in pairs)
    change = confidence_intervals.difference(changes)
    before, after = total_cost([old for old, _ in pairs]), total_cost([new for _, new in pairs])
    price = _tokens if not before or after is None else _dollars
    share = sum(price(new) for _, new in pairs) / (sum(price(old) for old, _ in pairs) or 1) - 1
    is_better = change.low > 0 or (change.value >= 0 and share <= -_LEAST_SAVING and _is_cheaper(pairs, price))
    means = tuple(fmean(means_by_task((run, run.points) for run in arm)) for arm in zip(*pairs, strict=True))
    return Trial(
        verdict="better" if is_better else "worse" if change.high < 0 else "not shown",
        tasks=tasks,
        pairs=len(pairs),
        difference=change.value,
        low=change.low,
        high=change.high,
        token_change=fmean(new.tokens - old.tokens for old, new in pairs),
        cost_change=None if before is None or after is None else (after - before) / len(pairs),
        time=time.time(),
        passed=(sum(old.has_passed for old, _ in pairs), sum(new.has_passed for _, new in pairs)),
        scores=means if any(0 < run.points < 1 for pair in pairs for run in pair) else (),
        cost_share=share,
        changed=tuple(
            ChangedTask(old.task, new.has_passed, old.session, new.session)
            for old, new in pairs
            if old.has_passed != new.has_passed
        ),
    )


def _is_cheaper(pairs: list[tuple[Run, Run]], price: Callable[[Run], float]) -> bool:
    """Only tasks that pass both ways count, since giving up early is cheap too."""

    def wins(old: float, new: float) -> int:
        return (new <= old * (1 - _LEAST_SAVING)) - (old <= new * (1 - _LEAST_SAVING))

    solved = means_by_task((a, wins(price(a), price(b))) for a, b in pairs if a.has_passed and b.has_passed)
    return bool(solved) and confidence_intervals.difference(solved).low > 0


def _tokens(run: Run) -> float:
    return run.tokens


def _dollars(run: Run) -> float:
    return run.cost or 0
