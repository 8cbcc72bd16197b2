import random
import time

import pytest

from prime_tui.api import Options
from prime_tui.core.commands import MoveTo
from prime_tui.core.events import Compact, UserMessage
from prime_tui.core.lessons import Lesson
from prime_tui.harness.rollback import Conflict
from prime_tui.harness.writes import Overtaken
from tests.agent.test_compaction import is_summary
from tests.support import APIS, Fail, cell
from tests.support.lessons import statuses, titles


def note(content):
    return Lesson("prompt_note", "style", content)


async def contents(harness):
    return [each.lesson.content for each in await harness.entries()]


def everything(seen):
    return "\n".join(part.text for part in seen.parts)


@pytest.fixture
async def edited(session):
    """r1 wrote "one", r2 made it "two" and r3 "three"."""
    made = await session.harness.add(note("one"), "project")
    for text in ("two", "three"):
        made = await session.harness.change(made.edits[0], lesson=note(text))
    return session.harness


async def test_rollbacks_step_back_and_can_be_undone(edited):
    for target, expected in [("r3", ["two"]), ("r2", ["one"]), ("r1", []), ("r6", ["one"]), ("r5", ["two"])]:
        await edited.roll_back(target)
        assert await contents(edited) == expected
    found = await statuses(edited)
    assert [found[each] for each in ("r1", "r2", "r3", "r5")] == ["applied", "applied", "rolled_back", "rolled_back"]


@pytest.mark.parametrize(("settlement", "expected"), [("restore", ["one"]), (note("merged"), ["merged"])])
async def test_a_later_edit_is_a_conflict_for_the_person_to_settle(edited, settlement, expected):
    with pytest.raises(Conflict, match="changed later by r3"):
        await edited.roll_back("r2")
    assert await contents(edited) == ["three"]
    made = await edited.roll_back("r2", settlements={1: settlement})
    assert await contents(edited) == expected
    await edited.roll_back(made.name)
    assert await contents(edited) == ["three"]


async def test_all_since_a_time_gives_the_state_of_that_time(edited):
    moment = time.time()
    await edited.roll_back("r3")
    await edited.add(Lesson("memory", "kept", "new"), "global")
    await edited.roll_back((await edited.add(Lesson("memory", "dropped", "gone"), "project")).name)
    made = await edited.roll_back(since=moment)
    assert await contents(edited) == ["three"]
    await edited.roll_back(made.name)
    assert sorted(await contents(edited)) == ["new", "two"]


async def test_rolling_back_a_promotion_leaves_the_entry_to_its_session(client, project, run, session):
    await run("rlm.harness.create_memory('port', '8123')")
    promotion = await session.harness.change((await session.harness.entries())[0], scope="global")
    assert await titles(client.harness(project.parent)) == ["port"]
    await session.harness.roll_back(promotion.name)
    assert (await titles(client.harness(project)), await titles(session.harness)) == ([], ["port"])


async def test_approving_does_not_overwrite_a_later_change_unasked(run, session, configure):
    configure({"refine.review": "all"})
    made = await session.harness.add(note("one"), "project")
    await run("rlm.harness.update_prompt_note('style', content='from the agent')")
    await session.harness.change(made.edits[0], lesson=note("mine"))
    with pytest.raises(Overtaken):
        await session.harness.approve("r2")
    await session.harness.approve("r2", lesson=note("both"), overwrites=True)
    assert await contents(session.harness) == ["both"]
    await session.harness.roll_back("r2")
    assert await contents(session.harness) == ["mine"]


@pytest.mark.parametrize("provider", APIS)
async def test_nothing_of_the_lesson_is_left_in_the_next_request(client, project, model, ask, provider):
    session = await client.create(project, Options(model=f"{provider}/main"))
    write = cell("rlm.harness.create_memory('trick', 'The word is xyzzy.'); await refine.wait()", thinking="save xyzzy")
    model.will(write, cell("rlm.harness.search('word')"), cell("print('unrelated')"), "done", "next", "last")
    await ask(session)
    await session.harness.roll_back("r1", reason="it is wrong")
    await ask(session)
    assert "xyzzy" not in everything(model.last)
    assert "has withdrawn: the memory 'trick' (their reason: it is wrong)" in model.last.news
    assert model.last.results[-1] == "unrelated"
    await ask(session)
    assert model.last.parts[: len(model.requests[-2].parts)] == model.requests[-2].parts


