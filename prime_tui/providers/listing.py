"""Reads a server's model list. Each kind of server has its own name for the context window."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from prime_tui.providers.errors import ProviderError
from prime_tui.providers.types import ListedModel

_WINDOW_KEYS = (
    "max_input_tokens",
    "n_ctx",
    "max_model_len",
    "loaded_context_length",
    "context_length",
    "context_window",
)
_EFFORTS = ("low", "medium", "high", "xhigh", "max")


async def list_models(get: Callable[[str], Awaitable[Any]], path: str, server_root: str) -> list[ListedModel]:
    listing = await get(path)
    entries = listing.get("data") if isinstance(listing, dict) else listing
    entries = [e for e in entries if isinstance(e, dict) and "id" in e] if isinstance(entries, list) else []
    models = [_read(entry) for entry in entries]
    owners = {str(entry.get("owned_by")) for entry in entries}
    try:
        if "llamacpp" in owners:
            capabilities = table_in(await get(f"{server_root}/props"), "chat_template_caps")
            can_call_tools = bool(capabilities.get("supports_tools", True))
            return [replace(model, answers_to_any_name=True, can_call_tools=can_call_tools) for model in models]
        if "library" in owners:
            # Ollama cuts a long prompt silently, and only gives the window of a model that is loaded.
            loaded = (await get(f"{server_root}/api/ps"))["models"]
            windows = {each["name"]: _count(each, "context_length") for each in loaded}
            return [replace(model, context_window=windows.get(model.id)) for model in models]
    except (ProviderError, KeyError, TypeError):
        pass  # These pages are extras, which a proxy in front of the server may not pass on.
    return models


def _read(entry: dict[str, Any]) -> ListedModel:
    facts = entry | table_in(entry, "meta")
    capabilities = table_in(entry, "capabilities")
    thinking = table_in(table_in(capabilities, "thinking"), "types")
    efforts = table_in(capabilities, "effort")
    return ListedModel(
        id=str(entry["id"]),
        context_window=_count(facts, *_WINDOW_KEYS),
        max_output_tokens=_count(entry, "max_tokens"),
        thinking_types=frozenset(t for t in thinking if table_in(thinking, t).get("supported")) if thinking else None,
        efforts=tuple(effort for effort in _EFFORTS if table_in(efforts, effort).get("supported")) if efforts else None,
        can_search=table_in(table_in(capabilities, "server_tools"), "web_search").get("supported"),
    )


def table_in(parent: Any, key: str) -> dict[str, Any]:
    value = parent.get(key) if isinstance(parent, dict) else None
    return value if isinstance(value, dict) else {}


def tables_in(parent: object, key: str) -> list[dict[str, Any]]:
    found = parent.get(key) if isinstance(parent, dict) else None
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []


def _count(facts: dict[str, Any], *keys: str) -> int | None:
    return next((facts[key] for key in keys if isinstance(facts.get(key), int) and facts[key] > 0), None)
