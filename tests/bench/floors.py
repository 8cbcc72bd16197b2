"""Small programs that do only the core of some work, with the stock libraries, to compare its cost with."""

import subprocess
import sys
import time

from tests.bench.world import family, megabytes

CHAT = """
import prime_tui.store
from textual.app import App
from textual.widgets import Static, TextArea

class Chat(App):
    def compose(self):
        yield Static("Say what you want done")
        yield TextArea()

Chat().run()
"""
ONE_SHOT = """
import sys, jupyter_client

kernel = jupyter_client.KernelManager()
kernel.start_kernel()

import openai

def ask():
    messages = [{"role": "user", "content": "go"}]
    list(client.chat.completions.create(model="main", messages=messages, stream=True))

client = openai.OpenAI(base_url=sys.argv[1], api_key="none")
ask()
channels = kernel.client()
channels.wait_for_ready(60)
channels.execute_interactive("6 * 7", output_hook=lambda _: None)
ask()
kernel.shutdown_kernel(now=True)
"""
STEPS = """
import asyncio, json, sys, aiosqlite, jupyter_client, openai

async def main(client):
    kernel, channels = await jupyter_client.manager.start_new_async_kernel()
    db = await aiosqlite.connect(sys.argv[2], isolation_level=None)
    await db.executescript("pragma journal_mode = wal; create table rows (body)")
    messages = [{"role": "user", "content": "go"}]

    async def commit(synchronous, body):
        await db.executescript(f"pragma synchronous = {synchronous}; insert into rows values (x'{body.encode().hex()}')")

    async def add(role, text):
        messages.append({"role": role, "content": text})
        await commit("full", json.dumps(messages[-1]))

    while True:
        await commit("normal", "reserved")
        body, stream = {"model": "main", "messages": messages, "stream": True}, openai.AsyncStream[object]
        chunks = await client.post("/chat/completions", body=body, cast_to=object, stream=True, stream_cls=stream)
        code = "".join([each["delta"].get("content") or "" async for chunk in chunks for each in chunk["choices"]])
        await commit("normal", "settled")
        await add("assistant", code)
        if code == "Done.":
            break
        output = []
        await channels.execute_interactive(code, output_hook=lambda each: output.append(each["content"].get("text", "")))
        await add("user", "".join(output))
    await db.close()
    await kernel.shutdown_kernel(now=True)

asyncio.run(main(openai.AsyncOpenAI(base_url=sys.argv[1], api_key="none")))
"""
PROMPTS = """
import asyncio, sys, time, aiosqlite, jupyter_client, openai

IN_THE_KERNEL = '''
import comm
line = comm.create_comm(target_name="prompts")
get_ipython().kernel.control_handlers["answer"] = lambda *_: line.send({"prompt": "Is it odd?"})
'''

async def main(client, count):
    kernel, channels = await jupyter_client.manager.start_new_async_kernel()
    await channels.execute_interactive(IN_THE_KERNEL)
    db = await aiosqlite.connect(sys.argv[3], isolation_level=None)
    await db.executescript("pragma journal_mode = wal; pragma synchronous = normal; create table usage (tokens)")
    prompts = asyncio.Queue()

    async def listen():
        while True:
            if (message := await channels.get_iopub_msg())["msg_type"] == "comm_msg":
                prompts.put_nowait(message["content"]["data"]["prompt"])

    async def ask(numbers):
        for _ in numbers:
            channels.control_channel.send(channels.session.msg("answer", {}))
            messages = [{"role": "user", "content": await prompts.get()}]
            row = (await db.execute("insert into usage values (0)")).lastrowid
            async for _ in await client.chat.completions.create(
                model="main", messages=messages, stream=True, stream_options={"include_usage": True}
            ):
                pass
            await db.execute("update usage set tokens = 1 where rowid = ?", (row,))

    listening = asyncio.create_task(listen())
    await ask([0])
    started, numbers = time.process_time(), iter(range(count))
    await asyncio.gather(*(ask(numbers) for _ in range(8)))
    print((time.process_time() - started) / count)
    listening.cancel()
    await db.close()
    await kernel.shutdown_kernel(now=True)

asyncio.run(main(openai.AsyncOpenAI(base_url=sys.argv[1], api_key="none"), int(sys.argv[2])))
"""
TEMPLATE = """
import gc, os, sys

sys.modules.update(debugpy=None, jedi=None)
import ipykernel.debugger, IPython.core.magics.execution, IPython.core.magics.osm, tornado.platform.asyncio
from ipykernel.kernelapp import IPKernelApp

gc.freeze()
for path in sys.argv[1:]:
    if os.fork() == 0:
        IPKernelApp.launch_instance(["-f", path, "--HistoryManager.enabled=False"])
os.wait()
"""
FORKS = """
import subprocess, sys, jupyter_client, openai

files = [f"{sys.argv[2]}/fork{number}.json" for number in range(int(sys.argv[3]))]
for each in files:
    jupyter_client.write_connection_file(each, transport="ipc", ip=each.removesuffix(".json"), key=b"key")
subprocess.Popen([sys.executable, "-c", sys.argv[1], *files], stdout=subprocess.DEVNULL)
for each in files:
    client = jupyter_client.BlockingKernelClient(connection_file=each)
    client.load_connection_file()
    client.start_channels(hb=False)
    client.execute("6 * 7", reply=True, timeout=300)
    client.stop_channels()
print("ready", flush=True)
input()
"""


def _run(world, program, *words):
    words = [sys.executable, "-c", program, *map(str, words)]
    return subprocess.run(words, check=True, env=world.environment, capture_output=True, timeout=600).stdout


def one_shot(world):
    """Seconds for two requests and a cell, with the kernel starting while the SDK is imported."""
    world.model.will("Yes.", "Yes.")
    started = time.perf_counter()
    _run(world, ONE_SHOT, f"{world.model.url}/v1")
    return time.perf_counter() - started


def steps(world):
    """Runs each reply as a cell until one says "Done.", and commits each reservation, bill, reply and output."""
    _run(world, STEPS, f"{world.model.url}/v1", world.folder / f"events-{time.time_ns()}.db")


def prompts(world, count):
    """CPU seconds for each prompt: it comes from a kernel, and one commit precedes its request and one follows."""
    store = world.folder / f"usage-{time.time_ns()}.db"
    return float(_run(world, PROMPTS, f"{world.model.url}/v1", count, store))


def forked_kernels(world, count):
    """Megabytes for stock kernels that are forked from one template, and a host that has only imported the SDK."""
    words = [sys.executable, "-c", FORKS, TEMPLATE, str(world.folder), str(count)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(words, env=world.environment, **pipes) as host:
        try:
            assert host.stdout.readline() == b"ready\n"
            return megabytes(family(host.pid))
        finally:
            for process in family(host.pid):
                process.kill()
