import pytest

from prime_tui.api import Approve, Options
from prime_tui.core.commands import MoveTo
from prime_tui.core.events import UserMessage
from tests.support import Gate, Say, cell, until
from tests.support.agents import cast, spawn
from tests.support.lessons import is_refining, memory, proposes, statuses

STRUGGLE = [cell("1 / 0"), cell("nothing"), cell("!false"), cell("'the way'")]


@pytest.fixture
def kinds(client):
    async def kinds(session):
        return [each.kind for each in await client.store.read(lambda db: db.moments.of_tree(session.id))]

    return kinds


async def test_ordinary_work_has_no_moments(session, model, ask, kinds):
    model.will(cell("1 / 0"), cell("1 / 0"), cell("1"), "Done.", "Done.")
    await ask(session, "No tests fail, but the build does.")
    await ask(session, "Nothing else, thanks.")
    assert await kinds(session) == []


async def test_each_kind_is_noticed_once(client, project, model, ask, kinds):
    session = await client.create(project, Options(approval="all"))
    model.will(cell("1"), Say("Well", gate=Gate()))
    await session.prompt("go")

    async def waits():
        return (await session.view(limit=0)).approval

    await until(waits)
    await session.prompt("Use tabs.")
    await session.command(Approve("deny"))
    await until(lambda: len(model.requests) == 2)
    await session.interrupt()
    await session.result()
    assert await kinds(session) == ["denial", "steer", "interrupt"]

    await session.tree.set_approval("off")
    await session.autonomy.turn_on(gates=["test -f ok"])
    model.will(*STRUGGLE, "Done.", cell("!touch ok"), "Done now.")
    await ask(session, "No, the other file.")
    await session.autonomy.turn_off()
    last = [each.id for each in (await session.view()).events if isinstance(each.body, UserMessage)][-1]
    await session.past.move(MoveTo(last))
    model.will("Fine.")
    await ask(session)
    assert (await kinds(session))[3:] == ["steer", "recovery", "gate", "rewind"]


async def test_an_idle_tree_learns_from_a_childs_moment_within_the_days_tokens(session, model, ask, configure, kinds):
    configure({"refine.when_idle": True, "refine.daily_tokens": 5200})
    agents, refiner = cast(root=[spawn("kid")], kid=STRUGGLE * 2), proposes(memory("Way", "Use the way."))
    model.otherwise = lambda seen: refiner(seen) if is_refining(seen) else agents(seen)
    await ask(session)
    [asked] = [each.said for each in model.requests if is_refining(each)]
    assert "A cell worked after several had failed" in asked
    assert "output: 'the way'" in asked
    [refinement] = await session.harness.log()
    assert (refinement.edits[0].scope, await statuses(session.harness)) == ("project", {"r1": "held"})
    assert [each.check for each in refinement.edits[0].findings if each.check == "missing_evidence"] == []

    model.will(*STRUGGLE, "Done.")
    await ask(session)
    assert (sum(map(is_refining, model.requests)), await kinds(session)) == (1, ["recovery"])


@pytest.mark.parametrize(("when_idle", "no_harness"), [({}, False), ({"refine.when_idle": True}, True)])
async def test_nothing_is_spent_unless_it_is_set_and_allowed(
    client, project, model, ask, configure, kinds, when_idle, no_harness
):
    configure(when_idle)
    model.will(*STRUGGLE, "Done.")
    await ask(session := await client.create(project, Options(no_harness=no_harness)))
    assert (len(model.requests), await kinds(session)) == (5, [] if no_harness else ["recovery"])
