import asyncio
import os

from prime_tui.api import Client
from prime_tui.core.events import Note, UserMessage
from tests.support import Gate, Say, bodies, cell, until


async def test_a_second_terminal_watches_steers_and_interrupts_through_the_owner(command, client, model):
    client.watch()
    model.will(Say("streaming now", gate=(first := Gate())), Say("and again", gate=(second := Gate())))
    owner = await command.start("-p", "--name", "shared", "go")
    await until(first.reached.is_set)
    session = await client.resume("shared")

    async def draft_text():
        draft = (await session.view()).draft
        return draft and draft.text

    assert await until(draft_text) == "stream"
    await session.prompt("from elsewhere")
    first.open()
    await until(second.reached.is_set)
    assert model.last.news == "from elsewhere"
    await session.interrupt()
    assert await owner.wait() == 130
    assert len(model.requests) == 2


async def test_looking_at_a_tree_does_not_adopt_it_but_addressing_it_does(command, client, model):
    model.will(Say("never", gate=(gate := Gate())), "picked up")
    owner = await command.start("-p", "--name", "orphan", "go")
    await until(gate.reached.is_set)
    owner.kill()
    await owner.wait()
    session = await client.resume("orphan")
    info = (await session.view()).info
    assert (info.state, info.cut_short) == ("inactive", True)
    assert not client._owner.owns(session.id)
    await session.carry_on()
    result = await session.result()
    assert (result.text, result.spend.estimated) == ("picked up", 1)
    assert len(await bodies(session, UserMessage)) == 1


async def test_a_follower_takes_over_when_the_owner_dies(command, client, model):
    model.will(Say("never", gate=(gate := Gate())), "taken over")
    owner = await command.start("-p", "--name", "shared", "go")
    await until(gate.reached.is_set)
    session = await client.resume("shared")
    await session.prompt("also this")
    owner.kill()
    assert (await session.result()).text == "taken over"


async def test_racing_senders_get_one_owner_and_each_prompt_is_delivered_once(home, project, model, ask):
    model.otherwise = lambda _: "ok"
    async with Client.open(home) as client:
        await ask(await client.create(project), "shared")
    async with Client.open(home) as one, Client.open(home) as two, Client.open(home) as three:
        sessions = [await each.resume("shared") for each in (one, two, three)]
        await asyncio.gather(*(sessions[number % 3].prompt(f"m{number}") for number in range(30)))
        await sessions[0].result()
        assert sum(each._owner.owns(sessions[0].id) for each in (one, two, three)) == 1
        texts = [message.text for message in await bodies(sessions[1], UserMessage)]
    assert sorted(texts[1:]) == sorted(f"m{number}" for number in range(30))


async def test_a_later_owner_uses_the_stored_directory_and_environment(command, client, model, project, ask):
    model.will(cell("x = 1"), "ok", cell("import os; os.getcwd(), os.environ['FLAVOUR']"), "ok")
    await command("-p", "--name", "kept", "go", env=os.environ | {"FLAVOUR": "mint"})
    session = await client.resume("kept")
    await ask(session)
    assert model.last.results[-1] == f"('{project}', 'mint')"
    assert [note.topic for note in await bodies(session, Note)] == ["environment", "kernel"]


async def test_a_session_whose_directory_is_gone_says_how_to_move_it(home, tmp_path, project, model, ask):
    (gone := tmp_path / "gone").mkdir()
    model.otherwise = lambda _: "ok"
    async with Client.open(home) as client:
        await ask(session := await client.create(gone))
        gone.rmdir()
        assert "--cwd DIR" in (await ask(session)).text
    async with Client.open(home) as client:
        assert (await ask(await client.resume(session.id, cwd=project))).outcome == "done"
    assert f"Working directory: {project}" in model.last.news
