import asyncio
import contextlib
import json
import math
import os
import pickle
import random
import socket
import subprocess
import sys
import urllib.request

import cloudpickle
import pytest

from prime_tui.api import Options
from prime_tui.core.config import Config
from prime_tui.core.lessons import Lesson
from prime_tui.kernel.host_calls import CallServer
from prime_tui.repl.restore import load_tolerantly
from prime_tui.runtime.kernels.gateways import find_gateway, without_token
from prime_tui.support.errors import UsageError
from tests.support import cell, until
from tests.support.agents import cast, requests_of

TOKEN = "a-token-for-tests"


def unassigned_port():
    """Below those that the system hands out, any of which another test could be given before the server has started."""
    while True:
        port = random.SystemRandom().randrange(20_000, 32_000)
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


class Server:
    """A real Jupyter Server, on loopback."""

    def __init__(self, folder):
        self.port = unassigned_port()
        self.folder, self.url = folder, f"http://127.0.0.1:{self.port}"
        flags = ["--ip=127.0.0.1", f"--port={self.port}", "--port-retries=0", "--allow-root", "--no-browser"]
        environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "JUPYTER_TOKEN": TOKEN}
        self.process = subprocess.Popen(
            [sys.executable, "-m", "jupyter_server", *flags], cwd=folder, env=environment, stderr=subprocess.DEVNULL
        )

    def kernels(self):
        request = urllib.request.Request(f"{self.url}/api/kernels", headers={"Authorization": f"token {TOKEN}"})
        with (
            contextlib.suppress(OSError),
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply,
        ):
            return json.load(reply)
        return None


class Wire:
    """Stands between us and a server, and can be cut."""

    def __init__(self, port):
        self.swallows_over, self.has_swallowed = math.inf, False
        self.carried = bytearray()
        self._port, self._writers = port, []

    async def carry(self, reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._port)
        self._writers += [writer, far_writer]

        async def copy(source, target):
            with contextlib.suppress(ConnectionError), contextlib.closing(target):
                while data := await source.read(1 << 16):
                    if len(data) > self.swallows_over:
                        self.swallows_over, self.has_swallowed = 0, True
                    else:
                        self.carried += data
                        target.write(data)

        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    def cut(self):
        self.swallows_over = math.inf
        while self._writers:
            self._writers.pop().transport.abort()


@pytest.fixture(scope="module")
async def servers(tmp_path_factory):
    started = [Server(tmp_path_factory.mktemp("server").resolve()) for _ in range(2)]
    try:
        await until(lambda: all(each.kernels() is not None for each in started), seconds=90)
        yield started
    finally:
        for each in started:
            each.process.terminate()
            each.process.wait()


