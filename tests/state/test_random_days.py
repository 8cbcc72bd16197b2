"""Whatever a user and their agents do, in any order, all that waits for a person is shown and can be settled."""

import contextlib
import random
from collections import Counter
from dataclasses import replace

import pytest

from prime_tui.core import commands
from prime_tui.core.events import RunEnded
from prime_tui.runtime.goals import continuation, goal_state
from prime_tui.runtime.state import attention, lifecycle, outcomes, pending_work, user_input
from prime_tui.store.agent_list import AgentQuery, read_agent_list
from prime_tui.support.errors import UsageError
from tests.state.world import NOW

COMMANDS = [commands.Stop(), commands.Interrupt(), commands.Approve("allow"), commands.SetThinking("low")]
ENDS = [RunEnded("done", "ok"), RunEnded("done", "ok"), RunEnded("failed", "refused"), RunEnded("limit", "no", "share")]
ENDINGS = {"failed", "limit", "blocked", "interrupted"}


def user_acts(world, agent, rng):
    db, info = world.db, world.info(agent)

    def edit_queue():
        if queued := [each for each in db.inbox.pending(agent) if each.from_user and each.lane != "control"]:
            user_input.retype(db, rng.choice(queued))

    def change_goal():
        with contextlib.suppress(UsageError):
            rng.choice([goal_state.pause, goal_state.resume, goal_state.clear])(db, info)
            assert "blocked" not in world.kinds(agent), "The user has dealt with that goal."
            world.endings.pop(agent, None)
            if db.goals.active([agent]):
                carry_on(world, agent)

    def set_goal():
        goal_state.set_goal(db, info, "Ship it.", 1000)
        world.endings.pop(agent, None)
        carry_on(world, agent)

    def unpause():
        lifecycle.unpause(db, info)
        assert not info.paused or all(each.paused != "paused" for each in db.sessions.subtree(info))

    acts = [
        lambda: world.prompt(agent, rng.choice(["steer", "later"])),
        lambda: world.prompt(agent),
        lambda: world.send(agent, rng.choice(COMMANDS), rng.choice(["control", "later"])),
        rng.choice([lambda: lifecycle.pause(db, info), unpause, unpause]),
        lambda: carry_on(world, agent),
        world.raise_budget,
        edit_queue,
        change_goal,
        set_goal,
    ]
    rng.choice(acts)()


def agent_acts(world, agent, rng):
    db, info = world.db, world.info(agent)
    if info.state != "running" or info.paused or agent in world.asking:
        return

    def block_goal():
        if goal := db.goals.active([agent]).get(agent):
            db.goals.save(agent, replace(goal, status="blocked", why="goal blocked: which key?"))

    def spawn():
        if info.depth < 2 and len(world.agents()) < 5:
            world.spawn(agent, f"child-{len(world.agents())}")

    ends = [lambda: world.end(agent, rng.choice(ENDS))] * 2
    rng.choice([lambda: world.ask(agent), world.spend_budget, block_goal, spawn, *ends])()


def carry_on(world, agent):
    info = world.info(agent)
    user_input.carry_on(world.db, info)
    continuation.resume(world.db, info, NOW)


def check_what_is_shown(world):
    db, agents = world.db, world.agents()
    for agent in agents:
        info, kinds, goal = world.info(agent), set(world.kinds(agent)), db.goals.get(agent)
        if not info.paused:  # A stop takes the question away before the owner has ended the cell.
            assert (attention.awaited_approval(db, info) is not None) == (agent in world.asking)
        assert ("budget" in kinds) == (agent == world.root and db.trees.pause(world.root) is not None)
        assert len(kinds & ENDINGS) <= 1
        assert (info.needs_user is not None) == bool(kinds)
        assert info.state != "running" or not kinds & (ENDINGS - {"blocked"}), "That was the run before."
        assert "interrupted" not in kinds or info.owes_outcome, "Its parent no longer waits."
        if info.state == "running" or pending_work.has_input(db, info):
            continue
        ending = world.endings.get(agent)
        if agent == world.root and goal and goal.status == "blocked":
            assert kinds & ENDINGS, "Its goal is blocked."
        if agent == world.root and ending and ending.outcome not in ("done", "interrupted"):
            assert kinds & ENDINGS, "It has failed."
        waits_for_children = db.sessions.count_children(agent, owing=True)
        if info.owes_outcome and not (info.paused or waits_for_children or outcomes.is_ready_to_report(db, info)):
            assert kinds, "Its parent waits for it, and it will not go on by itself."
    listed = {row.info.id for row in read_agent_list(db, AgentQuery(filter="needs you")).rows}
    assert listed >= {agent for agent in agents if world.kinds(agent) and db.sessions.get(agent).updated}
    assert all(info.attention or info.is_unread or info.id == world.root for info in db.sessions.some(listed))


def stops_by_lane(world, agent):
    return Counter(each.lane for each in world.db.inbox.pending(agent) if isinstance(each.body, commands.Stop))


def check_stop(world, agent, before):
    """A stop that was sent at once, or has left the queue, holds the agent and all below it."""
    now = stops_by_lane(world, agent)
    if now["later"] < before["later"] or now["control"] > before["control"]:
        assert {each.paused for each in world.db.sessions.subtree(world.info(agent))} == {"stopped"}


def settle_what_is_shown(world):
    """The user answers only the rows, and unpauses what they paused. The agents then finish their work."""
    for _ in range(50):
        world.attend_to_all()
        is_moving = False
        for agent in world.agents():
            info = world.info(agent)
            for kind in world.kinds(agent):
                is_moving = True
                if kind == "approval":
                    world.send(agent, commands.Approve("allow"))
                elif kind == "budget":
                    world.raise_budget()
                elif info.state != "running" or kind == "blocked":
                    world.prompt(agent)
            if info.paused == "paused":
                is_moving = True
                lifecycle.unpause(world.db, info)
            elif info.state == "running" and agent not in world.asking:
                is_moving = True
                if goal := world.db.goals.active([agent]).get(agent):
                    goal_state.complete(world.db, info, goal)
                world.end(agent)
        if not is_moving:
            return
    pytest.fail("It never settled.")


@pytest.mark.parametrize("seeds", [range(start, start + 40) for start in (0, 40, 80)], ids=str)
def test_whatever_waits_for_a_person_is_shown_and_can_be_settled(new_world, seeds):
    seen = Counter()
    for seed in seeds:
        world, rng = new_world(), random.Random(seed)
        world.prompt(world.root)
        try:
            for _ in range(60):
                agent = rng.choice(sorted(world.agents(), key=lambda each: world.info(each).name))
                act = rng.choices([user_acts, agent_acts, lambda world, agent, _: world.attend(agent)], [2, 4, 4])[0]
                stops = stops_by_lane(world, agent)
                act(world, agent, rng)
                check_stop(world, agent, stops)
                check_what_is_shown(world)
                seen.update(kind for each in world.agents() for kind in world.kinds(each))
            settle_what_is_shown(world)
            assert [each for each in world.agents() if world.info(each).owes_outcome] == []
            assert world.db.trees.is_settled(world.root)
        except (AssertionError, pytest.fail.Exception) as error:
            error.add_note(f"Seed {seed}")
            raise
    assert seen.keys() >= {"approval", "budget", "failed", "limit", "blocked"}
