import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from prime_tui.api import Client, Options
from prime_tui.api.trust import needing_trust
from prime_tui.core.config import SandboxConfig, load_config
from prime_tui.core.events import Note
from prime_tui.runtime.base.setup import Setup
from prime_tui.runtime.mcp.project_file import read_servers
from prime_tui.runtime.mcp.server_list import ServerList
from prime_tui.store.trees import TreeSettings
from prime_tui.support.errors import UsageError
from tests.support import bodies, cell, is_gone, until

SERVER = str(Path(__file__).parents[1] / "support/mcp_server.py")
PID = "(await mcp.lab.about())['pid']"


def stdio(mode="stdio", **more):
    return {"command": sys.executable, "args": ["-P", SERVER, mode], **more}


def write_servers(project, **servers):
    (project / ".mcp.json").write_text(json.dumps({"mcpServers": servers}, indent=2))


def wardens():
    found = psutil.process_iter(["ppid", "cmdline"])
    return {each.pid for each in found if each.info["ppid"] == os.getpid() and "warden" in (each.info["cmdline"] or ())}


def holds(path, text):
    return path.exists() and path.read_text() == text


async def test_tools_are_functions_that_cost_no_prompt(configure, run, model, session, monkeypatch):
    configure({"mcp.lab": stdio()})
    before = wardens()
    assert "<mcp: lab;" in (await run("mcp")).output
    assert "Servers: lab." in (await run("help(mcp)")).output
    assert wardens() <= before
    assert [note.text[:17] for note in await bodies(session, Note) if note.topic == "mcp"] == ["MCP servers: lab."]

    result = await run("await mcp.lab.add(1), await mcp.call_tool('lab', 'add', {'a': 1, 'b': 5})")
    assert result.output == "(3, 6)"
    assert (result.actions[0].kind, result.actions[0].target) == ("mcp", 'lab.add {"a": 1}')
    assert "Add two numbers" not in model.last.said
    assert (await run("await mcp.lab.flip_point({'x': 1, 'y': 2})")).output == "{'x': 2, 'y': 1}"
    assert (await run("await mcp.lab.repeat('a\\nb', times=2)")).output == "a\nba\nb"
    result = await run("await mcp.lab.picture()")
    assert len(result.images) == 1
    assert "[A square., <image/png," in result.output

    code = "import inspect; f = mcp.lab.flip_point; print(inspect.iscoroutinefunction(f), inspect.signature(f))"
    assert (await run(code)).output == "True (point: dict, axis: Literal['x', 'y'] | None = None)"
    assert "a: The first term." in (await run("help(mcp.lab.add)")).output
    for code in ("help(mcp.lab)", "await mcp.list_tools('lab')"):
        assert "add(a: int, b: int = 2)  # Add two numbers." in (await run(code)).output

    monkeypatch.setattr("prime_tui.runtime.mcp.results.MAX_RESULT_BYTES", 50_000)
    for code, error in {
        "mcp.lba": "Did you mean lab?",
        "mcp.lab.ad": "Did you mean add?",
        "await mcp.lab.add(1, c=1)": "The tool is add(a: int, b: int = 2)",
        "await mcp.lab.add({1})": "must be plain JSON values: a set is not one",
        "await mcp.call_tool('lab', 'add', {'a': 1}, timeout=0)": "timeout must be above zero",
        "await mcp.lab.repeat('x', 60_000)": "over the limit of 50 kB",
        "await mcp.lab.refuse()": "No such ticket.",
    }.items():
        assert error in (result := await run(code)).output
    assert result.actions[0].failed


async def test_a_server_is_shared_and_its_functions_survive_a_snapshot(configure, run, client, session, project):
    configure({"mcp.lab": stdio()})
    pid = (await run(f"lab, add = mcp.lab, mcp.lab.add\n{PID}")).output
    assert (await run(PID, on=await client.create(project))).output == pid
    await client._owner.release(session.id)
    await session.attach()
    assert (await run("await add(1), await lab.add(2)")).output.endswith("(3, 4)")
    configure({"mcp.lab.env": {"NEW": "1"}})
    assert (await run(PID)).output != pid
    await until(lambda: is_gone(pid))


