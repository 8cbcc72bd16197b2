"""One visit with a screen: opening what was asked for, and what goes on after the screen has closed."""

import argparse
import asyncio
import contextlib
import functools
import os
import shlex
import signal
import sys
from dataclasses import replace

from prime_tui.api import Client, NoModel, SessionInfo
from prime_tui.cli.detaching import Terminal
from prime_tui.cli.session_from_flags import first_prompt, open_session, options_from, set_automation
from prime_tui.support.errors import PrimeError
from prime_tui.support.paths import Home
from prime_tui.support.text import one_line, plural
from prime_tui.ui.app import ExitReason, PrimeApp
from prime_tui.ui.startup import Start


async def visit(
    home: Home, arguments: argparse.Namespace, app: PrimeApp, screen: asyncio.Task[None], terminal: Terminal | None
) -> int | ExitReason:
    """Given the terminal, it leaves that when the screen closes, and work goes on. Else the work ends too."""
    async with Client.open(home) as client:
        app.begin(client, await _start(client, arguments))
        await screen
        client.watch(False)
        exit_code = 1 if app.failure else app.return_code or 0
        if terminal is None or app.return_value:
            if app.failure:
                raise app.failure
            return app.return_value or exit_code
        goes_on = [] if exit_code == 128 + signal.SIGTERM else await client.roots_at_work()
        with contextlib.suppress(PrimeError):
            if app.navigator.chat:
                await app.navigator.chat.session.record_visit()
            for line in await _farewell(client, app, goes_on):
                print(line, file=sys.stderr)
        if app.failure:
            print(f"prime-tui: {one_line(str(client.explain(app.failure)), 2000)}", file=sys.stderr)
        if exit_code != 128 + signal.SIGTERM:
            terminal.leave(exit_code)  # Even with no work: saving a large kernel is not worth waiting for.
        if goes_on:
            await client.work_until_done()
    return exit_code


async def _start(client: Client, arguments: argparse.Namespace) -> Start:
    if arguments.command == "attach":
        return Start(session=await client.resume(arguments.session), is_return=True, at=arguments.at)
    if arguments.command:
        return Start(lists_agents=arguments.command == "agents")
    text, files = first_prompt(arguments)
    open_chat = functools.partial(open_session, client, arguments)
    start = Start(
        text=text,
        files=files,
        options=options_from(arguments),
        reopen=open_chat,
        prepare=lambda session: set_automation(session, arguments, has_prompt=bool(text or files)),
    )
    try:
        session = await open_chat()
    except NoModel:
        return start
    if files:
        await session.compose(text, files)
    return replace(start, session=session, is_return=arguments.latest or arguments.resume is not None)


async def _farewell(client: Client, app: PrimeApp, roots: list[SessionInfo]) -> list[str]:
    last_chat, saved_model = app.ui.project.last_chat, app.startup.saved_model
    if saved_model and not last_chat:
        return [f"{saved_model} works, and is now the default model."]
    lines = []
    if last_chat and all(root.id != last_chat.root_id for root in roots):
        elsewhere = [
            root
            for root, pid in await client.overview()
            if root.id == last_chat.root_id and pid not in (None, os.getpid())
        ]
        roots = [*roots, *[root for root in elsewhere if (await client.session(root).digest()).running]]
    for root in roots:
        session = client.session(root)
        digest, spend = await session.digest(), await session.spend()
        busy = [
            plural(len(digest.running), "agent") if digest.running else "",
            plural(beats, "schedule")
            if (beats := sum(s.root_id == root.id for _, s, _ in await client.schedules()))
            else "",
            plural(len(digest.live_jobs), "job") if digest.live_jobs else "",
        ]
        name, state = root.name or root.id, ", ".join([*filter(None, busy), f"cost so far {spend.cost_label}"])
        lines.append(f"{name} goes on running and spending ({state}).")
        if digest.needs_user:
            lines.append("It is waiting for you. To see why: prime-tui inbox")
        lines.append(f"To return: prime-tui attach {shlex.quote(name)}")
    if last_chat and all(root.id != last_chat.root_id for root in roots):
        info = await client.session(last_chat).info()
        lines += [f"To return: prime-tui attach {shlex.quote(info.name or info.id)}"] if info.updated else []
    return lines
