"""Chooses the front end, and turns every failure into one line and an exit status."""

import argparse
import asyncio
import importlib
import io
import logging
import sys

from prime_tui.cli.arguments import parser as grammar
from prime_tui.cli.arguments.subcommands import SUBCOMMANDS
from prime_tui.cli.detaching import Terminal
from prime_tui.support.errors import PrimeError, UsageError
from prime_tui.support.logs import start_log
from prime_tui.support.paths import Home
from prime_tui.support.text import one_line

log = logging.getLogger(__name__)


def run(words: list[str]) -> int:
    home = Home.locate()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        arguments = grammar.parse(words)
        start_log(home)
        if _is_prompt_after_all(home, arguments):
            arguments = grammar.parse_prompt(words)
        return _dispatch(home, arguments)
    except BrokenPipeError:
        raise
    except PrimeError as error:
        problem = error
    except Exception as error:
        log.exception("Unexpected failure")
        problem = PrimeError(f"Something went wrong inside prime-tui ({error!r:.200}). Details: {home.log_file}")
    print(f"prime-tui: {one_line(str(problem), 2000)}", file=sys.stderr)
    is_usage = isinstance(problem, UsageError)
    if grammar.asks_for_json(words):
        from prime_tui.cli.headless_output import print_failure

        print_failure("misconfigured" if is_usage else "failed", str(problem))
    return 2 if is_usage else 1


def _is_prompt_after_all(home: Home, arguments: argparse.Namespace) -> bool:
    """`answer the question` has the shape of a command, so only the store can tell."""
    if not (
        arguments.command in SUBCOMMANDS and SUBCOMMANDS[arguments.command].may_be_prompt and "session" in arguments
    ):
        return False
    from prime_tui.cli.commands.inbox import is_a_session

    return not asyncio.run(is_a_session(home, arguments.session))


def _dispatch(home: Home, arguments: argparse.Namespace) -> int:
    if arguments.handler:
        module, function = arguments.handler.split(".")
        handler = getattr(importlib.import_module(f"prime_tui.cli.commands.{module}"), function)
        return int(asyncio.run(handler(home, arguments)))
    if arguments.command is None and arguments.version:
        from importlib.metadata import version

        print(f"prime-tui {version('prime-tui')}")
        return 0
    if arguments.command is None and arguments.mode == "acp":
        from prime_tui.cli.acp import run_acp

        return run_acp(home, arguments)
    if arguments.command is None and (arguments.print or arguments.mode):
        from prime_tui.cli.headless import run_headless

        return run_headless(home, arguments)
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UsageError("The screen needs a terminal. In a script or a pipe, use -p.")
    terminal = Terminal.take()  # Before the imports below, so that the stub stays small.
    from prime_tui.cli.interactive import run_interactive

    return run_interactive(home, arguments, terminal)