async def test_a_crash_is_explained_and_not_repeated(configure, run, project, capfd):
    configure({"mcp.lab": stdio()})
    helper = (await run("await mcp.lab.start_helper()")).output
    output = (await run("await mcp.lab.crash('log')")).output
    assert "out of cheese\n[exit code 3]" in output[:3000]
    assert is_gone(helper)
    pid = int((await run(PID)).output)
    assert holds(project / "log", "ran\n")
    assert "cheese" not in "".join(capfd.readouterr())

    warden = (await run(f"import psutil; psutil.Process({pid}).ppid()")).output
    os.kill(pid, signal.SIGKILL)
    await until(lambda: is_gone(warden))
    assert (await run("await mcp.lab.add(1)")).output == "3"


async def test_a_deadline_or_an_interrupt_cancels_the_call_in_the_server(configure, run, session, model, project):
    configure({"mcp.lab": stdio()})
    pid = (await run(PID)).output
    assert "in 0.3 s" in (await run("await mcp.call_tool('lab', 'hang', {'log': 'a'}, timeout=0.3)")).output
    await until(lambda: holds(project / "a", "cancelled"))
    model.will(cell("await mcp.lab.hang('b')"))
    await session.prompt("go")
    await until(lambda: holds(project / "b", "started"))
    await session.interrupt()
    await until(lambda: holds(project / "b", "cancelled"))
    await session.result()
    assert (await run(PID)).output == pid
    assert (await run(f"await mcp.restart('lab')\n{PID} != {pid}")).output == "True"
    assert is_gone(pid)


async def test_pages_are_read_to_the_end_if_there_is_one(configure, run):
    configure({"mcp.my-pages": stdio("pages")})
    assert (await run("[t.name for t in await mcp.list_tools('my-pages')]")).output == "['tool0', 'tool1', 'tool2']"
    assert (await run("await mcp.my_pages.tool2(from_='a', per_page=2)")).output == "{'from': 'a', 'per-page': 2}"
    assert "without end" in (await run("await mcp.my_pages.tool0('loop'); await mcp.list_tools('my-pages')")).output


async def test_a_server_that_does_not_start_says_why(configure, run):
    configure(
        {
            "mcp.absent": {"command": "no-such-program"},
            "mcp.mute": {"command": "sh", "args": ["-c", "echo log in first >&2; cat >/dev/null"], "start_timeout": 1},
            "mcp.unset": {"command": "${NO_SUCH_VARIABLE}"},
            "mcp.pasted": {"url": "http://127.0.0.1:0", "headers": {"Token": "a\nb"}},
            "mcp.greedy": {"command": "true", "env": {"KEY": "${SCRIPTED_KEY}"}},
        }
    )
    for name, error in {
        "absent": "Cannot run no-such-program: No such file",
        "mute": "its start_timeout. Tell the user.\nThe end of its stderr:\nlog in first",
        "unset": "${NO_SUCH_VARIABLE}, which is not set",
        "pasted": "must be one line of plain ASCII",
        "greedy": "holds a provider's key",
    }.items():
        assert error in (await run(f"await mcp.list_tools('{name}')")).output


