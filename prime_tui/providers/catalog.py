"""From a model's name to a client for it, and one attempt at a request."""

import asyncio
import contextlib
import importlib
import json
import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace

from prime_tui.core.config import Config, Price
from prime_tui.core.credentials import Credentials, forget_printed_key, printed_key
from prime_tui.core.events import ToolCall
from prime_tui.providers import prices
from prime_tui.providers.errors import NO_REASON, ProviderError, how_to_fix_key
from prime_tui.providers.types import Adapter, Delta, Endpoint, ListedModel, ModelSpec, Reply, Request, images_in
from prime_tui.support.errors import PrimeError, UsageError, nearest, suggest

_ADAPTERS = {
    "anthropic": ("anthropic_messages", "AnthropicAdapter"),
    "openai-responses": ("openai_responses", "ResponsesAdapter"),
    "openai-chat": ("openai_chat", "ChatAdapter"),
    "demo": ("demo", "DemoAdapter"),
}
_LISTING_SECONDS = 10


@dataclass(frozen=True)
class Offer:
    """A model to choose from."""

    name: str
    context_window: int | None = None
    price: Price | None = None


def find_endpoint(provider: str, config: Config, credentials: Credentials) -> Endpoint:
    endpoint = Endpoint(provider, config.providers[provider], credentials.key(provider))
    if endpoint.key is None and needs_key(endpoint):
        raise UsageError(f"There is no key for {provider}. {how_to_fix_key(endpoint)}")
    return endpoint


def needs_key(endpoint: Endpoint) -> bool:
    """Most local servers take none."""
    has_another_way = endpoint.config.api_key_command or endpoint.dialect.has_cloud_login
    return bool(endpoint.config.api_key_env and endpoint.is_hosted and not has_another_way)


