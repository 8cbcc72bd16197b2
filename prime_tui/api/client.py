"""The store of one user, opened by one process."""

import contextlib
import functools
import logging
from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from prime_tui.api.agents import Agents
from prime_tui.api.alerts import Alert, follow_alerts
from prime_tui.api.extensions import Extensions
from prime_tui.api.harness import Harness
from prime_tui.api.models import Models
from prime_tui.api.options import Options, change_session, setup_for_new
from prime_tui.api.session import Session
from prime_tui.api.trust import needing_trust, set_trust
from prime_tui.api.user_inbox import UserInbox
from prime_tui.core.goals import Schedule
from prime_tui.runtime.base.clock import Clock
from prime_tui.runtime.base.setup import Setup
from prime_tui.runtime.ownership import serving
from prime_tui.runtime.ownership.owner import Owner
from prime_tui.runtime.state import creation
from prime_tui.runtime.workspace import work_summary
from prime_tui.store import Store, Tables
from prime_tui.store.agent_list import AgentList, AgentQuery, read_agent_list
from prime_tui.store.change_feed import Subscription, Topic
from prime_tui.store.search import Hit
from prime_tui.store.sessions import SessionGone, SessionInfo
from prime_tui.support.errors import PrimeError, UsageError
from prime_tui.support.paths import Home, existing_dir, project_root, repository_of

if TYPE_CHECKING:
    from prime_tui.api.mcp import McpServers
    from prime_tui.api.packages import Packages
    from prime_tui.api.reviews import Reviews
    from prime_tui.api.studies import Studies

logging.getLogger("prime_tui").addHandler(logging.NullHandler())


class NoModel(UsageError):
    def __init__(self) -> None:
        super().__init__(
            "No model is configured. Set a key such as ANTHROPIC_API_KEY or OPENAI_API_KEY, or run `prime-tui login`."
        )


