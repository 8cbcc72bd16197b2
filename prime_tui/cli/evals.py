"""`prime-tui eval` and `prime-tui harness trial`."""

import argparse

from prime_tui.paths import Home


async def evaluate(home: Home, arguments: argparse.Namespace) -> int:
    raise NotImplementedError


async def trial(home: Home, arguments: argparse.Namespace) -> int:
    raise NotImplementedError
