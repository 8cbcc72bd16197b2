import os
import signal

import pytest

from prime_tui.api import Client, Limits, Options
from prime_tui.core.commands import Approve
from prime_tui.core.events import ApprovalAsked
from prime_tui.runtime.state import lifecycle
from tests.support import Fail, Gate, Say, bodies, cell, is_gone, until
from tests.support.agents import cast, spawn


async def waiting(session):
    async def asked():
        return (await session.view(limit=0)).approval

    return await until(asked)


async def test_a_cell_waits_and_a_denial_with_its_reason_reaches_the_model(client, home, project, model):
    session = await client.create(project, Options(approval="all"))
    model.will(cell("open('one', 'w')", "open('two', 'w')"), cell("6 * 7"), "done")
    await session.prompt("go")
    first, _ = await waiting(session)
    async with Client.open(home, runs_agents=False) as elsewhere:
        other = await elsewhere.resume(session.id)
        assert "open('one'" in (await other.info()).needs_user
        await other.command(Approve("deny", "not those files", first))
        await until(lambda: len(model.requests) == 2)
        await waiting(other)
        await other.command(Approve("deny", "meant for the first", first))
        await other.command(Approve("allow"))
    assert (await session.result()).text == "done"
    assert (model.last.results[0], model.last.results[-1]) == ("Not run: the user denied it. not those files", "42")
    assert list(project.glob("[ot]*")) == []


async def test_allowing_all_lets_every_waiting_agent_go_on(client, project, model):
    session = await client.create(project, Options(approval="all"))
    model.otherwise = cast(
        root=[cell("for n in 'ab': await rlm('t', name=n)")], a=[cell("1")], b=[cell("2"), cell("3")]
    )
    await session.prompt("go")
    await waiting(session)
    await session.command(Approve("allow"))

    async def both():
        return (
            len(found := [e for e in await client.descendants([await session.info()]) if e.parent_id and e.needs_user])
            == 2
            and found
        )

    await client.session((await until(both))[0]).command(Approve("allow_all"))
    assert (await session.result()).outcome == "done"


@pytest.mark.parametrize(
    ("verdict", "why"),
    [
        ('{"risky": false}', None),
        ('{"risky": true, "why": "deletes"}', "deletes"),
        ("fine", "not be judged"),
        (Fail(400, "no"), "not be judged"),
    ],
)
async def test_only_what_is_risky_or_cannot_be_judged_waits(client, project, model, verdict, why):
    session = await client.create(project, Options(approval="risky"))
    model.will(cell("1"))
    model.otherwise = lambda seen: verdict if "about to run a cell" in seen.system else "done"
    await session.prompt("go")
    if why:
        assert why in (await waiting(session))[1].why
        await session.interrupt()
    await session.result()
    assert (len(await bodies(session, ApprovalAsked)), (await session.info()).needs_user) == (bool(why), None)


async def test_print_mode_does_not_wait_for_approval(command, model):
    model.will(cell("1"))
    status, _, error = await command("-p", "go", "--approval", "all")
    assert (status, "needs approval" in error) == (3, True)
    model.will("done")
    assert (await command("-p", "-c"))[0] == 0
    assert (model.last.results[0].startswith(NEVER_RAN), "new kernel" in model.last.said) == (True, False)


async def test_an_approval_outlasts_a_budget_that_is_spent_and_raised(client, project, model):
    session = await client.create(project, Options(approval="all"))
    gate = Gate()
    model.otherwise = cast(root=[spawn("helper"), cell("6 * 7")], helper=[Say("Half a", stop="length", gate=gate)])
    await session.prompt("go")
    first, _ = await waiting(session)
    await session.command(Approve("allow", asked=first))

    async def kinds():
        return [each.kind for each in (await session.info()).attention]

    async def asks_again():
        return gate.reached.is_set() and (asked := (await session.view(limit=0)).approval) and asked[0] != first

    async def needs_two_things():
        return await kinds() == ["approval", "budget"]

    await until(asks_again)
    await session.tree.set_limits(Limits(budget_tokens=1))
    gate.open()
    await until(needs_two_things)
    await session.tree.set_limits(Limits())
    assert (await kinds(), (await waiting(session))[1].code) == (["approval"], "6 * 7")
    await session.command(Approve("allow"))
    assert ((await session.result()).outcome, await kinds()) == ("done", [])