class Client:
    def __init__(self, owner: Owner) -> None:
        self.home = owner.services.home
        self.agents = Agents(owner)
        self.inbox = UserInbox(owner)
        self.models = Models(owner.services)
        self._owner = owner
        self._store = owner.services.store
        self._created: list[str] = []

    @classmethod
    @contextlib.asynccontextmanager
    async def open(
        cls, home: Home | None = None, *, runs_agents: bool = True, clock: Clock | None = None
    ) -> AsyncIterator["Client"]:
        """Runs in this process are suspended when the block is left, and go on when they are next addressed.

        With `runs_agents=False`, a session that has no owner gets one in the background instead.
        """
        async with Owner.open(home or Home.locate(), runs_agents=runs_agents, clock=clock) as owner:
            client = cls(owner)
            try:
                yield client
            finally:
                with contextlib.suppress(PrimeError):
                    await client._store.write(client._discard_unused, durable=False)

    @staticmethod
    def setup_in(home: Home, cwd: str | Path = ".", options: Options | None = None) -> Setup:
        """What a new session in this directory would run with. Raises UsageError for a bad flag or config."""
        return setup_for_new(home, existing_dir(cwd), options or Options())

    async def create(self, cwd: str | Path = ".", options: Options | None = None) -> Session:
        """A new root session. It is listed, and kept, once something has been sent to it."""
        options, folder = options or Options(), existing_dir(cwd)
        project = project_root(folder)
        trusts_extensions = options.trust_project or bool(await self.trust_in(project, of_extensions=True))
        options = replace(options, trust_project=trusts_extensions or bool(await self.trust_in(project)))
        setup = setup_for_new(self.home, folder, options)
        unused = [] if trusts_extensions else needing_trust(self.home, folder, is_trusted=options.trust_project)
        model = options.model or setup.credentials.default_model()
        if model is None:
            raise NoModel
        setup.config.split_model(model)
        self._store.withhold(setup.secrets)
        create = functools.partial(
            creation.create_root,
            cwd=str(folder),
            project=str(project),
            model=model,
            thinking=options.thinking or setup.config.thinking,
            settings=replace(setup.settings, trust_extensions=trusts_extensions),
            limits=options.applied_to(setup.config.limits),
            name=options.name,
            warning=f"Ignored without /trust or --trust-project: {', '.join(unused)}." if unused else "",
        )
        session = await self._store.write(create, durable=False)
        self._created.append(session.id)
        return Session(self._owner, session)

    async def resume(self, reference: str, options: Options | None = None, cwd: str | Path | None = None) -> Session:
        """Open a session by name, id or the start of an id. Flags and `cwd` change it for good."""
        options = options or Options()
        info = await self._store.read(lambda db: db.sessions.find(reference))
        if options != Options() or cwd is not None:
            folder = None if cwd is None else existing_dir(cwd)
            info = await self._store.write(lambda db: change_session(db, self.home, info, options, folder))
        return Session(self._owner, info)

    @functools.cached_property
    def reviews(self) -> "Reviews":
        from prime_tui.api.reviews import Reviews  # Imported late: a launch compares no files.

        return Reviews(self._owner)

    def studies(self, cwd: str | Path = ".") -> "Studies":
        from prime_tui.api.studies import Studies  # Imported late: few commands learn.

        return Studies(self._owner, project_root(existing_dir(cwd)))

    def extensions(self, cwd: str | Path = ".") -> Extensions:
        return Extensions(self._owner.services, str(project_root(existing_dir(cwd))))

    def packages(self) -> "Packages":
        from prime_tui.api.packages import Packages  # Imported late: few commands install.

        return Packages(self._owner.services, str(project_root(existing_dir("."))))

    async def mcp_servers(self, cwd: str | Path = ".") -> "McpServers":
        from prime_tui.api.mcp import McpServers  # Imported late: few commands start servers.

        project = project_root(existing_dir(cwd))
        setup = self.setup_in(self.home, project, Options(trust_project=bool(await self.trust_in(project))))
        return McpServers(self._owner.services, setup, str(project))

    async def latest(self, cwd: str | Path = ".") -> SessionInfo:
        """The root session used last in this directory's project."""
        project = project_root(existing_dir(cwd))
        for session in await self._store.read(lambda db: db.sessions.roots(str(project), limit=1)):
            return session
        raise SessionGone(f"There is no session in {project} to continue. `prime-tui list --all` shows the others.")

    async def sessions(self, cwd: str | Path | None = None) -> list[SessionInfo]:
        """The root sessions of one directory's project, or of all, most recently used first."""
        project = None if cwd is None else str(project_root(existing_dir(cwd)))
        return await self._store.read(lambda db: db.sessions.roots(project))

    async def descendants(self, sessions: list[SessionInfo]) -> list[SessionInfo]:
        """The sessions, each followed by its descendants."""
        return await self._store.read(lambda db: [each for root in sessions for each in db.sessions.subtree(root)])

    async def waiting_on(self, sessions: list[SessionInfo]) -> dict[str, str]:
        """What each of the running sessions is doing, by id."""
        running = [session.id for session in sessions if session.state == "running"]
        drafts = await self._store.read(lambda db: {each: db.drafts.get(each) for each in running})
        return {each: draft.headline if draft else "working" for each, draft in drafts.items()}

    def session(self, info: SessionInfo) -> Session:
        return Session(self._owner, info)

    def harness(self, cwd: str | Path = ".") -> Harness:
        """What has been learned for this directory's project, or for all. A session has its own too."""
        return Harness(self._owner.services, str(project_root(existing_dir(cwd))))

    async def schedules(self) -> list[tuple[Schedule, SessionInfo, bool]]:
        """All of them, soonest first, each with its session and whether any process is there to fire it."""

        def read(db: Tables) -> list[tuple[Schedule, SessionInfo, bool]]:
            pairs = [(each, db.sessions.get(each.session_id)) for each in db.schedules.all()]
            return [(each, session, bool(db.trees.owner(session.root_id))) for each, session in pairs]

        return await self._store.read(read)

    async def trust_in(self, checkout: str | Path, *, of_extensions: bool = False) -> bool | None:
        """The user's answer for a project, or None if they have not been asked."""
        project = repository_of(checkout)
        return await self._store.read(
            lambda db: db.projects.trusts_extensions(project) if of_extensions else db.projects.is_trusted(project)
        )

    async def set_trust(self, checkout: str | Path, is_trusted: bool) -> None:
        await set_trust(self._store, str(checkout), is_trusted)

    async def search(self, text: str, limit: int = 50) -> list[tuple[SessionInfo, Hit]]:
        """Over every session, newest first."""
        return await self._store.read(
            lambda db: [(db.sessions.get(hit.event.session_id), hit) for hit in db.search.find(text, limit=limit)]
        )

    @property
    def store(self) -> Store:
        """For a job that is too long for one transaction, and for tests."""
        return self._store

    async def agent_list(self, query: AgentQuery, including: str | None = None) -> AgentList:
        """`including` stays in the list even when it has moved past the limit."""
        return await self._store.read(lambda db: read_agent_list(db, query, including))

    async def count_work(self) -> None:
        """Fill in `SessionInfo.work` where a crash or an upgrade has left it out of date. Only then does git run."""
        with contextlib.suppress(PrimeError):
            await work_summary.recount_outdated(self._store)

    def changes(self, *topics: Topic) -> contextlib.AbstractContextManager[Subscription]:
        """Says when any session has changed."""
        return self._store.feed.subscribe(*topics)

    def alerts(self) -> AsyncIterator[list[Alert]]:
        return follow_alerts(self._store)

    async def prompt_history(self) -> list[str]:
        return await self._store.read(lambda db: db.history.newest_first())

    async def roots_at_work(self) -> list[SessionInfo]:
        """Of the trees that this process runs, those in which something will happen without the user."""
        busy = [root_id for root_id in self._owner.roots if await self._owner.has_work(root_id)]
        return await self._store.read(lambda db: db.sessions.some(busy))

    async def work_until_done(self) -> None:
        """Go on with no screen until this process's trees have nothing to do, or it is told to end."""
        await self._store.write(self._discard_unused, durable=False)
        await serving.until_signalled(serving.work_until_done(self._owner))

    async def serve(self) -> None:
        """Run whatever has work and no owner, until this process is told to end."""
        await serving.until_signalled(serving.serve(self._owner))

    async def overview(self) -> list[tuple[SessionInfo, int | None]]:
        """The roots that have an owner, an open run or a need of the user, each with its owner's pid."""

        def read(db: Tables) -> list[tuple[SessionInfo, int | None]]:
            owners = db.trees.owners()
            roots = db.sessions.some({*owners, *(each.root_id for each in db.sessions.active())})
            return [(root, owners.get(root.id)) for root in roots if root.updated]

        return await self._store.read(read)

    async def unused_since(self, moment: float) -> list[SessionInfo]:
        """The roots with no owner, no detached job, and no activity anywhere in their tree since then."""
        return await self._store.read(
            lambda db: [each for each in db.sessions.roots_unused_since(moment) if not db.trees.owner(each.id)]
        )

    def watch(self, is_watching: bool = True) -> None:
        """Say that a screen is open, so that owners publish what is streaming many times a second."""
        self._store.wakeups.mark_watching(is_watching)

    def on_problem(self, listener: Callable[[PrimeError], None]) -> contextlib.AbstractContextManager[None]:
        """Hear of failures that no session can record, such as a full disk."""
        return self._owner.services.listening(listener)

    def explain(self, error: Exception) -> PrimeError:
        """Any failure as a line for the user. An unexpected one goes to the log, and the line says where."""
        return self._owner.services.explain(error)

    def _discard_unused(self, db: Tables) -> None:
        for session_id in self._created:
            db.sessions.discard_if_unused(session_id)