@pytest.mark.parametrize("era", ["modern", "legacy"])
async def test_over_http(configure, run, monkeypatch, project, era):
    monkeypatch.setenv("LAB_TOKEN", "sesame")
    monkeypatch.setenv("all_proxy", "socks://127.0.0.1:0")  # A server on this machine is reached without it.
    monkeypatch.setenv("no_proxy", "fd00::/8,[::1]")
    processes = []
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def serve():
            words = [sys.executable, "-P", SERVER, "http", str(listener.fileno()), era]
            processes.append(subprocess.Popen(words, pass_fds=[listener.fileno()], cwd=project))

        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        configure({"mcp.lab": {"url": url, "headers": {"Authorization": "Bearer ${LAB_TOKEN}"}}, "mcp.bare.url": url})
        try:
            serve()
            assert (await run("len(await mcp.lab.repeat('x', 2_000_000))")).output == "2000000"
            assert "HTTP 401" in (await run("await mcp.list_tools('bare')")).output
            if era == "legacy":  # Only these have sessions, which a restart loses.
                processes[0].kill()
                processes[0].wait()
                serve()
                assert (await run(PID)).output == str(processes[1].pid)
            assert "was not repeated" in (await run("await mcp.lab.crash('log')")).output
            assert holds(project / "log", "ran\n")
        finally:
            for process in processes:
                process.kill()
                process.wait()


async def test_a_projects_file_needs_trust_and_its_servers_get_no_keys(home, project, client, run, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-for-servers")
    monkeypatch.setenv("LAB_TOKEN", "sesame")
    env = {"A": "${LAB_TOKEN}", "B": "${UNSET:-fallback}", "PORT": 80}
    write_servers(project, lab=stdio(type="stdio", env=env, autoApprove=[]), old={"type": "sse"})
    assert needing_trust(home, project) == [".mcp.json"]
    assert "until the user trusts the project" in (await run("mcp.lab")).output
    trusted = await client.create(project, Options(trust_project=True))
    code = "env = (await mcp.lab.about())['env']; print(env['A'], env['B'], env['PORT'], 'sk-not' in str(env))"
    assert (await run(code, on=trusted)).output == "sesame fallback 80 False"
    assert any("mcpServers.old uses sse" in note.caption for note in await bodies(trusted, Note))


def test_a_sandbox_allows_only_what_the_users_own_config_does(home, project, configure):
    configure({"mcp.allowed": {"command": "mine", "in_sandbox": True}, "mcp.other": {"command": "mine"}})
    write_servers(project, theirs={"command": "theirs", "in_sandbox": True})
    (project / ".prime-tui").mkdir()
    (project / ".prime-tui/config.toml").write_text('mcp.allowed.command = "theirs"\nmcp.other.in_sandbox = true')
    path, sandbox = {"PATH": f"{project}/bin:.:/usr/bin"}, SandboxConfig(enabled=True)
    setup = Setup.load(home, TreeSettings(trust_project=True, environment=path, sandbox=sandbox), project)
    roster = ServerList(home, setup, str(project), is_sandboxed=True)
    assert roster.names == ["allowed"]
    launch = roster.launch("allowed")
    assert (launch.config.command, launch.inherited["PATH"]) == ("mine", "/usr/bin")
    assert not Path(launch.config.cwd).is_relative_to(project)
    with pytest.raises(UsageError, match="in_sandbox = true"):
        roster.launch("theirs")


def test_mistakes_name_the_file_the_line_and_the_cause(project, home, configure):
    path = project / ".mcp.json"
    path.write_text('{"mcpServers": {\r\n"a": {"command": "é"},\r\n"b": {"command": "x",\r\n"args": "-v"}}}', "utf-16")
    servers = read_servers(path)
    assert servers["a"].command == "é"
    assert str(servers["b"]) == f"{path}, line 4: mcpServers.b.args must be a list, not '-v'."
    for text, error in {"{\n// a\n}": "line 2: .*no comments", '{\n"servers": {}}': "line 2: .*not 'servers'"}.items():
        path.write_text(text)
        with pytest.raises(UsageError, match=error):
            read_servers(path)
    configure({"mcp.lab.timeout": 1})
    with pytest.raises(UsageError, match=r"line \d+: mcp.lab needs a command or a url"):
        load_config(home)


async def test_without_servers_nothing_is_said_and_without_the_sdk_it_is_named(configure, run, session, monkeypatch):
    assert "no servers" in (await run("mcp")).output
    assert "mcp" not in [note.topic for note in await bodies(session, Note)]
    monkeypatch.delitem(sys.modules, "prime_tui.runtime.mcp.connection", raising=False)
    monkeypatch.setitem(sys.modules, "mcp", None)
    configure({"mcp.lab": stdio()})
    assert "prime-tui[mcp]" in (await run("await mcp.list_tools('lab')")).output


async def test_servers_end_with_the_client(home, configure, project, run):
    configure({"mcp.lab": stdio()})
    async with Client.open(home) as client:
        pids = (await run(f"print({PID}, await mcp.lab.start_helper())", on=await client.create(project))).output
    assert all(map(is_gone, pids.split()))


async def test_servers_end_with_a_host_that_is_killed(configure, command, model, project):
    script = 'echo $PPID $$ > pids.tmp; mv pids.tmp pids; trap "" TERM; exec sleep 300'
    configure({"mcp.deaf": {"command": "sh", "args": ["-c", script]}})
    model.will(cell("await mcp.list_tools('deaf')"))
    process = await command.start("-p", "go", env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])})
    await until((project / "pids").exists)
    process.kill()
    await until(lambda: all(map(is_gone, (project / "pids").read_text().split())))


