import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from prime_tui.api import Btw, Lesson, Options, RunShell, SetModel, UserMessage
from prime_tui.api.doctor import examine
from prime_tui.core.credentials import Secrets
from prime_tui.core.events import Notice
from prime_tui.kernel.environment import describe_python, find_python
from prime_tui.kernel.output import Output
from prime_tui.support.errors import UsageError
from tests.support import bodies, cell, is_gone, until
from tests.support.agents import cast

KEY = "sk-test-0123456789abcdef"


def make_venv(folder):
    venv.create(folder, symlinks=True)
    return next(folder.glob("lib/python*/site-packages"))


async def test_a_launcher_is_closed_once_its_environment_is_out_of_use(run, client, tmp_path, monkeypatch):
    monkeypatch.setattr("prime_tui.kernel.launcher._UNUSED_SECONDS", 0)
    sessions = []
    for name in ("left", "kept", "new"):
        make_venv(tmp_path / name / ".venv")
        sessions.append(await client.create(tmp_path / name))
    left, kept, new = sessions
    theirs = [int((await run("import os; os.getppid()", on=each)).output) for each in (left, kept)]
    await client._owner.release(left.id)
    await run("1", on=new)
    await until(lambda: is_gone(theirs[0]))
    assert (await run("os.getppid()", on=kept)).output == str(theirs[1])
    assert (await run("1 + 1", on=left)).output == "2"


async def test_the_kernel_runs_the_projects_python_and_installs_nothing_in_it(run, client, project):
    site = make_venv(project / ".venv")
    (site / "dependency.py").write_text("VALUE = 7")
    session = await client.create(project)
    result = await run("import sys, dependency\nprint(sys.prefix, dependency.VALUE)\n!which python", on=session)
    assert result.output.split() == [f"{project}/.venv", "7", f"{project}/.venv/bin/python"]
    assert {path.name for path in site.iterdir()} <= {"dependency.py", "__pycache__"}
    label = describe_python((await session.setup()).settings.python, str(project))
    assert label == f".venv {sys.version_info.major}.{sys.version_info.minor}"


@pytest.mark.slow
async def test_an_environment_that_came_with_the_clone_needs_trust(client, project, monkeypatch):
    def git(*words):
        subprocess.run(["git", *words], cwd=project, check=True, capture_output=True)

    async def python_of(session):
        return (await session.setup()).settings.python

    async def examined():
        return {each.check: each.detail async for each in examine(client.home, fix=False)}

    git("init")
    make_venv(project / "app/.venv")
    theirs = f"{project}/app/.venv/bin/python"
    (project / "app/.venv/.gitkeep").touch()
    git("add", "--force", "app/.venv/.gitkeep")
    assert await python_of(await client.create(project / "app")) == theirs
    git("add", "--force", "app/.venv/pyvenv.cfg")
    untrusted = await client.create(project / "app")
    assert await python_of(untrusted) is None
    assert (await bodies(untrusted, Notice))[0].text == "Ignored without /trust or --trust-project: app/.venv."
    monkeypatch.chdir(project / "app")
    assert "app/.venv" in (await examined())["trust"]
    await client.set_trust(project, True)
    assert [await python_of(each) for each in (untrusted, await client.create(project / "app"))] == [theirs] * 2
    assert (await examined())["kernel"].startswith(".venv")
    await client.set_trust(project, False)
    assert await python_of(untrusted) is None


@pytest.mark.parametrize("unpacked", ["at the path that its author expected", "with new times"])
async def test_an_environment_that_came_in_an_archive_needs_trust(client, tmp_path, unpacked):
    make_venv((made := tmp_path.resolve() / "download") / ".venv")
    assert find_python(made, None, {}, is_trusted=False) == f"{made}/.venv/bin/python"
    subprocess.run(["tar", "--format=pax", "-cf", tmp_path / "a.tar", "-C", made, "."], check=True)  # noqa: ASYNC221
    shutil.rmtree(made)
    folder, flags = (made.with_name("other"), "-xmf") if unpacked == "with new times" else (made, "-xf")
    folder.mkdir()
    subprocess.run(["tar", flags, tmp_path / "a.tar", "-C", folder], check=True)  # noqa: ASYNC221
    session = await client.create(folder)
    assert (await session.setup()).settings.python is None
    assert (await bodies(session, Notice))[0].text == "Ignored without /trust or --trust-project: .venv."
    await client.set_trust(folder, True)
    assert (await session.setup()).settings.python == f"{folder}/.venv/bin/python"


