"""What each figure is measured against."""

import asyncio
import statistics
import subprocess
import sys
import time

from jupyter_client import AsyncKernelManager, KernelManager

BARE_APP = """
from textual.app import App
from textual.widgets import Input

class Bare(App):
    def compose(self):
        yield Input()

Bare().run()
"""
BARE_CALLS = """
import asyncio, sys, time, openai

async def main(client, count):
    async def ask(numbers):
        for n in numbers:
            messages = [{"role": "user", "content": f"Is {n} odd?"}]
            async for _ in await client.chat.completions.create(
                model="main", messages=messages, stream=True, stream_options={"include_usage": True}
            ):
                pass

    await ask([0])
    started, numbers = time.process_time(), iter(range(count))
    await asyncio.gather(*(ask(numbers) for _ in range(8)))
    print((time.process_time() - started) / count)

asyncio.run(main(openai.AsyncOpenAI(base_url=sys.argv[1], api_key="none"), int(sys.argv[2])))
"""


def import_openai(world):
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", "import openai"], check=True, env=world.environment)
    return time.perf_counter() - started


def bare_calls(world, count):
    """CPU seconds for each streamed call, eight at a time."""
    words = [sys.executable, "-c", BARE_CALLS, f"{world.model.url}/v1", str(count)]
    return float(subprocess.run(words, check=True, env=world.environment, capture_output=True).stdout)


def bare_cell(world, code, count):
    manager = KernelManager()
    manager.start_kernel(env=world.environment, stderr=subprocess.DEVNULL)
    client = manager.client()
    client.start_channels()
    try:
        client.wait_for_ready(60)
        times = []
        for number in range(count):
            started = time.perf_counter()
            client.execute_interactive(code(number), output_hook=lambda _: None, timeout=60)
            times.append(time.perf_counter() - started)
        return statistics.median(times)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def stock_kernels(world, count):
    """Started together, until each answers."""

    async def start(manager):
        await manager.start_kernel(env=world.environment, stderr=subprocess.DEVNULL)
        clients.append(client := manager.client())
        client.start_channels(hb=False)
        await client.wait_for_ready(300)

    async def main():
        managers = [AsyncKernelManager(transport="ipc", ip=str(world.folder / f"k{n}")) for n in range(count)]
        started = time.perf_counter()
        try:
            await asyncio.gather(*map(start, managers))
            return time.perf_counter() - started
        finally:
            for client in clients:
                client.stop_channels()
            await asyncio.gather(*(each.shutdown_kernel(now=True) for each in managers))

    clients = []
    return asyncio.run(main())
