"""Runs `notify_command` and the `needs_user` hooks when a tree that this process owns ends, or needs the user."""

import asyncio
import contextlib
import os
import signal
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from prime_tui.core.attention import AttentionRow
from prime_tui.core.events import Beat, Notice, RunEnded, UserMessage
from prime_tui.kernel.environment import path_outside
from prime_tui.runtime.base.services import Services
from prime_tui.runtime.base.setup import Setup
from prime_tui.runtime.state import attention
from prime_tui.store import Tables
from prime_tui.store.sessions import SessionInfo
from prime_tui.support.async_tasks import shielded
from prime_tui.support.errors import PrimeError
from prime_tui.support.text import one_line

COMMAND_SECONDS = 30
_GATHER_SECONDS = 0.5


@dataclass(frozen=True)
class _News:
    key: str
    event: Literal["ended", "needs_user"]
    session: SessionInfo
    outcome: str
    text: str
    row: AttentionRow | None = None


class Notifier:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._store = services.store
        self._turn = asyncio.Lock()

    async def run(self, owned: Callable[[], list[str]]) -> None:
        with self._store.feed.subscribe("session", "jobs") as changes:
            while await changes.next():
                await asyncio.sleep(_GATHER_SECONDS)
                for root_id in owned():
                    await shielded(self.announce(root_id))

    async def announce(self, root_id: str) -> None:
        """Once for each piece of news, whichever owners the tree has."""

        def read(db: Tables) -> tuple[list[_News], Setup] | None:
            news = _news_of(db, root_id)
            return (news, self._services.load_setup(db, root_id)) if news else None

        async with self._turn:
            with contextlib.suppress(PrimeError):
                if found := await self._store.read(read):
                    for news in found[0]:
                        await self._announce(root_id, news, found[1])

    async def _announce(self, root_id: str, news: _News, setup: Setup) -> None:
        def mark(db: Tables) -> bool:
            """False for the same news again, as when each heartbeat fails in the same way."""
            is_new = news.key != db.trees.announced(root_id)
            db.trees.set_announced(root_id, news.key)
            if news.row:
                attention.mark_announced(db, news.row)
            return is_new

        command, is_sandboxed = setup.config.notify_command, setup.settings.sandbox is not None
        is_new = await self._store.write(mark, durable=False)
        problems = []
        if is_new and news.row:
            # Imported late: a launch needs no hooks.
            from prime_tui.runtime.extensions.needs_user import run_needs_user

            problems = await run_needs_user(self._services, news.session.id, news.row, setup)
        if is_new and command and (problem := await _run(command, news, is_sandboxed)):
            problems.append(f"notify_command {problem}")
        if problems:
            await self._store.write(lambda db: [db.events.append(root_id, Notice(e, "warning")) for e in problems])


def _news_of(db: Tables, root_id: str) -> list[_News]:
    if db.trees.settings(root_id).lessons is not None:
        return []  # It is one run of an evaluation.
    end, prompted_at = db.events.last(root_id, RunEnded), db.events.last_id(root_id, UserMessage)
    if rows := [(each, row) for each in db.sessions.active() if each.root_id == root_id for row in each.attention]:
        return [
            _News(
                f"{session.id} {prompted_at} {row.text}",
                "needs_user",
                session,
                end.outcome if end and end.text == row.text else "",
                row.text,
                row,
            )
            for session, row in rows
            if not row.is_announced
        ]
    if end is None or end.outcome == "interrupted" or not db.trees.is_settled(root_id):
        return []
    key, goal = str(db.events.last_id(root_id, RunEnded)), db.goals.get(root_id)
    if db.schedules.armed([root_id]) and db.events.last_id(root_id, Beat) > prompted_at:
        # The end of a heartbeat's run is no news, but that of the goal that it served is.
        if goal is None or goal.status != "completed":
            return []
        key = f"goal {goal.tokens_at_end}"
    if key == db.trees.announced(root_id):
        return []
    return [_News(key, "ended", db.sessions.get(root_id), end.outcome, end.text)]


async def _run(command: str, news: _News, is_sandboxed: bool) -> str | None:
    """What went wrong, if anything. The news goes in variables, so that no word of it can be run."""
    facts = {
        "EVENT": news.event,
        "SESSION": news.session.id,
        "NAME": news.session.name,
        "OUTCOME": news.outcome,
        "TEXT": one_line(news.text, 1000),
    }
    environment = os.environ | {f"PRIME_TUI_{name}": value for name, value in facts.items()}
    if is_sandboxed:  # It runs outside, so it must find no code that a cell has written.
        environment["PATH"] = path_outside(news.session.project, os.environ.get("PATH", ""))
    try:
        process = await asyncio.create_subprocess_shell(
            command,
            cwd=news.session.cwd if os.path.isdir(news.session.cwd) and not is_sandboxed else "/",
            env=environment,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.DEVNULL,
            stderr=asyncio.subprocess.DEVNULL,
            start_new_session=True,
        )
    except OSError as error:
        return f"could not start: {error.strerror}."
    try:
        exit_code = await asyncio.wait_for(process.wait(), COMMAND_SECONDS)
    except TimeoutError:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()
        return f"took over {COMMAND_SECONDS} s."
    return f"ended with exit code {exit_code}." if exit_code else None