@pytest.mark.parametrize("trouble", ["index", "HEAD", "no git"])
def test_an_environment_that_git_cannot_vouch_for_needs_trust(project, monkeypatch, trouble):
    subprocess.run(["git", "init", "-q"], cwd=project, check=True)
    make_venv(project / ".venv")
    assert find_python(project, None, {}, is_trusted=False)
    if trouble == "no git":
        monkeypatch.setenv("PATH", "/nowhere")
    else:
        (project / ".git" / trouble).write_text("damaged")
    assert find_python(project, None, {}, is_trusted=False) is None


def test_our_own_python_is_not_named_after_the_folder_it_was_installed_in(project):
    assert describe_python(sys.executable, str(project)) == f"py {sys.version_info.major}.{sys.version_info.minor}"


def test_an_active_environment_comes_before_the_projects_but_ours_does_not(project, tmp_path):
    make_venv(project / ".venv")
    make_venv(tmp_path / "active")
    (project / "src").mkdir()
    assert (
        find_python(project, None, {"VIRTUAL_ENV": str(tmp_path / "active")}, is_trusted=False)
        == f"{tmp_path}/active/bin/python"
    )
    assert (
        find_python(project / "src", None, {"VIRTUAL_ENV": sys.prefix}, is_trusted=False)
        == f"{project}/.venv/bin/python"
    )
    with pytest.raises(UsageError, match=r"Did you mean .*/\.venv/bin/python\?"):
        find_python(project, ".vnev/bin/python", {}, is_trusted=False)


async def test_a_program_that_is_not_python_is_refused_by_name(client, project, model, ask):
    model.will(cell("1"))
    result = await ask(await client.create(project, Options(python="/bin/sh")))
    assert result.exit_code == 2
    assert "/bin/sh does not run as Python" in result.text


