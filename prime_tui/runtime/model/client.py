"""The one model client. Every request, whatever it is for, passes the same budget, retries and ledger."""

import asyncio
import contextlib
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal, Protocol

from prime_tui.agent.model import Progress, Reconsider, SideProgress
from prime_tui.core.events import Notice, Usage
from prime_tui.providers import prices
from prime_tui.providers.errors import ProviderError
from prime_tui.providers.retry import Backoff
from prime_tui.providers.rules import affordable_reply
from prime_tui.providers.types import CHARACTERS_PER_TOKEN, Delta, ModelSpec, Reply, Request
from prime_tui.runtime.base.services import Services
from prime_tui.runtime.base.setup import Setup
from prime_tui.runtime.model import budget
from prime_tui.runtime.model.limits import ModelLimits
from prime_tui.runtime.model.prompt_cache import PromptCache
from prime_tui.runtime.state.settings import pause_tree, resume_tree
from prime_tui.store import StoreError, Tables
from prime_tui.store.ledger import Miss
from prime_tui.store.sessions import SessionInfo
from prime_tui.store.trees import Pause
from prime_tui.support.errors import PrimeError
from prime_tui.support.text import duration, plural

_RETRIES_PER_NOTICE = 5
_RECHECK_SECONDS = 5.0
_MOST_ADJUSTMENTS = 10


class Caller(Protocol):
    """The session that requests are made for."""

    @property
    def session(self) -> SessionInfo: ...

    @property
    def setup(self) -> Setup: ...

    async def reload(self) -> None: ...


@dataclass(frozen=True)
class _FixedCaller:
    session: SessionInfo
    setup: Setup

    async def reload(self) -> None:
        pass


