from typing import get_args

import pytest

from prime_tui.api import Approve, Compact, KillJob, Refine, RestartKernel, RunShell, SetModel, UsageError
from prime_tui.api.slash_changes import Change
from prime_tui.api.slash_commands import COMMANDS, ScreenAction, ScreenCommand, parse, parse_for_inbox


@pytest.mark.parametrize(
    ("line", "meaning"),
    [
        ("fix the build", None),
        ("/tmp is full", None),
        ("/etc/hosts", None),
        ("/skill:tidy now", None),
        ("!ls -l ", RunShell("ls -l")),
        ("/compact keep\nthe plan", Compact("keep\nthe plan")),
        ("/refine --global be brief", Refine("be brief", "global")),
        ("/allow all", Approve("allow_all")),
        ("/deny too sly", Approve("deny", "too sly")),
        ("/kernel restart", RestartKernel()),
        ("/jobs kill 3", KillJob(3)),
        ("/jobs", ScreenCommand("jobs")),
        ("/model a/b", SetModel("a/b")),
        ("/model", ScreenCommand("model")),
        ("/diff all", ScreenCommand("diff", "all")),
        ("/goal budget 5m", Change("goal budget", "5m")),
        ("/goal budget the trip", Change("set goal", "budget the trip")),
        ("/heartbeat pause", Change("pause heartbeats")),
    ],
)
def test_a_line_has_one_meaning(line, meaning):
    assert parse(line) == meaning


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("/modle", "Did you mean /model?"),
        ("/stop now", "Write it as /stop"),
        ("/btw", "Write it as /btw QUESTION"),
        ("/kernel", "Write it as /kernel restart"),
        ("/undo everything", "Write it as /undo, or /undo merge"),
        ("/jobs kill", "Write it as /jobs, or /jobs kill ID"),
    ],
)
def test_a_wrong_line_is_told_how_to_write_it(line, message):
    with pytest.raises(UsageError) as refusal:
        parse(line)
    assert str(refusal.value).endswith(message)


@pytest.mark.parametrize("line", ["/help", "/model", "/goal pause"])
async def test_only_an_inbox_command_can_be_stored(line, session):
    with pytest.raises(UsageError, match="cannot be sent or queued"):
        await parse_for_inbox(session, line)


def test_every_action_of_the_screen_can_be_typed():
    lines = [f"/{name}" for name, each in COMMANDS.items() if not each.needs_argument]
    parsed = map(parse, [*lines, "/goal edit", "/heartbeat clear"])
    assert {each.action for each in parsed if isinstance(each, ScreenCommand)} == set(get_args(ScreenAction))
