"""What a request costs: from the config, else from the genai-prices table, else unknown."""

import warnings
from typing import TYPE_CHECKING

from prime_tui.events import Usage
from prime_tui.providers.types import Endpoint, ModelSpec

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

_DEFAULT_URLS = {"anthropic": "https://api.anthropic.com"}


def cost(model: ModelSpec, usage: Usage, searches: int = 0) -> float | None:
    tokens = _token_cost(model, usage)
    return tokens + searches * _search_fee(model) if searches and tokens is not None else tokens


def _search_fee(model: ModelSpec) -> float:
    """Zero where neither the config nor the table gives one."""
    if (price := model.config.price) and price.web_search is not None:
        return price.web_search / 1000
    if not (entry := _look_up(model.endpoint, model.id)):
        return 0.0
    from genai_prices import Usage as PricedUsage

    provider, info = entry
    with warnings.catch_warnings(action="ignore"):
        without, with_one = (info.calc_price(PricedUsage(web_searches=count), provider) for count in (0, 1))
    return float(with_one.total_price - without.total_price)


def _token_cost(model: ModelSpec, usage: Usage) -> float | None:
    if price := model.config.price:
        cached = [(usage.cache_read, price.cache_read), (usage.cache_write, price.cache_write)]
        total = usage.input * price.input + usage.output * price.output
        return (total + sum(tokens * (rate - price.input) for tokens, rate in cached if rate is not None)) / 1e6
    if not (entry := _look_up(model.endpoint, model.id)):
        return None
    from genai_prices import Usage as PricedUsage

    provider, info = entry
    priced = PricedUsage(
        input_tokens=max(usage.input, usage.cache_read + usage.cache_write),
        output_tokens=usage.output,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
    )
    with warnings.catch_warnings(action="ignore"):
        calculation = info.calc_price(priced, provider)
    # The table lists some models without a price, and would call them free.
    return float(calculation.total_price) if calculation.model_price.input_mtok is not None else None


def context_window(endpoint: Endpoint, model_id: str) -> int | None:
    entry = _look_up(endpoint, model_id)
    return entry[1].context_window if entry else None


def _look_up(endpoint: Endpoint, model_id: str) -> "tuple[Provider, ModelInfo] | None":
    """By address: the same model id on someone else's server says nothing about its price."""
    url = endpoint.config.base_url or _DEFAULT_URLS.get(endpoint.config.api, "https://api.openai.com/v1")
    if not url.startswith("https://"):
        return None  # No listed provider is plain HTTP, and loading the table takes a noticeable time.
    from genai_prices.data_snapshot import get_snapshot

    try:
        return get_snapshot().find_provider_model(model_id, None, None, url)
    except LookupError:
        return None
