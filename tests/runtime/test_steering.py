import pytest

from prime_tui.api import Client
from prime_tui.core.commands import RunShell, SetModel
from prime_tui.core.events import CellResult, RunEnded, UserMessage
from prime_tui.support.errors import UsageError
from tests.support import Fail, Gate, Say, bodies, cell, until

HELD_CELL = "import os, time\nopen('started', 'w').close()\nwhile not os.path.exists('go'): time.sleep(0.01)"


async def queue_of(session):
    return [(item.lane, getattr(item.body, "text", str(item.body))) for item in (await session.view()).queue]


@pytest.fixture
async def busy(session, model):
    """The agent is in the middle of a reply until the gate is opened."""
    model.will(Say("first answer", gate=(gate := Gate())))
    model.otherwise = lambda seen: f"re {seen.news}"
    await session.prompt("start")
    await until(gate.reached.is_set)
    return gate


async def test_a_steer_arrives_when_the_cell_ends_and_a_follow_up_when_the_run_does(session, model, project):
    model.will(cell(HELD_CELL, "print('skipped')"), cell("2"), "finished", "followed up")
    await session.prompt("start")
    await until((project / "started").exists)
    await session.prompt("afterwards", "follow_up")
    await session.prompt("turn left")
    assert await queue_of(session) == [("steer", "turn left"), ("later", "afterwards")]
    (project / "go").touch()
    assert (await session.result()).text == "followed up"
    assert model.requests[1].news.endswith("turn left")
    assert [seen.news for seen in model.requests[2:]] == ["2", "afterwards"]
    assert [result.status for result in await bodies(session, CellResult)] == ["ok", "skipped", "ok"]


async def test_a_steer_during_the_last_reply_is_answered_in_the_same_run(session, busy):
    await session.prompt("one more thing")
    busy.open()
    await session.result()
    assert await bodies(session, RunEnded) == [RunEnded("done", "re one more thing")]


async def test_queued_prompts_and_commands_run_one_at_a_time_in_order(session, model, busy):
    await session.prompt("a", "follow_up")
    await session.command(SetModel("resp/other"), queued=True)
    await session.command(RunShell("echo from the shell"), queued=True)
    await session.prompt("b", "follow_up")
    busy.open()
    await session.result()
    assert [seen.body["model"] for seen in model.requests] == ["main", "main", "other"]
    assert model.requests[1].news == "a"
    assert "from the shell" in model.last.news


async def test_an_interrupt_keeps_the_queue_until_the_user_lets_it_go(session, model, busy):
    await session.prompt("steered")
    await session.prompt("queued", "follow_up")
    await session.interrupt()
    assert (await session.result()).outcome == "interrupted"
    assert await queue_of(session) == [("steer", "steered"), ("later", "queued")]
    assert len(model.requests) == 1
    await session.carry_on()
    assert (await session.result()).text == "re queued"


async def test_a_prompt_straight_after_an_interrupt_is_not_interrupted(session, busy):
    await session.interrupt()
    await session.prompt("instead")
    assert (await session.result()).text.endswith("instead")
    assert [end.outcome for end in await bodies(session, RunEnded)] == ["interrupted", "done"]


async def test_a_failure_holds_the_queue_rather_than_spending_it(session, model, busy):
    await session.prompt("a", "follow_up")
    await session.prompt("b", "follow_up")
    model.will(Fail(403, "invalid"))
    busy.open()
    assert (await session.result()).outcome == "failed"
    assert await queue_of(session) == [("later", "b")]
    assert "invalid" in (await session.info()).needs_user


async def test_the_queue_can_be_edited_reordered_retyped_and_dropped(session, model, busy):
    for text in "abcd":
        await session.prompt(text, "follow_up")
    a, b, c, d = (item.id for item in (await session.view()).queue)
    await session.queue.edit(a, UserMessage("A"))
    await session.queue.move(c, -1)
    await session.queue.drop(b)
    await session.queue.retype(d)
    assert await queue_of(session) == [("steer", "d"), ("later", "A"), ("later", "c")]
    await session.queue.move(a, -1)
    assert await queue_of(session) == [("steer", "A"), ("steer", "d"), ("later", "c")]
    busy.open()
    await session.result()
    assert [seen.news for seen in model.requests[1:]] == ["A\n\nd", "c"]
    assert not await session.queue.edit(a, UserMessage("too late"))


