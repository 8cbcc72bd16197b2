"""Connecting a model: ask for a key or a local server's address, test it, and save it."""

import re
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar
from urllib.parse import urlsplit

from textual.app import App

from prime_tui.api import Client
from prime_tui.config import DEFAULT_MODELS, ProviderConfig, load_config
from prime_tui.credentials import Key
from prime_tui.errors import PrimeError, UsageError
from prime_tui.paths import shorten
from prime_tui.providers.errors import ProviderError
from prime_tui.providers.types import Endpoint, ModelSpec
from prime_tui.ui.screens.dialogs import Ask, Dialog, Item, Picker, Wait

T = TypeVar("T")
TOUR = "the tour"
_SERVER = "a server"
_CHOICES = [
    Item("anthropic", "Anthropic", "needs an API key"),
    Item("openai", "OpenAI", "needs an API key"),
    Item("openrouter", "OpenRouter", "needs an API key"),
    Item(_SERVER, "A local server", "llama.cpp, Ollama, vLLM, LM Studio or the like"),
]


class _Back(Exception):
    """The user closed a step."""


class Login:
    def __init__(self, app: App[Any], client: Client) -> None:
        self._app = app
        self._client = client
        self._config = load_config(client.home)

    async def run(self, title: str, *, offers_tour: bool = False) -> str | None:
        """Returns the model that is now the default, or TOUR. Call it from a worker."""
        listed = {item.value for item in _CHOICES}
        own = [
            Item(name, note="from your config: add its key") for name in self._config.providers if name not in listed
        ]
        tour = [Item(TOUR, "Take a short tour first", "with a scripted model; needs no key")] * offers_tour
        escape = "leave" if offers_tour else "cancel"
        while choice := await Picker(title, _CHOICES + own + tour, escape=escape).ask(self._app):
            if choice == TOUR:
                return TOUR
            try:
                model = await (self._server() if choice == _SERVER else self._hosted(choice))
                self._client.models.save(model, await self._window(model) if choice == _SERVER else None)
            except _Back:
                continue
            return model.name
        return None

    async def _hosted(self, provider: str) -> ModelSpec:
        error = ""
        while True:
            key = await self._key(provider, error)
            try:
                return await self._try(Endpoint(provider, self._config.providers[provider], key))
            except PrimeError as failure:
                error = _in_dialog(failure)

    async def _server(self) -> ModelSpec:
        address, error = "http://127.0.0.1:8080", ""
        note = "The usual ports: llama.cpp 8080, Ollama 11434, vLLM 8000, LM Studio 1234."
        while True:
            address = await self._ask(Ask("The server's address", note, value=address, error=error))
            try:
                config = ProviderConfig(api="openai-chat", base_url=_base_url(address))
                name = self._free_name(config)
                try:
                    return await self._try(Endpoint(name, config))
                except ProviderError as failure:
                    if failure.kind != "auth":
                        raise
                    return await self._try(Endpoint(name, config, await self._key("this server", "")))
            except PrimeError as failure:
                error = _in_dialog(failure)

    async def _try(self, endpoint: Endpoint) -> ModelSpec:
        models = self._client.models
        ids = await self._wait(f"Asking {endpoint.name} for its models…", lambda: models.at(endpoint))
        if len(ids) != 1:
            current = DEFAULT_MODELS.get(endpoint.name)
            ids = [
                await self._ask(
                    Picker("Which model?", [Item(each) for each in ids], current=current, takes_any_text=True)
                )
            ]
        return await self._wait(f"Trying {ids[0]}…", lambda: models.test(endpoint, ids[0]))

    async def _key(self, provider: str, error: str) -> Key:
        note = f"It is tested, then saved in {shorten(self._client.home.keys_file)}, which only you can read."
        while not (key := await self._ask(Ask(f"Your API key for {provider}", note, error=error, is_secret=True))):
            error = "Paste the key, or press Escape to go back."
        return Key(key, "the login screen")

    async def _window(self, model: ModelSpec) -> int | None:
        if model.context_window:
            return None
        note, error = "The server does not say. Leave this empty if you do not know.", ""
        while answer := await self._ask(Ask("Its context window, in tokens", note, error=error)):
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
        answer = await dialog.ask(self._app)
        if answer is None:
            raise _Back
        return answer

    async def _wait(self, title: str, work: Callable[[], Awaitable[T]]) -> T:
        outcome = await self._ask(Wait(title, work))
        if isinstance(outcome, Exception):
            raise outcome
        return outcome[0]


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


def _in_dialog(error: PrimeError) -> str:
    """Without the advice to run /login, which is where the user is."""
    return re.split(r" (?:It is saved in|Save one with) ", str(error))[0]
