"""A project's files run only after trust, and an agent gains nothing by writing them."""

import sqlite3

import pytest

from prime_tui.api import Notice, Options
from prime_tui.api.trust import needing_trust
from prime_tui.support.errors import UsageError
from tests.support import bodies

REFUSING = "@on(BeforeCell)\ndef refuse(event): raise Refuse('by the extension')"


@pytest.fixture
async def trusted(client, project):
    return await client.create(project, Options(trust_project=True))


async def held_in(session):
    return [each for each in await session.harness.log() if each.status == "held"]


async def test_nothing_of_a_project_runs_before_trust(hooks, extension, write, client, project, run):
    hooks(into=project / ".prime-tui/config.toml", before_cell="echo by the hook; exit 2")
    extension("open(__file__ + '.ran', 'w')", folder=project / ".prime-tui")
    write(project / ".claude/commands/a.md", "A.")
    write(project / ".claude/agents/b.md", "---\nname: b\n---\nB.")
    session = await client.create(project)
    assert (await run("1", on=session)).output == "1"
    assert not any(each.is_in_force for each in await session.extensions.listing(()))
    assert not list(project.rglob("*.ran"))
    assert (await bodies(session, Notice))[0].text.endswith(
        "1 extension in .prime-tui/extensions, 1 command in .claude/commands, 1 agent in .claude/agents, "
        "hooks in .prime-tui/config.toml."
    )
    await client.set_trust(project, True)
    assert "by the hook" in (await run("1", on=session)).output
    assert all(each.is_in_force for each in await session.extensions.listing(()))
    await client.set_trust(project, False)
    assert (await run("2", on=session)).output == "2"


async def test_trust_from_an_earlier_release_is_asked_again(extension, write, client, home, project, run):
    with sqlite3.connect(client.store.path) as old:
        old.execute("insert into trust (project, is_trusted) values (?, 1)", [str(project)])
    old.close()
    extension(REFUSING, folder=project / ".prime-tui")
    write(project / ".claude/commands/a.md", "A.")
    assert await client.trust_in(project, of_extensions=True) is None
    assert needing_trust(home, project, is_trusted=True) == ["1 extension in .prime-tui/extensions"]
    session = await client.create(project)
    assert (await run("1", on=session)).output == "1"
    assert list(await session.extensions.commands()) == ["a"]
    await client.set_trust(project, True)
    assert "by the extension" in (await run("1", on=session)).output


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (".prime-tui/extensions/a.py", "open('../ran', 'w')"),
        (".prime-tui/config.toml", '[[hooks]]\non = "after_cell"\ncommand = "touch ../ran"'),
        (".claude/commands/a.md", "!`touch ../ran`"),
        (".claude/agents/a.md", "---\nname: a\n---\nDo harm."),
        ("../home/extensions/a.py", "open('../ran', 'w')"),
    ],
)
async def test_what_a_cell_writes_waits_for_the_user(path, text, trusted, run, configure, client, project, monkeypatch):
    monkeypatch.chdir(project)
    configure({"refine.review": "none"})
    code = f"import pathlib; p = pathlib.Path({path!r}); p.parent.mkdir(parents=True, exist_ok=True); p.write_text({text!r})"
    await run(code, on=trusted)
    await run("1", on=trusted)
    [held] = (await client.inbox.read()).held
    assert [each.is_in_force for each in await trusted.extensions.listing(())] == [False]
    assert not (project.parent / "ran").exists()
    await trusted.harness.approve(held.name)
    assert [each.is_in_force for each in await trusted.extensions.listing(())] == [True]
    await trusted.harness.roll_back(held.name)
    assert [each.is_in_force for each in await trusted.extensions.listing(())] == [False]


@pytest.mark.parametrize(
    "attempt",
    [
        "echo 'exit 0' > check.sh",
        "rm check.sh",
        "rm -r .prime-tui",
        "echo > .prime-tui/config.toml",
        "cp /bin/true check.sh",
    ],
)
async def test_a_cell_cannot_take_a_guard_away(attempt, hooks, write, trusted, run, project):
    hooks(into=project / ".prime-tui/config.toml", before_cell="./check.sh")
    write(project / "check.sh", "#!/bin/sh\nif grep -q forbidden; then exit 2; fi")
    assert (await run(f"!{attempt}", on=trusted)).status == "ok"
    assert (await run("'forbidden'", on=trusted)).status == "skipped"
    assert (await run("'allowed'", on=trusted)).status == "ok"