@pytest.fixture
async def wire(servers, configure, monkeypatch):
    monkeypatch.setenv("JUPYTER_TOKEN", TOKEN)
    wire = Wire(servers[0].port)
    listener = await asyncio.start_server(wire.carry, "127.0.0.1", 0)
    for name, url in (("one", f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}"), ("two", servers[1].url)):
        configure({f"gateways.{name}.url": url, f"gateways.{name}.token_env": "JUPYTER_TOKEN"})
    yield wire
    listener.close()
    wire.cut()


async def test_one_tree_runs_on_two_servers_and_survives_a_dropped_connection(wire, client, servers, session, model):
    work = "import os, time\nopen('ran', 'a').write('x')\nwhile not os.path.exists('go'): time.sleep(0.02)\n"
    work += "open('calling', 'w').close()\nawait (await rlm('t', name='c', context={'n': n + 1})).result(), os.getcwd()"
    spawn = "for name, at in zip('ab', ['one', 'two']): await rlm('t', name=name, kernel=at, context={'n': 1})"
    model.otherwise = cast(root=[cell(spawn)], a=[cell(work)], b=[cell("import os; n, os.getcwd()")], c=[cell("n")])
    await session.prompt("go")
    await until((servers[0].folder / "ran").exists, seconds=60)
    wire.swallows_over = 0  # The call that it now makes is lost.
    (servers[0].folder / "go").touch()
    await until((servers[0].folder / "calling").exists)
    wire.cut()
    assert (await session.result()).outcome == "done"
    results = [requests_of(model, name)[1].results[0] for name in "abc"]
    assert results == [repr(("c done", str(servers[0].folder))), repr((1, str(servers[1].folder))), "2"]
    assert (servers[0].folder / "ran").read_text() == "x"
    await client._owner.release(session.id)
    assert [each.kernels() for each in servers] == [[], []]


async def test_the_gateway_is_told_how_long_a_start_may_take(wire, client, configure, project, run):
    configure({"gateways.one.start_timeout": 90.5})
    await run("1", on=await client.create(project, Options(gateway="one")))
    assert b'"KERNEL_LAUNCH_TIMEOUT": "91"' in wire.carried


async def test_a_stock_kernel_does_what_ours_does(wire, client, servers, project, run):
    (project / "data.txt").write_text("the data")
    session = await client.create(
        project, Options(gateway=f"{servers[1].url}/lab?token={TOKEN}", context=str(project / "data.txt"))
    )
    await session.harness.add(Lesson("skill", "double", "Doubles.", code="def run(x): return 2 * x"), "project")
    code = """
from PIL import Image
Image.new("RGB", (4, 4)).save("a.png"); await attach_image("a.png")
await edit("a.txt", "", "written")
kept = lambda: 7
print((await bash("cat a.txt")).output, double.run(2), context)
"""
    result = await run(code, on=session)
    assert (result.output.splitlines()[-1], len(result.images)) == ("written 4 the data", 1)
    assert (
        "variables are intact"
        in (await run("import asyncio; await asyncio.Event().wait()", on=session, timeout=0.3)).output
    )
    assert "cannot start jobs" in (await run("bash('true', background=True)", on=session)).output
    await client._owner.release(session.id)
    assert (await run("kept()", on=session)).output == "7"
    assert TOKEN not in repr((await session.setup()).settings)
    await client._owner.release(session.id)


async def test_a_cell_whose_request_was_lost_is_reported_and_not_sent_again(wire, client, project, run):
    session = await client.create(project, Options(gateway="one"))
    await run("count = 0", on=session)
    wire.swallows_over = 10_000
    running = asyncio.create_task(run("count += 1" + " " * 20_000 + "# end", on=session))
    await until(lambda: wire.has_swallowed)
    wire.cut()
    assert "was not run again" in (await running).output
    assert (await run("count", on=session)).output == "0"
    await client._owner.release(session.id)


async def test_a_message_whose_reply_was_lost_is_delivered_once(wire, client, session, model, monkeypatch):
    send_reply = CallServer._send_reply

    def lose_it(server, reply):
        monkeypatch.setattr(CallServer, "_send_reply", send_reply)
        wire.swallows_over = 0
        send_reply(server, reply)

    def send(seen):
        monkeypatch.setattr(CallServer, "_send_reply", lose_it)
        return cell("await agent_message.send('only once'); 'sent'")

    model.otherwise = cast(root=[cell("await rlm('t', name='a', kernel='one')")], a=[cell("1"), send])
    await session.prompt("go")
    await until(lambda: wire.has_swallowed)
    wire.cut()
    assert (await session.result()).outcome == "done"
    assert requests_of(model, "a")[2].results[1] == "'sent'"
    assert requests_of(model, "root")[-1].said.count("only once") == 1
    await client._owner.release(session.id)


async def test_kernels_that_a_crash_has_left_are_shut_down(wire, command, servers, session, model, ask):
    model.will(cell("open('stuck', 'w').close(); import time; time.sleep(600)"), "hello")
    process = await command.start("-p", "go", "--gateway", "two")
    await until((servers[1].folder / "stuck").exists, seconds=60)
    process.kill()
    await process.wait()
    assert len(servers[1].kernels()) == 1
    await ask(session)
    await until(lambda: servers[1].kernels() == [], seconds=60)


async def test_a_kernel_that_dies_is_not_left_to_the_servers_restarter(wire, client, servers, project, model, ask):
    model.will(cell("import os; os._exit(1)"), "It died.")
    session = await client.create(project, Options(gateway="two"))
    await ask(session)
    await session.let_go()
    await until(lambda: servers[1].kernels() == [])


async def test_a_refused_token_says_what_to_set(wire, client, project, model, ask, monkeypatch):
    monkeypatch.setenv("JUPYTER_TOKEN", "a-wrong-token")
    model.will(cell("1"))
    assert (
        "in its address, or in $JUPYTER_TOKEN" in (await ask(await client.create(project, Options(gateway="two")))).text
    )


def test_a_value_that_cannot_cross_python_versions_is_named(tmp_path):
    (tmp_path / "values").write_bytes(
        cloudpickle.dumps({"rows": [1, 2], "clean": lambda row: row}, pickle.HIGHEST_PROTOCOL)
    )
    with (tmp_path / "values").open("rb") as file:
        values, failed = load_tolerantly(file, is_same_python=False)
    assert (values, failed) == ({"rows": [1, 2]}, {"clean": "its code was compiled by another version of Python"})


@pytest.mark.parametrize("page", ["", "/", "/lab", "/lab/tree/a.ipynb", "/tree/", "/notebooks/a.ipynb"])
def test_an_address_is_taken_as_copied_and_its_token_is_for_it_alone(page, monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    address = without_token(f"http://lab/user/me{page}?token=abc")
    variables = [find_gateway(each, Config()).token_env for each in (address, "http://other")]
    assert (address, [os.environ.get(each) for each in variables]) == ("http://lab/user/me", ["abc", None])


@pytest.mark.parametrize("address", ["", "127.0.0.1:1/lab?token=abc"])
async def test_what_is_no_address_is_refused(client, project, address, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    with pytest.raises(UsageError, match="There is no gateway") as raised:
        await client.create(project, Options(gateway=address))
    assert "abc" not in str(raised.value)


async def test_a_server_that_is_not_jupyter_is_named(client, project, model, ask):
    model.posts["/api/kernels"] = {"hello": "world"}
    model.will(cell("1"))
    result = await ask(await client.create(project, Options(gateway=model.url)))
    assert (result.outcome, "not as a Jupyter Server does" in result.text) == ("misconfigured", True)
