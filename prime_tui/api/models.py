"""Finding, trying and saving models."""

import asyncio

from prime_tui.core.credentials import save_key
from prime_tui.core.events import Text
from prime_tui.providers.catalog import Offer, offers_of
from prime_tui.providers.errors import ProviderError
from prime_tui.providers.types import Endpoint, ModelSpec, Request, UserTurn
from prime_tui.runtime.base.services import Services
from prime_tui.runtime.base.setup import Setup
from prime_tui.support.toml_files import save_toml_values


class Models:
    def __init__(self, services: Services) -> None:
        self._home = services.home
        self._catalog = services.catalog

    async def describe(self, model: str, setup: Setup) -> ModelSpec:
        """Also loads the provider's SDK, so calling it early makes the first prompt quicker."""
        return await self._catalog.describe(model, setup.config, setup.credentials)

    async def at(self, endpoint: Endpoint) -> list[str]:
        """The ids that one server lists."""
        return [model.id for model in await self._catalog.list_models(endpoint)]

    async def available(self, setup: Setup) -> list[str]:
        return [each.name for each in await self.offers(setup)]

    async def offers(self, setup: Setup) -> list[Offer]:
        return await self._catalog.available(setup.config, setup.credentials)

    async def offers_at(self, endpoint: Endpoint) -> list[Offer]:
        """Empty for a server that lists nothing."""
        try:
            models = await self._catalog.list_models(endpoint)
        except ProviderError as error:
            if error.kind != "no_model" or not endpoint.is_hosted:
                raise
            return []
        return await asyncio.to_thread(offers_of, endpoint, models)

    async def test(self, endpoint: Endpoint, model_id: str) -> ModelSpec:
        """Ask for a few tokens, once: some servers list their models to anyone, with or without a key."""
        model = await self._catalog.describe_at(endpoint, model_id)
        await self._catalog.attempt(model, Request("", (UserTurn((Text("Say OK."),)),), max_tokens=16), lambda _: None)
        return model

    def save(self, model: ModelSpec, context_window: int | None = None) -> None:
        """Make a tested model the default. Its key goes in a file of its own, never in the config."""
        endpoint = model.endpoint
        values: dict[tuple[str, ...], object] = {("model",): model.name}
        if endpoint.config.base_url:
            if endpoint.config.dialect != endpoint.name:
                values["providers", endpoint.name, "api"] = endpoint.config.api
            values["providers", endpoint.name, "base_url"] = endpoint.config.base_url
        if context_window:
            values["providers", endpoint.name, "models", model.id, "context_window"] = context_window
        if endpoint.key:
            save_key(self._home, endpoint.name, endpoint.key.value)
        save_toml_values(self._home.config_file, values)
