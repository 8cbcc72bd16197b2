import json
import os

import pytest

from prime_tui.api import Client, Options, QuestionAnswered, QuestionAsked, UsageError
from prime_tui.api.slash_commands import send_line
from prime_tui.core.events import CellResult, ChildEnded
from tests.support import Gate, Say, bodies, cell, until
from tests.support.agents import cast, requests_of, spawn

WHICH = "await ask_user('Which database?', ['pg', 'sqlite']{})"


async def question_of(session):
    async def asked():
        return (await session.view(limit=0)).question

    return await until(asked)


@pytest.mark.parametrize(
    ("call", "answer", "value"),
    [
        (WHICH.format(""), "SQLite", "'sqlite'"),
        (WHICH.format(""), "1", "'pg'"),
        (WHICH.format(""), "neither, use a file", "'neither, use a file'"),
        (WHICH.format(", multiple=True"), "2, pg", "['sqlite', 'pg']"),
        (WHICH.format(", multiple=True"), [], "[]"),
        ("await ask_user('How many?', [2, 1])", "1", "1"),
        ("ask_user('Its name?')", "[bold]x", "'[bold]x'"),
    ],
)
async def test_the_cell_gets_the_answer(session, model, call, answer, value):
    model.will(cell(f"print(repr({call}))"), "done")
    await session.prompt("go")
    await question_of(session)
    assert [each.kind for each in (await session.info()).attention] == ["question"]
    await session.answer(answer)
    assert (await session.result()).text == "done"
    assert (model.last.results[-1].splitlines()[-1], len(model.requests)) == (value, 2)
    assert (await session.info()).needs_user is None


async def test_a_question_has_no_deadline_and_holds_no_slot(client, project, model):
    session = await client.create(project, Options(max_requests=1))
    busy = cell("import time; time.sleep(1.2)")
    model.otherwise = cast(root=[spawn("asker", "worker")], asker=[cell(WHICH.format(""), timeout=1)], worker=[busy])
    result = await (await session.prompt("go") or session.result())
    assert (result.outcome, result.exit_code) == ("blocked", 3)
    assert "asker asks: Which database?\n  1  pg\n  2  sqlite" in result.text
    assert [each.name for each in await bodies(session, ChildEnded)] == ["worker"]
    await (await client.resume("asker")).answer("pg")
    assert (await session.result()).outcome == "done"
    assert requests_of(model, "asker")[-1].results == ["The user answered: pg\n'pg'"]


async def test_where_nobody_can_answer_the_default_is_taken(session, model, ask):
    model.will(cell("await ask_user('How many?', default=3) + 1"), "done")
    assert (await ask(session)).text == "done"
    assert model.last.results == ["Nobody can answer now, so the default was taken: 3\n4"]
    assert await bodies(session, QuestionAnswered) == [QuestionAnswered(("3",), "default")]


async def test_a_program_that_follows_can_answer_before_the_default_is_taken(session, model):
    model.will(cell(WHICH.format(", default='pg'")), "done")
    await session.prompt("go")
    async for event in session.follow():
        if isinstance(event.body, QuestionAsked):
            await session.answer("sqlite")
    assert model.last.results[-1].endswith("'sqlite'")


async def test_gathered_questions_come_one_at_a_time(session, model):
    model.will(cell("import asyncio; await asyncio.gather(ask_user('A?'), ask_user('B?'))"), "done")
    await session.prompt("go")
    first, _ = await question_of(session)
    await session.answer("a")
    assert (await question_of(session))[1].text == "B?"
    with pytest.raises(UsageError, match="no longer waiting"):
        await session.questions.answer("late", first)
    await session.answer("b")
    await session.result()
    assert model.last.results[-1].endswith("['a', 'b']")


@pytest.mark.parametrize(
    ("how", "told"),
    [
        ("an option", "The user answered: sqlite"),
        ("other words", "The user sent a message instead"),
        ("declining", "The user chose not to answer"),
        ("an interrupt", "Interrupted by the user"),
    ],
)
async def test_every_way_out_closes_the_question(session, model, how, told):
    model.will(cell(WHICH.format("")))
    model.otherwise = "done"
    await session.prompt("go")
    await question_of(session)
    await {
        "an option": lambda: send_line(session, "2", queued=False),
        "other words": lambda: send_line(session, "Forget it.", queued=False),
        "declining": session.questions.decline,
        "an interrupt": session.interrupt,
    }[how]()
    await session.result(waits_for_user=True)
    assert told in (await bodies(session, CellResult))[-1].output
    assert ((await session.view()).question, (await session.info()).needs_user) == (None, None)


@pytest.mark.parametrize(
    ("call", "problem"),
    [
        ("ask_user('')", "1 to 4,000 characters"),
        ("ask_user('?', 'yes')", "must be a list"),
        ("ask_user('?', ['a', 'a'])", "are the same"),
        ("ask_user('?', range(21))", "can have 20 options"),
    ],
)
async def test_a_bad_question_is_explained_to_the_model(run, call, problem):
    assert problem in (await run(f"await {call}")).output


@pytest.mark.parametrize("then", ["an answer", "a steer"])
async def test_a_question_survives_a_crash_and_the_agent_does_not_guess(home, project, model, command, then):
    model.will(cell(WHICH.format("")), "done")
    async with Client.open(home, runs_agents=False) as client:
        session = await client.create(project)
        await session.prompt("go")
        await question_of(session)
        os.kill(await session.owner_pid(), 9)
        await until(lambda: is_cut_short(session))
    async with Client.open(home) as client:
        session = await client.resume(session.id)
        await session.carry_on()
        assert ((await session.result()).outcome, len(model.requests)) == ("blocked", 1)
        await (session.answer("2") if then == "an answer" else session.prompt("Never mind."))
        assert (await session.result()).text == "done"
        assert (await session.info()).needs_user is None
    assert (
        "You asked: Which database?\nThe user answered: sqlite" if then == "an answer" else "Never mind."
    ) in model.last.news


async def is_cut_short(session):
    return (await session.info()).cut_short


async def test_a_script_is_blocked_by_a_question_that_a_shell_answers_later(client, model, command):
    model.will(cell(WHICH.format("")), "Using it.")
    status, _, err = await command("-p", "--name", "migrate", "go")
    assert (status, "prime-tui answer" in err) == (3, True)
    (entry,) = json.loads((await command("inbox", "--json"))[1])
    assert (entry["kind"], entry["text"], entry["options"]) == ("question", "Which database?", ["pg", "sqlite"])
    assert (await command("answer", "migrate", "sqlite"))[0] == 0
    session = await client.resume(entry["session"])
    assert (await session.result()).text == "Using it."
    assert (await command("inbox", "--json"))[1].strip() == "[]"
    status, _, err = await command("answer", "migrate", "pg")
    assert (status, "has no open question" in err) == (2, True)


async def test_a_follow_up_of_the_users_does_not_take_the_place_of_a_childs_answer(client, session, model):
    gate = Gate()
    model.otherwise = cast(root=[spawn("helper")], helper=[Say("For the parent.", gate=gate), "For the user."])
    await session.prompt("go")
    await until(gate.reached.is_set)
    helper = await client.resume("helper")
    await helper.prompt("And what about the tests?", "follow_up")
    gate.open()
    await session.result()
    assert [each.text for each in await bodies(session, ChildEnded)] == ["For the parent."]
    assert (await helper.info()).last_words == "For the user."
