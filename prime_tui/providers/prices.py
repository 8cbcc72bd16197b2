"""What a request costs: from the config, else the server's list, else the genai-prices table, else unknown."""

import datetime
import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING

from prime_tui.core.config import Price
from prime_tui.core.events import Usage
from prime_tui.providers.types import Endpoint, ModelSpec

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

_HOUR_WRITE = 2
"""Anthropic's multiple of the input price."""


def cost(model: ModelSpec, usage: Usage, searches: int = 0, written_for_an_hour: int = 0) -> float | None:
    tokens = _token_cost(model, usage, min(written_for_an_hour, usage.cache_write))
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


def _token_cost(model: ModelSpec, usage: Usage, for_an_hour: int) -> float | None:
    if price := model.config.price or model.listed.price:
        cached = [
            (usage.cache_read, price.cache_read),
            (usage.cache_write - for_an_hour, price.cache_write),
            (for_an_hour, _HOUR_WRITE * price.input),
        ]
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
        cache_write_1h_tokens=for_an_hour,
    )
    with warnings.catch_warnings(action="ignore"):
        calculation = info.calc_price(priced, provider)
    # The table lists some models without a price, and would call them free.
    return float(calculation.total_price) if calculation.model_price.input_mtok is not None else None


@dataclass(frozen=True)
class Tabled:
    context_window: int | None = None
    price: Price | None = None
    """For a short prompt."""
    dearer_above: int | None = None


def in_table(endpoint: Endpoint, model_id: str) -> Tabled:
    if not (entry := _look_up(endpoint, model_id)):
        return Tabled()
    from genai_prices.types import TieredPrices

    info = entry[1]
    rates = info.get_prices(datetime.datetime.now(datetime.UTC))
    given, made = (
        each.base if isinstance(each, TieredPrices) else each for each in (rates.input_mtok, rates.output_mtok)
    )
    price = None if given is None else Price(float(given), float(made or 0))
    tiers = rates.input_mtok.tiers if isinstance(rates.input_mtok, TieredPrices) else ()
    return Tabled(info.context_window, price, min((tier.start for tier in tiers), default=None))


def _look_up(endpoint: Endpoint, model_id: str) -> "tuple[Provider, ModelInfo] | None":
    """By preset or address: the same model id on someone else's server says nothing about its price."""
    url = endpoint.config.base_url
    preset = None if url else endpoint.dialect.prices
    if not (preset or (url or "").startswith("https://")):
        return None  # No listed provider is plain HTTP, and loading the table takes a noticeable time.
    from genai_prices.data_snapshot import get_snapshot

    try:
        return get_snapshot().find_provider_model(model_id, None, preset, url)
    except LookupError:
        return None