class Catalog:
    """Keeps one client per endpoint, so that connections and model lists are reused."""

    def __init__(self) -> None:
        self._adapters: dict[Hashable, Adapter] = {}
        self._listings: dict[Hashable, list[ListedModel]] = {}
        self._locks: dict[Hashable, asyncio.Lock] = {}
        self._answered: set[Hashable] = set()
        self._tabled: dict[Hashable, prices.Tabled] = {}

    async def adapter(self, endpoint: Endpoint) -> Adapter:
        async with self._locks.setdefault(_identity(endpoint), asyncio.Lock()):
            if endpoint.key is None and endpoint.config.api_key_command:
                endpoint = replace(endpoint, key=await printed_key(endpoint.name, endpoint.config.api_key_command))
            key = _identity(endpoint)
            if key not in self._adapters:
                # An SDK takes a second or two to import, during which the screen must go on.
                self._adapters[key] = await asyncio.to_thread(_new_adapter, endpoint)
        return self._adapters[key]

    async def list_models(self, endpoint: Endpoint) -> list[ListedModel]:
        adapter, key = await self.adapter(endpoint), _identity(endpoint)
        async with self._locks[key]:
            if key not in self._listings:
                try:
                    self._listings[key] = await asyncio.wait_for(adapter.list_models(), _LISTING_SECONDS)
                except TimeoutError:
                    raise ProviderError("stalled", f"{endpoint.name} did not list its models in time.") from None
        return self._listings[key]

    async def describe(self, name: str, config: Config, credentials: Credentials) -> ModelSpec:
        provider, model_id = config.split_model(name)
        return await self.describe_at(find_endpoint(provider, config, credentials), model_id)

    async def describe_at(self, endpoint: Endpoint, model_id: str) -> ModelSpec:
        name = f"{endpoint.name}/{model_id}"
        own = endpoint.config.for_model(model_id)
        listed = _find(endpoint, model_id, await self._models_if_listed(endpoint))
        if not listed.can_call_tools:
            raise UsageError(
                f"{name} is served with a chat template that drops tools. Give llama.cpp --jinja and one that has them."
            )
        if (key := (_identity(endpoint), model_id)) not in self._tabled:
            self._tabled[key] = await asyncio.to_thread(prices.in_table, endpoint, model_id)
        tabled = self._tabled[key]
        window = own.context_window or listed.context_window or tabled.context_window
        longest_reply = own.max_output_tokens or listed.max_output_tokens
        dearer_above = None if own.price else tabled.dearer_above
        return ModelSpec(
            name, model_id, endpoint, own, listed, window, longest_reply, endpoint.dialect.rules, dearer_above
        )

    async def available(self, config: Config, credentials: Credentials) -> list[Offer]:
        """The models that the config names, then those that each usable provider lists."""

        async def offered(provider: str) -> list[Offer]:
            try:
                endpoint = find_endpoint(provider, config, credentials)
                models = await self.list_models(endpoint)
            except PrimeError:
                return []
            if not models and endpoint.config.dialect and endpoint.dialect.default_model:
                models = [ListedModel(endpoint.dialect.default_model)]
            return await asyncio.to_thread(offers_of, endpoint, models)

        # Whatever listens on a local preset's port is not asked until the user has chosen that preset.
        usable = [name for name in config.providers if credentials.is_in_use(name) or credentials.key(name)]
        listed = (offer for offers in await asyncio.gather(*map(offered, usable)) for offer in offers)
        return list({each.name: each for each in (*map(Offer, config.named_models()), *listed)}.values())

    def has_answered(self, model: ModelSpec) -> bool:
        return _identity(model.endpoint) in self._answered

    async def attempt(self, model: ModelSpec, request: Request, on_delta: Callable[[Delta], None]) -> Reply:
        """A key that a command printed may have expired, so when it is refused the command is run again."""
        try:
            return await self._attempt(model, request, on_delta)
        except ProviderError as error:
            if error.kind != "auth" or model.endpoint.key or not model.endpoint.config.api_key_command:
                raise
        forget_printed_key(model.endpoint.config.api_key_command)
        return await self._attempt(model, request, on_delta)

    async def _attempt(self, model: ModelSpec, request: Request, on_delta: Callable[[Delta], None]) -> Reply:
        """The deadlines count events, not bytes: keep-alive pings can go on for ever."""
        adapter, config = await self.adapter(model.endpoint), model.endpoint.config
        limit, setting = config.first_event_timeout, "first_event_timeout"
        try:
            async with (
                asyncio.timeout(limit) as deadline,
                contextlib.aclosing(adapter.stream(model, request)) as stream,
            ):
                async for piece in stream:
                    if isinstance(piece, Reply):
                        self._answered.add(_identity(model.endpoint))
                        return _checked(piece, request)
                    if piece.kind != "other":
                        limit, setting = config.idle_timeout, "idle_timeout"
                    deadline.reschedule(asyncio.get_running_loop().time() + limit)
                    on_delta(piece)
        except TimeoutError:
            text = f"{model.endpoint.name} sent nothing for {limit:g} s. For a slow model, raise {setting}."
            raise ProviderError("stalled", text, may_be_billed=True) from None
        except ProviderError as error:
            if _is_too_long(error, model, request):
                raise ProviderError("overflow", str(error)) from error
            if error.kind != "no_model":
                raise
            names = [f"{model.endpoint.name}/{each.id}" for each in await self._models_if_listed(model.endpoint)]
            hint = suggest(model.name, names) if names and model.name not in names else " Check base_url and api."
            raise UsageError(f"The model {model.name} was not found ({str(error).rstrip('.')}).{hint}") from error
        raise AssertionError("An adapter's stream ends with a Reply.")

    async def close(self) -> None:
        for adapter in self._adapters.values():
            await adapter.close()

    async def _models_if_listed(self, endpoint: Endpoint) -> list[ListedModel]:
        """A list is a help, not a need: the request itself will report a server that is down or a bad key."""
        try:
            return await self.list_models(endpoint)
        except ProviderError as error:
            if error.kind in ("no_model", "invalid", "stalled"):
                self._listings[_identity(endpoint)] = []
            return []


