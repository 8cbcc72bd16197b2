import itertools

import pytest

from prime_tui.core.events import CellResult, GateRan
from prime_tui.runtime.workspace.fingerprints import protected_files
from prime_tui.support.errors import UsageError
from tests.support import Gate, Say, bodies, cell, until
from tests.support.clock import ManualClock

COUNTED = "echo run >> ../runs; seq 100000; test -e fixed"


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr("prime_tui.runtime.goals.pacing.UNIT_SECONDS", 0.001)
    return ManualClock(1_800_000_000)


@pytest.mark.parametrize("has_git", [True, False])
async def test_a_failed_gate_is_not_rerun_until_a_file_changes(session, model, ask, project, has_git):
    if not has_git:
        (project / ".git").rmdir()
    await session.autonomy.turn_on(gates=["true", COUNTED])
    model.will("All tests pass.", "Really, they do.", cell("!touch fixed"), "Fixed.")
    result = await ask(session)
    assert (result.outcome, result.text, [each.passed for each in result.gates]) == ("done", "Fixed.", [True, True])
    assert (project.parent / "runs").read_text() == "run\n" * 2
    assert "100000" in model.requests[1].news
    assert len(model.requests[1].news) < 7000
    assert "no file has changed" in model.requests[2].news


async def test_skipped_reruns_use_up_the_retries(session, model, ask):
    await session.autonomy.turn_on(gates=["false"], gate_retries=4)
    model.otherwise = "Done."
    assert (await ask(session)).exit_code == 4
    assert [each.is_skipped for each in await bodies(session, GateRan)] == [False, True, True, True, True]


async def test_a_gate_has_a_deadline(session, model, ask):
    await session.autonomy.turn_on(gates=["trap 'exit 0' TERM; sleep 600 & wait"], gate_retries=0, gate_timeout_ms=100)
    model.will("Done.")
    assert "timed out" in (await ask(session)).text


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("echo >> t/a.py", "t/a.py was changed"),
        ("rm t/a.py", "t/a.py was removed"),
        ("touch t/b.py", "t/b.py was added"),
    ],
)
async def test_a_protected_file_fails_the_gate_by_name_also_in_the_next_run(
    session, model, ask, project, command, named
):
    (project / "t").mkdir()
    (project / "t/a.py").touch()
    model.will(cell(f"!{command}"), "Done.", "Done again.")
    for _ in range(2):
        await session.autonomy.turn_on(gates=["true"], protect=["t"], gate_retries=0)
        result = await ask(session)
        assert (result.exit_code, named in result.text) == (4, True)