async def test_the_queue_outlives_the_process(home, project, model):
    model.will(Say("never", gate=(gate := Gate())), "resumed", "later")
    async with Client.open(home) as client:
        session = await client.create(project)
        await session.prompt("start")
        await until(gate.reached.is_set)
        await session.prompt("queued", "follow_up")
    async with Client.open(home) as client:
        session = await client.resume("start")
        assert await queue_of(session) == [("later", "queued")]
        assert (await session.info()).state == "inactive"
        await session.carry_on()
        assert (await session.result()).text == "later"


async def test_a_model_that_cannot_work_is_refused_before_it_is_queued(session):
    with pytest.raises(UsageError, match="Did you mean chat"):
        await session.command(SetModel("caht/main"))
    with pytest.raises(UsageError, match="ANTHROPIC_API_KEY"):
        await session.command(SetModel("anthropic/claude"))


async def test_a_scripts_prompt_leaves_a_held_queue_alone(session, busy):
    await session.prompt("queued", "follow_up")
    await session.interrupt()
    await session.result()
    await session.prompt("from a script", releases_queue=False)
    assert (await session.result()).text.endswith("from a script")
    assert await queue_of(session) == [("later", "queued")]


async def test_ending_an_edit_does_not_lift_the_hold_of_an_interrupt(session, busy):
    await session.prompt("queued", "follow_up")
    await session.queue.hold_for_edit(True)
    await session.interrupt()
    await session.queue.hold_for_edit(False)
    assert (await session.result()).outcome == "interrupted"


async def test_changing_the_model_ends_a_retry_countdown(session, model):
    model.will(Fail(429, "Slow down", headers={"retry-after": "600"}), "from the other")
    await session.prompt("go")
    await until(lambda: model.requests)
    await session.command(SetModel("resp/other"))
    assert (await session.result()).text == "from the other"


async def test_a_model_that_repeats_one_cell_is_told_and_then_stopped(session, model, ask):
    model.otherwise = lambda _: cell("1")
    assert "same cell 8 times" in (await ask(session)).text
    assert ["same as before" in seen.news for seen in model.requests[:3]] == [False, False, True]


async def test_interrupt_and_send_goes_at_once_and_follow_ups_come_after(session, model, busy):
    await session.prompt("afterwards", "follow_up")
    await session.prompt("steered")
    await session.interrupt_and_send("now")
    assert (await session.result()).text == "re afterwards"
    assert [end.outcome for end in await bodies(session, RunEnded)] == ["interrupted", "done", "done"]
    assert model.requests[1].news.endswith("steered\n\nnow")


async def test_interrupt_and_send_to_an_idle_agent_only_sends(session, model):
    model.will("hello")
    await session.interrupt_and_send("now")
    await session.result()
    assert await bodies(session, RunEnded) == [RunEnded("done", "hello")]


async def test_a_goal_goes_on_after_interrupt_and_send(session, model):
    model.will(Say("first", gate=(first := Gate())), Say("second", gate=(second := Gate())))
    await session.goal.set("ship it")
    await until(first.reached.is_set)
    await session.interrupt_and_send("use the other branch")
    await until(second.reached.is_set)
    assert (await session.view()).automation.goal.status == "active"


@pytest.mark.parametrize("hold", ["interrupt", "stop", "failure"])
async def test_a_follow_up_joins_a_held_queue_and_is_held_too(session, model, busy, hold):
    await session.prompt("first", "follow_up")
    if hold == "failure":
        model.will(Fail(401, "Refused"))
        await session.interrupt_and_send("fail")
    else:
        await (session.interrupt() if hold == "interrupt" else session.tree.stop())
    await session.result()
    await session.prompt("second", "follow_up")
    await session.result()
    assert await queue_of(session) == [("later", "first"), ("later", "second")]
    await session.carry_on()
    assert (await session.result()).text == "re second"
