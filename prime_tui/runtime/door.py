"""The one door to the model. Every request, whatever it is for, passes the same budget, retries and ledger."""

import asyncio
import time
from dataclasses import dataclass, field, replace

from prime_tui.agent.model import Progress, Reconsider
from prime_tui.errors import PrimeError
from prime_tui.events import Notice, Usage
from prime_tui.providers import prices
from prime_tui.providers.errors import ProviderError
from prime_tui.providers.retry import Backoff
from prime_tui.providers.types import CHARACTERS_PER_TOKEN, Delta, ModelSpec, Reply, Request, estimate_tokens
from prime_tui.runtime import budget
from prime_tui.runtime.services import Services
from prime_tui.runtime.site import SessionSite
from prime_tui.store import StoreError, Tables
from prime_tui.store.sessions import SessionInfo
from prime_tui.store.trees import Pause
from prime_tui.text import duration, plural

_RETRIES_PER_NOTICE = 5
_RECHECK_SECONDS = 5.0
_SMALLEST_WINDOW = 2000


@dataclass
class Turnstile:
    """What the doors of one tree share."""

    line: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Requests ask for room one at a time, in the order they came."""
    exhausted: dict[str, float] = field(default_factory=dict)
    """Until when the backup model stands in for each model."""


@dataclass(frozen=True)
class _Admission:
    entry: int
    request: Request
    session_model: str


class Door:
    def __init__(self, services: Services, site: SessionSite, turnstile: Turnstile) -> None:
        self._services = services
        self._catalog = services.catalog
        self._store = services.store
        self._site = site
        self._turnstile = turnstile
        self._has_warned_of_cutting = False
        self._callers = self._parked = 0
        self._learnt: dict[str, int | None] = {}

    @property
    def is_in_use(self) -> bool:
        return self._callers > 0

    @property
    def is_parked(self) -> bool:
        """Whether a request is waiting for the user to lift a pause."""
        return self._parked > 0

    @property
    def is_asking(self) -> bool:
        return self._callers > self._parked

    async def describe(self, name: str) -> ModelSpec:
        setup = self._site.setup
        if self._turnstile.exhausted.get(name, 0) > time.time():
            name = setup.config.backup_model or name
        model = await self._catalog.describe(name, setup.config, setup.credentials)
        if name not in self._learnt:
            self._learnt[name] = await self._store.read(lambda db: db.windows.of(_window_key(model)))
        learnt = self._learnt[name]
        return replace(model, context_window=min(learnt, model.context_window or learnt)) if learnt else model

    async def complete(self, model: ModelSpec, request: Request, purpose: str, progress: Progress) -> Reply:
        self._callers += 1
        try:
            return await self._with_retries(model, _fitted(model, request), purpose, progress)
        finally:
            self._callers -= 1

    async def _with_retries(self, model: ModelSpec, request: Request, purpose: str, progress: Progress) -> Reply:
        chosen: list[str] = []
        backoff = Backoff(self._site.setup.config.retry, self._catalog.has_answered(model))
        while True:
            try:
                reply = await self._attempt(model, request, purpose, progress, chosen)
            except ProviderError as error:
                delay = backoff.delay_after(error)
                if error.kind == "overflow":
                    await self._learn_window(model, request, error)
                if delay is None:
                    await self._park_if_out_of_quota(model, error)
                    if backoff.failures == 1:
                        raise
                    raise ProviderError(
                        error.kind, f"{error} Gave up after {plural(backoff.failures, 'attempt')}."
                    ) from error
                if backoff.failures % _RETRIES_PER_NOTICE == 1:  # A log has no countdown, and would look hung.
                    await self._tell_user(f"{error} Retrying in {duration(max(delay, 1))}.")
                progress.begin(f"retry {backoff.failures}: {error}", until=time.time() + delay)
                await self._back_off(delay, chosen[0])
            else:
                await self._warn_if_cut(model, request, reply)
                return reply

    async def _learn_window(self, model: ModelSpec, request: Request, error: ProviderError) -> None:
        """Only a figure that the provider gives is stored. A guess lasts while this agent is loaded."""
        stated = error.context_window
        if stated and stated != model.context_window:
            await self._store.write(lambda db: db.windows.learn(_window_key(model), stated))
        guess = max(request.estimated_input * 9 // 10, _SMALLEST_WINDOW)
        self._learnt[model.name] = stated if stated and stated != model.context_window else guess

    async def _back_off(self, seconds: float, chosen: str) -> None:
        """A user who changes the model meanwhile should not have to sit this out."""
        session_id, deadline = self._site.session.id, time.monotonic() + seconds
        with self._store.feed.subscribe("session", sessions=[session_id]) as changes:
            while (await self._store.read(lambda db: db.sessions.get(session_id))).model == chosen:
                if time.monotonic() >= deadline:
                    return
                await changes.next(deadline - time.monotonic())
        raise Reconsider

    async def _attempt(
        self, model: ModelSpec, request: Request, purpose: str, progress: Progress, chosen: list[str]
    ) -> Reply:
        """Adds to `chosen` the model that the session had when the request was admitted."""
        admitted: list[_Admission] = []
        received: int | None = None
        reported: Usage | None = None
        searches = request.max_searches
        is_free = True

        def on_delta(delta: Delta) -> None:
            nonlocal received
            received = (received or 0) + len(delta.text)
            progress.add(delta)

        try:
            await self._admit(model, request, purpose, progress, admitted)
            chosen.append(admitted[0].session_model)
            progress.begin(f"waiting for {model.name}")
            is_free = False
            reply = await self._catalog.attempt(model, admitted[0].request, on_delta)
            reported, searches = reply.usage, reply.searches.count
            return reply
        except Exception as error:
            is_free = received is None and not (isinstance(error, ProviderError) and error.kind == "stalled")
            raise
        finally:
            if admitted:
                guess = Usage(request.estimated_input, (received or 0) // CHARACTERS_PER_TOKEN)
                usage = None if is_free else reported or guess
                await self._settle(admitted[0].entry, model, usage, searches, reported is None)

    async def _admit(
        self, model: ModelSpec, request: Request, purpose: str, progress: Progress, admitted: list[_Admission]
    ) -> None:
        """The admission goes in a list, where the caller finds it even if it is cancelled during the commit."""
        session, config = self._site.session, self._site.setup.config
        quote, guess = budget.Quote.of(model, request), Usage(request.estimated_input)
        cost = prices.cost(model, guess, request.max_searches)

        def reserve(db: Tables) -> budget.Granted | budget.NotYet | Pause:
            now = db.sessions.get(session.id)
            answer = _pause_of(db, now) or budget.ask_for_room(db, session, config, quote, purpose)
            if isinstance(answer, budget.Granted):
                entry = db.usage.open(session, model.name, purpose, guess, cost, answer.most)
                admitted.append(_Admission(entry, replace(request, max_tokens=answer.reply_tokens), now.model))
            return answer

        progress.begin("waiting for its turn")
        with self._store.feed.subscribe("usage", "session", sessions=[session.root_id]) as changes:
            while True:
                async with self._turnstile.line:
                    while (answer := await self._store.write(reserve, durable=False)) == budget.NotYet():
                        await changes.next(_RECHECK_SECONDS)
                if not isinstance(answer, budget.NotYet):
                    break
                await changes.next(_RECHECK_SECONDS)
        if isinstance(answer, Pause):
            await self._wait_while_paused(progress)
            raise Reconsider

    async def _wait_while_paused(self, progress: Progress) -> None:
        session = self._site.session
        with self._store.feed.subscribe("session", sessions=[session.root_id, session.id]) as changes:
            shown = None
            while pause := await self._store.read(lambda db: _pause_of(db, db.sessions.get(session.id))):
                if pause.until and pause.until <= time.time():
                    await self._store.write(lambda db: budget.resume_tree(db, session.root_id))
                    continue
                if pause != shown:
                    progress.begin(pause.text, pause.until)
                    shown = pause
                self._parked += pause.until is None
                try:
                    # In short steps, because a sleeping laptop does not count the time.
                    await changes.next(pause.until and min(pause.until - time.time(), 60))
                finally:
                    self._parked -= pause.until is None
        await self._site.reload()

    async def _settle(
        self, entry: int, model: ModelSpec, usage: Usage | None, searches: int, is_estimate: bool
    ) -> None:
        session, config = self._site.session, self._site.setup.config
        cost = prices.cost(model, usage, searches) if usage else None

        def settle(db: Tables) -> None:
            if usage is None:
                db.usage.void(entry, session)
            else:
                db.usage.settle(entry, usage, cost, estimated=is_estimate)
                budget.warn_if_nearly_spent(db, session, config)

        try:
            await self._store.write(settle, durable=False)
        except StoreError:
            # An open reservation would hold its slot for good.
            self._services.spawn(self._services.patiently(lambda: self._store.write(settle)))
            raise

    async def _park_if_out_of_quota(self, model: ModelSpec, error: ProviderError) -> None:
        config = self._site.setup.config
        if not (
            error.kind == "quota" or (error.kind == "throttled" and (error.retry_after or 0) > config.retry.patience)
        ):
            return
        until = time.time() + (error.retry_after or config.retry.quota_delay)
        when = time.strftime("%a %H:%M", time.localtime(until))
        if config.backup_model not in (None, model.name):
            if self._turnstile.exhausted.get(model.name, 0) < time.time():
                self._turnstile.exhausted[model.name] = until
                await self._tell_user(f"{error} Using {config.backup_model} until {when}.")
        else:
            pause = Pause("quota", f"{error} Paused until {when}; /budget resume tries sooner.", until)
            await self._store.write(lambda db: budget.pause_tree(db, self._site.session.root_id, pause))
        raise Reconsider from error

    async def _warn_if_cut(self, model: ModelSpec, request: Request, reply: Reply) -> None:
        """Some local servers drop the start of a long prompt without a word."""
        if self._has_warned_of_cutting or (model.context_window and model.endpoint.is_hosted) or not reply.usage:
            return
        sent = estimate_tokens(*request.turns)
        if sent > 2000 and reply.usage.input < sent * 0.6:
            self._has_warned_of_cutting = True
            await self._tell_user(
                f"{model.endpoint.name} counted {reply.usage.input:,} of about {sent:,} tokens, so it may be "
                "cutting the conversation. Give it a larger window, and set context_window in the config to match."
            )

    async def _tell_user(self, text: str) -> None:
        await self._store.write(lambda db: db.events.append(self._site.session.id, Notice(text, "warning")))


def _pause_of(db: Tables, session: SessionInfo) -> Pause | None:
    if session.paused == "stopped":
        raise PrimeError("This agent has been stopped.")
    return db.trees.pause(session.root_id) or (Pause("budget", "paused by the user") if session.paused else None)


def _window_key(model: ModelSpec) -> str:
    """What was learnt no longer holds once the config or the server says something new."""
    return f"{model.name} {model.config.context_window} {model.listed.context_window}"


def _fitted(model: ModelSpec, request: Request) -> Request:
    """Cap the reply to the room that is left, and refuse what a server might cut silently."""
    cap = request.max_tokens or model.config.max_output_tokens
    if cap is None and (model.max_output_tokens or model.api == "anthropic"):
        cap = min(model.max_output_tokens or budget.DEFAULT_REPLY_TOKENS, budget.DEFAULT_REPLY_TOKENS)
    if window := model.context_window:
        room = window - request.estimated_input
        if room <= 0:
            raise ProviderError(
                "overflow",
                f"The request, about {request.estimated_input:,} tokens, does not fit the {window:,} of {model.name}. "
                "Send less, or use a larger model.",
            )
        cap = cap and min(cap, max(room * 9 // 10, 1))
    return replace(request, max_tokens=cap)
