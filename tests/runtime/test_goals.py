import itertools

import pytest

from prime_tui.core.events import Compact, Note, Notice
from tests.support import Gate, Say, bodies, cell, until
from tests.support.agents import cast, name_of, requests_of, spawn
from tests.support.clock import ManualClock

COMPLETE = cell("await goal.complete()")


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr("prime_tui.runtime.goals.pacing.UNIT_SECONDS", 0.001)
    monkeypatch.setattr("prime_tui.runtime.jobs.feature._CHECK_SECONDS", 0.02)
    return ManualClock(1_800_000_000)


async def status(session):
    return (await session.view(limit=0)).automation.goal.status


async def is_idle(session):
    view = await session.view(limit=0)
    return view.info.state != "running" and view.info.last_words


async def test_it_goes_on_across_turns_a_compaction_and_a_restart(client, session, model):
    gate = Gate()
    model.will(
        cell("print('x' * 9000)"),
        "one",
        cell("await compact.run()"),
        "the notes",
        Say("lost", gate=gate),
        "two",
        COMPLETE,
        "met",
    )
    await session.goal.set("Port the parser to Rust.")
    await until(gate.reached.is_set)
    await client._owner.release(session.id)
    await session.attach()
    result = await session.result()
    assert (result.outcome, result.text, await status(session)) == ("done", "met", "completed")
    assert await bodies(session, Compact)
    assert "until it is met:\nPort the parser to Rust." in model.requests[-3].said


@pytest.mark.parametrize("step", ["I need your approval.", cell("await goal.get()")])
async def test_three_continuations_without_progress_block_it_until_the_user_answers(session, model, ask, step):
    steps = itertools.cycle([step, "Waiting."] if isinstance(step, Say) else [step])
    model.otherwise = lambda _: next(steps)
    await session.goal.set("Deploy.", starts=False)
    result = await ask(session)
    assert (result.outcome, result.exit_code) == ("blocked", 3)
    assert sum(each.topic == "continue" for each in await bodies(session, Note)) == 3
    assert "no progress" in (await session.info()).needs_user
    model.will("Thanks.", COMPLETE, "met")
    assert (await ask(session, "Approved.")).text == "met"


async def test_an_agent_sets_a_goal_and_blocks_it(session, model, ask):
    model.will(
        cell("await goal.create('Migrate.')"),
        cell("await goal.create('Other.')"),
        "ok",
        cell("await goal.block('which database?')"),
        "Asked.",
    )
    assert (await ask(session)).exit_code == 3
    assert "already have a goal" in model.last.results[1]
    assert (await session.info()).needs_user == "goal blocked: which database?"
    await session.goal.clear()
    assert (await session.info()).needs_user is None


@pytest.mark.parametrize("how", ["background=True", "detach=True"])
async def test_it_waits_for_a_job_and_asks_once_about_a_silent_one(session, model, project, clock, how):
    start = f"bash('sleep 600', service=True); bash('until [ -e go ]; do sleep 0.02; done', {how})"
    model.will(cell(start), "started", "It is fine.", COMPLETE, "met")
    await session.goal.set("Train.")
    await until(lambda: is_idle(session))
    clock.advance(31 * 60)
    await until(lambda: len(model.requests) == 3)
    assert "Job 2 has printed nothing for 30 minutes" in model.last.news
    clock.advance(86_400)
    (project / "go").touch()
    assert (await session.result()).text == "met"
    assert "Job 2 ended" in model.requests[3].news


async def test_its_budget_counts_descendants_and_can_be_raised(session, model):
    numbers = itertools.count()
    script = cast(root=[spawn("kid"), "waiting"])
    model.otherwise = lambda seen: cell(f"{next(numbers)}") if name_of(seen) == "kid" else script(seen)
    await session.goal.set("Count.", 12_000)
    result = await session.result()
    assert (result.outcome, result.limit, await status(session)) == ("limit", "goal_tokens", "limited")
    assert len(requests_of(model, "kid")) > 3
    assert result.spend.usage.total <= 12_000
    model.will(COMPLETE, "met")
    await session.goal.change(token_budget=100_000)
    assert (await session.result()).text == "met"


