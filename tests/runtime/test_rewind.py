import asyncio
import subprocess

import pytest

from prime_tui.core.commands import MoveTo
from prime_tui.core.events import Notice, UserMessage
from prime_tui.support.errors import PrimeError
from tests.support import Gate, Say, bodies, cell, is_gone, until
from tests.support.agents import cast


@pytest.fixture(autouse=True)
def _with_checkpoints(configure):
    configure({"checkpoints.enabled": True})


async def prompt_id(session, index):
    return [event.id for event in (await session.view()).events if isinstance(event.body, UserMessage)][index]


async def test_a_rewind_restores_files_and_variables_by_choice_and_can_be_undone(run, session, project, home):
    (project / ".git").rmdir()
    (project / ".gitignore").write_text("build\n")
    (project / "kept.txt").write_bytes(b"one\r\n")
    await run("x = 1")
    await run("x = 2\n!rm kept.txt; echo new > new.txt; echo out > build")
    second = await prompt_id(session, 1)
    await until(lambda: list(home.data_dir.glob(f"sessions/*/snapshots/pinned/{second}")))
    assert "+new" in await session.past.diff()
    assert await session.past.diff(await prompt_id(session, 0)) == ""
    preview = await session.past.preview(second)
    assert (preview.file_changes, preview.has_variables) == (["bring back kept.txt", "delete new.txt"], True)
    spent = await session.spend()

    await session.past.move(MoveTo(second, files=True, variables=True))
    assert (project / "kept.txt").read_bytes() == b"one\r\n"
    assert ((project / "new.txt").exists(), (project / "build").exists(), await session.spend()) == (False, True, spent)
    assert (await run("x")).output == "1"

    await session.past.move(await session.past.way_back())
    assert ((project / "new.txt").exists(), (project / "kept.txt").exists(), (await run("x")).output) == (
        True,
        False,
        "2",
    )
    await session.past.move(MoveTo(second))
    assert ((project / "new.txt").exists(), (await run("x")).output) == (True, "2")


async def test_the_users_repository_is_never_touched(run, session, project):
    subprocess.run(["git", "init", "-q"], cwd=project, check=True)  # noqa: ASYNC221
    before = {path: path.read_bytes() for path in (project / ".git").rglob("*") if path.is_file()}
    await run("!echo a > a.txt")
    await session.past.move(MoveTo(await prompt_id(session, 0), files=True))
    assert not (project / "a.txt").exists()
    assert {path: path.read_bytes() for path in (project / ".git").rglob("*") if path.is_file()} == before


async def test_leaving_a_branch_stops_what_it_started_and_can_bring_a_summary(
    run, session, model, project, client, ask
):
    early = (await run("(await bash('echo $$ > early; sleep 600', service=True)).id")).output
    late = cell("await rlm('t', name='a'); await bash('echo $$ > late; sleep 600', service=True)")
    model.otherwise = cast(root=[late], a=[Say("busy", gate=Gate())])
    await session.prompt("second")
    pid = await until(lambda: (project / "late").exists() and (project / "late").read_text().strip())
    await until(lambda: len(model.requests) == 5)
    target = await prompt_id(session, 1)
    assert (await session.past.preview(target)).stops == ["a", "job 2"]
    model.will("it tried a child")
    await session.past.move(MoveTo(target, summarises=True))
    assert (is_gone(pid), [str(job.id) for job in (await session.view()).jobs]) == (True, [early])
    await ask(session, "instead")
    assert (
        "it tried a child" in model.last.said,
        "second" in model.last.said,
        "did not finish" in model.last.said,
    ) == (True, False, False)


async def test_files_are_not_restored_under_another_agent(run, session, client, project, model):
    await run("!echo a > a.txt")
    model.will(Say("busy", gate=(gate := Gate())))
    await (await client.create(project)).prompt("neighbour")
    await until(gate.reached.is_set)
    with pytest.raises(PrimeError, match="neighbour is at work"):
        await session.past.move(MoveTo(await prompt_id(session, 0), files=True))
    assert (project / "a.txt").exists()


