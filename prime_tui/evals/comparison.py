"""Two configurations on the same tasks, in pairs."""

from dataclasses import dataclass

from prime_tui.core.lessons import Trial
from prime_tui.evals.batch import Batch, Progress, no_progress
from prime_tui.evals.evaluation import Summary, summarise
from prime_tui.evals.results_file import Run
from prime_tui.evals.run_settings import Configuration
from prime_tui.evals.trial import in_turns, judge
from prime_tui.support.text import plural


@dataclass(frozen=True)
class Comparison:
    flags: str
    """What the second configuration changes."""
    summary: Summary
    result: Trial | None
    """The second, less the first. None if no pair was scored."""
    pairs: tuple[tuple[Run, Run], ...]

    @property
    def lines(self) -> list[tuple[str, str]]:
        if (result := self.result) is None:
            return [("B against A", "unknown: no pair of runs was scored")]
        higher = sum(second.points > first.points for first, second in self.pairs)
        lower = sum(second.points < first.points for first, second in self.pairs)
        tied = len(self.pairs) - higher - lower
        return [
            ("B against A", str(result)),
            ("Pairs", f"B higher in {higher}, A higher in {lower}, {plural(tied, 'tie')}"),
        ]


class Comparer:
    def __init__(self, batch: Batch, second: Configuration, lessons: tuple[int, ...], flags: str) -> None:
        self._batch, self._second, self._flags = batch, second, flags
        batch.add(second)
        arms = [(batch.configuration, "eval"), (second, "versus")]
        planned = [
            [batch.job(task, repeat, () if arm.options.no_harness else lessons, label, (), arm) for arm, label in arms]
            for repeat in range(1, batch.plan.repeats + 1)
            for task in batch.suite.tasks
        ]
        self._planned = [(first, second) for first, second in planned]

    async def run(self, on_progress: Progress = no_progress) -> None:
        jobs = in_turns(self._planned)
        await self._batch.run(jobs, lambda: on_progress(len(self._batch.ended), len(jobs)))

    def compare(self) -> Comparison:
        """As far as it has come."""
        ended = self._batch.ended
        both = ((ended.get(first.run.key), ended.get(second.run.key)) for first, second in self._planned)
        pairs = [(first, second) for first, second in both if first and second and first.is_scored and second.is_scored]
        result = judge(pairs, str(self._batch.suite.path)) if pairs else None
        return Comparison(self._flags, summarise(self._batch, self._second), result, tuple(pairs))
