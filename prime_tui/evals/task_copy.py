"""One task's files, copied and made ready for a session, and its check run on them."""

import asyncio
import secrets
from collections.abc import Awaitable, Set
from dataclasses import replace
from pathlib import Path

from prime_tui.api import Client, Options, Session
from prime_tui.api.evaluation import as_a_copy_of, make_repository, shell_of
from prime_tui.evals.check_commands import CheckCannotRun, Grade, run_command
from prime_tui.evals.task_file import Task
from prime_tui.evals.workspace import copy_folder, copy_over
from prime_tui.support.paths import private_dir
from prime_tui.support.text import duration


class TaskCopy:
    def __init__(self, client: Client, task: Task, hidden: Set[Path]) -> None:
        self.folder = client.home.data_dir / "workspaces" / secrets.token_hex(6)
        self.session: Session | None = None
        self._workspace = self.folder / "work"
        self._client = client
        self._task = task
        self._hidden = hidden

    async def open(self, options: Options) -> Session:
        """Past work is prepared as a worktree of its project is, and is sandboxed where that can be."""
        task, context, worktree = self._task, self._task.context, None
        private_dir(self._workspace)
        if task.folder:
            await to_the_end(asyncio.to_thread(copy_folder, task.folder, self._workspace, self._hidden))
        if context and context.is_dir():
            source, context = context, self.folder / "context"
            await to_the_end(asyncio.to_thread(copy_folder, source, context, self._hidden))
        await make_repository(self._workspace)
        if task.project:
            options, worktree = await as_a_copy_of(self._client, task.project, options)
        session = self.session = await self._client.create(
            self._workspace, replace(options, context=str(context) if context else None)
        )
        if worktree and worktree.setup:
            await self._set_up(session, worktree.setup, worktree.setup_timeout)
        return session

    async def grade(self, session: Session, reply: str, seconds: float) -> Grade:
        """By its check."""
        if self._task.check is None:
            return Grade(1)
        if self._task.tests:
            await asyncio.to_thread(copy_over, self._task.tests, self._workspace)
        grade = await self._task.check.grade(self._workspace, reply, await shell_of(self._client, session), seconds)
        return replace(grade, reason=(await session.setup()).secrets.redact(grade.reason))

    async def _set_up(self, session: Session, command: str, seconds: float) -> None:
        try:
            code, output = await run_command(
                command, self._workspace, await shell_of(self._client, session), seconds, {}
            )
        except TimeoutError:
            raise CheckCannotRun(f"worktree.setup took over {duration(seconds)}.") from None
        if code:
            raise CheckCannotRun(f"worktree.setup exited with {code}. {(await session.setup()).secrets.redact(output)}")


async def to_the_end(work: Awaitable[None]) -> None:
    """A cancellation waits for this."""
    task = asyncio.ensure_future(work)
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.wait([task])
        raise
