"""The flags that a session and an evaluation both take."""

import argparse

from prime_tui.core.config import Limits
from prime_tui.core.thinking import THINKING_LEVELS, thinking_level
from prime_tui.support.quantities import parse_amount


def add_agent_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", metavar="PROVIDER/ID", help="the model to use")
    add("--thinking", type=thinking_level, metavar="LEVEL", help=", ".join(THINKING_LEVELS))
    add("--python", metavar="PATH", help="the kernel's interpreter")
    add("--append-system-prompt", metavar="TEXT", help="add this to the system prompt of every agent in the tree")
    add("--max-depth", type=whole_number, metavar="N", help=f"how deep children may nest ({Limits.max_depth})")
    add("--max-agents", type=whole_number, metavar="N", help=f"how many agents a tree may have ({Limits.max_agents})")


def whole_number(word: str) -> int:
    if (amount := parse_amount(word)) % 1:
        raise argparse.ArgumentTypeError(f"must be a whole number, not {word}")
    return int(amount)
