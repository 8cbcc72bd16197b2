"""The grammar of `convert` and `arc`."""

import argparse

from prime_tui.cli.arguments.agent_flags import add_agent_arguments
from prime_tui.cli.arguments.eval_flags import count, seconds
from prime_tui.support.quantities import parse_amount


def add_convert_arguments(parser: argparse.ArgumentParser, verb: str) -> None:
    add = parser.add_argument
    add("-o", "--out", metavar="DIR", required=True, help="a new folder for tasks.jsonl and its files")
    add("--limit", type=count, metavar="N", help="only the first N")
    if verb == "oolong":
        add("source", metavar="SOURCE", help="a data set such as oolongbench/oolong-synth, or a .jsonl file of rows")
        add("--subset", metavar="NAME", help="such as dnd, for oolong-real")
        add("--min-context", type=count, metavar="TOKENS", help="leave out shorter contexts")
        add("--max-context", type=count, metavar="TOKENS", help="leave out longer contexts")
    else:
        add("source", metavar="CHECKOUT", help="a clone of Aider-AI/polyglot-benchmark")
        add("--language", dest="languages", action="append", metavar="NAME", help="or all; repeatable (python)")


def add_arc_arguments(parser: argparse.ArgumentParser, verb: str) -> None:
    add = parser.add_argument
    add("--games", action="append", metavar="ID,ID", help="which ones (all)")
    add("--offline", metavar="DIR", help="play the games in this folder, rather than fetch the official ones")
    add("--max-actions", type=count, metavar="N", help="for one game (1,000)")
    add("--run-timeout", type=seconds, metavar="TIME", help="for one game (1h)")
    add("-j", "--parallel", type=count, metavar="N", help="games at once (4)")
    add("--budget-tokens", type=count, metavar="N", help="for all games together (2m for each)")
    add("--budget-usd", type=parse_amount, metavar="X", help="for all games together")
    add_agent_arguments(parser)
    add("--json", action="store_true", help="print JSON")
