"""The one door to the model. Every request, whatever it is for, passes the same retry policy and ledger."""

import asyncio
import time
from dataclasses import replace

from prime_tui.agent.model import Progress
from prime_tui.events import Notice, Usage
from prime_tui.providers import prices
from prime_tui.providers.errors import ProviderError
from prime_tui.providers.retry import Backoff
from prime_tui.providers.types import CHARACTERS_PER_TOKEN, Delta, ModelSpec, Reply, Request, estimate_tokens
from prime_tui.runtime.services import Services
from prime_tui.runtime.site import SessionSite
from prime_tui.text import duration, plural

DEFAULT_REPLY_TOKENS = 32_000


class Door:
    def __init__(self, services: Services, site: SessionSite) -> None:
        self._catalog = services.catalog
        self._store = services.store
        self._site = site
        self._has_warned_of_cutting = False

    async def describe(self, name: str) -> ModelSpec:
        return await self._catalog.describe(name, self._site.setup.config, self._site.setup.credentials)

    async def complete(self, model: ModelSpec, request: Request, purpose: str, progress: Progress) -> Reply:
        request = _fitted(model, request)
        backoff = Backoff(self._site.setup.config.retry, self._catalog.has_answered(model))
        while True:
            progress.begin(f"waiting for {model.name}")
            try:
                reply = await self._attempt(model, request, purpose, progress)
            except ProviderError as error:
                delay = backoff.delay_after(error)
                if delay is None:
                    raise _given_up(error, backoff.failures) from error
                if backoff.failures == 1:
                    await self._tell_user(f"{error} Retrying in {duration(max(delay, 1))}.")
                progress.begin(f"retry {backoff.failures}: {error}", until=time.time() + delay)
                await asyncio.sleep(delay)
            else:
                await self._warn_if_cut(model, request, reply)
                return reply

    async def _attempt(self, model: ModelSpec, request: Request, purpose: str, progress: Progress) -> Reply:
        session, guess = self._site.session, Usage(input=request.estimated_input)
        cost = prices.cost(model, guess)
        entry = await self._store.write(
            lambda db: db.usage.open(session.root_id, session.id, model.name, purpose, guess, cost), durable=False
        )
        received: int | None = None
        reported: Usage | None = None
        was_refused = False

        def on_delta(delta: Delta) -> None:
            nonlocal received
            received = (received or 0) + len(delta.text)
            progress.add(delta)

        try:
            reply = await self._catalog.attempt(model, request, on_delta)
            reported = reply.usage
            return reply
        except Exception as error:
            was_refused = received is None and not (isinstance(error, ProviderError) and error.kind == "stalled")
            raise
        finally:
            if was_refused:
                await self._store.write(lambda db: db.usage.void(entry), durable=False)
            else:
                usage = reported or replace(guess, output=(received or 0) // CHARACTERS_PER_TOKEN)
                cost = prices.cost(model, usage)
                await self._store.write(
                    lambda db: db.usage.settle(entry, usage, cost, estimated=reported is None), durable=False
                )

    async def _warn_if_cut(self, model: ModelSpec, request: Request, reply: Reply) -> None:
        """Some local servers drop the start of a long prompt without a word."""
        if self._has_warned_of_cutting or model.context_window or not reply.usage:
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


def _fitted(model: ModelSpec, request: Request) -> Request:
    """Cap the reply to the room that is left, and refuse what a server might cut silently."""
    cap = request.max_tokens or model.config.max_output_tokens
    if cap is None and (model.max_output_tokens or model.api == "anthropic"):
        cap = min(model.max_output_tokens or DEFAULT_REPLY_TOKENS, DEFAULT_REPLY_TOKENS)
    if window := model.context_window:
        room = window - request.estimated_input
        if room <= 0:
            raise ProviderError(
                "overflow",
                f"The conversation, about {request.estimated_input:,} tokens, does not fit the {window:,} of "
                f"{model.name}. Choose a larger model with /model, or start again with /new.",
            )
        cap = cap and min(cap, max(room * 9 // 10, 1))
    return replace(request, max_tokens=cap)


def _given_up(error: ProviderError, failures: int) -> ProviderError:
    message = str(error)
    if failures > 1:
        message += f" Gave up after {plural(failures, 'attempt')}."
    elif error.retry_after and error.kind == "throttled":
        message += f" It asks to wait {duration(error.retry_after)}, which is longer than retry.patience."
    return ProviderError(error.kind, message, retry_after=error.retry_after, context_window=error.context_window)
