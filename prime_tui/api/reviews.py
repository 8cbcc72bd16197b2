"""Opening a review: of a child's worktree, a prompt, a session, a rewind, or the edits made under a lesson."""

from pathlib import Path

from prime_tui.api.review import Review, Subject
from prime_tui.api.session import Session
from prime_tui.harness.blame import Blame
from prime_tui.runtime.base.git import GitError
from prime_tui.runtime.ownership.owner import Owner
from prime_tui.runtime.workspace import merging, recorded_edits, rewind, worktrees
from prime_tui.runtime.workspace.checkpoints import Checkpoints
from prime_tui.runtime.workspace.comparison import Comparison
from prime_tui.runtime.workspace.plan import FilesRefused, shown
from prime_tui.runtime.workspace.recorded_edits import RecordedEdit
from prime_tui.runtime.workspace.repository import Repository
from prime_tui.store import Tables
from prime_tui.store.reviews import WORKTREE
from prime_tui.store.sessions import SessionInfo
from prime_tui.support.errors import UsageError
from prime_tui.support.text import listed, plural

_NO_PROOF = "These edits were made while it was in context. That is not proof that it caused them."


class Reviews:
    def __init__(self, owner: Owner) -> None:
        self._owner = owner
        self._services = owner.services
        self._store = owner.services.store

    async def of_agent(self, session: Session) -> Review:
        """Its unmerged work if it has a worktree, and else all that has changed since its first prompt."""
        has_worktree = (await session.info()).worktree is not None
        return await (self.of_worktree(session) if has_worktree else self.of_prompts(session, whole=True))

    async def of_worktree(self, session: Session) -> Review:
        info, worktree = await session.info(), await merging.worktree_of(self._services, session.id)
        work = await worktrees.work_in(worktree)
        inside = listed(list(map(shown, work.repositories)))
        notes = [f"Other git repositories in it have changed too, and cannot be merged: {inside}."] if inside else []
        if work.mixed:
            notes.append(f"Some changes to {listed(list(map(shown, work.mixed)))} may be the worktree set-up's.")
        subject = Subject("worktree", info.name, [info], Path(worktree.path), WORKTREE, notes=notes, mixed=work.mixed)
        return await self._open(subject, await Comparison.of(Repository(subject.folder), worktree.base, work.tree))

    async def of_prompts(self, session: Session, prompt_id: int | None = None, *, whole: bool = False) -> Review:
        """From a prompt, the last by default, until the next. `whole` is until now, and by default from the first."""
        info, span = await session.info(), await session.past.span(prompt_id, whole=whole)
        checkpoints, since, is_all = span.checkpoints, span.prompts[0], whole and prompt_id is None
        which = "all prompts" if is_all else f"{'since ' if len(span.prompts) > 1 else ''}prompt {span.number}"
        old, new, unknown = await checkpoints.comparable(since, span.until)
        notes = []
        if is_all and span.number > 1:
            notes.append(f"Only since prompt {span.number}: earlier checkpoints are no longer kept.")
        if unknown:
            names = listed(list(map(shown, unknown)), 3)
            notes.append(f"Not compared, because it was ignored or too large at one end: {names}.")
        subject = Subject(
            "directory",
            f"{info.name} ▸ {which}",
            [info],
            checkpoints.root,
            "session" if is_all else f"{'since' if whole else 'prompt'} {since}",
            checkpoints,
            span.prompts,
            notes,
            is_past=span.until is not None,
        )
        return await self._open(subject, await Comparison.of(checkpoints.repository, old, new))

    async def of_rewind(self, session: Session, event_id: int) -> Review:
        """What going back to an event would do to the files."""
        info, checkpoints = await session.info(), await session.past.checkpoints()
        try:
            restoration = await rewind.plan_restoration(self._services, checkpoints, event_id)
            then = await checkpoints.tree_at(event_id)
        except (FilesRefused, GitError) as error:
            raise UsageError(f"There is nothing to show, because {str(error).rstrip('.')}.") from error
        paths = {step.path for step in restoration.plan.files}
        subject = Subject("preview", f"{info.name} ▸ what going back would do", [info], checkpoints.root, "rewind")
        return await self._open(
            subject, await Comparison.of(checkpoints.repository, restoration.reading.tree, then, paths)
        )

    async def projects_edited_under(self, blame: Blame) -> list[str]:
        return list(dict.fromkeys(agent.project for agent, _ in await self._edits_under(blame)))

    async def of_lesson(self, name: str, blame: Blame, project: str) -> Review:
        """The edits that were recorded while it was in context, as far as the project's files still hold them."""
        found = [(agent, edit) for agent, edit in await self._edits_under(blame) if agent.project == project]
        if not found:
            raise UsageError(f"No edit was recorded while {name} was in context.")
        # An agent with a worktree could not put the project's own files right.
        latest_first = {agent.id: agent for agent, _ in reversed(found)}
        agents = sorted(latest_first.values(), key=lambda each: each.worktree is not None)
        if agents[0].worktree:
            agents.insert(0, await self._store.read(lambda db: db.sessions.get(agents[0].root_id)))
        config = (await Session(self._owner, agents[0]).setup()).config
        checkpoints = Checkpoints(self._services.home, project, config.checkpoints)
        now, git = await checkpoints.tree_at(None), checkpoints.repository
        before, missed = await recorded_edits.without_edits(git, now, [edit for _, edit in found])
        gone = f"{missed} of {plural(len(found), 'edit')} can no longer be found whole. " if missed else ""
        notes = [_NO_PROOF, f"{gone}What commands or other code wrote is not recorded, and is not here."]
        subject = Subject("lesson", name, agents, checkpoints.root, f"lesson {name}", checkpoints, notes=notes)
        return await self._open(subject, await Comparison.of(git, before, now))

    async def _edits_under(self, blame: Blame) -> list[tuple[SessionInfo, RecordedEdit]]:
        """Oldest first."""

        def read(db: Tables) -> list[tuple[SessionInfo, RecordedEdit]]:
            spans = ((each.session, span) for each in blame.sessions for span in each.spans)
            found = [(agent, edit) for agent, span in spans for edit in recorded_edits.edits_of(db, agent, *span)]
            return sorted(found, key=lambda each: each[1].event.id)

        return await self._store.read(read)

    async def _open(self, subject: Subject, whole: Comparison) -> Review:
        agent = subject.agents[0]
        state = await self._store.read(lambda db: db.reviews.get(agent.id, subject.scope))
        return await Review(self._services, Session(self._owner, agent), subject, whole, state).load()
