import json
import os
import time

import pytest

from prime_tui.api import Client, Options, doctor
from prime_tui.api.backup import restore_backup, write_backup
from prime_tui.cli.commands.maintenance import shutdown
from prime_tui.core.events import ChildEnded, RunEnded, UserMessage
from prime_tui.runtime.ownership.background_process import ensure_background_owner
from prime_tui.support.errors import UsageError
from prime_tui.support.paths import Home
from tests.chaos import Chaos
from tests.support import Fail, Gate, Say, bodies, cell, is_gone, until
from tests.support.agents import cast, spawn


async def test_send_starts_a_background_owner_that_ends_with_its_work(command, visitor, model, tmp_path):
    model.will(cell("x = 41"), "set", cell("import os; x + 1, os.getcwd()", gate=(gate := Gate())), "read")
    await command("-p", "--name", "job", "go")
    assert await command("send", "job", "carry", "on", cwd=tmp_path) == (0, "", "Sent to job.\n")
    await until(gate.reached.is_set)
    [tree] = json.loads((await command("status", "--json"))[1])
    assert (tree["name"], tree["state"]) == ("job", "running")
    gate.open()
    await until(lambda: is_gone(tree["owner"]))
    assert model.last.results[-1] == f"(42, '{tree['cwd']}')"
    out = (await command("status", "job"))[1]
    assert all(text in out for text in ("1 cell, 1 run ended", "last said  read", "state      inactive"))


async def test_work_is_not_accepted_for_a_session_whose_directory_is_gone(command, visitor, model, tmp_path):
    model.will("done")
    (folder := tmp_path / "short-lived").mkdir()
    await command("-p", "--name", "job", "first", cwd=folder)
    folder.rmdir()
    for words in (["send", "job", "go"], ["schedule", "add", "job", "in 1h", "--", "go"]):
        status, _, error = await command(*words)
        assert f"{folder}, is gone" in error
        assert status == 2
    session = await visitor.resume("job")
    view = await session.view()
    assert [*view.queue, *view.automation.schedules] == []
    assert len(await bodies(session, UserMessage)) == 1


async def test_a_session_that_is_not_listed_yet_is_not_suggested(visitor, project):
    await visitor.create(project, Options(name="job"))
    with pytest.raises(UsageError, match=r"There is no session 'job'\.$"):
        await visitor.resume("job")


async def test_stop_rename_and_delete_reach_a_tree_that_another_process_runs(command, visitor, model):
    model.otherwise = cast(root=[spawn("a")], a=[Say("busy", gate=(gate := Gate()))])
    owner = await command.start("-p", "--name", "job", "go")
    await until(gate.reached.is_set)
    assert (await command("rename", "a", "helper"))[0] == 0
    assert (await command("stop", "helper"))[::2] == (0, "Stopped helper.\n")
    assert await owner.wait() == 0
    assert "helper did not finish" in model.last.said
    assert (await command("delete", "job"))[::2] == (0, "Deleted job and its 1 descendant.\n")
    assert await visitor.sessions() == []


async def test_prune_deletes_only_what_is_old(command, home, project, model, ask):
    model.otherwise = lambda _: "ok"
    async with Client.open(home) as client:
        await ask(await client.create(project), "recent")
        await ask(old := await client.create(project), "old")
        await old.let_go()
        await client._store.write(lambda db: db.sessions.update(old.id, updated=time.time() - 40 * 86_400))
        assert "old" in (await command("prune", "--older-than", "30d", "--dry-run"))[1]
        assert len(await client.sessions()) == 2
        await command("prune", "--older-than", "30d")
        assert [each.name for each in await client.sessions()] == ["recent"]
    assert (await command("prune", "--older-than", "30"))[0] == 2


async def test_serve_adopts_a_killed_tree_and_shutdown_leaves_it_to_go_on(command, visitor, model):
    first, second = Gate(), Gate()
    model.otherwise = cast(root=[spawn("a")], a=[Say("lost", gate=first), Say("suspended", gate=second), "at last"])
    owner = await command.start("-p", "--name", "job", "go", "--max-agents", "7")
    await until(first.reached.is_set)
    owner.kill()
    server = await command.start("serve")
    await until(second.reached.is_set)
    session = await visitor.resume("job")
    await shutdown(visitor.home, None)
    assert await server.wait() == 0
    assert (await (await visitor.resume("a")).info()).cut_short
    await session.prompt("still there?")
    await session.result()
    assert [end.text for end in await bodies(session, ChildEnded)] == ["at last"]
    assert (await session.view()).limits.max_agents == 7


@pytest.mark.slow
async def test_shutdown_ends_a_background_owner_that_is_still_starting(home, tmp_path, capsys):
    ensure_background_owner(home, "any")
    await shutdown(Home.at(tmp_path / "another"), None)
    await shutdown(home, None)
    assert [line[:15] for line in capsys.readouterr().err.splitlines()] == ["Nothing was run", "Ended 1 process"]


