import os
import signal

import pytest

from prime_tui.api import Client
from prime_tui.core.commands import KillJob, RestartKernel, RunShell, Stop
from prime_tui.core.events import CellResult, JobEnded, Notice, ShellRan
from prime_tui.runtime.jobs import job_logs
from tests.support import Gate, Say, bodies, cell, is_gone, until

UNTIL_GO = "until [ -e go ]; do sleep 0.02; done"


def pid_in(path):
    return until(lambda: path.exists() and path.read_text().strip())


async def test_bash_gives_output_and_exit_code_without_raising(run):
    result = await run("r = await bash('echo out; echo err >&2; exit 3')\nprint(r.exit_code, r.output.split())\nr")
    assert result.output == "3 ['out', 'err']\nout\nerr\n[exit code 3]"
    assert [(action.kind, action.summary, action.failed) for action in result.actions] == [("bash", "exit 3", True)]


@pytest.mark.parametrize("form", ["%%bash\n{}", "!{}", "await bash('{}')", "x = !{}\nprint(x[0])"])
async def test_a_command_that_leaves_a_server_behind_still_returns(run, form):
    result = await run(form.format("sleep 600 & echo $!"), timeout=20)
    assert result.status == "ok"
    assert not is_gone(result.output)


async def test_a_commands_own_timeout_kills_it_and_can_exceed_the_cells(run):
    result = await run("r = await bash('echo $$; sleep 600', timeout=1)\nprint(r.timed_out, r.output)", timeout=0.5)
    timed_out, pid = result.output.split()
    assert (result.status, timed_out) == ("ok", "True")
    assert is_gone(pid)


async def test_a_jobs_end_wakes_the_agent_and_the_result_waits_for_it(session, model, project):
    model.will(cell(f"bash('{UNTIL_GO}; echo trained; exit 2', background=True)"), "started", "it ended")
    await session.prompt("go")
    await until(lambda: len(model.requests) == 2)
    (project / "go").touch()
    assert (await session.result()).text == "it ended"
    assert "ended with exit code 2" in model.last.news
    assert "trained" in model.last.news


async def test_awaiting_a_job_pauses_the_deadline_and_does_not_also_wake_the_agent(run, session):
    result = await run("job = bash('sleep 1.5; echo slow', background=True)\nawait job", timeout=1)
    assert (result.status, result.output) == ("ok", "slow")
    assert await bodies(session, JobEnded) == []


async def test_a_steer_ends_a_wait_but_not_the_job(session, model, project):
    model.will(cell(f"job = bash('{UNTIL_GO}', background=True)\nawait job"), "heard", "ended")
    await session.prompt("go")

    async def is_waiting():
        draft = (await session.view()).draft
        return draft and draft.activity == "waiting for job 1"

    await until(is_waiting)
    await session.prompt("change of plan")
    await until(lambda: len(model.requests) == 2)
    assert "Steered: The user sent a message" in model.last.news
    assert model.last.news.endswith("change of plan")
    (project / "go").touch()
    assert (await session.result()).text == "ended"


async def test_jobs_survive_an_interrupt_and_a_kernel_restart(run, session, model, project):
    await run("job = await bash('echo $$ > pid; echo serving; sleep 600', service=True)")
    pid = await pid_in(project / "pid")
    model.will(Say("thinking", gate=(gate := Gate())))
    await session.prompt("more")
    await until(gate.reached.is_set)
    await session.interrupt()
    await session.command(RestartKernel())
    await until(lambda: bodies(session, Notice))
    assert not is_gone(pid)
    result = await run("job, = bash.jobs()\nprint(job.tail(), job.running)\njob.kill()\njob.running")
    assert result.output == "serving True\nFalse"
    assert is_gone(pid)


async def test_the_agent_hears_of_a_job_that_the_user_kills_but_stop_wakes_nobody(run, session, model):
    await run("a = bash('sleep 600', service=True); b = bash('sleep 600', service=True)")
    model.will("noted")
    await session.command(KillJob(1))
    await until(lambda: "Job 1 ended" in model.last.news)
    await session.result()
    await session.command(Stop())

    async def none_run():
        return not (await session.view()).jobs

    await until(none_run)
    await session.result()
    assert len(model.requests) == 3


async def test_a_job_with_a_timeout_is_ended(run):
    assert (await run("(await bash('sleep 600', timeout=0.2, background=True)).exit_code")).output == "-15"


async def test_the_users_command_is_shown_at_once_and_reaches_the_model_at_its_next_turn(session, model, ask):
    await session.command(RunShell("echo hello; exit 4"))
    [ran] = await until(lambda: bodies(session, ShellRan))
    assert (ran.output, ran.exit_code, model.requests) == ("hello", 4, [])
    model.will("seen")
    await ask(session)
    assert "$ echo hello; exit 4\nhello" in model.last.said


@pytest.mark.parametrize("death", [signal.SIGKILL, signal.SIGTERM])
async def test_nothing_but_a_detached_job_outlives_its_owner(command, model, project, home, death):
    code = f"""
import os, subprocess, time
bash("echo $$ > job; sleep 600", background=True)
bash("echo $$ > detached; {UNTIL_GO}; exit 5", detach=True)
await bash("nohup sleep 600 & echo $! > stray")
if os.path.exists("/proc"): await bash("(setsid sleep 600 & echo $! > daemon)")
else: await bash("cp stray daemon")
await bash(f"echo {{os.getppid()}} > launcher; echo {{os.getpid()}} > kernel")
time.sleep(600)
"""
    model.will(cell(code))
    owner = await command.start("-p", "--name", "doomed", "go")
    pids = {name: await pid_in(project / name) for name in ("job", "detached", "stray", "daemon", "launcher", "kernel")}
    detached = pids.pop("detached")
    try:
        os.kill(owner.pid, death)
        await until(lambda: all(map(is_gone, pids.values())))
        await owner.wait()
        assert not is_gone(detached)
        model.otherwise = lambda _: "noted"
        async with Client.open(home) as client:
            session = await client.resume("doomed")
            await session.prompt("what happened?")
            await session.result()
            [cut] = await bodies(session, CellResult)
            assert cut.status == ("lost" if death == signal.SIGKILL else "interrupted")
            assert [job.kind for job in (await session.view()).jobs] == ["detached"]
            (project / "go").touch()
            await until(lambda: "ended with exit code 5" in model.last.news)
    finally:
        (project / "go").touch()


def test_a_log_is_trimmed_to_its_end(tmp_path, monkeypatch):
    monkeypatch.setattr(job_logs, "MAX_LOG_BYTES", 2_000_000)
    log = tmp_path / "job.log"
    log.write_text("x\n" * 1_500_000 + "last")
    job_logs.trim(log)
    assert log.stat().st_size < 1_100_000
    assert job_logs.read_tail(log, 2) == "x\nlast"
