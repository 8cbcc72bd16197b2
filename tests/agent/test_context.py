import asyncio
import itertools
import json

import pytest

from prime_tui.agent.prompts import prompt
from prime_tui.agent.tool import TOOL, code_in
from prime_tui.api import Options
from prime_tui.core.events import AssistantMessage, CellResult, Note, Text, Thinking, ToolCall, UserMessage
from prime_tui.support.codec import to_plain
from prime_tui.support.errors import UsageError
from tests.support import APIS, Say, bodies, cell


def test_the_system_prompt_and_tool_schema_stay_small():
    assert len(prompt("system")) + len(json.dumps(to_plain(TOOL))) < 6000


async def test_instructions_load_from_the_directory_and_its_parents_and_again_when_they_change(
    client, project, model, ask
):
    (inner := project / "app").mkdir()
    (project / "CLAUDE.md").write_bytes("Use tabs, café.\r\n".encode("utf-16"))
    (inner / "Agents.md").write_text("Run the tests.")
    (inner / "CLAUDE.md").write_text("A duplicate.")
    model.otherwise = lambda _: "ok"
    session = await client.create(inner)
    await ask(session)
    said = model.last.said
    assert said.index("Use tabs, café.") < said.index("Run the tests.")
    assert "A duplicate." not in said
    await ask(session, "again")
    assert model.last.news == "again"
    (inner / "Agents.md").write_text("Skip the tests.")
    await ask(session)
    assert "Skip the tests." in model.last.news


async def test_unreadable_instructions_are_reported_and_do_not_stop_the_run(session, project, model, ask):
    (project / "AGENTS.md").write_bytes(b"\0\1\2")
    model.will("ok")
    assert (await ask(session)).outcome == "done"
    assert "AGENTS.md is not text" in (await bodies(session, Note))[0].caption


async def test_mentions_attach_files_and_other_at_signs_are_text(session, project, model, ask):
    (project / "my notes.txt").write_text("spaced")
    (project / "a.py").write_text("plain")
    (project / "blob").write_bytes(b"\0\1\2")
    model.will("ok")
    await ask(session, 'read @a.py, @"my notes.txt" and @property for me@a.py')
    [message] = await bodies(session, UserMessage)
    assert [(file.path, file.text) for file in message.files] == [("a.py", "plain"), ("my notes.txt", "spaced")]
    with pytest.raises(UsageError, match="blob is not text"):
        await session.prompt("@blob")


@pytest.mark.parametrize(
    ("name", "arguments", "advice"),
    [
        ("bash", '{"command": "ls"}', "The only tool is ipython"),
        ("ipython", "{'code': 1}", "not valid JSON"),
        ("ipython", "[]", "must be"),
        ("ipython", '{"code": "1", "timeout": "soon"}', "number of seconds"),
    ],
)
async def test_a_bad_call_is_answered_with_advice(session, model, ask, name, arguments, advice):
    model.will(Say(calls=[(name, arguments)]), "sorry")
    await ask(session)
    assert advice in model.last.results[0]


@pytest.mark.parametrize("provider", APIS)
async def test_no_stored_event_can_ruin_a_session(client, project, model, ask, provider):
    name, api = f"{provider}/main", {"anth": "anthropic", "resp": "openai-responses", "chat": "openai-chat"}[provider]
    session = await client.create(project, Options(model=name))
    odd = ToolCall("call|with spaces" * 9, "no such.tool", '{"a": NaN')
    damage = [
        AssistantMessage((Text("I spoke first"),), name, api),
        CellResult("nobody asked", "ok", "orphan"),
        UserMessage(" "),
        AssistantMessage((Thinking("unsigned"), Text("  ")), name, api),
        AssistantMessage((odd, ToolCall("same", "ipython", "{}")), name, api),
        UserMessage("in between \ud800"),
        CellResult("same", "ok", ""),
        AssistantMessage((ToolCall("same", "ipython", "{}"),), name, api),
    ]
    await client._store.write(lambda db: [db.events.append(session.id, body) for body in damage])
    model.will("recovered")
    assert (await ask(session)).text == "recovered"
    assert "effects are unknown" in model.last.results[0]


@pytest.mark.parametrize(
    ("arguments", "code"),
    [('{"co', ""), ('{"code": "a\\nb', "a\nb"), ('{"code": "a\\', "a"), ('{"code": "\\u00', ""), ("[1]", "[1]")],
)
def test_code_can_be_read_from_a_call_that_is_still_arriving(arguments, code):
    assert code_in(arguments) == code


async def test_a_bare_word_attaches_a_file_only_as_it_is_spelt(session, project):
    (project / "LICENSE").write_text("MIT")
    attached = [(await session.compose(text)).files for text in ("/** @license */", "see @LICENSE.", '@"license"')]
    is_folded = (project / "license").exists()  # By the file system, as on macOS.
    assert [len(each) for each in attached] == [int(is_folded), 1, 1]


async def test_instructions_follow_imports_once_each_and_stay_inside_an_untrusted_project(client, project, model, ask):
    (project / "docs").mkdir()
    (project.parent / "private.md").write_text("Private words.")
    (project / "AGENTS.md").write_text("@CLAUDE.md\nAsk @someone. `@code.md`\n@../private.md @link.md @missing.md")
    (project / "CLAUDE.md").write_text("See @docs/style.md.\n@AGENTS.md")
    (project / "docs/style.md").write_text("Use tabs. @../CLAUDE.md @0.md")
    (project / "code.md").write_text("Only quoted.")
    (project / "link.md").symlink_to("../private.md")
    for level in range(9):
        (project / f"docs/{level}.md").write_text(f"Level {level}. @{level + 1}.md")
    model.otherwise = "ok"
    await ask(session := await client.create(project))
    said, caption = model.last.said, (await bodies(session, Note))[0].caption
    assert [said.count(words) for words in ("Use tabs.", "Level 2.", "Level 3.", "Private", "Only")] == [1, 1, 0, 0, 0]
    assert all(f"skipped {name}" in caption for name in ("../private.md", "link.md", "missing.md", "docs/3.md"))
    await ask(await client.create(project, Options(trust_project=True)))
    assert model.last.said.count("Private words.") == 1


async def test_the_first_message_has_the_branch_the_status_and_the_files_and_runs_no_filter(
    client, project, model, ask
):
    script = """
        git init -qb topic; mkdir src; echo a > src/a; echo '* filter=own' > .gitattributes; git add .
        git -c user.name=t -c user.email=t@t commit -qm first
        git config filter.own.clean 'touch ran; cat'; git config filter.own.required true; echo b > src/a
    """
    await (await asyncio.create_subprocess_shell(script, cwd=project)).wait()
    model.otherwise = "ok"
    await ask(session := await client.create(project))
    assert "had: src/, .gitattributes\nGit branch: topic. 1 uncommitted change:\n M src/a" in model.last.said
    assert not (project / "ran").exists()
    (project / "new").touch()
    await ask(session, "again")
    assert model.last.news == "again"


async def test_cells_that_alternate_with_the_same_outputs_count_as_repetition(session, model, ask):
    steps = itertools.cycle(["1", "2"])
    model.otherwise = lambda _: cell(next(steps))
    result = await ask(session)
    assert (result.outcome, "the same 2 cells 8 times" in result.text) == ("failed", True)
