"""What the rows of the Agents View say, and which of them a query lists."""

import pytest

from prime_tui.core import commands
from prime_tui.core.events import RunEnded
from prime_tui.store.agent_list import AgentQuery, read_agent_list
from prime_tui.support.summaries import plain_sentence
from prime_tui.ui.widgets.agent_rows import activity_of, glyph_of


@pytest.fixture
def tree(world):
    """The root has three children, and "busy" has one of its own. All are running."""
    world.prompt(world.root)
    ids = {name: world.spawn(world.root, name) for name in ("fine", "flaky", "busy")}
    ids["deep"] = world.spawn(ids["busy"], "deep")
    world.attend_to_all()
    return ids


def listed(world, **query):
    return {row.info.name: row for row in read_agent_list(world.db, AgentQuery(**query)).rows}


def test_a_parent_shows_the_worst_state_below_it(world, tree):
    world.end(tree["flaky"], RunEnded("failed", "Refused."))
    root = listed(world)["root"]
    assert (glyph_of(root)[0], activity_of(root)) == ("✗", "↓ flaky: Refused.")
    world.ask(tree["deep"])
    root = listed(world)["root"]
    assert (glyph_of(root)[0], root.below.info.name, root.below.count) == ("?", "deep", 2)
    assert glyph_of(listed(world, unfolded=True)["root"])[0] == "●"


@pytest.mark.parametrize(
    ("wanted", "names"),
    [
        ("needs you", ["deep", "flaky"]),
        ("asking", ["deep"]),
        ("running", ["root", "busy"]),
        ("failed", ["flaky"]),
        ("done", ["fine"]),
        ("unread", ["flaky", "fine"]),
        ("blocked", []),
    ],
)
def test_a_filter_finds_agents_at_every_depth_and_the_worst_first(world, tree, wanted, names):
    world.end(tree["fine"])
    world.end(tree["flaky"], RunEnded("failed", "Refused."))
    world.ask(tree["deep"])
    assert list(listed(world, filter=wanted)) == names


def test_a_child_that_had_finished_keeps_its_summary_when_its_tree_is_stopped(world, tree):
    world.end(tree["fine"])
    world.send(world.root, commands.Stop())
    world.attend_to_all()
    rows = listed(world, parent_id=world.root)
    assert (activity_of(rows["fine"]), activity_of(rows["flaky"])) == ("stopped · It is done.", "stopped")


def test_an_archived_agent_is_listed_only_while_it_runs(world, tree):
    world.db.sessions.update(tree["fine"], is_archived=True)
    assert "fine" in listed(world, parent_id=world.root)
    world.end(tree["fine"])
    assert "fine" not in listed(world, parent_id=world.root)
    assert list(listed(world, filter="archived")) == ["fine"]
    world.prompt(tree["fine"])
    assert not listed(world, parent_id=world.root)["fine"].info.is_archived


def test_a_steer_shows_until_it_is_delivered_and_leaves_the_age_alone(world, tree):
    before = listed(world)["root"].info.state_since
    world.prompt(world.root)
    assert listed(world)["root"].steers == 1
    world.attend(world.root)
    root = listed(world)["root"]
    assert (root.steers, root.info.state_since) == (0, before)


@pytest.mark.parametrize(
    ("answer", "summary"),
    [
        ("## Summary\n\nRotated logs **keep** their `mode`. More below.", "Rotated logs keep their mode."),
        ("Done.\n\n- Updated [three pages](docs) today\n- and more", "Done. Updated three pages today"),
        ("```py\nprint(1)\n```", "print(1)"),
    ],
)
def test_a_summary_is_a_plain_sentence(answer, summary):
    assert plain_sentence(answer) == summary
