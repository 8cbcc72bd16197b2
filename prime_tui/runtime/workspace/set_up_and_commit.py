"""Readies a session's files before each run, and commits a worktree's work after it."""

from prime_tui.core.events import CellResult, Notice
from prime_tui.runtime.base.git import GitError
from prime_tui.runtime.feature import Feature
from prime_tui.runtime.jobs.feature import Jobs
from prime_tui.runtime.workspace import work_summary, worktrees
from prime_tui.runtime.workspace.file_changes import FileChanges
from prime_tui.support.errors import PrimeError
from prime_tui.support.text import one_line


class Workspace(Feature):
    async def before_run(self) -> None:
        await self._services.shared(FileChanges).recover()
        worktree, config = self._context.session.worktree, self._context.config.worktree
        if worktree:
            await self._store.write(lambda db: db.sessions.outdate_work(self._id), durable=False)
        if worktree is None or worktree.is_set_up:
            return
        # Once a child has worked, what a set-up command makes could no longer be told from its work.
        if config.setup and not await self._store.read(lambda db: db.events.last_id(self._id, CellResult)):
            self._context.journal.live.begin(f"setting up its worktree: {config.setup}")
            exit_code, output = await self._context.features.get(Jobs).run_to_end(config.setup, config.setup_timeout)
            made = await worktrees.after_set_up(worktree, has_succeeded=exit_code == 0)
            await self._store.write(lambda db: db.sessions.set_worktree(self._id, made))
            if exit_code != 0:
                raise PrimeError(f"The worktree's set-up command failed with exit code {exit_code}:\n{output}")
            await self._context.reload()

    async def before_outcome(self) -> None:
        """The outcome names the worktree's branch, so the work must be on it by then."""
        if not self._context.session.worktree:
            return
        session = await self._store.read(lambda db: db.sessions.get(self._id))
        if session.worktree and session.state == "running":
            try:
                await worktrees.commit_work(session.worktree, f"{session.name}: {one_line(session.task, 60)}")
            except GitError as error:
                text = f"Its work is in its worktree, but could not be committed: {error}"
                await self._context.record(Notice(text, "warning"))
            await work_summary.recount(self._store, session)
