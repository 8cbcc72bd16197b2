"""What a feature is, and the context that it works with. `session/features.py` lists them."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, TypeVar, cast

from prime_tui.agent.journal import Journal
from prime_tui.agent.live_draft import LiveDraft
from prime_tui.agent.session_kernel import SessionKernel
from prime_tui.core.config import Config
from prime_tui.core.credentials import Secrets
from prime_tui.core.events import Body, Note, RunEnded, UserMessage
from prime_tui.harness.in_force import Viewer
from prime_tui.kernel.host_calls import HostCalls
from prime_tui.runtime.base.location import Location
from prime_tui.runtime.base.services import Services
from prime_tui.runtime.base.setup import Setup
from prime_tui.runtime.kernels.starter import KernelStarter
from prime_tui.runtime.model.aside_model import AsideModel
from prime_tui.runtime.model.client import ModelClient, TreeRequests
from prime_tui.store import Tables
from prime_tui.store.inbox import InboxItem
from prime_tui.store.sessions import SessionInfo

F = TypeVar("F", bound="Feature")
SlashCommands = Mapping[str, Callable[[str], Awaitable[None]]]


class Feature:
    """One part of what a session can do. Override what you need: every feature is called at each step, in order."""

    def __init__(self, context: SessionContext) -> None:
        self._context = context
        self._id = context.session.id
        self._services = context.services
        self._store = context.services.store

    @property
    def host_calls(self) -> HostCalls:
        """What `repl/` can call, by name. One named "function.NAME" needs no code there: a cell awaits NAME(...)."""
        return {}

    @property
    def slash_commands(self) -> SlashCommands:
        """What a `FeatureCommand` can name. Each is given the rest of the line."""
        return {}

    @property
    def is_busy(self) -> bool:
        """Whether unloading the session would cut something short."""
        return False

    @property
    def has_work(self) -> bool:
        """Whether something will happen without the user, so that the tree must keep its owner."""
        return self.is_busy and not self._context.model.is_paused

    @property
    def waits_for_user(self) -> bool:
        """Whether the agent can only go on with an answer. Its tree keeps its owner, and so the waiting cell."""
        return False

    async def on_load(self) -> None:
        """Account for whatever ended with the last owner."""

    async def on_inbox_change(self) -> None:
        """Work may have been stored for this session, perhaps by another process."""

    def accept_command(self, db: Tables, item: InboxItem) -> None:
        """Runs in the transaction that removes the command's row, so what it stores is stored exactly once."""

    async def carry_out_command(self, item: InboxItem) -> None:
        """A PrimeError is shown to the user."""

    async def before_command(self) -> None:
        """A slash command is about to be looked for among `slash_commands`."""

    def record_run_start(self, db: Tables, session: SessionInfo, due: list[InboxItem]) -> None:
        """Runs in the transaction that begins a run."""

    async def before_run(self) -> None:
        """An error ends the run."""

    async def before_prompt(self, message: UserMessage) -> list[Note]:
        """Returns what the model is to read after the prompt. Raise PromptRefused to keep it from the model."""
        return []

    async def before_turn(self) -> None:
        """The inbox has been delivered, and the model is about to be asked. It may be called twice for a turn."""

    async def before_cell(self, call_id: str, code: str) -> str | None:
        """To refuse the cell, return what the model is to be told."""
        return None

    async def after_cells(self) -> None:
        """The cells of one reply have run."""

    async def before_finish(self) -> None:
        """The agent has answered. To keep it going, append a note that wants a reply, and refresh the journal."""

    async def after_run(self) -> None:
        """The agent has answered. This may take long, and the user can interrupt it."""

    async def before_outcome(self) -> None:
        """A run is about to be recorded as ended, whatever its outcome."""

    def record_run_end(self, db: Tables, session: SessionInfo, end: RunEnded) -> RunEnded:
        """Runs in the transaction that ends a run, and may change its outcome. An idle agent's interrupt comes too."""
        return end

    async def state_for_summary(self) -> list[str]:
        """Lines on what is going on now, which a compaction keeps beside its summary."""
        return []

    async def after_compaction(self) -> None:
        """The older part of the conversation has been folded."""

    async def importable_skills(self) -> dict[str, int]:
        """The version under each module name, or 0 for one that is not yet approved."""
        return {}

    async def close(self, *, for_good: bool) -> None:
        """The session is being unloaded or, `for_good`, deleted."""


