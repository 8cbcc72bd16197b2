"""From the main command's arguments to a session and its first prompt."""

import argparse
import os
from dataclasses import fields, replace
from pathlib import Path

from prime_tui.api import Client, Options, Session
from prime_tui.cli.arguments.parser import AUTONOMY_LIMITS
from prime_tui.support.errors import UsageError
from prime_tui.support.paths import absolute


def options_from(arguments: argparse.Namespace) -> Options:
    """An option and its flag have the same name. Those that the command does not take keep their defaults."""
    given = {each.name: getattr(arguments, each.name) for each in fields(Options) if each.name in arguments}
    python = str(absolute(arguments.python)) if "/" in (arguments.python or "") else arguments.python
    return replace(Options(**given), python=python)


async def open_session(client: Client, arguments: argparse.Namespace) -> Session:
    options, cwd = options_from(arguments), arguments.cwd or "."
    if arguments.latest and arguments.resume is not None:
        raise UsageError("Use -c or -r, not both.")
    is_new = not (arguments.latest or arguments.resume)
    if is_new and arguments.goal_token_budget is not None and arguments.goal is None:
        raise UsageError("--goal-token-budget needs --goal, or a session that has one.")
    if arguments.resume is not None:
        return await client.resume(arguments.resume, options, arguments.cwd)
    if arguments.latest:
        return await client.resume((await client.latest(cwd)).id, options)
    return await client.create(cwd, options)


async def set_automation(session: Session, arguments: argparse.Namespace, *, has_prompt: bool) -> None:
    """The --autonomous and --goal flags. Without a prompt, a goal starts the work."""
    names = ("gates", "protect", *AUTONOMY_LIMITS)
    given = {name: value for name in names if (value := getattr(arguments, name)) is not None}
    if given or arguments.autonomous:
        await session.autonomy.turn_on(**given)
    if arguments.goal is not None:
        await session.goal.set(arguments.goal, arguments.goal_token_budget, starts=not has_prompt)
    elif arguments.goal_token_budget is not None:
        await session.goal.change(token_budget=arguments.goal_token_budget, starts=not has_prompt)


def first_prompt(arguments: argparse.Namespace) -> tuple[str, list[Path]]:
    """The prompt's text, and the files that its @arguments name."""
    files = [word for word in arguments.words if _is_file(word)]
    text = " ".join(word for word in [*arguments.words, *arguments.literal] if word not in files)
    return text, [absolute(word[1:]) for word in files]


def _is_file(word: str) -> bool:
    """A quoted sentence can start with a mention too."""
    return word.startswith("@") and len(word) > 1 and (len(word.split()) == 1 or os.path.exists(word[1:]))
