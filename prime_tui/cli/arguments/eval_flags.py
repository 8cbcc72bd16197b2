"""The grammar of `eval`, and of `harness trial`, `learn` and `tasks`."""

import argparse

from prime_tui.cli.arguments.agent_flags import add_agent_arguments, whole_number
from prime_tui.support.errors import UsageError
from prime_tui.support.quantities import parse_amount, parse_duration


def add_eval_arguments(parser: argparse.ArgumentParser) -> None:
    add_trial_arguments(parser)
    add = parser.add_argument
    harness = parser.add_mutually_exclusive_group().add_argument
    harness("--no-harness", action="store_true", help="use nothing that was learned, and learn nothing")
    harness("--learn", action="store_true", help="run in order, and give each task what those before it learned")
    add("--versus", metavar="FLAGS", help="compare, in pairs, with these flags added, as in --versus='--model a/b'")
    add("--trajectories", action="store_true", help="write each run in ATIF, with its score")
    add("--size", type=count, metavar="N", help="for builtin: the characters in each long context (200k)")
    add("--seed", type=int, metavar="N", help="for builtin: other long contexts (0)")


def add_versus_arguments(parser: argparse.ArgumentParser) -> None:
    """What the second configuration of a comparison can change."""
    add_agent_arguments(parser)
    parser.add_argument("--no-harness", action="store_true")


def add_learn_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tasks", metavar="TASKS", nargs="?", help="a JSON Lines file; by default, past work")
    parser.add_argument("--remove", metavar="ID", help="only test whether this lesson, such as e7, is needed")
    parser.set_defaults(out=None)
    _add_past_work_flags(parser)
    _add_run_flags(parser)
    parser.add_argument("--fresh", action="store_true", help="abandon a study that was cut short, rather than resume")


def add_tasks_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", metavar="FILE")
    parser.add_argument("--check-timeout", type=seconds, metavar="TIME", help="for one check command (2m)")
    _add_past_work_flags(parser)


def add_trial_arguments(parser: argparse.ArgumentParser) -> None:
    """After its ID."""
    add = parser.add_argument
    add("tasks", metavar="TASKS", help="a JSON Lines file, or `builtin`")
    _add_run_flags(parser)
    add("-o", "--out", metavar="DIR", help="the folder for the results; by default one in the data folder")
    add("--fresh", action="store_true", help="discard that folder's earlier results, rather than resume")


def _add_past_work_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--check", metavar="CMD", help="a command to try as the check of every past prompt")
    parser.add_argument("--yes", action="store_true", help="do not ask, even where there is no sandbox")


def _add_run_flags(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(no_harness=False, learn=False)
    add = parser.add_argument
    add("--repeats", "--repeat", type=count, metavar="N", help="runs of each task (1)")
    add("-j", "--parallel", "--jobs", type=count, metavar="N", help="runs at once (4)")
    add("--budget-tokens", type=count, metavar="N", help="for all runs together, as in 500k or 2m")
    add("--budget-usd", type=parse_amount, metavar="X", help="for all runs together")
    add("--run-tokens", type=count, metavar="N", help="for one run (500k)")
    add("--run-timeout", type=seconds, metavar="TIME", help="for one run (10m)")
    add("--check-timeout", type=seconds, metavar="TIME", help="for one check command (2m)")
    add_agent_arguments(parser)
    add("--json", action="store_true", help="print JSON")


def count(word: str) -> int:
    if (amount := whole_number(word)) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number above zero, not {word}")
    return amount


def seconds(word: str) -> float:
    if not (length := parse_duration(word)):
        raise UsageError(f"A timeout must be above zero, not {word}.")
    return length