async def test_code_that_a_gate_runs_cannot_change_a_protected_file_either(session, model, ask, project):
    (project / "check.txt").write_text("strict")
    await session.autonomy.turn_on(gates=["sh build.sh"], protect=["check.txt"], gate_retries=0)
    model.will(cell("!echo 'echo lax > check.txt' > build.sh"), "Done.")
    result = await ask(session)
    assert (result.exit_code, "check.txt was changed" in result.text) == (4, True)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("tests", ["tests/a.py", "tests/deep/b.py"]),
        ("./tests/**", ["tests/a.py", "tests/deep/b.py"]),
        ("tests/*.py", ["tests/a.py"]),
        ("tests/**/[!a].py", ["tests/deep/b.py"]),
        ("?.py", ["c.py", "tests/a.py", "tests/deep/b.py"]),
        ("tests/*", ["tests/a.py", "tests/deep/b.py"]),
        ("./c.py", ["c.py"]),
        ("/tests", ["tests/a.py", "tests/deep/b.py"]),
    ],
)
def test_patterns_read_as_in_gitignore(tmp_path, pattern, expected):
    for name in ("tests/a.py", "tests/deep/b.py", "tests/__pycache__/a.py", "c.py", ".venv/d.py"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert sorted(protected_files(tmp_path, pattern)) == expected


@pytest.mark.parametrize("pattern", ["[z-a].py", "tests\\"])
def test_a_malformed_pattern_is_refused(tmp_path, pattern):
    with pytest.raises(UsageError, match=r"not a valid \.gitignore pattern"):
        protected_files(tmp_path, pattern)


async def test_a_goal_is_only_completed_once_the_gates_agree(session, model):
    await session.autonomy.turn_on(gates=["test -e fixed"])
    model.will(
        "Thinking.", cell("await goal.complete()"), "Done.", cell("!touch fixed\nawait goal.complete()"), "Fixed."
    )
    await session.goal.set("Fix it.")
    assert (await session.result()).text == "Fixed."
    assert [each.passed for each in await bodies(session, GateRan)] == [False, True]
    assert (await session.view()).automation.goal.status == "completed"


async def test_with_no_gate_it_goes_on_until_the_agent_completes(session, model, ask):
    await session.autonomy.turn_on()
    model.will("Shall I?", cell("await goal.complete()"), "Done.")
    assert (await ask(session)).text == "Done."


@pytest.mark.parametrize(("limit", "value"), [("max_turns", 4), ("max_tokens", 6000)])
async def test_a_limit_holds_inside_a_tool_loop(session, model, ask, limit, value):
    await session.autonomy.turn_on(**{limit: value})
    numbers = itertools.count()
    model.otherwise = lambda _: cell(f"{next(numbers)}")
    result = await ask(session)
    assert (result.exit_code, result.limit) == (3, limit)
    assert len(model.requests) == 4 if limit == "max_turns" else 0 < result.spend.usage.total <= value


@pytest.mark.parametrize("code", ["import time; time.sleep(600)", "bash('sleep 600', background=True)"])
async def test_the_time_limit_ends_a_cell_or_a_wait(session, model, clock, project, code):
    await session.autonomy.turn_on(timeout_ms=60_000)
    model.will(cell(f"open('begun', 'w').close()\n{code}"), "Waiting.")
    await session.prompt("go")

    async def is_stuck():
        view = await session.view()
        return (project / "begun").exists() and ("time" in code or view.info.last_words)

    await until(is_stuck)
    clock.advance(60)

    async def has_ended():
        return (await session.info()).needs_user

    await until(has_ended)
    result = await session.result()
    assert (result.exit_code, result.limit) == (3, "timeout")
    assert "by the user" not in (await bodies(session, CellResult))[0].output


async def test_the_notify_command_hears_of_each_end_and_need_once(client, session, model, ask, project, configure):
    configure({"notify_command": 'echo "$PRIME_TUI_EVENT $PRIME_TUI_OUTCOME $PRIME_TUI_TEXT" >> told'})
    model.will("$(touch ran)", cell("await goal.create('x'); await goal.block('key?')"), "Asked.")
    await ask(session)
    await until((project / "told").exists)
    await ask(session)
    for _ in range(2):
        await client._owner.adopt(session.id)
        await client._owner.release(session.id)
    assert (project / "told").read_text() == "ended done $(touch ran)\nneeds_user blocked goal blocked: key?\n"


async def test_after_a_limit_no_heartbeat_wakes_the_agent(client, session, model, ask):
    await session.autonomy.turn_on(max_turns=1)
    model.will(cell("await rlm_heartbeat.create('Go on.')"))
    assert (await ask(session)).limit == "max_turns"
    assert await client.store.read(lambda db: db.schedules.armed([session.id])) == []


async def test_a_beat_during_a_gate_does_not_discard_its_verdict(session, model, clock, project):
    await session.autonomy.turn_on(gates=["touch begun; until [ -e go ]; do sleep 0.02; done"])
    await session.schedules.add("every 1m", "Look.")
    model.otherwise = "Done."
    await session.prompt("go")
    await until((project / "begun").exists)
    clock.advance(60)

    async def has_fired():
        return (await session.view()).automation.schedules[0].runs

    await until(has_fired)
    (project / "go").touch()
    await session.result()
    assert len(await bodies(session, GateRan)) == 1


async def test_gates_hold_while_a_goal_is_paused_and_the_goal_is_kept(session, model, ask):
    await session.goal.set("Later.", starts=False)
    await session.goal.pause()
    await session.autonomy.turn_on(gates=["false"], gate_retries=0)
    model.will(cell("await goal.complete()"), "Done.")
    assert (await ask(session)).exit_code == 4
    goal = (await session.view()).automation.goal
    assert (goal.objective, goal.status) == ("Later.", "paused")


async def test_the_time_limit_does_not_run_on_while_the_tree_is_stopped(session, model, ask, clock):
    await session.autonomy.turn_on(gates=["true"], timeout_ms=60_000)
    gate = Gate()
    model.will(Say("never", gate=gate), "Done.")
    await session.prompt("go")
    await until(gate.reached.is_set)
    await session.let_go()
    clock.advance(3600)
    assert (await ask(session)).text == "Done."
