"""From a model's name to a client for it, and one attempt at a request."""

import asyncio
import contextlib
import importlib
import json
from collections.abc import Callable
from dataclasses import replace

from prime_tui.codec import to_json
from prime_tui.config import Config
from prime_tui.credentials import Credentials
from prime_tui.errors import PrimeError, UsageError, nearest, suggest
from prime_tui.events import ToolCall
from prime_tui.providers import prices
from prime_tui.providers.errors import ProviderError, how_to_fix_key
from prime_tui.providers.types import Adapter, Delta, Endpoint, ListedModel, ModelSpec, Reply, Request

_ADAPTERS = {
    "anthropic": ("anthropic_messages", "AnthropicAdapter"),
    "openai-responses": ("openai_responses", "ResponsesAdapter"),
    "openai-chat": ("openai_chat", "ChatAdapter"),
    "demo": ("demo", "DemoAdapter"),
}
_LISTING_SECONDS = 10


def find_endpoint(provider: str, config: Config, credentials: Credentials) -> Endpoint:
    endpoint = Endpoint(provider, config.providers[provider], credentials.key(provider))
    # Most local servers take no key.
    if endpoint.key is None and endpoint.config.api_key_env and endpoint.is_hosted:
        raise UsageError(f"There is no key for {provider}. {how_to_fix_key(endpoint)}")
    return endpoint


class Catalog:
    """Keeps one client per endpoint, so that connections and model lists are reused."""

    def __init__(self) -> None:
        self._adapters: dict[str, Adapter] = {}
        self._listings: dict[str, list[ListedModel]] = {}
        self._locks: dict[str, asyncio.Lock] = {}
        self._answered: set[str] = set()

    async def adapter(self, endpoint: Endpoint) -> Adapter:
        key = _identity(endpoint)
        async with self._locks.setdefault(key, asyncio.Lock()):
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
        window = own.context_window or listed.context_window
        window = window or await asyncio.to_thread(prices.context_window, endpoint, model_id)
        return ModelSpec(
            name, model_id, endpoint, own, listed, window, own.max_output_tokens or listed.max_output_tokens
        )

    async def available(self, config: Config, credentials: Credentials) -> list[str]:
        """The models that the config names, then those that each usable provider lists."""

        async def listed(provider: str) -> list[str]:
            try:
                models = await self.list_models(find_endpoint(provider, config, credentials))
            except PrimeError:
                return []
            return [f"{provider}/{model.id}" for model in models]

        lists = await asyncio.gather(*map(listed, config.providers))
        return list(dict.fromkeys([*config.named_models(), *(name for names in lists for name in names)]))

    def has_answered(self, model: ModelSpec) -> bool:
        return _identity(model.endpoint) in self._answered

    async def attempt(self, model: ModelSpec, request: Request, on_delta: Callable[[Delta], None]) -> Reply:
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
            raise ProviderError(
                "stalled", f"{model.endpoint.name} sent nothing for {limit:g} s. For a slow model, raise {setting}."
            ) from None
        except ProviderError as error:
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


def _new_adapter(endpoint: Endpoint) -> Adapter:
    if endpoint.key and not (endpoint.key.value.isascii() and endpoint.key.value.isprintable()):
        raise UsageError(f"The key for {endpoint.name} has characters that no key has. {how_to_fix_key(endpoint)}")
    from prime_tui.providers import tls

    module, name = _ADAPTERS[endpoint.config.api]
    with tls.loading_meanwhile():
        kind = getattr(importlib.import_module(f"prime_tui.providers.{module}"), name)
    adapter: Adapter = kind(endpoint)
    return adapter


def _identity(endpoint: Endpoint) -> str:
    return to_json((endpoint.name, endpoint.config.api, endpoint.config.base_url, endpoint.key))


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
            blocks[index] = replace(block, id=call_id, name=block.name or "")
            ids.add(call_id)
    last = blocks[-1] if blocks else None
    is_cut_off = reply.stop == "end" and isinstance(last, ToolCall) and _is_unfinished(last.arguments)
    return replace(reply, blocks=tuple(blocks), stop="length" if is_cut_off else reply.stop)


def _is_unfinished(arguments: str) -> bool:
    try:
        json.loads(arguments, strict=False)
    except json.JSONDecodeError as error:
        return error.pos >= len(arguments.rstrip()) or error.msg.startswith("Unterminated")
    except RecursionError:
        pass
    return False