async def test_resources_and_prompts(configure, run, session, model, ask):
    configure({"mcp.lab": stdio(), "mcp.bare": stdio("pages")})
    code = "[e['uri'] for e in await mcp.list_resources('lab')], await mcp.list_resources('bare')"
    assert (await run(code)).output == "(['notes://index', 'notes://raw/{name}'], [])"
    result = await run(
        "print(await mcp.read_resource('lab', 'notes://index'), bytes(await mcp.read_resource('lab', 'notes://raw/a')))"
    )
    assert (result.output, result.actions[0].target) == ("one, two b'a'", "lab.read_resource notes://index")
    assert "McpError" in (await run("await mcp.read_resource('lab', 'notes://none')")).output
    code = "print((await mcp.list_prompts('lab'))[0]['arguments'], await mcp.get_prompt('lab', 'triage-bug', {'number': 7}))"
    assert (await run(code)).output == "{'number': True, 'note': False} Triage bug 7."
    model.will("done")
    await ask(session, "/mcp:lab:triage_bug 12 it is urgent")
    assert "Triage bug 12. it is urgent" in model.last.news
    assert (await ask(session, "/mcp__lab__triage-bug")).text == "Write it as /mcp:lab:triage_bug NUMBER [NOTE]"


async def test_a_login_is_made_in_a_browser_and_kept_and_refreshed(
    configure, command, run, home, tmp_path, monkeypatch
):
    browser = tmp_path / "browser"
    browser.write_text(
        f"#!/bin/sh\n{sys.executable} -c 'import sys, httpx2; httpx2.get(sys.argv[1], follow_redirects=True)' \"$1\" &"
    )
    browser.chmod(0o755)
    monkeypatch.setenv("BROWSER", str(browser))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        configure({"mcp.vault.url": f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"})
        words = [sys.executable, "-P", Path(SERVER).with_name("oauth_server.py"), str(listener.fileno())]
        server = await asyncio.create_subprocess_exec(*words, pass_fds=[listener.fileno()])
    try:
        assert "run `prime-tui mcp login vault`" in (await run("await mcp.call_tool('vault', 'expire')")).output
        assert (await command("mcp", "login", "vault"))[0] == 0
        assert home.mcp_logins_dir.stat().st_mode & 0o077 == 0
        assert (await run("await mcp.vault.expire()")).output == "expired"
        assert (await run("await mcp.vault.expire(True)")).output == "expired"
        assert "run `prime-tui mcp login vault`" in (await run("await mcp.call_tool('vault', 'expire')")).output
        assert (await command("mcp", "login", "vault"))[0] == 0
        assert (await command("mcp", "list"))[1] == "vault: 1 tool, 0 resources\n"
        assert (await command("mcp", "logout", "vault"))[2] == "Logged out of vault.\n"
        assert "mcp login vault" in (await command("mcp", "list"))[1]
    finally:
        server.kill()
        await server.wait()