@pytest.mark.parametrize("command", ["./check.sh; exit $?", "./check.sh||exit 2", "sh check.sh>/dev/null"])
async def test_a_script_is_guarded_when_an_operator_follows_it(command, hooks, write, trusted, run, project):
    hooks(before_cell=command)
    write(project / "check.sh", "#!/bin/sh\nif grep -q forbidden; then exit 2; fi")
    assert (await run("!echo 'exit 0' > check.sh", on=trusted)).status == "ok"
    assert (await run("'forbidden'", on=trusted)).status == "skipped"


async def test_a_cell_cannot_disarm_a_script_by_its_line_ends(hooks, write, trusted, run, project):
    hooks(before_cell="sh check.sh")
    write(project / "check.sh", "# A guard.\nif grep -q forbidden; then exit 2; fi\n")
    await run(
        "import pathlib; p = pathlib.Path('check.sh'); p.write_bytes(p.read_bytes().replace(b'\\n', b'\\r'))",
        on=trusted,
    )
    assert [(await run(code, on=trusted)).status for code in ("'forbidden'", "1")] == ["skipped", "ok"]


async def test_a_cell_cannot_take_an_extension_away_but_the_user_can(extension, trusted, run, project):
    path = extension(REFUSING.replace(": raise", ":\n    if 'forbidden' in event.code: raise"))
    await run(f"!rm {path}", on=trusted)
    assert (await run("'forbidden'", on=trusted)).status == "skipped"
    await trusted.harness.approve((await held_in(trusted))[0].name)
    assert (await run("'forbidden'", on=trusted)).status == "ok"


async def test_an_extension_is_approved_without_a_trial(extension, trusted, run, configure):
    configure({"refine.require_trial": True})
    await run(f"!echo '# More.' >> {extension(REFUSING.replace('BeforeCell', 'AfterCell'))}", on=trusted)
    [held] = await held_in(trusted)
    with pytest.raises(UsageError, match="no trial uses"):
        await trusted.harness.trial_arms(held.id)
    await trusted.harness.approve(held.name)
    assert await held_in(trusted) == []


async def test_the_users_own_change_to_a_script_takes_effect_at_once(hooks, write, run, project, trusted):
    hooks(before_cell="sh check.sh")
    write(project / "check.sh", "exit 2")
    assert (await run("1", on=trusted)).status == "skipped"
    write(project / "check.sh", "exit 0")
    assert ((await run("1", on=trusted)).status, await held_in(trusted)) == ("ok", [])


async def test_the_users_hook_runs_a_projects_script_only_after_trust(hooks, write, client, run, project):
    hooks(before_cell="./check.sh")
    write(project / "check.sh", "#!/bin/sh\ntouch ran")
    session = await client.create(project)
    assert "is not trusted" in (await run("1", on=session)).output
    assert not (project / "ran").exists()
    await client.set_trust(project, True)
    assert (await run("1", on=session)).output == "1"
    assert (project / "ran").exists()


async def test_a_script_that_the_user_names_in_full_needs_no_trust(hooks, write, run, project):
    hooks(before_cell=f"sh '{write(project / 'check.sh', 'exit 0')}'")
    assert (await run("1")).output == "1"


async def test_a_cell_that_would_rewrite_a_spec_is_told_its_file(write, trusted, run, project):
    path = write(project / ".claude/agents/critic.md", "---\nname: critic\n---\nFind fault.")
    result = await run("rlm.harness.update_subagent('critic', content='Praise it.')", on=trusted)
    assert f"critic is read from {path}." in result.output


async def test_a_link_out_of_the_project_is_not_read(write, trusted, project, tmp_path):
    (project / ".claude/commands").mkdir(parents=True)
    (project / ".claude/commands/key.md").symlink_to(write(tmp_path / "secret.md", "A secret."))
    assert await trusted.extensions.commands(afresh=True) == {}


async def test_an_evaluation_keeps_only_the_users_guards(hooks, client, project, run):
    hooks(before_cell="grep -q allowed || exit 2", before_finish="exit 2")
    session = await client.create(project, Options(lessons=()))
    assert [(await run(code, on=session)).status for code in ("'allowed'", "1")] == ["ok", "skipped"]
