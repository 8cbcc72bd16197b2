"""`prime-tui` with a screen."""

import argparse
import asyncio
import functools
import signal
import sys

from prime_tui.api import Client, NoModel
from prime_tui.cli.launch import first_prompt, open_session, options_from
from prime_tui.config import load_config
from prime_tui.paths import Home
from prime_tui.ui.app import PrimeApp, Start


def run_interactive(home: Home, arguments: argparse.Namespace) -> int:
    return asyncio.run(_main(home, arguments))


async def _main(home: Home, arguments: argparse.Namespace) -> int:
    config = load_config(home)
    async with Client.open(home) as client:
        app = PrimeApp(client, config, Start() if arguments.command == "login" else await _start(client, arguments))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, app.on_signal, number)
        await app.run_async(mouse=config.mouse)
        if app.failure:
            raise app.failure
        if farewell := await app.farewell():
            print(farewell, file=sys.stderr)
    return app.return_code or 0


async def _start(client: Client, arguments: argparse.Namespace) -> Start:
    """Whatever is wrong with the arguments is said in the shell, before the screen opens."""
    text, files = first_prompt(arguments)
    open_chat = functools.partial(open_session, client, arguments)
    options = options_from(arguments)
    try:
        session = await open_chat()
    except NoModel:
        return Start(after_login=open_chat, text=text, files=files, options=options)
    if files:
        await session.compose(text, files)
    return Start(session=session, text=text, files=files, options=options)
