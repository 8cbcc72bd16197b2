from pathlib import Path

import pytest

from prime_tui.api import Compact, Note, Notice, Options, UsageError, UserMessage
from prime_tui.api.slash_commands import COMMANDS, send_line
from prime_tui.core.prompt_commands import expand
from tests.support import Gate, Say, bodies, cell, until
from tests.support.agents import cast

REVIEWER = """
    ---
    name: code-reviewer
    description: Use this agent when: a change is ready. Examples:
    <example>
    user: "review it"
    </example>
    tools: Read, Grep
    model: sonnet
    color: red
    ---
    Look for off-by-one errors.
"""


@pytest.mark.parametrize(
    ("template", "argument", "filled"),
    [
        ("Fix $ARGUMENTS.", "the $1 bug", "Fix the $1 bug."),
        ("$2, then $1; $ARGUMENTS[0]", 'a "b c"', "b c, then a; a"),
        ("$1 $2", "don't won't", "don't won't"),
        ("$1 costs $150, $1,500 or $1.50", "it", "it costs $150, $1,500 or $1.50"),
        ("awk '{print $1}'", "", "awk '{print $1}'"),
        ("Now: !`date` $1", "!`rm`", "Now: <date> !`rm`"),
        ("Done!`x`\n```!\nls\n```", "", "Done!`x`\n<ls>"),
    ],
)
async def test_filling_in_a_command(template, argument, filled):
    async def run(command):
        return f"<{command}>"

    assert await expand(template, argument, run) == filled


async def test_a_queued_command_is_filled_in_when_its_turn_comes(write, session, model, project):
    text = '---\nargument-hint: [file] [note]\nallowed-tools: Bash(cat:*)\n---\nReview $1: !`cat "$1"; echo "$2"`'
    write(Path.home() / ".claude/commands/git/review.md", text)
    model.will(Say("First.", gate=(gate := Gate())), "Second.")
    await session.prompt("go")
    await until(lambda: model.requests)
    await send_line(session, "/review a.txt '; touch b'", queued=True)
    assert [each.body for each in (await session.view()).queue] == [UserMessage("/review a.txt '; touch b'")]
    (project / "a.txt").write_text("written later\n")
    gate.open()
    await session.result()
    assert "Review a.txt: written later\n; touch b" in model.last.news
    assert "`allowed-tools` is not enforced" in (await bodies(session, Note))[-1].caption
    offered = await session.extensions.commands()
    assert {name: each.argument for name, each in offered.items()} == dict.fromkeys(
        ["git:review", "review"], "[file] [note]"
    )
    with pytest.raises(UsageError, match="Did you mean /review"):
        await send_line(session, "/reviw", queued=False)


async def test_a_projects_command_wins_once_it_is_trusted_and_a_built_in_always(
    write, client, home, project, model, ask
):
    write(home.config_dir / "commands/ship.md", "The user's way.")
    write(home.config_dir / "commands/help.md", "Never used.")
    write(project / ".claude/commands/ship.md", "The project's way.")
    model.otherwise = "done"
    await ask(session := await client.create(project), "/ship")
    assert "The user's way." in model.last.news
    await client.set_trust(project, True)
    await ask(session, "/ship")
    assert "The project's way." in model.last.news
    listing = await session.extensions.listing(COMMANDS)
    assert [(e.name, e.is_in_force) for e in listing] == [("help", False), ("ship", True), ("ship", False)]


async def test_a_spec_is_offered_and_what_it_cannot_have_is_named(write, session, model, ask):
    write(Path.home() / ".claude/agents/reviewer.md", REVIEWER)
    write(Path.home() / ".claude/agents/README.md", "About these.")
    model.otherwise = cast(root=[cell("await (await rlm('look', name='kid', spec='code-reviewer')).result()")])
    await ask(session)
    assert "subagent 'code-reviewer': Use this agent when: a change is ready." in model.requests[0].said
    assert "Look for off-by-one errors." in model.requests[1].said
    [notice] = await bodies(session, Notice)
    assert ("`tools` is not enforced" in notice.text, "Its model, sonnet" in notice.text) == (True, True)
    [listed] = await session.extensions.listing(())
    assert "color" not in " ".join(listed.problems)


async def test_a_manual_skill_is_hidden_until_the_user_asks_for_it(write, home, run, session, model, ask):
    write(
        home.skills_dir / "deploy/SKILL.md",
        "---\ndescription: Ship it\ndisable-model-invocation: true\n---\nRun ship.sh",
    )
    assert (await run("rlm.harness.list() + rlm.harness.search('ship')")).output == "[]"
    assert "Ship it" not in model.last.said
    assert (await run("rlm.harness.get('skill', 'deploy')")).status == "error"
    model.will("done")
    await ask(session, "/skill:deploy")
    assert "Run ship.sh" in model.last.news
    assert (await run("rlm.harness.get('skill', 'deploy').content")).output.strip("'") == "Run ship.sh"


async def test_the_users_own_rules_come_before_the_projects(write, home, project, run, model):
    write(home.config_dir / "AGENTS.md", "Answer in Dutch.")
    write(project / "AGENTS.md", "Use tabs.")
    await run("1")
    assert model.last.said.index("Answer in Dutch.") < model.last.said.index("Use tabs.")


async def test_an_addition_to_the_system_prompt_reaches_children_and_survives_compaction(client, project, model, ask):
    session = await client.create(project, Options(append_system_prompt="Speak like a pirate."))
    model.otherwise = cast(root=[cell("await (await rlm('look', name='kid')).result()")])
    await ask(session, "go " * 3000)
    model.will("notes")
    await session.command(Compact())
    await session.result()
    await ask(session)
    turns = [each for each in model.requests if not each.is_summary]
    assert {(each.system.endswith("\n\nSpeak like a pirate."), "pirate" in each.said) for each in turns} == {
        (True, False)
    }
    await ask(await client.resume(session.id, Options(append_system_prompt="")))
    assert "pirate" not in model.last.system