async def left_undecided(home, project, number, approval="all"):
    """A session whose owner ended while the cell that writes the file `one` waited."""
    async with Client.open(home, runs_agents=False) as client:
        session = await client.create(project, Options(approval=approval))
        await session.prompt("go")
        while "open('one'" not in (asked := await waiting(session))[1].code:
            await session.command(Approve("allow", asked=asked[0]))
        os.kill(owner := await session.owner_pid(), number)
        await until(lambda: is_gone(owner))
        return session.id


WRITES_ONE = "open('one', 'w').write(word)"
NEVER_RAN = "Not run: prime-tui stopped before the user had decided"


@pytest.mark.parametrize(("number", "earlier"), [(signal.SIGKILL, []), (signal.SIGTERM, ["word = 'kept'"])])
async def test_a_cell_whose_owner_ended_before_its_approval_is_asked_about_again(home, project, model, number, earlier):
    code = WRITES_ONE if earlier else f"word = 'kept'; {WRITES_ONE}"
    model.will(*map(cell, earlier), cell(code), "done")
    session_id = await left_undecided(home, project, number)
    async with Client.open(home) as client:
        (entry,) = (await client.inbox.read()).entries
        assert entry.text == f"Its process ended before you decided on: {code}"
        await client.inbox.retry(entry)
        session = await client.resume(session_id)
        await until(lambda: asked_times(session, code, 2))
        assert ("os.environ" in (await waiting(session))[1].why) == bool(earlier)
        assert not (project / "one").exists()
        await session.command(Approve("allow"))
        assert (await session.result()).text == "done"
    assert ((project / "one").read_text(), len(model.requests)) == ("kept", len(earlier) + 2)


async def test_a_cell_stays_undecided_if_the_next_owner_ends_before_it_has_asked(home, project, model):
    model.will(cell(WRITES_ONE))
    session_id = await left_undecided(home, project, signal.SIGKILL)
    async with Client.open(home) as client:
        await client.store.write(lambda db: lifecycle.load(db, session_id))
    async with Client.open(home) as client:
        session = await client.resume(session_id)
        await session.carry_on()
        await until(lambda: asked_times(session, WRITES_ONE, 2))
    assert len(model.requests) == 1


async def asked_times(session, code, times):
    return sum(each.code == code for each in await bodies(session, ApprovalAsked)) == times


async def test_a_cell_that_was_judged_risky_is_not_judged_again_by_the_next_owner(home, project, model):
    model.will(cell(WRITES_ONE), '{"risky": true, "why": "it writes"}', '{"risky": false}')
    session_id = await left_undecided(home, project, signal.SIGKILL, "risky")
    async with Client.open(home) as client:
        session = await client.resume(session_id)
        await session.carry_on()
        await until(lambda: asked_times(session, WRITES_ONE, 2))
        assert ((await waiting(session))[1].why, len(model.requests)) == ("it writes", 2)


@pytest.mark.parametrize("change", ["a lost variable", "a new prompt", "no approval"])
async def test_an_undecided_cell_is_given_back_to_the_model_if_things_have_changed(home, project, model, change):
    earlier = "word = (each for each in 'abc')" if change == "a lost variable" else "word = 'kept'"
    model.will(cell(earlier), cell(WRITES_ONE), "done")
    session_id = await left_undecided(home, project, signal.SIGTERM)
    async with Client.open(home) as client:
        session = await client.resume(session_id)
        if change == "no approval":
            await session.tree.set_approval("off")
        await (session.prompt("Do something else.") if change == "a new prompt" else session.carry_on())
        assert (await session.result()).text == "done"
    assert any(each.startswith(NEVER_RAN) for each in model.last.results)
    assert not (project / "one").exists()
