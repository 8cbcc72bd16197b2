import json
from pathlib import Path

import pytest

from prime_tui.api import CellResult, Compact, FeatureEvent, Notice, Options, UsageError, UserMessage
from prime_tui.cli.commands.maintenance import shutdown
from prime_tui.core.config import load_config
from prime_tui.harness.own_files import script_of
from prime_tui.runtime.extensions.feature import MAX_REFUSED_ANSWERS
from tests.support import Gate, Say, bodies, cell, is_gone, until
from tests.support.agents import cast, spawn

NO_RM = "if grep -q 'rm -rf'; then echo 'Nothing is deleted here.' >&2; exit 2; fi"


async def warnings_of(session):
    return [each.text for each in await bodies(session, Notice) if each.level != "info"]


async def test_a_hook_refuses_a_cell_and_the_model_hears_why(hooks, run, project):
    hooks(before_cell=NO_RM)
    (project / "kept").touch()
    refused = await run("!rm -rf kept")
    assert (refused.status, (project / "kept").exists()) == ("skipped", True)
    assert refused.output.endswith("refused: Nothing is deleted here.")
    assert (await run("1 + 1")).output == "2"


async def test_a_hook_refuses_a_cell_in_a_background_owner(hooks, command, model, home, project, client):
    hooks(before_cell=NO_RM)
    model.will("ready", cell("!rm -rf ."), "I was refused.")
    assert (await command("-p", "--name=far", "hello"))[0] == 0
    try:
        assert (await command("send", "far", "clean up"))[0] == 0
        await until(lambda: len(model.requests) == 3)
        assert model.last.results[-1].endswith("Nothing is deleted here.")
    finally:
        await shutdown(home, None)


async def test_each_event_arrives_as_json_and_what_is_printed_reaches_the_model(hooks, session, model, ask, project):
    log = project.parent / "events"
    events = ["session_start", "before_prompt", "before_cell", "after_cell", "after_edit", "before_finish"]
    hooks(**{on: f"cat >> {log}; echo >> {log}; echo said-{on}" for on in events})
    model.will(cell("open('a.txt', 'w').write('abc')"), "Done.")
    await ask(session, "write it")
    seen = [json.loads(line) for line in log.read_text().splitlines()]
    about = {"id": session.id, "name": "write-it", "parent_id": None, "cwd": str(project), "project": str(project)}
    assert [each.pop("session") for each in seen] == [about] * 6
    assert seen == [
        {"event": "session_start"},
        {"event": "before_prompt", "text": "write it"},
        {"event": "before_cell", "code": "open('a.txt', 'w').write('abc')"},
        {"event": "after_cell", "code": "open('a.txt', 'w').write('abc')", "status": "ok", "output": "3"},
        {"event": "after_edit", "files": ["a.txt"], "deleted": []},
        {"event": "before_finish", "answer": "Done."},
    ]
    assert all(model.last.said.count(f"says:\nsaid-{on}") == 1 for on in events[:5])

    model.will("Again.", "notes", "Once more.")
    await ask(session, "again " * 2000)
    await session.command(Compact())
    await session.result()
    await ask(session)
    assert model.last.said.count("says:\nsaid-session_start") == 1


@pytest.mark.parametrize(
    ("hook", "why"),
    [
        ("exit 1", "exit code 1"),
        ("no-such-program", "exit code 127"),
        ({"command": "sleep 60", "timeout": 0.1}, "0.1 s"),
    ],
)
async def test_a_guard_that_fails_refuses_and_any_other_hook_is_only_reported(hook, why, hooks, run, session):
    hooks(session_start=hook, before_prompt=hook, after_cell=hook)
    assert (await run("1")).output == (await run("1")).output == "1"
    assert [why in each for each in await warnings_of(session)] == [True] * 3
    hooks(before_cell=hook)
    result = await run("2")
    assert (result.status, why in result.output) == ("skipped", True)


async def test_a_hook_can_say_whether_it_is_a_guard(hooks, run, session, ask):
    hooks(before_cell={"command": "exit 1", "guard": False})
    assert (await run("1")).output == "1"
    hooks(before_prompt={"command": "exit 1", "guard": True})
    assert (await ask(session)).outcome == "failed"


async def test_an_interrupt_ends_a_hook_and_all_that_it_started(hooks, session, model, project):
    hooks(before_cell="sleep 300 & echo $! > ../pid.tmp; mv ../pid.tmp ../pid; wait")
    model.will(cell("1"))
    await session.prompt("go")
    await until((project.parent / "pid").exists)
    await session.interrupt()
    assert (await session.result()).outcome == "interrupted"
    await until(lambda: is_gone((project.parent / "pid").read_text()))


async def test_a_refused_prompt_never_reaches_the_model_and_is_not_lost(hooks, session, model, ask):
    hooks(before_prompt="if grep -q hunter2; then echo 'It holds a password.' >&2; exit 2; fi")
    await session.rename("plain")
    result = await ask(session, "log in with hunter2")
    assert (result.outcome, result.text.endswith("It holds a password."), model.requests) == ("failed", True, [])
    model.will(Say("Working.", gate=(gate := Gate())))
    await session.prompt("hello")
    await until(lambda: model.requests)
    await session.prompt("or hunter2 again")
    gate.open()
    await session.result()
    assert [each.text for each in await bodies(session, UserMessage)] == ["hello"]
    assert [each.detail for each in await bodies(session, FeatureEvent)] == ["log in with hunter2", "or hunter2 again"]