@dataclass
class TreeRequests:
    """What the model clients of one tree share."""

    line: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Requests ask for room one at a time, in the order they came."""
    exhausted: dict[str, float] = field(default_factory=dict)
    """Until when the backup model stands in for each model."""
    callers: int = 0


@dataclass(frozen=True)
class _Admission:
    entry: int
    request: Request
    session_model: str


@dataclass(frozen=True)
class _Bill:
    usage: Usage
    cost: float | None
    is_estimate: bool
    miss: Miss | None = None

    @classmethod
    def of(cls, model: ModelSpec, request: Request, reply: Reply | None, characters: int | None) -> "_Bill":
        """The user's price comes first, then the provider's own figure, then its list or the table."""
        counted = reply.usage if reply else None
        usage = counted or Usage(request.estimated_input, (characters or 0) // CHARACTERS_PER_TOKEN)
        if reply and reply.cost is not None and not model.config.price:
            return cls(usage, reply.cost, counted is None)
        for_an_hour = reply.written_for_an_hour if reply else None
        if for_an_hour is None:
            for_an_hour = usage.cache_write if request.caches_for_an_hour else 0
        searches = reply.searches.count if reply else request.max_searches
        return cls(usage, prices.cost(model, usage, searches, for_an_hour), counted is None)


class ModelClient:
    def __init__(
        self, services: Services, caller: Caller, tree_requests: TreeRequests, *, waits_for_quota: bool = True
    ) -> None:
        """Unless it `waits_for_quota`, a used-up quota is an error like any other."""
        self._waits_for_quota = waits_for_quota
        self._services = services
        self._catalog = services.catalog
        self._store = services.store
        self._caller = caller
        self._tree_requests = tree_requests
        self._has_warned_of_cutting = False
        self._callers = self._paused = 0
        self._limits = ModelLimits(services.store)
        self._cache = PromptCache(services, caller.session.id)

    @classmethod
    def without_runner(cls, services: Services, session: SessionInfo, setup: Setup) -> "ModelClient":
        """For a request that no runner makes. It never waits for a quota."""
        return cls(services, _FixedCaller(session, setup), TreeRequests(), waits_for_quota=False)

    @property
    def is_in_use(self) -> bool:
        return self._callers > 0

    @property
    def is_paused(self) -> bool:
        """Whether a request is waiting for the user to lift a pause."""
        return self._paused > 0

    @property
    def is_asking(self) -> bool:
        return self._callers > self._paused

    async def describe(self, name: str | None) -> ModelSpec:
        """With no name, the model that the session has now."""
        setup, session_id = self._caller.setup, self._caller.session.id
        name = name or (await self._store.read(lambda db: db.sessions.get(session_id))).model
        if self._tree_requests.exhausted.get(name, 0) > time.time():
            name = setup.config.backup_model or name
        return await self._limits.applied_to(await self._catalog.describe(name, setup.config, setup.credentials))

    def has_cached(self, model: ModelSpec) -> bool:
        return self._cache.is_warm(model)

    async def complete(self, model: ModelSpec, request: Request, purpose: str, progress: Progress) -> Reply:
        self._callers += 1
        self._tree_requests.callers += 1
        try:
            return await self._with_retries(model, self._with_side_thinking(request), purpose, progress)
        finally:
            self._callers -= 1
            self._tree_requests.callers -= 1

    async def side_call(
        self, purpose: str, name: str | None, build: Callable[[ModelSpec], Request], progress: Progress | None = None
    ) -> Reply:
        while True:
            model = await self.describe(name)
            with contextlib.suppress(Reconsider):
                return await self.complete(model, build(model), purpose, progress or SideProgress())

    def _with_side_thinking(self, request: Request) -> Request:
        if request.tools or request.max_searches:
            return request
        own = self._caller.session.thinking
        level = self._caller.setup.config.aside_thinking or (own if own in ("off", "minimal", "low") else "default")
        return replace(request, thinking=level)

    async def _with_retries(self, model: ModelSpec, request: Request, purpose: str, progress: Progress) -> Reply:
        admitted: list[_Admission] = []
        backoff = Backoff(self._caller.setup.config.retry, self._catalog.has_answered(model))
        adjustments = 0
        while True:
            fitted = await self._cache.with_lifetime(model, self._limits.fitted(model, request), purpose)
            admitted.clear()
            try:
                reply = await self._attempt(model, fitted, purpose, progress, admitted)
            except ProviderError as error:
                sent, adjustments = admitted[0].request, adjustments + 1
                if adjustments <= _MOST_ADJUSTMENTS:
                    if (cap := affordable_reply(error)) and cap < (sent.max_tokens or math.inf):
                        request = replace(request, max_tokens=cap)
                        continue
                    if await self._limits.learn(model, sent, error):
                        await self._tell_user(f"Adjusted to a limit of {model.name}: {error.reason}.", "info")
                        model = await self._limits.applied_to(model)
                        continue
                adjustments -= 1
                await self._wait_to_retry(model, error, backoff, progress, admitted[0].session_model)
            else:
                self._limits.note_reply(model, admitted[0].request, reply)
                return await self._checked_for_cut(model, request, reply)

    async def _wait_to_retry(
        self, model: ModelSpec, error: ProviderError, backoff: Backoff, progress: Progress, chosen: str
    ) -> None:
        """Raises the error if it is not worth another attempt."""
        if (delay := backoff.delay_after(error)) is None:
            await self._pause_if_out_of_quota(model, error)
            if backoff.failures > 1:
                error.args = (f"{error} Gave up after {plural(backoff.failures, 'attempt')}.",)
            raise error
        if backoff.failures % _RETRIES_PER_NOTICE == 1:  # A log has no countdown, and would look hung.
            await self._tell_user(f"{error} Retrying in {duration(max(delay, 1))}.")
        progress.begin(f"retry {backoff.failures}: {error}", until=time.time() + delay)
        await self._back_off(delay, chosen)

    async def _back_off(self, seconds: float, chosen: str) -> None:
        """A user who changes the model meanwhile should not have to sit this out."""
        session_id, deadline = self._caller.session.id, time.monotonic() + seconds
        with self._store.feed.subscribe("session", sessions=[session_id]) as changes:
            while (await self._store.read(lambda db: db.sessions.get(session_id))).model == chosen:
                if time.monotonic() >= deadline:
                    return
                await changes.next(deadline - time.monotonic())
        raise Reconsider

    async def _attempt(
        self, model: ModelSpec, request: Request, purpose: str, progress: Progress, admitted: list[_Admission]
    ) -> Reply:
        received: int | None = None
        bill: _Bill | None = None

        def on_delta(delta: Delta) -> None:
            nonlocal received
            received = (received or 0) + len(delta.text)
            progress.add(delta)

        is_free = True
        try:
            await self._admit(model, request, purpose, progress, admitted)
            progress.begin(f"waiting for {model.name}")
            is_free, sent_at = False, self._services.clock.now()
            reply = await self._catalog.attempt(model, admitted[0].request, on_delta)
            bill = _Bill.of(model, request, reply, received)
            if reply.usage and purpose == "turn":
                bill = replace(bill, miss=self._cache.note_turn(model, request, reply.usage, sent_at))
            return replace(reply, cost=bill.cost, model=model.name)
        except Exception as error:
            is_free = received is None and not (isinstance(error, ProviderError) and error.may_be_billed)
            raise
        finally:
            if admitted:
                await self._settle(
                    admitted[0].entry, None if is_free else bill or _Bill.of(model, request, None, received)
                )

    async def _admit(
        self, model: ModelSpec, request: Request, purpose: str, progress: Progress, admitted: list[_Admission]
    ) -> None:
        """The admission goes in a list, where the caller finds it even if it is cancelled during the commit."""
        session, config = self._caller.session, self._caller.setup.config
        quote, guess = (
            budget.Quote.of(model, request, self._limits.usual_cap(model, request)),
            Usage(request.estimated_input),
        )
        cost = prices.cost(model, guess, request.max_searches)

        def reserve(db: Tables) -> budget.Granted | budget.NotYet | Pause:
            now = db.sessions.get(session.id)
            rivals = self._tree_requests.callers - 1
            answer = _pause_of(db, now) or budget.ask_for_room(db, session, config, quote, purpose, rivals)
            if isinstance(answer, budget.Granted):
                entry = db.usage.open(session, model.name, purpose, guess, cost, answer.most)
                admitted.append(_Admission(entry, replace(request, max_tokens=answer.reply_tokens), now.model))
            return answer

        progress.begin("waiting for its turn")
        with self._store.feed.subscribe("usage", "session", sessions=[session.root_id]) as changes:
            while True:
                async with self._tree_requests.line:
                    while (answer := await self._store.write(reserve, durable=False)) == budget.NotYet():
                        await changes.next(_RECHECK_SECONDS)
                if not isinstance(answer, budget.NotYet):
                    break
                await changes.next(_RECHECK_SECONDS)
        if isinstance(answer, Pause):
            await self._wait_while_paused(progress)
            raise Reconsider

    async def _wait_while_paused(self, progress: Progress) -> None:
        session = self._caller.session
        with self._store.feed.subscribe("session", sessions=[session.root_id, session.id]) as changes:
            shown = None
            while pause := await self._store.read(lambda db: _pause_of(db, db.sessions.get(session.id))):
                if pause.until and pause.until <= time.time():
                    await self._store.write(lambda db: resume_tree(db, session.root_id))
                    continue
                if pause != shown:
                    progress.begin(pause.text, pause.until)
                    shown = pause
                self._paused += pause.until is None
                try:
                    # In short steps, because a sleeping laptop does not count the time.
                    await changes.next(pause.until and min(pause.until - time.time(), 60))
                finally:
                    self._paused -= pause.until is None
        await self._caller.reload()

    async def _settle(self, entry: int, bill: _Bill | None) -> None:
        session, config = self._caller.session, self._caller.setup.config

        def settle(db: Tables) -> None:
            if bill is None:
                db.usage.void(entry, session)
                return
            db.usage.settle(entry, bill.usage, bill.cost, estimated=bill.is_estimate)
            if bill.miss:
                db.usage.note_miss(entry, bill.miss)
            budget.warn_if_nearly_spent(db, session, config)

        try:
            await self._store.write(settle, durable=False)
        except StoreError:
            # An open reservation would hold its slot for good.
            self._services.spawn(self._services.retry_store(lambda: self._store.write(settle)))
            raise

    async def _pause_if_out_of_quota(self, model: ModelSpec, error: ProviderError) -> None:
        config = self._caller.setup.config
        is_long = error.kind == "throttled" and (error.retry_after or 0) > config.retry.patience
        if not (self._waits_for_quota and (error.kind == "quota" or is_long)):
            return
        until = time.time() + (error.retry_after or config.retry.quota_delay)
        when = time.strftime("%a %H:%M", time.localtime(until))
        if config.backup_model not in (None, model.name):
            if self._tree_requests.exhausted.get(model.name, 0) < time.time():
                self._tree_requests.exhausted[model.name] = until
                await self._tell_user(f"{error} Using {config.backup_model} until {when}.")
        else:
            pause = Pause("quota", f"{error} Paused until {when}; /budget resume tries sooner.", until)
            await self._store.write(lambda db: pause_tree(db, self._caller.session.root_id, pause))
        raise Reconsider from error

    async def _checked_for_cut(self, model: ModelSpec, request: Request, reply: Reply) -> Reply:
        if not self._has_warned_of_cutting and (counts := self._limits.cut_prompt(model, request, reply)):
            self._has_warned_of_cutting = True
            await self._tell_user(
                f"{model.endpoint.name} counted {counts[0]:,} of about {counts[1]:,} tokens, so it may be "
                "cutting the conversation. Give it a larger window, and set context_window in the config to match."
            )
        return replace(reply, was_prompt_cut=self._limits.has_found_window(model, request, reply))

    async def _tell_user(self, text: str, level: Literal["info", "warning"] = "warning") -> None:
        await self._store.write(lambda db: db.events.append(self._caller.session.id, Notice(text, level)))


def _pause_of(db: Tables, session: SessionInfo) -> Pause | None:
    if session.paused == "stopped":
        raise PrimeError("This agent has been stopped.")
    return db.trees.pause(session.root_id) or (Pause("budget", "paused by the user") if session.paused else None)
