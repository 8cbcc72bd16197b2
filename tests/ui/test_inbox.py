import pytest

from prime_tui.api import Options
from prime_tui.core import demo_swarm
from prime_tui.core.commands import Approve
from prime_tui.core.events import ChildEnded
from tests.support import Fail, bodies, cell, until
from tests.support.agents import cast, requests_of, spawn


def entries_of(client):
    async def entries():
        return {each.agent.name: each.kind for each in (await client.inbox.read()).entries}

    return entries


async def test_after_a_night_away_six_needs_of_fifty_agents_take_nine_keys(launch, client, project, configure):
    configure({"providers.demo.api": "demo"})
    (exports := project / "old_exports").mkdir()
    session = await client.create(project, Options(model="demo/scripted-fast", approval="risky", name="release"))
    await session.prompt(demo_swarm.PROMPT)

    async def agents():
        return await client.descendants([await session.info()])

    async def is_quiet():
        # The 36 workers without a need are done, and the four leads that wait for no answer.
        return len(await entries_of(client)()) == 6 and sum(each.outcome == "done" for each in await agents()) == 40

    await until(is_quiet, 120)
    assert (len(everyone := await agents()), {len(each.ancestors) for each in everyone}) == (50, {0, 1, 2})

    user = await launch((80, 24), session=session, is_return=True)
    await user.sees("Inbox", "6 need you")
    ways = {
        "migrate asks": ["2"],
        "refunds asks": ["enter", "30 days", "enter"],
        "cleanup wants to run this": ["enter", "y"],
        "translate has met a limit": ["enter", "enter"],
        "deploy is blocked": ["r"],
        "flaky has failed": ["r"],
    }
    while ways:
        heading = await until(lambda: next((each for each in ways if each in user.screen), None))
        for key in ways.pop(heading):
            await (user.type(key) if " " in key else user.press(key))
        await user.no_longer_sees(heading)
    await user.sees("Nothing needs you.")

    assert (await session.result()).outcome == "done"
    assert {each.outcome for each in await agents()} == {"done"}
    assert (await entries_of(client)(), exports.exists()) == ({}, False)
    for name, answer in (("migrate", "SQLite"), ("refunds", "30 days")):
        assert answer in repr(await bodies(await client.resume(name)))
    heard = [each.outcome for each in await bodies(await client.resume("testing"), ChildEnded) if each.name == "flaky"]
    assert heard[-1:] == ["done"]


async def test_a_trees_budget_is_raised_and_a_bad_amount_is_asked_again(launch, client, project, model):
    model.will("Paid for.")
    poor = await client.create(project, Options(name="nightly", budget_tokens=10))
    await poor.prompt("go")
    user = await launch(session=await client.create(project))
    await user.press("ctrl+n")
    await user.sees("nightly has met a limit")
    await user.press("enter")
    await user.sees("tokens 20")
    await user.type("plenty", "enter")
    await user.sees("Raise the budget of nightly", "plenty")
    await user.type("tokens 1m", "enter")
    await user.sees("Nothing needs you.")
    assert (await poor.result()).text == "Paid for."


async def test_a_plan_is_sent_back_and_then_approved_and_a_question_is_declined(launch, client, project, model):
    proposing = [cell(f"await plan.propose('# Plan {name}')") for name in "AB"]
    model.will(*proposing, cell("await ask_user('[bold]Which?', ['x'])"), "Done.")
    planner = await client.create(project, Options(name="planner"))
    await planner.prompt("go")
    user = await launch(lists_agents=True)
    await user.press("ctrl+n")
    await user.sees("planner proposes this plan", "Plan A")
    await user.press("enter", "n")
    await user.type("Smaller", "enter")
    await user.sees("Plan B")
    await user.press("enter", "y")
    await user.sees("planner asks", "[bold]Which?")
    await user.press("x", "y")
    assert (await planner.result(waits_for_user=True)).text == "Done."
    assert ("Smaller" in model.last.results[0], "decide" in model.last.results[2].lower()) == (True, True)


async def test_a_denial_is_not_confirmed_once_the_cell_has_been_allowed_elsewhere(launch, client, project, model):
    model.will(cell("6 * 7"), "Done.")
    worker = await client.create(project, Options(name="worker", approval="all"))
    await worker.prompt("go")
    user = await launch(lists_agents=True)
    await user.press("ctrl+n")
    await user.sees("6 * 7")
    await user.press("enter")
    await user.sees("worker wants to run this", "allow all from now on")
    await worker.command(Approve("allow"))
    await worker.result()
    await user.press("n", "enter")
    await user.sees("stopped waiting meanwhile, and may have run")
    assert "Denied" not in user.screen


async def test_typing_on_return_settles_nothing(launch, client, session, model, ask):
    model.otherwise = cast(root=[spawn("kid")], kid=[Fail(400, "Your request broke our content policy")])
    await ask(session)
    user = await launch(session=session, is_return=True)
    await user.sees("kid has failed")
    await user.type("fix 1 error")
    assert (await entries_of(client)(), len(requests_of(model, "kid"))) == ({"kid": "failed"}, 1)


@pytest.mark.parametrize("size", [(2, 2), (20, 5)])
async def test_it_survives_any_size(launch, client, session, model, size):
    model.will(cell("await ask_user('Which?', ['x', 'y'])"), "Done.")
    await session.prompt("go")
    await until(entries_of(client))
    user = await launch(size, session=session)
    await user.press("ctrl+n", "enter", "down", "enter")
    assert (await session.result(waits_for_user=True)).text == "Done."
    assert (model.last.results[0][-3:], await entries_of(client)()) == ("'y'", {})
