"""`prime-tui eval` and `prime-tui harness trial`."""

import argparse
import asyncio
import sys
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any

from prime_tui.api import Client
from prime_tui.cli.arguments.parser import parse_versus
from prime_tui.cli.output import print_json, print_table, say
from prime_tui.cli.session_from_flags import options_from
from prime_tui.cli.signals import until_signalled
from prime_tui.core.lessons import Reference
from prime_tui.evals import html_report
from prime_tui.evals.batch import Batch
from prime_tui.evals.builtin_suite import find_suite
from prime_tui.evals.comparison import Comparer, Comparison
from prime_tui.evals.evaluation import Summary, cost_label, result_label, run_evaluation, summarise
from prime_tui.evals.failures import Halt
from prime_tui.evals.run_settings import Plan, configure
from prime_tui.evals.trajectories import write_trajectories
from prime_tui.evals.trial import TrialStopped, run_trial
from prime_tui.evals.workspace import REPORT_FILE, RESULTS_FILE, TRAJECTORIES_FOLDER
from prime_tui.support.codec import to_plain
from prime_tui.support.errors import UsageError
from prime_tui.support.paths import Home, absolute, write_private
from prime_tui.support.text import one_line, plural

_BAR_WIDTH = 30


async def evaluate(home: Home, arguments: argparse.Namespace) -> int:
    suite, plan = find_suite(home, Path(arguments.tasks), arguments.seed, arguments.size), plan_from(arguments)
    folder = plan.folder(home, suite, "eval")
    versus = None if arguments.versus is None else parse_versus(arguments)
    if versus and plan.learns:
        raise UsageError("--learn runs tasks in order, so it cannot be used with --versus, which runs them in pairs.")
    async with Client.open(home) as client:
        harness = client.harness()
        await harness.sync()
        lessons = () if arguments.no_harness else tuple(each.id for each in await harness.entries())
        async with Batch.open(client, suite, options_from(arguments), plan, folder) as batch:
            second = versus and await configure(client, options_from(versus), plan)
            comparer = Comparer(batch, second, lessons, arguments.versus) if second else None
            with _Bar() as bar:
                work = comparer.run(bar.show) if comparer else run_evaluation(batch, lessons, bar.show)
                halt = await _unless_halted(work) or batch.halt
            summary, comparison = summarise(batch), comparer.compare() if comparer else None
            write_private(folder / REPORT_FILE, html_report.render(summary, comparison))
            if arguments.trajectories:
                await write_trajectories(client, batch.ended.values(), folder / TRAJECTORIES_FOLDER)
    summaries = [summary, comparison.summary] if comparison else [summary]
    exit_code = halt.exit_code if halt else int(any(each.errors + each.unfinished for each in summaries))
    files = {"report": str(folder / REPORT_FILE), "results": str(folder / RESULTS_FILE)}
    files |= {"trajectories": str(folder / TRAJECTORIES_FOLDER)} if arguments.trajectories else {}
    if arguments.json:
        more = {"versus": comparison.summary, "comparison": comparison.result} if comparison else {}
        print_json(to_plain(summary) | to_plain(more) | files | {"stopped": halt and halt.text, "exit_code": exit_code})
    else:
        _print_results(summary, comparison, files)
    if exit_code:
        say(f"prime-tui: {one_line(halt.text, 2000)}" if halt else "The same command tries the unscored runs again.")
    return exit_code


async def trial(home: Home, arguments: argparse.Namespace) -> int:
    reference, bar = Reference.parse(arguments.id), _Bar()
    if reference.is_entry or reference.part is not None:
        raise UsageError(f"A trial is of a whole refinement, such as r12, not of {arguments.id}. See `harness log`.")

    async def work(client: Client) -> None:
        harness, tasks = client.harness(), Path(arguments.tasks)
        options, plan = options_from(arguments), plan_from(arguments)
        with bar:
            verdict = await run_trial(
                client, harness, reference.number, tasks, options=options, plan=plan, on_progress=bar.show
            )
        if dropped := bar.total // 2 - verdict.pairs:
            say(f"Left out {plural(dropped, 'pair')} with a run that was not scored. The same command tries again.")
        if arguments.json:
            print_json({"id": f"r{reference.number}"} | to_plain(verdict))
        else:
            print(f"r{reference.number} {verdict}")

    return await run_resumable(home, work)


async def run_resumable(home: Home, work: Callable[[Client], Coroutine[Any, Any, None]]) -> int:
    """Returns the exit code. If a signal or a limit stops the work, it says why."""
    async with Client.open(home) as client:
        try:
            halt = await _unless_halted(work(client))
        except TrialStopped as stop:
            halt = Halt(str(stop), stop.exit_code)
    if halt:
        say(f"prime-tui: {one_line(halt.text, 2000)}")
    return halt.exit_code if halt else 0


def plan_from(arguments: argparse.Namespace) -> Plan:
    default = Plan()
    return Plan(
        repeats=arguments.repeats or default.repeats,
        parallel=arguments.parallel or default.parallel,
        run_tokens=arguments.run_tokens or default.run_tokens,
        run_seconds=arguments.run_timeout or default.run_seconds,
        check_seconds=arguments.check_timeout or default.check_seconds,
        learns=arguments.learn,
        is_fresh=arguments.fresh,
        out=absolute(arguments.out) if arguments.out else None,
    )


async def _unless_halted(work: Coroutine[Any, Any, None]) -> Halt | None:
    task = asyncio.create_task(work)
    if status := await until_signalled(task):
        return Halt("Interrupted. The same command goes on from here.", status)
    task.result()
    return None


def _print_results(summary: Summary, comparison: Comparison | None, files: dict[str, str]) -> None:
    lines = [(name.capitalize(), path) for name, path in files.items() if name != "results"]
    if comparison:
        for title, each in (("A", summary), (f"B: with {comparison.flags}", comparison.summary)):
            print(one_line(title))
            _print_summary(each, [])
            print()
        _print_lines([*comparison.lines, *lines])
    else:
        _print_summary(summary, lines)


def _print_summary(summary: Summary, more: list[tuple[str, str]]) -> None:
    rows = [
        (one_line(r.task, 30), result_label(r), f"{r.tokens:,}", cost_label(r.cost), r.session, one_line(r.reason, 70))
        for r in summary.runs
    ]
    if rows:
        print_table(("TASK", "RESULT", "TOKENS", "COST", "SESSION", "WHY"), rows)
        print()
    _print_lines([*summary.lines, *more])


def _print_lines(lines: list[tuple[str, str]]) -> None:
    for name, value in lines:
        print(f"{name:<13}{value}")


class _Bar:
    """Redrawn in a terminal. In a log, one line for each step."""

    def __init__(self) -> None:
        self.total = 0
        self._done: int | None = None
        self._is_redrawn = sys.stderr.isatty()

    def __enter__(self) -> "_Bar":
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_redrawn and self._done is not None:
            say("")

    def show(self, done: int, total: int) -> None:
        if done != self._done:
            self._done, self.total = done, total
            line = f"[{'#' * (_BAR_WIDTH * done // total):-<{_BAR_WIDTH}}] {done}/{total} runs"
            sys.stderr.write(f"\r{line}" if self._is_redrawn else f"{line}\n")
            sys.stderr.flush()
