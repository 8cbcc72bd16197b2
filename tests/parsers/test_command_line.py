"""Telling a prompt from a command that has an option before it."""

import shlex

import pytest

from prime_tui.cli.arguments.parser import parse
from prime_tui.support.errors import UsageError


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("--cwd . send alpha carry on", "send"),
        ("--cwd=. send alpha carry on --follow-up", "send"),
        ("--follow-up send alpha carry on", "send"),
        ("-c send alpha carry on --model a/b", "send"),
        ("--name send send alpha -- carry on", "send"),
        ("--cwd . list", "list"),
        ("--json list", "list"),
        ("--sandbox search the frozen clock", "search"),
        ("--cwd . schedule add alpha every 1h -- look again", "schedule"),
        ("--cwd . harness approve r1 r2 r3", "harness"),
        ("--cwd . harness add memory --title a --content b", "harness"),
        ("--model a/b eval tasks.jsonl --repeats 3", "eval"),
    ],
)
def test_a_command_after_an_option_is_refused(line, name):
    with pytest.raises(UsageError, match=f"`{name}` is a command, and a command comes first"):
        parse(shlex.split(line))


@pytest.mark.parametrize(
    ("line", "prompt"),
    [
        ("merge the two configs", "merge the two configs"),
        ("--cwd . list the failing tests", "list the failing tests"),
        ("--cwd . schedule a release for Monday", "schedule a release for Monday"),
        ("--cwd . 'send alpha carry on'", "send alpha carry on"),
        ("--cwd . -- send alpha carry on", "send alpha carry on"),
        ("--cwd . please send alpha carry on", "please send alpha carry on"),
        ("--name send alpha should carry on", "alpha should carry on"),
        ("-p send alpha carry on", "send alpha carry on"),
        ("--mode json send alpha carry on", "send alpha carry on"),
    ],
)
def test_other_words_are_a_prompt(line, prompt):
    arguments = parse(shlex.split(line))
    assert (arguments.command, " ".join([*arguments.words, *arguments.literal])) == (None, prompt)
