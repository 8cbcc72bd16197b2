from dataclasses import replace

import pytest

from prime_tui.core import commands
from prime_tui.core.events import ChildEnded, RunEnded
from prime_tui.runtime.goals import goal_state
from prime_tui.runtime.state import attention, lifecycle, user_input

FAILED = RunEnded("failed", "The provider refused.")


@pytest.fixture
def root(world):
    """It is running."""
    world.prompt(world.root)
    world.attend_to_all()
    return world.root


@pytest.fixture
def child(world, root):
    """It is running too."""
    child = world.spawn(root, "helper")
    world.attend_to_all()
    return child


def block_goal(world, agent):
    goal = goal_state.set_goal(world.db, world.info(agent), "Ship it.", 1000)
    world.db.goals.save(agent, replace(goal, status="blocked", why="goal blocked: which key?"))
    world.end(agent)


def test_each_reason_to_need_the_user_stands_alone(world, root):
    world.ask(root)
    world.spend_budget()
    assert (world.kinds(root), world.info(root).needs_user) == (["approval", "budget"], "approve: 6 * 7")
    world.raise_budget()
    assert world.kinds(root) == ["approval"]
    world.spend_budget()
    world.end(root, FAILED)
    assert (world.kinds(root), world.info(root).needs_user) == (["failed", "budget"], FAILED.text)


@pytest.mark.parametrize(
    ("outcome", "kinds"),
    [
        ("done", []),
        ("interrupted", []),
        ("failed", ["failed"]),
        ("misconfigured", ["failed"]),
        ("limit", ["limit"]),
        ("gate_failed", ["blocked"]),
    ],
)
def test_a_bad_end_needs_the_user_until_the_next_run(world, root, outcome, kinds):
    world.end(root, RunEnded(outcome, "why"))
    assert world.kinds(root) == kinds
    world.prompt(root)
    world.attend_to_all()
    assert (world.info(root).state, world.kinds(root)) == ("running", [])


def test_a_failed_child_is_for_its_parent_and_an_interrupted_one_for_the_user(world, root, child):
    world.send(child, commands.Interrupt())
    world.attend(child)
    assert world.kinds(child) == ["interrupted"]
    world.prompt(child)
    world.attend(child)
    world.end(child, FAILED)
    assert world.kinds(child) == []
    assert [each.body for each in world.db.inbox.pending(root)] == [ChildEnded(child, "helper", "failed", FAILED.text)]


def test_stopping_an_interrupted_child_settles_it(world, root, child):
    world.send(child, commands.Interrupt())
    world.attend(child)
    world.send(root, commands.Stop())
    assert world.kinds(child) == []


def test_a_child_that_begins_under_a_spent_budget_does_not_go_on_asking(world, root):
    world.spend_budget()
    child = world.spawn(root, "late")
    world.attend_to_all()
    world.raise_budget()
    assert (world.kinds(root), world.kinds(child)) == ([], [])


@pytest.mark.parametrize("settle", [goal_state.resume, goal_state.pause, goal_state.clear])
def test_changing_a_blocked_goal_settles_it_and_nothing_else(world, root, settle):
    block_goal(world, root)
    world.spend_budget()
    assert world.kinds(root) == ["budget", "blocked"]
    settle(world.db, world.info(root))
    assert world.kinds(root) == ["budget"]


def test_a_rewind_settles_a_failure_but_not_the_budget(world, root):
    world.spend_budget()
    world.end(root, FAILED)
    attention.start_afresh(world.db, root)
    assert world.kinds(root) == ["budget"]


def test_a_new_owner_drops_the_approval_that_the_last_one_waited_for(world, root):
    world.ask(root)
    attention.owner_declined(world.db, root, "No key.")
    lifecycle.load(world.db, root)
    assert world.kinds(root) == []


@pytest.mark.parametrize("arrival", ["at once", "in its turn", "moved up"])
@pytest.mark.parametrize(("command", "paused"), [(commands.Stop(), "stopped"), (commands.Interrupt(), None)])
def test_a_command_means_the_same_however_it_arrives(world, root, child, arrival, command, paused):
    world.send(root, command, "control" if arrival == "at once" else "later")
    if arrival == "moved up":
        user_input.retype(world.db, world.db.inbox.pending(root)[0])
    elif arrival == "in its turn":
        world.end(root)
    world.attend_to_all()
    assert [(world.info(each).state, world.info(each).paused) for each in (root, child)] == [
        ("idle", paused),
        ("idle" if paused else "running", paused),
    ]
    assert world.info(root).queue_held
