"""`prime-tui` with a screen. It paints first, and loads the store and the runtime behind that."""

import argparse
import asyncio
import importlib
import signal
import sys

from prime_tui.cli.terminal import Terminal
from prime_tui.config import load_config
from prime_tui.paths import Home
from prime_tui.ui.app import PrimeApp

# The screen gives up the interpreter at each write, and would wait 5 ms each time for a thread that is importing.
_SWITCH_SECONDS = 0.0005


def run_interactive(home: Home, arguments: argparse.Namespace, terminal: Terminal) -> int:
    sys.setswitchinterval(_SWITCH_SECONDS)
    config = load_config(home)
    if arguments.command != "demo":
        app = PrimeApp(home, config)
        status = asyncio.run(_main(home, arguments, terminal, app, config.mouse))
        if not (app.wants_demo and status == 0 and sys.stdin.isatty()):  # The terminal may have hung up meanwhile.
            return status
    from prime_tui.cli.demo import set_up_demo

    with set_up_demo(home, config) as (throwaway, tour):
        status = asyncio.run(_main(throwaway, tour, terminal, PrimeApp(throwaway, config, is_demo=True), config.mouse))
    print("The tour's files are deleted. To begin, run prime-tui in a project of yours.", file=sys.stderr)
    return status


async def _main(home: Home, arguments: argparse.Namespace, terminal: Terminal, app: PrimeApp, mouse: bool) -> int:
    screen = asyncio.create_task(_show(app, terminal, mouse))
    painted = asyncio.create_task(app.has_painted.wait())
    try:
        await asyncio.wait([screen, painted], return_when=asyncio.FIRST_COMPLETED)
        for module in ("prime_tui.cli.visit", "prime_tui.ui.screens.chat"):
            await asyncio.to_thread(importlib.import_module, module)
        if screen.done():
            if app.failure:
                raise app.failure
            return app.return_code or 0
        from prime_tui.cli.visit import visit

        return await visit(home, arguments, terminal, app, screen)
    finally:
        painted.cancel()
        if not screen.done():  # Whatever is wrong with the arguments is said in the shell.
            app.exit()
            await screen


async def _show(app: PrimeApp, terminal: Terminal, mouse: bool) -> None:
    loop = asyncio.get_running_loop()

    def hang_up() -> None:
        loop.remove_reader(terminal.stub)
        terminal.disconnect()
        app.on_signal(signal.SIGHUP)

    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, app.on_signal, number)
    loop.add_signal_handler(signal.SIGHUP, hang_up)
    loop.add_reader(terminal.stub, hang_up)
    try:
        await app.run_async(mouse=mouse)
    except Exception as error:  # Agents outlive a screen that fails, too.
        app.failure = error
    loop.remove_reader(terminal.stub)