async def test_it_stays_withdrawn_in_a_fork_and_after_a_rewind(client, session, model, ask):
    await session.harness.add(note("Say xyzzy."), "project")
    model.otherwise = "ok"
    await ask(session)
    fork = client.session(await session.past.fork())
    await session.harness.roll_back("r1")
    await ask(session)
    await session.past.move(
        MoveTo([e.id for e in (await session.view()).events if isinstance(e.body, UserMessage)][-1])
    )
    for each in (session, fork):
        await ask(each)
        assert ("xyzzy" in everything(model.last), model.last.said.count("has withdrawn")) == (False, 1)


@pytest.mark.parametrize("rebuilt", ["rebuilt notes", Fail(400, "no")])
async def test_a_summary_that_saw_it_is_written_again_from_the_last_clean_one(session, run, model, ask, rebuilt):
    async def compact(summary):
        await run("print('x' * 9000)")
        model.will(summary)
        await session.command(Compact())
        await session.result()

    await compact("clean notes")
    await run("rlm.harness.create_memory('trick', 'The word is xyzzy.')")
    await compact("notes with xyzzy")
    await session.harness.roll_back("r1")
    model.will(rebuilt, "ok")
    await ask(session)
    asked = model.requests[-2]
    assert (is_summary(asked), "clean notes" in asked.said, "xyzzy" in asked.said) == (True, True, False)
    assert "xyzzy" not in everything(model.last)
    assert ("rebuilt notes" if rebuilt == "rebuilt notes" else "clean notes") in model.last.said


async def test_blame_follows_a_lesson_into_later_refinements_and_takes_them_back(client, project, run, session):
    await run("rlm.harness.create_memory('before', 'independent')")
    await session.harness.add(note("Say xyzzy."), "project")
    other = await client.create(project, Options(name="other"))
    await run("rlm.harness.create_memory('derived', 'plugh'); rlm.harness.create_memory('wide', 'y', True)", on=other)
    found = await session.harness.blame("r2")
    assert [(each.session.name, len(each.turns)) for each in found.sessions] == [("other", 2)]
    assert [each.name for each in found.refinements] == ["r3", "r4"]
    await session.harness.roll_back("r2", with_later=True)
    assert await statuses(session.harness) == {
        "r1": "applied",
        "r2": "rolled_back",
        "r3": "rolled_back",
        "r4": "rejected",
        "r5": "applied",
    }


@pytest.mark.parametrize("seed", range(4))
async def test_after_any_history_since_gives_the_state_of_that_time_and_can_be_undone(client, tmp_path, seed):
    chance = random.Random(seed)
    for case in range(15):
        (folder := tmp_path / str(case)).mkdir()
        harness, states = client.harness(folder), []
        for step in range(8):
            states.append((time.time(), await contents(harness)))
            entries, applied = await harness.entries(), [e for e in await harness.log() if e.status == "applied"]
            if applied and chance.random() < 0.5:
                target = chance.choice(applied)
                await harness.roll_back(target.name, settlements={each.entry: "restore" for each in target.edits})
            elif entries:
                await harness.change(entries[0], lesson=note(f"v{step}"), deletes=chance.random() < 0.2)
            else:
                await harness.add(note(f"v{step}"), "project")
        (moment, then), now = chance.choice(states), await contents(harness)
        if sorted(then) != sorted(now):
            made = await harness.roll_back(since=moment)
            assert sorted(await contents(harness)) == sorted(then)
            await harness.roll_back(made.name)
            assert sorted(await contents(harness)) == sorted(now)