async def test_an_owner_without_the_key_leaves_the_tree_for_the_user(command, visitor, model, configure):
    model.will("ok")
    await command("-p", "--name", "job", "go")
    configure({"providers.chat.base_url": "https://127.0.0.1:1/v1"})
    status, _, err = await command("send", "job", "kept")
    assert (status, "There is no key for chat" in err) == (1, True)
    view = await (await visitor.resume("job")).view()
    assert ([item.body for item in view.queue], bool(view.info.needs_user)) == ([UserMessage("kept")], True)


async def test_a_damaged_session_stops_neither_its_parent_nor_another_tree(home, project, model, ask):
    model.otherwise = cast(root=[spawn("a")])
    async with Client.open(home) as client:
        await ask(session := await client.create(project))
        child = await client.resume("a")
        await client._owner.release(session.id)
        damage = f"update events set body = '{{' where session_id = '{child.id}'"
        await client._store._writer.call(lambda connection: connection.execute(damage))
        assert (await ask(child)).outcome == "failed"
        assert "went wrong" in (await child.info()).needs_user
        assert (await ask(session)).outcome == "done"
        assert (await ask(await client.create(project))).outcome == "done"


async def test_the_digest_tells_of_progress_failures_jobs_spend_and_needs(client, project, model, ask):
    session = await client.create(project, Options(name="work"))
    model.will("before")
    await ask(session)
    await session.record_visit()
    assert (await session.digest()).is_empty
    before = model.tokens_counted
    work = cell("await bash('sleep 600', service=True)\nbash('exit 3', background=True)\nawait rlm('t', name='a')")
    model.otherwise = cast(root=[work], a=[Fail(400, "invalid child")])
    await ask(session)
    model.will(Fail(403, "refused"))
    await ask(session)
    text = "\n".join(": ".join(line) for line in (await session.digest()).lines())
    wanted = [
        "1 cell",
        "1 child started",
        "failed: a: ",
        "job 2 failed: exit 3",
        "jobs: sleep 600",
        "needs you: work: ",
    ]
    assert [each for each in [*wanted, f"{model.tokens_counted - before:,} tokens"] if each not in text] == []


async def test_a_backup_of_a_live_store_restores_with_its_kernel_state(client, session, run, home, tmp_path, model):
    await run("x = 'remembered'; print('y' * 50_000)")
    await until(lambda: list(home.data_dir.glob("sessions/*/snapshots/*.snapshot")))
    model.will(Say("in the middle", gate=(gate := Gate())))
    await session.prompt("busy")
    await until(gate.reached.is_set)
    await write_backup(home, client._store, archive := tmp_path / "backup.tgz")
    assert archive.stat().st_mode & 0o077 == 0
    with pytest.raises(UsageError, match="exists"):
        restore_backup(home, archive)
    elsewhere = Home(home.config_dir, tmp_path / "restored", home.cache_dir)
    (tmp_path / "torn").write_bytes(archive.read_bytes()[:-200])
    with pytest.raises(UsageError, match="not a complete backup"):
        restore_backup(elsewhere, tmp_path / "torn")
    restore_backup(elsewhere, archive)
    assert list(elsewhere.data_dir.glob("sessions/*/output-*.txt"))
    async with Client.open(elsewhere) as other:
        copy = await other.resume(session.id)
        assert (await run("x", on=copy)).output == "'remembered'"
        assert len(await bodies(copy, RunEnded)) == 2


async def test_doctor_checks_everything_and_fixes_leftovers(command, home):
    (stray := home.session_dir("0" * 12)).mkdir(parents=True)
    os.utime(stray, (0, 0))
    status, out, _ = await command("doctor", "--json")
    found = {each["check"]: each["status"] for each in json.loads(out)}
    assert (status, found.pop("leftovers"), stray.exists()) == (0, "warn", True)
    assert [found[check] for check in ("config", "model", "kernel", "store")] == ["ok"] * 4
    home.config_file.write_text("modle = 1")
    status, out, _ = await command("doctor", "--fix")
    assert (status, "Did you mean model?" in out, stray.exists()) == (1, True, False)


def test_doctor_reads_whether_a_logout_kills_background_processes(tmp_path, monkeypatch):
    monkeypatch.setattr(doctor, "LOGIND", tmp_path / "logind.conf")
    doctor.LOGIND.write_text("#KillUserProcesses=yes\n")
    assert doctor._logout()[0] == "ok"
    (tmp_path / "logind.conf.d").mkdir()
    (tmp_path / "logind.conf.d/a.conf").write_text("[Login]\nKillUserProcesses=yes\n")
    assert doctor._logout()[0] == "warn"


@pytest.mark.slow
async def test_a_short_run_of_chaos_loses_nothing(tmp_path):
    chaos = Chaos(tmp_path.resolve(), seed=7)
    await chaos.run(kills=5)
    assert chaos.kills.total() == 5