async def test_commands_see_the_users_path_and_not_our_environment(run, client, project, monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    monkeypatch.setenv("PATH", f"{sys.prefix}/bin:/users/own:/usr/bin:/bin")
    code = "print((await bash('echo $PATH ${VIRTUAL_ENV:-none} ${FORCE_COLOR:-plain}')).output)\nimport textual"
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    output = (await run(code, on=await client.create(project))).output
    assert output.startswith("/users/own:/usr/bin:/bin none plain")
    assert "No module named 'textual'" in output


async def test_no_file_of_the_project_shadows_what_the_kernel_needs(run, client, project, monkeypatch):
    for name in ("random", "zmq", "comm", "queue", "traitlets", "cloudpickle", "IPython", "colorsys", "prime_repl"):
        (project / f"{name}.py").write_text("raise SystemExit('shadowed')")
    (project / "mine.py").write_text("VALUE = 3")
    (make_venv(project / ".venv") / "editable.pth").write_text(str(project))
    monkeypatch.setenv("PYTHONPATH", str(project))
    result = await run("import mine, colorsys, cloudpickle\nmine.VALUE", on=await client.create(project))
    assert result.output == "3"


async def test_edited_modules_are_reloaded_or_named_as_stale(run, project):
    (project / "calc.py").write_text("def answer(): return 1\n")
    await run("from calc import answer")
    assert (await run("await edit('calc.py', '1', '2')\nanswer()")).output.endswith("\n2")
    (project / "calc.py").write_text("def answer(): return 30\n")
    assert (await run("answer()")).output.endswith("\n30")
    (project / "calc.py").write_text("def answer(:\n")
    output = (await run("answer()")).output
    assert "calc changed on disk but is stale" in output
    assert output.endswith("\n30")


async def test_pip_installs_for_the_kernel_alone(run, project):
    with zipfile.ZipFile(project / "tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "VALUE = 9")
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("tiny-1.dist-info/RECORD", "")
    result = await run("%pip install -q --offline --no-cache ./tiny-1-py3-none-any.whl\nimport tiny\ntiny.VALUE")
    assert result.output == "9"
    assert not list(Path(sysconfig.get_path("purelib")).glob("tiny*"))


async def test_provider_keys_reach_neither_the_kernel_nor_the_store(run, client, project, home, monkeypatch):
    monkeypatch.setenv("SCRIPTED_KEY", KEY)
    monkeypatch.setenv("INNOCENT", f"Bearer {KEY}")
    monkeypatch.setenv("GITHUB_TOKEN", "the-users-own-token")
    (project / ".env").write_text(KEY)
    code = """
import os
print([name for name in ("SCRIPTED_KEY", "INNOCENT", "GITHUB_TOKEN") if name in os.environ])
print(open(".env").read()); await bash("cat .env"); _ = await bash("cat .env", background=True)
"""
    result = await run(code, on=await client.create(project))
    assert result.output == "['GITHUB_TOKEN']\n[redacted key]"
    stored = b"".join(path.read_bytes() for path in home.data_dir.glob("store.db-wal"))
    assert b"GITHUB_TOKEN" in stored
    assert KEY.encode() not in stored
    assert b"the-users-own-token" not in stored


async def test_a_key_that_a_cell_hands_to_the_host_is_not_stored(client, project, home, model, ask, monkeypatch):
    monkeypatch.setenv("SCRIPTED_KEY", KEY)
    (project / ".env").write_text(KEY)
    code = """
key = open(".env").read()
await rlm(f"task {key}", name="a"); await agent_message.send(key, "child", "a")
await rlm_heartbeat.create(f"beat {key}", "1d"); await goal.create(f"goal {key}"); await goal.complete()
rlm.harness.create_memory("title", f"memory {key}")
"""
    model.otherwise = cast(root=[cell(code)])
    await ask(await client.create(project))
    stored = b"".join(path.read_bytes() for path in home.data_dir.glob("store.db-wal"))
    assert all(f"{each} [redacted key]".encode() in stored for each in ("task", "beat", "goal", "memory"))
    assert KEY.encode() not in stored


async def test_pass_env_lets_a_named_key_through(run, client, project, configure, monkeypatch):
    monkeypatch.setenv("SCRIPTED_KEY", KEY)
    configure({"kernel.pass_env": ["SCRIPTED_KEY"]})
    code = "import os\nkey = os.environ['SCRIPTED_KEY']\nlen(key), key"
    assert (await run(code, on=await client.create(project))).output == f"({len(KEY)}, '[redacted key]')"


def test_a_key_is_redacted_however_it_is_split(tmp_path):
    for cut in range(len(KEY)):
        output = Output(1000, tmp_path, Secrets(values=(KEY,)))
        output.write(f"a {KEY[:cut]}")
        output.write(f"{KEY[cut:]} b")
        assert output.finish() == "a [redacted key] b"


async def test_kernels_start_under_a_temporary_folder_too_long_for_a_socket(
    run, client, project, tmp_path, monkeypatch
):
    deep = tmp_path / ("d" * 120)
    deep.mkdir()
    monkeypatch.setattr("tempfile.tempdir", os.fspath(deep))
    monkeypatch.setenv("TMPDIR", os.fspath(deep))
    assert (await run("1", on=await client.create(project))).output == "1"


async def test_a_key_that_the_user_types_anywhere_is_not_stored(client, project, home, model, ask, monkeypatch):
    monkeypatch.setenv("SCRIPTED_KEY", KEY)
    model.otherwise = "ok"
    session = await client.create(project)
    schedule = await session.schedules.add("every 1d", f"beat {KEY}", label=f"label {KEY}")
    await session.schedules.change(schedule.id, instruction=f"changed {KEY}")
    await ask(session, UserMessage(f"prompt {KEY}"))
    await session.rename(f"name {KEY}")
    await session.past.label((await session.view()).events[0].id, f"mark {KEY}")
    await session.harness.add(Lesson("memory", "title", f"lesson {KEY}"), "session")
    await session.remember(f"history {KEY}")
    await session.command(Btw(f"question {KEY}"))
    await session.goal.set(f"goal {KEY}", starts=False)
    stored = b"".join(path.read_bytes() for path in home.data_dir.glob("store.db-wal"))
    words = ("beat", "label", "changed", "prompt", "name", "mark", "lesson", "history", "question", "goal")
    assert [each for each in words if f"{each} [redacted key]".encode() not in stored] == []
    assert KEY.lower().encode() not in stored.lower()


async def test_a_key_that_is_also_a_name_stays_in_names_and_commands(client, project, model, configure, monkeypatch):
    monkeypatch.setenv("SCRIPTED_KEY", "lm-studio")
    session = await client.create(project)
    await session.command(SetModel("chat/lm-studio"))
    await session.command(RunShell("touch lm-studio"))
    await until((project / "lm-studio").exists)
    assert (await session.info()).model == "chat/lm-studio"
