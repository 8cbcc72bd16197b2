"""`prime-tui` with a screen. It paints first, and loads the store and the runtime behind that."""

import argparse
import asyncio
import importlib
import signal
import sys

from prime_tui.cli.detaching import Terminal
from prime_tui.core.config import Config, load_config
from prime_tui.support.paths import Home
from prime_tui.ui.app import ExitReason, PrimeApp

# The screen gives up the interpreter at each write, and would wait 5 ms each time for a thread that is importing.
_SWITCH_SECONDS = 0.0005


def run_interactive(home: Home, arguments: argparse.Namespace, terminal: Terminal) -> int:
    sys.setswitchinterval(_SWITCH_SECONDS)
    return asyncio.run(_main(home, load_config(home), arguments, terminal))


async def _main(home: Home, config: Config, arguments: argparse.Namespace, terminal: Terminal) -> int:
    outcome = "tour" if arguments.command == "demo" else await _open(home, config, arguments, terminal, stays=True)
    if isinstance(outcome, int):
        return outcome
    if not sys.stdin.isatty():  # It hung up after the screen had closed.
        return 128 + signal.SIGHUP
    from prime_tui.cli.demo import set_up_demo

    with set_up_demo(home, config, is_swarm=arguments.command == "demo" and arguments.swarm) as (throwaway, tour):
        outcome = await _open(throwaway, config, tour, terminal, stays=False)
    print("The tour's files are deleted. To begin, run prime-tui in a project of yours.", file=sys.stderr)
    return outcome if isinstance(outcome, int) else 0


async def _open(
    home: Home, config: Config, arguments: argparse.Namespace, terminal: Terminal, *, stays: bool
) -> int | ExitReason:
    """`stays` says whether running work outlives the screen."""
    app = PrimeApp(home, config)
    screen = _show(app, terminal)
    painted = asyncio.create_task(app.has_painted.wait())
    try:
        await asyncio.wait([screen, painted], return_when=asyncio.FIRST_COMPLETED)
        await asyncio.to_thread(importlib.import_module, "prime_tui.cli.tui_session")
        if screen.done():
            if app.failure:
                raise app.failure
            return app.return_code or 0
        from prime_tui.cli.tui_session import visit

        return await visit(home, arguments, app, screen, terminal if stays else None)
    finally:
        painted.cancel()
        if not screen.done():  # Whatever is wrong with the arguments is said in the shell.
            app.exit()
            await screen


def _show(app: PrimeApp, terminal: Terminal) -> asyncio.Task[None]:
    loop = asyncio.get_running_loop()

    def hang_up() -> None:
        loop.remove_reader(terminal.stub)
        terminal.disconnect()
        app.on_signal(signal.SIGHUP)

    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, app.on_signal, number)
    loop.add_signal_handler(signal.SIGHUP, hang_up)
    loop.add_reader(terminal.stub, hang_up)

    async def show() -> None:
        await app.show()
        loop.remove_reader(terminal.stub)

    return asyncio.create_task(show())
