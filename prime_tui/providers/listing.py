"""Reads a server's model list. Each kind of server has its own name for the context window."""

import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from prime_tui.core.config import Price
from prime_tui.providers.errors import ProviderError
from prime_tui.providers.fields import count_in, number_in, table_in, tables_in, text_in
from prime_tui.providers.types import ListedModel

_WINDOW_KEYS = (
    "max_input_tokens",
    "n_ctx",
    "max_model_len",
    "loaded_context_length",
    "context_length",
    "context_window",
    "max_context_length",
)
_PRICE_KEYS = (
    (("prompt", "completion", "input_cache_read", "input_cache_write"), 1e6),
    (("input_usd_per_mtok", "output_usd_per_mtok"), 1),
)
_DEAREST = 2000
"""Dollars a million. A higher price is in some other unit."""
_EFFORTS = ("low", "medium", "high", "xhigh", "max")


async def list_models(get: Callable[[str], Awaitable[Any]], path: str, server_root: str) -> list[ListedModel]:
    listing = await get(path)
    entries = tables_in(listing if isinstance(listing, dict) else {"data": listing}, "data")
    models = [_read(entry) for entry in entries if "id" in entry]
    owners = {text_in(entry, "owned_by") for entry in entries}
    # These pages are extras, which a proxy in front of the server may not pass on.
    with contextlib.suppress(ProviderError):
        if "llamacpp" in owners:
            capabilities = table_in(await get(f"{server_root}/props"), "chat_template_caps")
            can_call_tools = bool(capabilities.get("supports_tools", True))
            return [replace(model, answers_to_any_name=True, can_call_tools=can_call_tools) for model in models]
        if "library" in owners:
            # Ollama cuts a long prompt silently, and only gives the window of a model that is loaded.
            loaded = tables_in(await get(f"{server_root}/api/ps"), "models")
            windows = {text_in(each, "name"): count_in(each, "context_length") or None for each in loaded}
            return [replace(model, context_window=windows.get(model.id)) for model in models]
    return models


def _read(entry: dict[str, Any]) -> ListedModel:
    thinking, efforts = table_in(entry, "capabilities", "thinking", "types"), table_in(entry, "capabilities", "effort")
    can_search = table_in(entry, "capabilities", "server_tools", "web_search").get("supported")
    longest_reply = count_in(entry | table_in(entry, "top_provider"), "max_tokens", "max_completion_tokens")
    return ListedModel(
        id=str(entry["id"]).removeprefix("models/"),
        context_window=count_in(entry | table_in(entry, "meta"), *_WINDOW_KEYS) or None,
        max_output_tokens=longest_reply or None,
        thinking_types=frozenset(t for t in thinking if table_in(thinking, t).get("supported")) if thinking else None,
        efforts=tuple(effort for effort in _EFFORTS if table_in(efforts, effort).get("supported")) if efforts else None,
        can_search=None if can_search is None else bool(can_search),
        price=_price(table_in(entry, "pricing")),
    )


def _price(pricing: dict[str, Any]) -> Price | None:
    """OpenRouter's is by the token, and Prime Inference's by the million."""
    for names, scale in _PRICE_KEYS:
        given, made, *cached = (None if (n := number_in(pricing, name)) is None else n * scale for name in names)
        if given is not None and made is not None and max(given, made) <= _DEAREST:
            return Price(given, made, *cached)
    return None
