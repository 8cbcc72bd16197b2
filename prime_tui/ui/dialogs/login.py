"""Connecting a model: ask for a key or a local server's address, test it, and save it."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TypeVar
from urllib.parse import urlsplit

from prime_tui.api.types import Endpoint, ModelSpec, Offer, ProviderError
from prime_tui.core.config import ProviderConfig, load_config
from prime_tui.core.credentials import Credentials, Key
from prime_tui.core.dialects import ALWAYS_DEFINED, PRESETS
from prime_tui.support.errors import PrimeError, UsageError
from prime_tui.support.paths import shorten
from prime_tui.support.text import dollars
from prime_tui.ui.context import UiContext
from prime_tui.ui.dialogs.basic import Dialog, InputDialog, Item, Picker, WaitDialog

T = TypeVar("T")
TOUR = "the tour"
_SERVER = "a server"


class _Back(Exception):
    """The user closed a step."""


class Login:
    def __init__(self, ui: UiContext) -> None:
        self._ui = ui
        self._client = ui.client
        self._config = load_config(ui.client.home)

    async def run(self, title: str, *, offers_tour: bool = False) -> str | None:
        """Returns the model that is now the default, or TOUR. Call it from a worker."""
        tour = [Item(TOUR, "Take a short tour first", "with a scripted model; needs no key")] if offers_tour else []
        escape = "leave" if offers_tour else "cancel"
        while choice := await Picker(self._ui, title, self._choices(tour), escape=escape).ask():
            if choice == TOUR:
                return TOUR
            if name := await self.connect(choice):
                return name
        return None

    async def connect(self, provider: str) -> str | None:
        try:
            is_local = provider == _SERVER or self._is_local_preset(provider)
            model = await (self._connect_server(provider) if is_local else self._connect_hosted(provider))
            self._client.models.save(model, await self._ask_for_window(model) if is_local else None)
        except _Back:
            return None
        return model.name

    def _choices(self, tour: list[Item]) -> list[Item]:
        credentials = Credentials(self._client.home, self._config)
        items = []
        for name, config in self._config.providers.items():
            if name in ALWAYS_DEFINED or config.dialect == name:
                dialect, key = PRESETS[name], credentials.key(name)
                need = "needs its cloud login" if dialect.has_cloud_login else "needs an API key"
                note = "has a key" if key else dialect.url if dialect.is_local else need
                items.append(Item(name, dialect.title, note))
            else:
                items.append(Item(name, note="from your config: add its key"))
        first, server = len(ALWAYS_DEFINED), Item(_SERVER, "A local server", "any that speaks Chat Completions")
        return [*items[:first], server, *tour, *items[first:]]

    def _is_local_preset(self, provider: str) -> bool:
        return self._config.providers[provider].dialect == provider and PRESETS[provider].is_local

    async def _connect_hosted(self, provider: str) -> ModelSpec:
        endpoint, error = Endpoint(provider, self._config.providers[provider]), ""
        if not (endpoint.url or endpoint.dialect.has_cloud_login):
            address = InputDialog(self._ui, "Your resource's address", placeholder="https://NAME.openai.azure.com")
            typed = await self._ask(address)
            url = typed if "://" in typed else f"https://{typed}"
            endpoint = replace(endpoint, config=replace(endpoint.config, base_url=url))
        elif endpoint.url != endpoint.dialect.url:  # A gateway's key is saved together with its address.
            endpoint = replace(endpoint, config=replace(endpoint.config, base_url=endpoint.url))
        has_login = endpoint.dialect.has_cloud_login or endpoint.config.api_key_command
        while True:
            key = None if has_login and not error else await self._ask_for_key(provider, error)
            try:
                return await self._choose_and_test_model(replace(endpoint, key=key))
            except PrimeError as failure:
                error = _without_login_advice(failure)

    async def _connect_server(self, provider: str) -> ModelSpec:
        preset = None if provider == _SERVER else Endpoint(provider, self._config.providers[provider])
        address, error = preset.url if preset else "http://127.0.0.1:8080", ""
        note = "The usual ports: llama.cpp 8080, Ollama 11434, vLLM 8000, LM Studio 1234."
        while True:
            address = await self._ask(InputDialog(self._ui, "The server's address", note, value=address, error=error))
            try:
                config = preset.config if preset else ProviderConfig(api="openai-chat")
                config = replace(config, base_url=_base_url(address))
                name = provider if preset else self._free_name(config)
                try:
                    return await self._choose_and_test_model(Endpoint(name, config))
                except ProviderError as failure:
                    if failure.kind != "auth":
                        raise
                    return await self._choose_and_test_model(
                        Endpoint(name, config, await self._ask_for_key("this server", ""))
                    )
            except PrimeError as failure:
                error = _without_login_advice(failure)

    async def _choose_and_test_model(self, endpoint: Endpoint) -> ModelSpec:
        models = self._client.models
        offers = await self._wait(f"Asking {endpoint.name} for its models…", lambda: models.offers_at(endpoint))
        items = [offer_item(each, each.name.partition("/")[2]) for each in offers]
        default = endpoint.dialect.default_model
        items = items or [Item(each) for each in filter(None, [default])]
        empty = "Type the model's id."
        picker = Picker(self._ui, "Which model?", items, current=default, takes_any_text=True, empty=empty)
        chosen = items[0].value if len(offers) == 1 else await self._ask(picker)
        return await self._wait(f"Trying {chosen}…", lambda: models.test(endpoint, chosen))

    async def _ask_for_key(self, provider: str, error: str) -> Key:
        note = f"It is tested, then saved in {shorten(self._client.home.keys_file)}, which only you can read."
        title = f"Your API key for {provider}"
        while not (key := await self._ask(InputDialog(self._ui, title, note, error=error, is_secret=True))):
            error = "Paste the key, or press Escape to go back."
        return Key(key, "the login screen")

    async def _ask_for_window(self, model: ModelSpec) -> int | None:
        if model.context_window:
            return None
        note, error = "The server does not say. Leave this empty if you do not know.", ""
        while answer := await self._ask(InputDialog(self._ui, "Its context window, in tokens", note, error=error)):
            digits = re.sub(r"[,_ ]", "", answer)
            if digits.isdecimal() and int(digits):
                return int(digits)
            error = "That is not a number such as 32768."
        return None

    def _free_name(self, config: ProviderConfig) -> str:
        """Sessions name their provider, so another server must not take over its name."""
        providers = self._config.providers
        names = ("local", *(f"local{number}" for number in range(2, len(providers) + 2)))
        return next(name for name in names if name not in providers or providers[name].base_url == config.base_url)

    async def _ask(self, dialog: Dialog[T]) -> T:
        answer = await dialog.ask()
        if answer is None:
            raise _Back
        return answer

    async def _wait(self, title: str, work: Callable[[], Awaitable[T]]) -> T:
        outcome = await self._ask(WaitDialog(self._ui, title, work))
        if isinstance(outcome, Exception):
            raise outcome
        return outcome[0]


def offer_item(offer: Offer, value: str) -> Item:
    window, price = offer.context_window, offer.price
    size = f"{window / 1e6:.3g}M" if window and window >= 1e6 else f"{window // 1000}k" if window else ""
    rates = f"{dollars(price.input)} in, {dollars(price.output)} out" if price else ""
    return Item(value, note=" · ".join(filter(None, (size, rates))))


def _base_url(address: str) -> str:
    url = address.rstrip("/") if "://" in address else f"http://{address.rstrip('/')}"
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and " " not in url
    except ValueError:
        is_valid = False
    if not is_valid:
        raise UsageError("That is not an address such as http://127.0.0.1:8080.")
    url = re.sub(r"/(chat/completions|responses|messages|models)$", "", url)
    return url if urlsplit(url).path else f"{url}/v1"


def _without_login_advice(error: PrimeError) -> str:
    return re.split(r" (?:It is saved in|Save one with) ", str(error))[0]