def offers_of(endpoint: Endpoint, models: list[ListedModel]) -> list[Offer]:
    offers = []
    for model in models:
        own = endpoint.config.for_model(model.id)
        window, price = own.context_window or model.context_window, own.price or model.price
        tabled = prices.Tabled() if window and price else prices.in_table(endpoint, model.id)
        offers.append(Offer(f"{endpoint.name}/{model.id}", window or tabled.context_window, price or tabled.price))
    return offers


def _new_adapter(endpoint: Endpoint) -> Adapter:
    if endpoint.key and not (endpoint.key.value.isascii() and endpoint.key.value.isprintable()):
        raise UsageError(f"The key for {endpoint.name} has characters that no key has. {how_to_fix_key(endpoint)}")
    if not (endpoint.dialect.has_cloud_login or re.match(r"https?://[^\s/]", endpoint.url)):
        setting = " or ".join(filter(None, (endpoint.dialect.url_variable, f"providers.{endpoint.name}.base_url")))
        raise UsageError(f"Set {setting} to an address that starts with http:// or https://.")
    from prime_tui.providers import tls

    module, name = _ADAPTERS[endpoint.config.api]
    with tls.loading_meanwhile():
        kind = getattr(importlib.import_module(f"prime_tui.providers.{module}"), name)
    adapter: Adapter = kind(endpoint)
    return adapter


def _is_too_long(error: ProviderError, model: ModelSpec, request: Request) -> bool:
    """For a refusal that does not say so."""
    is_silent = error.kind == "invalid" and error.reason == NO_REASON and model.endpoint.dialect.overflows_silently
    return is_silent or (error.kind == "too_large" and not images_in(request.turns))


def _identity(endpoint: Endpoint) -> Hashable:
    config = endpoint.config
    headers = tuple(config.headers.items())
    return endpoint.name, config.api, endpoint.url, endpoint.key, config.dialect, headers, config.api_key_command


def _find(endpoint: Endpoint, model_id: str, models: list[ListedModel]) -> ListedModel:
    exact = (each for each in models if each.id in (model_id, f"{model_id}:latest"))
    dated = (each for each in models if each.id.removeprefix(f"{model_id}-").isdecimal())
    if found := next(exact, None) or next(dated, None):
        return found
    if not (models and models[0].answers_to_any_name):
        return ListedModel(model_id)
    # This server would not notice a typing mistake.
    if model_id not in endpoint.config.models and (meant := nearest(model_id, (each.id for each in models))):
        raise UsageError(f"{endpoint.name} has no model {model_id!r}. Did you mean {endpoint.name}/{meant}?")
    return models[0]


def _checked(reply: Reply, request: Request) -> Reply:
    """Give each call an id of its own, and notice a cut-off that the server reported as a normal end."""
    blocks, ids = list(reply.blocks), set[str]()
    for index, block in enumerate(blocks):
        if isinstance(block, ToolCall):
            call_id = block.id if block.id and block.id not in ids else f"call_{len(request.turns)}_{index}"
            blocks[index] = replace(block, id=call_id)
            ids.add(call_id)
    last = blocks[-1] if blocks else None
    is_cut_off = reply.stop == "end" and isinstance(last, ToolCall) and _is_unfinished(last.arguments)
    return replace(reply, blocks=tuple(blocks), stop="length" if is_cut_off else reply.stop)


def _is_unfinished(arguments: str) -> bool:
    try:
        json.loads(arguments, strict=False)
    except json.JSONDecodeError as error:
        return error.pos >= len(arguments.rstrip()) or error.msg.startswith("Unterminated")
    except (ValueError, RecursionError):
        pass  # It is whole, though no use: the model is told so.
    return False
