"""The grammar of `eval` and `harness trial`."""

import argparse


def add_eval_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tasks", metavar="TASKS")


def add_trial_arguments(parser: argparse.ArgumentParser) -> None:
    """After its ID."""
    parser.add_argument("tasks", metavar="TASKS")