async def test_pausing_and_interrupting_hold_it_and_an_edit_reaches_the_agent(session, model):
    first, second = Gate(), Gate()
    model.will(Say("one", gate=first), Say("two", gate=second), COMPLETE, "met")
    await session.goal.set("Write docs.")
    await until(first.reached.is_set)
    await session.goal.pause()
    first.open()
    assert ((await session.result()).text, await status(session)) == ("one", "paused")
    await session.goal.change("Write tests.")
    await session.goal.resume()
    await until(second.reached.is_set)
    assert "Write tests." in model.last.news
    await session.interrupt()
    assert ((await session.result()).outcome, await status(session)) == ("interrupted", "interrupted")
    await session.carry_on()
    assert (await session.result()).text == "met"


async def test_a_child_with_a_goal_reports_once_when_it_is_met(session, model, ask):
    model.otherwise = cast(
        root=[spawn("kid"), "waiting"], kid=[cell("await goal.create('Dig.')"), "half", COMPLETE, "whole"]
    )
    await ask(session)
    said = requests_of(model, "root")[-1].said
    assert ("whole" in said, "half" in said) == (True, False)


@pytest.mark.parametrize(
    "escape", ["await goal.block('hm')", "await goal.complete()", "await goal.complete(); await goal.create('More.')"]
)
async def test_no_call_lifts_its_budget_from_the_run(session, model, escape):
    numbers = itertools.count()
    model.will(cell(escape))
    model.otherwise = lambda _: cell(f"{next(numbers)}")
    await session.goal.set("Count.", 6000)
    result = await session.result()
    assert (result.limit, result.spend.usage.total <= 6000) == ("goal_tokens", True)


def polls(count, code="print({})"):
    return [step for number in range(count) for step in (cell(code.format(number)), "Still waiting.")]


@pytest.mark.parametrize("ended_by", ["a prompt", "a beat", "a pause"])
async def test_a_goal_that_only_polls_waits_longer_and_longer_until_something_comes(
    session, model, monkeypatch, clock, ended_by
):
    monkeypatch.setattr("prime_tui.runtime.goals.pacing.UNIT_SECONDS", 1000)
    model.will(*polls(6), COMPLETE, "Met.")
    await session.goal.set("Wait for the cluster.")

    async def resting():
        draft = (await session.view(limit=0)).draft
        return draft if draft and "waiting before going on" in draft.activity else None

    draft = await until(resting)
    assert (len(model.requests), round(draft.until - draft.since, -3)) == (12, 2000)
    if ended_by == "a beat":
        await session.schedules.add("in 1m", "Look.")
        clock.advance(60)
    else:
        await (session.prompt("It is done.") if ended_by == "a prompt" else session.goal.pause())
    await session.result()
    assert await status(session) == ("paused" if ended_by == "a pause" else "completed")


async def test_a_slowed_goal_says_so_once(session, model, monkeypatch):
    # The longest wait must outlast a turn on a busy machine.
    monkeypatch.setattr("prime_tui.runtime.goals.pacing.UNIT_SECONDS", 0.005)
    model.will(*polls(13), COMPLETE, "Met.")
    await session.goal.set("Wait for the cluster.")
    await session.result()
    assert sum("doing little" in each.text for each in await bodies(session, Notice)) == 1


@pytest.mark.parametrize(
    "code",
    [
        "await edit('a.txt', 'end', '{} end')",
        "open('a.txt', 'w').write('{}')",
        "await bash('touch {}.txt')",
        "await bash('echo the same cell each time >> a.txt')",
    ],
)
async def test_short_turns_that_edit_are_not_slowed(session, model, monkeypatch, project, code):
    monkeypatch.setattr("prime_tui.runtime.goals.pacing.UNIT_SECONDS", 1000)
    (project / "a.txt").write_text("end")
    model.will(*polls(9, code), COMPLETE, "Met.")
    await session.goal.set("Count.")
    assert (await session.result()).text == "Met."


async def test_a_file_that_changes_while_it_runs_no_cell_is_no_progress(session, model, project):
    def idle(_):
        (project / "server.log").write_text(str(len(model.requests)))
        return "Nothing to do."

    model.will(*[idle] * 9, COMPLETE, "Met.")
    await session.goal.set("Wait.")
    assert (await session.result()).outcome == "blocked"


async def test_its_own_output_in_the_project_is_no_progress(command, model, project):
    model.will(*[cell("pass"), "Nothing to do."] * 9, COMPLETE, "Met.")
    with (project / "run.log").open("w") as log:
        process = await command.start("-p", "--mode", "json", "--goal", "Wait.", stdout=log)
        await process.wait()
    assert "3 continuations in a row made no progress" in (project / "run.log").read_text()