def summary_line(label: str, items: Sequence[str]) -> list[str]:
    """For `state_for_summary`. An empty list gets no line."""
    return [f"{label}: {'; '.join(items)}."] if items else []


class SessionContext:
    """The session's row, its setup and its location are read again before each run."""

    def __init__(
        self,
        services: Services,
        session: SessionInfo,
        tree_requests: TreeRequests,
        address: Callable[[SessionInfo], Awaitable[None]],
        features: Sequence[type[Feature]],
    ) -> None:
        self.services = services
        self.session = session
        self.address = address
        """Call after writing to the inbox of a session in another tree."""
        self.folder = services.home.session_dir(session.id)
        self._location: Location | None = None
        self._checkout = session.project
        self.journal = Journal(services.store, session, LiveDraft(session.id, services.drafts), services.retry_store)
        self.model = ModelClient(services, self, tree_requests)
        self.kernel_starter = KernelStarter(services, self.folder, lambda: self.location)
        self.features = Features([each(self) for each in features])
        self.kernel = SessionKernel(self.kernel_starter, self.journal, self.features)

    @property
    def is_set_up(self) -> bool:
        """False for a session that was loaded with a broken config, until a run finds that mended."""
        return self._location is not None

    @property
    def location(self) -> Location:
        assert self._location, "reload() comes before any work."
        return self._location

    @property
    def setup(self) -> Setup:
        return self.location.setup

    @property
    def config(self) -> Config:
        return self.setup.config

    @property
    def secrets(self) -> Secrets:
        return self.setup.secrets if self._location else Secrets()

    @property
    def last_viewer(self) -> Viewer:
        """Its project and trust as of the last reload, without asking the store."""
        settings = self.setup.settings
        return Viewer(
            self.services.home, self._checkout, settings.trust_project, trusts_extensions=settings.trust_extensions
        )

    def viewer(self, db: Tables) -> Viewer:
        return Viewer.of_session(db, self.services.home, self.session.id)

    def aside_model(self, purpose: str) -> AsideModel:
        return AsideModel(self.model, self.config.aside_model, purpose)

    async def record(self, event: Body) -> None:
        """Add an event that is not part of the conversation, such as a notice. What is streaming goes on."""
        await self.services.store.write(lambda db: db.events.append(self.session.id, event))

    async def reload(self) -> None:
        """A new key or an edited config then needs no restart."""

        def read(db: Tables) -> tuple[list[SessionInfo], Setup]:
            line = [*db.sessions.some(self.session.ancestors), db.sessions.get(self.session.id)]
            return line, self.services.load_setup(db, self.session.root_id)

        line, setup = await self.services.store.read(read)
        self._checkout, self.session = line[0].project, line[-1]
        self._location = Location.of_line(self.services.home, line, setup)


class Features(list[Feature]):
    """A session's features, in order. Together they are its agent's hooks."""

    def get(self, kind: type[F]) -> F:
        return next(each for each in self if isinstance(each, kind))

    @property
    def host_calls(self) -> HostCalls:
        """A view, so that a feature can change its calls while a kernel runs."""
        return ChainMap(*(cast(dict[str, Any], each.host_calls) for each in self))

    async def importable_skills(self) -> dict[str, int]:
        return {name: version for each in self for name, version in (await each.importable_skills()).items()}

    def record_run_start(self, db: Tables, session: SessionInfo, due: list[InboxItem]) -> None:
        for each in self:
            each.record_run_start(db, session, due)

    async def before_run(self) -> None:
        for each in self:
            await each.before_run()

    async def before_prompt(self, message: UserMessage) -> list[Note]:
        return [note for each in self for note in await each.before_prompt(message)]

    async def before_finish(self) -> None:
        for each in self:
            await each.before_finish()

    async def before_turn(self) -> None:
        for each in self:
            await each.before_turn()

    async def before_cell(self, call_id: str, code: str) -> str | None:
        for each in self:
            if refusal := await each.before_cell(call_id, code):
                return refusal
        return None

    async def after_cells(self) -> None:
        for each in self:
            await each.after_cells()

    async def state_for_summary(self) -> list[str]:
        return [line for each in self for line in await each.state_for_summary()]

    async def after_compaction(self) -> None:
        for each in self:
            await each.after_compaction()

    async def after_run(self) -> None:
        for each in self:
            await each.after_run()

    def record_run_end(self, db: Tables, session: SessionInfo, end: RunEnded) -> RunEnded:
        for each in self:
            end = each.record_run_end(db, session, end)
        return end