async def test_after_edit_sees_any_change_and_its_findings_reach_the_model(hooks, run, model, project):
    hooks(
        after_edit={"command": 'echo "# checked" | tee -a "$@" >/dev/null; echo "found in $*"; exit 1', "match": "*.py"}
    )
    (project / "old.py").write_text("x = 1\n")
    (project / "gone.py").touch()
    await run("!sed -i s/1/2/ old.py; mkdir sub; touch 'sub/a b.py' ./-x.py notes.txt")
    assert "found in ./-x.py old.py sub/a b.py\n" in model.last.news
    assert "hooks changed -x.py, old.py" in model.last.news
    (project / "by_the_user.py").touch()
    await run("!rm gone.py")
    assert "found in" not in model.last.news
    assert (project / "old.py").read_text() == "x = 2\n# checked\n"


async def test_nothing_scans_for_edits_without_such_a_hook(hooks, run, monkeypatch):
    monkeypatch.setattr("prime_tui.runtime.workspace.fingerprints.stamps", lambda *_: pytest.fail("It scanned."))
    hooks(after_cell="true")
    assert (await run("open('a', 'w').write('x')")).output == "1"


async def test_before_finish_keeps_the_agent_going_but_not_for_ever(hooks, session, model, ask, project):
    hooks(before_finish="test -e done.txt || { echo 'Write done.txt.' >&2; exit 2; }")
    model.will("Finished.", cell("open('done.txt', 'w').close()"), "Now finished.")
    assert (await ask(session)).text == "Now finished."
    assert "Write done.txt." in model.requests[1].news
    (project / "done.txt").unlink()
    model.otherwise = "Finished."
    assert (await ask(session)).outcome == "failed"
    assert len(model.requests) == 3 + MAX_REFUSED_ANSWERS + 1


async def test_a_child_is_guarded_but_only_the_roots_last_answer_is_judged(hooks, session, model, ask, project):
    hooks(before_cell=NO_RM, before_finish="cat >> ../answers")
    model.otherwise = cast(root=[spawn("kid")], kid=[cell("!rm -rf x")])
    await ask(session)
    assert any("Nothing is deleted here." in result for each in model.requests for result in each.results)
    assert (project.parent / "answers").read_text().count(session.id) == 1


async def test_needs_user_is_told_what_is_needed(hooks, client, model, project):
    hooks(needs_user="cat > ../tmp && mv ../tmp ../need")
    session = await client.create(project, Options(approval="all"))
    model.will(cell("1 + 1"))
    await session.prompt("go")
    await until((project.parent / "need").exists)
    assert (
        json.loads((project.parent / "need").read_text()).items()
        >= {"kind": "approval", "text": "approve: 1 + 1"}.items()
    )


async def test_in_a_sandbox_hooks_run_inside_and_the_projects_extensions_are_off(
    hooks, extension, write, client, home, model, ask, project, tmp_path
):
    script = write(
        home.config_dir / "check.sh", f"#!/bin/sh\ntouch inside {tmp_path}/outside; cat {home.config_file}; true"
    )
    hooks(before_cell=str(script))
    extension(f"open('{tmp_path}/imported', 'w')", folder=project / ".prime-tui")
    session = await client.create(project, Options(sandbox=True, trust_project=True))
    model.will(cell("1"), "done")
    await ask(session)
    assert [each.output for each in await bodies(session, CellResult)] == ["1"]
    assert [each.exists() for each in (project / "inside", tmp_path / "outside", tmp_path / "imported")] == [1, 0, 0]
    assert "providers" not in model.last.said
    assert "would run outside the sandbox" in (await warnings_of(session))[0]


@pytest.mark.parametrize(
    ("table", "error"),
    [
        ('on = "before_cel"\ncommand = "x"', "Did you mean before_cell"),
        ('on = "before_cell"\ncommand = "x"\nmatch = "*.py"', "only an after_edit hook"),
        ('on = "before_cell"', "command"),
    ],
)
def test_a_hook_that_is_written_wrongly_is_named(table, error, home):
    home.config_file.write_text(f"[[hooks]]\n{table}\n")
    with pytest.raises(UsageError, match=error):
        load_config(home)


@pytest.mark.parametrize(
    ("command", "script"),
    [
        ("./check.sh --fast", "/p/check.sh"),
        ("python3 tools/check.py", "/p/tools/check.py"),
        ("bash check.sh", "/p/check.sh"),
        ("/usr/bin/python3.12 '/my hooks/a.py'", "/my hooks/a.py"),
        (".prime-tui/hooks/a", "/p/.prime-tui/hooks/a"),
        ("pytest tests/test_a.py", None),
        ("python -m pytest", None),
        ("ruff check .", None),
        ("check.sh", None),
    ],
)
def test_the_script_that_a_hook_runs(command, script):
    assert (found := script_of(command, Path("/p"))) == script or str(found[1]) == script
