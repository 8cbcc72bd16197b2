import json

import pytest

from prime_tui.api import Options
from tests.support import Fail, cell, until
from tests.support.agents import cast, spawn


async def test_a_shell_lists_and_settles_what_waits(client, project, tmp_path, model, command):
    model.will(Fail(400, "Your request broke our content policy"), cell("6 * 7"))
    (elsewhere := tmp_path / "elsewhere").mkdir()
    flaky = await client.create(elsewhere, Options(name="flaky"))
    await flaky.prompt("go")
    await flaky.result()
    careful = await client.create(project, Options(name="careful", approval="all"))
    poor = await client.create(project, Options(name="poor", budget_tokens=10))
    for each in (careful, poor):
        await each.prompt("go")

    async def all_wait():
        return len(await client.inbox.read()) == 3

    await until(all_wait)
    _, out, err = await command("inbox")
    assert ("6 * 7" in out, "flaky" in out, "Other projects have 1 more" in err) == (True, False, True)
    listed = {each["name"]: each for each in json.loads((await command("inbox", "--all", "--json"))[1])}
    assert [each["kind"] for each in listed.values()] == ["approval", "limit", "failed"]
    status, _, err = await command("inbox", "--allow", "poor")
    assert (status, "takes: raise, dismiss" in err) == (2, True)

    model.otherwise = "Done."
    for words in (["--allow", listed["careful"]["id"]], ["--raise", "poor", "tokens 1m"], ["--retry", "flaky"]):
        assert (await command("inbox", *words))[0] == 0
    assert [(await each.result()).text for each in (careful, poor, flaky)] == ["Done."] * 3
    assert len(await client.inbox.read()) == 0


async def test_a_childs_failure_is_listed_until_it_is_dismissed(client, session, model, ask, command):
    model.otherwise = cast(root=[spawn("kid")], kid=[Fail(400, "Your request broke our content policy")])
    assert (await ask(session)).outcome == "done"
    assert [(each.agent.name, each.kind) for each in (await client.inbox.read()).entries] == [("kid", "failed")]
    assert (await command("inbox", "--dismiss", "kid"))[0] == 0
    assert (len(await client.inbox.read()), (await (await client.resume("kid")).info()).outcome) == (0, "failed")


@pytest.mark.parametrize(
    "words", [["answer", "the", "question"], ["inbox", "zero"], ["merge", "the", "two", "configs"], ["diff", "them"]]
)
async def test_a_prompt_that_begins_with_a_new_command_word_stays_a_prompt(terminal, model, words):
    model.will("Heard.")
    await terminal(*words).shows("Heard.")
    assert " ".join(words) in model.last.said


async def test_a_shell_shows_no_markdown_and_says_how_it_read_an_answer(client, project, model, command):
    model.will(
        cell("await ask_user('## Naming\\n**Which** of `__a__` and b?', ['a', 'b'])"),
        *[cell("await plan.propose('# Harden **the** parsers')")] * 2,
        "## Summary\n\nI **rewrote** all of the parsers.",
    )
    session = await client.create(project, Options(name="asker"))
    await session.prompt("go")
    for shown, words, heard in [
        ("Naming; Which of __a__ and b?", "2", "Answered asker: b"),
        ("proposes a plan: Harden the parsers", "aprove", "Sent the plan of asker back: aprove"),
        ("proposes a plan: Harden the parsers", "approve", "Approved the plan of asker."),
    ]:
        await until(client.inbox.read)
        assert shown in (await command("inbox"))[1]
        assert shown in (await command("list"))[1]
        assert heard in (await command("answer", "asker", words))[2]
    await session.result()
    assert "  I rewrote all of the parsers." in (await command("list"))[1]