async def test_old_checkpoints_are_pruned_and_the_preview_says_so(run, session, configure, monkeypatch):
    configure({"checkpoints.keep": 2})
    monkeypatch.setattr("prime_tui.kernel.snapshots.PINNED", 2)
    for _ in range(4):
        await run("1")
    preview = await session.past.preview(await prompt_id(session, 0))
    assert (preview.why_not_files, preview.has_variables) == ("no checkpoint of that moment is kept", False)


@pytest.mark.parametrize("trouble", ["huge", "no git"])
async def test_a_huge_directory_or_no_git_turns_checkpoints_off_with_one_notice(
    run, session, project, configure, monkeypatch, trouble
):
    if trouble == "huge":
        configure({"checkpoints.max_mb": 1})
        (project / "big").write_bytes(b"x" * 900_000)
    else:
        monkeypatch.setenv("PATH", "/nowhere")
    await run("1")
    await run("2")
    assert [notice.text[:24] for notice in await bodies(session, Notice)] == ["File checkpoints are off"]


async def test_a_fork_shares_events_without_copying_and_outlives_its_origin(run, session, client, model):
    await run("x = 'shared'")
    await run("x = 'later'")
    await until(lambda: len(list(client.home.data_dir.glob("sessions/*/snapshots/pinned/*"))) == 2)
    count = await client._store.read(lambda db: db.events.latest_id())
    fork = client.session(await session.past.fork(await prompt_id(session, 1)))
    clone = client.session(await session.past.fork(name="twin"))
    assert await client._store.read(lambda db: db.events.latest_id()) == count + 2
    await run("'only in the ' + 'origin'")
    await session.tree.delete()
    assert ((await run("x", on=clone)).output, (await run("x", on=fork)).output) == ("'later'", "'shared'")
    assert (len(await bodies(fork, UserMessage)), await client.search("origin")) == (2, [])
    await fork.tree.delete()
    assert len(await bodies(clone, UserMessage)) == 3
    await clone.tree.delete()
    assert (await client.search("shared"), await client._store.check_integrity()) == ([], [])


async def test_a_rewind_never_deletes_what_its_checkpoint_left_out(run, session, project):
    (project / ".gitignore").write_text(".env\n")
    (project / ".env").write_text("mine")
    await run("!echo data > .gitignore; mkdir data; echo x > data/x")
    await session.past.move(MoveTo(await prompt_id(session, 0), files=True))
    assert ((project / ".env").read_text(), (project / ".gitignore").read_text()) == ("mine", ".env\n")
    await session.past.move(await session.past.way_back())
    assert ((project / "data/x").exists(), (project / ".env").exists()) == (True, True)


async def test_a_rewind_that_would_destroy_an_ignored_file_is_refused_before_anything_happens(run, session, project):
    (project / ".gitignore").write_text("*.db\n")
    (project / "out").write_text("a file")
    await run("!rm out; mkdir out; echo x > out/precious.db; echo y > out/y")
    target = await prompt_id(session, 0)
    assert "out/precious.db" in (await session.past.preview(target)).why_not_files
    with pytest.raises(PrimeError, match="no checkpoint holds"):
        await session.past.move(MoveTo(target, files=True))
    with pytest.raises(PrimeError, match="no move to undo"):
        await session.past.way_back()


async def test_an_interrupt_calls_off_a_move_that_waits_for_its_summary(run, session, model):
    await run("1")
    model.will(Say("slow", gate=(gate := Gate())))
    moving = asyncio.create_task(session.past.move(MoveTo(await prompt_id(session, 0), summarises=True)))
    await until(gate.reached.is_set)
    await session.interrupt()
    with pytest.raises(PrimeError, match="was cancelled"):
        await moving


async def test_a_fork_keeps_whole_output_after_its_origin_is_deleted(run, session, client):
    await run("print('x\\n' * 20_000 + 'ok' + 'api' + '\\nx' * 20_000)")
    clone = client.session(await session.past.fork())
    await session.tree.delete()
    assert (await run("(await history.search('okapi'))[0].line", on=clone)).output == "'okapi'"
