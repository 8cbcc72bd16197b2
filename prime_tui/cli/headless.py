"""`prime-tui -p`: run until the tree settles, then print the answer."""

import argparse
import asyncio
import contextlib
import dataclasses
import os
import select
import stat
import sys
import time

from prime_tui.api import Client, Result, Session
from prime_tui.api.slash_commands import parse_in
from prime_tui.cli import headless_output
from prime_tui.cli.output import say
from prime_tui.cli.session_from_flags import first_prompt, open_session, set_automation
from prime_tui.cli.signals import until_signalled
from prime_tui.core.commands import FeatureCommand
from prime_tui.core.config import Limits
from prime_tui.core.events import ApprovalAsked, UserMessage
from prime_tui.core.lesson_triage import waiting_for_review
from prime_tui.support.errors import UsageError
from prime_tui.support.paths import Home
from prime_tui.support.text import size
from prime_tui.support.text_files import decode

MAX_STDIN_BYTES = 4_000_000
_QUIET_STDIN_SECONDS = 3


def run_headless(home: Home, arguments: argparse.Namespace) -> int:
    return asyncio.run(_Run(arguments).main(home))


class _Run:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self._arguments = arguments
        self._reporter = headless_output.JsonReporter() if arguments.mode == "json" else headless_output.TextReporter()
        self._started = time.monotonic()
        self._session: Session | None = None

    async def main(self, home: Home) -> int:
        async with Client.open(home, runs_agents=False) as client:
            work = asyncio.create_task(self._work(client))
            signalled = await until_signalled(work)
            result = await self._stopped() if work.cancelled() else work.result()
            exit_code = signalled or result.exit_code
            usage = await self._session.tree.usage() if self._session else None
            self._reporter.result(result, exit_code, usage, time.monotonic() - self._started)
        return exit_code

    async def _work(self, client: Client) -> Result:
        session = await open_session(client, self._arguments)
        message = await self._message(session)
        self._session = session
        session.run_here()
        if self._arguments.mode != "json" and (await session.info()).updated is None:
            await _say_what_waits(session)
        await set_automation(session, self._arguments, has_prompt=message is not None)
        if self._arguments.mode == "json":
            self._reporter.configuration = await session.configuration()
        if message and (command := await _command_of_an_extension(session, message.text)):
            if (text := await session.run_command(command)) is not None:
                self._reporter.begin(session.id, Limits())
                return Result("done", text, await session.spend())
        elif message:
            await session.prompt(message, releases_queue=False)
        elif self._arguments.goal is None and self._arguments.goal_token_budget is None:
            await session.carry_on()
        return await self._follow(session)

    async def _message(self, session: Session) -> UserMessage | None:
        text, files = first_prompt(self._arguments)
        goal = (await session.view(limit=0)).automation.goal
        has_work = self._arguments.goal is not None or self._arguments.goal_token_budget is not None
        has_work |= bool(goal and goal.status in ("active", "interrupted")) or await session.is_unfinished()
        piped = await _read_stdin(is_needed=not (text or files or has_work))
        if not (text.strip() or files or piped.strip()):
            if has_work:
                return None
            info = await session.info()
            finished = "" if info.updated is None else f"{info.name} has no unfinished work. "
            raise UsageError(f"{finished}-p needs a prompt, as an argument or on standard input.")
        # Piped text is data: an @word in it must not attach a file.
        message = await session.compose(text, files) if text.strip() or files else UserMessage("")
        piped = (await session.setup()).secrets.redact(piped.strip("\n"))
        return dataclasses.replace(message, text="\n\n".join(filter(None, [message.text, piped])))

    async def _follow(self, session: Session) -> Result:
        waits = self._arguments.wait_for_quota
        self._reporter.begin(session.id, (await session.view(limit=0)).limits)
        async for event in session.follow(waits_for_quota=waits):
            self._reporter.event(event)
            if isinstance(event.body, ApprovalAsked) and await session.owner_pid() == os.getpid():
                await session.let_go()
                text = (
                    "A cell needs approval, and -p never waits for a person, so it was not run. "
                    f"Go on with `prime-tui attach {session.id}`. The cell: {event.body.code[:200]}"
                )
                return Result("blocked", text, await session.spend())
        await session.record_visit()
        return await session.result(waits_for_quota=waits)

    async def _stopped(self) -> Result:
        if self._session is None:
            return Result("interrupted", "Interrupted.")
        await self._session.let_go()
        return Result("interrupted", "Interrupted.", await self._session.spend())


async def _command_of_an_extension(session: Session, text: str) -> FeatureCommand | None:
    """Any other line is a prompt here, even one that starts with a slash."""
    with contextlib.suppress(UsageError):
        if isinstance(parsed := await parse_in(session, text), FeatureCommand):
            return parsed
    return None


async def _say_what_waits(session: Session) -> None:
    if held := (await session.harness.attention()).held:
        say(f"{waiting_for_review(held)} See: prime-tui harness log")


async def _read_stdin(is_needed: bool) -> str:
    if sys.stdin is None or sys.stdin.isatty():
        return ""
    descriptor, data = sys.stdin.fileno(), bytearray()
    is_pipe = stat.S_ISFIFO(os.fstat(descriptor).st_mode)
    started, has_said = time.monotonic(), False
    while len(data) <= MAX_STDIN_BYTES:
        if (await asyncio.to_thread(select.select, [descriptor], [], [], 0.1))[0]:
            with contextlib.suppress(BlockingIOError):
                if not (chunk := os.read(descriptor, 1 << 20)):
                    return decode(bytes(data), "Standard input")
                data += chunk
        elif not (data or is_pipe or is_needed):
            return ""  # A socket that a supervisor left open, not a pipeline.
        elif not has_said and time.monotonic() - started > _QUIET_STDIN_SECONDS:
            has_said = True
            print("Waiting for standard input to end. If there is none, add </dev/null.", file=sys.stderr)
    raise UsageError(f"Standard input is larger than the limit of {size(MAX_STDIN_BYTES)}.")
